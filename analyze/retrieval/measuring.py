"""One gallery's records of searches: found among the stored ones, or computed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, log
from ...common.storage import check_output
from ..inputs.parallel import for_each
from ..inputs.request import Request
from ..inputs.slots import Slots
from ..inputs.sources import LoadedSplit, Source
from ..methods.reductions.base import Plain, Sets
from ..methods.spelling import Spelling, swept
from ..nearest.occurrence import cosine_spread
from ..nearest.pairs import copy_numbers
from ..results import identity, tables
from ..results.records import Record
from ..results.searches import BANK, QUERIES, TRUTH, VALIDATION, Search, depth
from ..results.store import Slot
from .export import check_lengths, of_one_length, write_export
from .geometry import cosines_to_mean, note_duplicates
from .problem import Problem, Sides
from .reduced import Answer, answer, parse_reductions, reduction_of, suits
from .truth import Answers, Truth
from .tuning import Validation, candidates_of, is_tunable

REVISION = 1  # raise it whenever the same inputs would give other results


@dataclass(frozen=True)
class Plan:
    sides: Sides
    reductions: list[Spelling] | None  # None for all that the sets are large enough for
    k: list[int]
    gpu: bool
    seed: int = 0
    samples: int | None = None
    scores: bool = False
    answers: Answers | None = None
    tune: bool = False
    export: Path | None = None


def measure_all(
    found: list[Source], request: Request, measure: Callable[[LoadedSplit], Any], jobs: int | None
) -> tuple[list[Any], list[InputError]]:
    tables.check_folder(request.out)
    records, errors = for_each(found, request, measure, jobs)
    if request.out and records:
        tables.write_views(request.out)
    return records, errors


def searched(subject: LoadedSplit, plan: Plan) -> list[Search]:
    return _Measurement(subject, plan).records()


class _Measurement:
    def __init__(self, subject: LoadedSplit, plan: Plan) -> None:
        self.subject, self.plan, self.slots = subject, plan, Slots(subject)
        whole = Problem.load(subject, plan.sides, plan.tune)
        self.problem = problem = whole.sampled(plan.samples, plan.seed)
        inputs = [subject.features, subject.base, whole.query_set, whole.bank_set]
        inputs += [plan.answers and plan.answers.path]  # type: ignore[list-item]
        check_output(plan.export, "search", inputs, "--export")
        if plan.scores and (out := subject.request.out):
            check_output(out / "neighbors.csv", "results", inputs)
        self.truth = self._truth(plan.answers) if plan.answers else None
        self.validation = None
        if plan.tune and plan.answers and self.truth:
            self.validation = Validation.make(problem, plan.answers, self.truth, plan.seed)
        held = self.validation if self.validation and self.validation.held_out else None
        self.held_out = held.judges if held else np.zeros(len(problem.queries), bool)
        sampled = problem.gallery is not whole.gallery or problem.queries is not whole.queries
        self.seed = plan.seed if sampled or held else None
        if plan.seed and self.seed is None:
            log.warning("--seed has no effect, as no rows are drawn at random.")
        self.others = self._others(whole) if subject.request.out else {}

    def _truth(self, answers: Answers) -> Truth:
        truth = answers.between(self.problem.queries, self.problem.gallery)
        if not truth.answerable.any():
            raise InputError(
                f"By --truth {answers.name}, no query has a right answer in the gallery. Check "
                "that both sides name their classes or ids alike."
            )
        if count := np.sum(~truth.answerable):
            log.warning(
                f"{count:,} of the {len(truth.answerable):,} queries have no right answer in the "
                "gallery, and are left out of recall and MRR."
            )
        return truth

    def _others(self, whole: Problem) -> dict[str, str]:
        found = {}
        queries = f"{whole.query_set.name} ({whole.query_split})" if whole.query_set else ""
        if whole.query_set is not None:
            found[f"{QUERIES} {queries}"] = whole.queries.fingerprint
        if whole.bank_set is not None and whole.bank is not None:
            found[f"{BANK} {whole.bank_set.name}"] = whole.bank.fingerprint
        if self.plan.answers:
            found[f"{TRUTH} {self.plan.answers.name}"] = self.plan.answers.fingerprint
        if self.validation and not self.validation.held_out:
            question = self.plan.answers and self.plan.answers.name
            name = f"{VALIDATION} {queries or 'the gallery'} by {question}"
            found[name] = self.validation.fingerprint
        return found

    def records(self) -> list[Search]:
        norms = swept(self.subject.norms(whole_split=True), "normalization")
        records = [record for norm in norms for record in self._under(norm)]
        self.subject.note_unused_base(self.slots.reads)
        note_duplicates(self.subject.features.name, records[0].duplicates, records[0].n)
        return records

    def _reductions(self, sets: Sets) -> list[Spelling]:
        if (choices := self.plan.reductions) is None:
            choices = []
            for choice in parse_reductions(None):
                rivals = candidates_of(choice) if self.plan.tune else [choice]
                if any(suits(rival, sets) for rival in rivals):
                    choices.append(choice)
                else:
                    self.subject.say(f"left out {choice.name}, which needs more rows.")
        return choices if self.plan.tune else swept(choices, "reduction")

    def _under(self, norm: Spelling) -> Iterator[Search]:
        sets = self.problem.sets(norm, self.plan.gpu)
        choices = self._reductions(sets)
        for choice in choices if self.plan.export else ():
            check_lengths(reduction_of(choice), sets)
        slots = [[self._slot(norm, choice, k) for k in self.plan.k] for choice in choices]
        records = [[slot.stored for slot in some] for some in slots]
        wanted = [i for i, some in enumerate(records) if not all(some)]
        if reused := len(choices) - len(wanted):
            log.info(f"{self.subject.features.name}: reused {reused} results under {norm.name}.")
        self._note_lengths(norm, choices, sets)
        if wanted:
            found = self._computed(norm, [choices[i] for i in wanted], sets)
            for i, values in zip(wanted, found, strict=True):
                records[i] = [
                    slot.fill(Search, **(values | self._cut(values, k)))
                    for k, slot in zip(self.plan.k, slots[i], strict=True)
                ]
        if self.plan.export:
            last = max(range(len(choices)), key=lambda i: not records[i][0].is_plain)
            self._export(self.plan.export, records[last][0], sets)
        return (record for some in records for record in some)

    def _note_lengths(self, norm: Spelling, choices: list[Spelling], sets: Sets) -> None:
        names = [choice.name for choice in choices if reduction_of(choice).on_cosines]
        if names and not sets.gallery.sphere and not of_one_length(sets.gallery):
            self.subject.say(
                f"under `{norm.name}`, {names[0]} also makes the vectors unit, which may be part "
                "of its effect. To see the reduction's own, compare under `l2`."
            )

    def _slot(self, norm: Spelling, choice: Spelling, k: int) -> Slot:
        problem, plan, tuned = self.problem, self.plan, self.plan.tune and is_tunable(choice)
        banked = problem.bank_set if reduction_of(choice).uses_bank else None
        fields = {
            "query": problem.query_set.name if problem.query_set is not None else None,
            "query_split": problem.query_split,
            "bank": None if banked is None else banked.name,
            "truth": plan.answers and plan.answers.name,
            "k": k,
            "n": len(problem.gallery),
            "seed": self.seed,
        }
        unread = (BANK,) * (banked is None) + (VALIDATION,) * (not tuned)
        others = {what: value for what, value in self.others.items() if not what.startswith(unread)}
        slot = self.slots.make(
            Search,
            {"norm": norm, "reduce": choice},
            [choice.name, fields, len(problem.queries), plan.scores],
            [REVISION, others],
            tuned=["reduce"] * tuned,
        )
        if slot.store:
            slot.store.supersede(self._changed)
        slot.fields.update(fields, others=others)
        return slot

    def _changed(self, record: Record) -> str | None:
        read = record.others if isinstance(record, Search) else {}
        return next((w for w, value in read.items() if self.others.get(w, value) != value), None)

    def _computed(
        self, norm: Spelling, choices: list[Spelling], sets: Sets
    ) -> Iterator[dict[str, Any]]:
        """Each one's fields, with as many neighbours as any k or measure needs."""
        plan, tuning = self.plan, [dict[str, Any]() for _ in choices]
        k = max(plan.k)
        k = max(k, min(depth(k), sets.ranking(1).choices)) if self.truth else k
        if self.validation and (tuned := [i for i, c in enumerate(choices) if is_tunable(c)]):
            winners = self.validation.choose([choices[i] for i in tuned], norm, sets)
            for i, (winner, count) in zip(tuned, winners, strict=True):
                choices[i] = winner
                tuning[i] = {
                    "chosen": winner.spelling,
                    "chosen_on": self.validation.title,
                    "candidates": count,
                    "methods": {
                        "norm": identity.described(norm.methods),
                        "reduce": identity.described(winner.methods),
                    },
                }
        reductions = list(map(reduction_of, choices))
        plain, *found = answer(sets, [Plain(), *reductions], k, plan.scores)
        shared = self._described | {"plain": plain.rows}
        if self.truth:
            shared |= {"plain_ranks": self._ranks(plain), "held_out": int(self.held_out.sum())}
        if not plan.scores:
            shared |= cosine_spread(cosines_to_mean(sets.gallery, sets.gallery.centred())[0])
        for reduction, own, more in zip(reductions, found, tuning, strict=True):
            parts = ["norm"] * (sets.gallery.transductive or sets.queries.transductive)
            parts += ["reduce"] * (reduction.uses_bank and self.problem.bank_holds_queries)
            more |= {"neighbors": own.rows, "scores": own.scores, "transductive_parts": parts}
            yield shared | more | ({"ranks": self._ranks(own)} if self.truth else {})

    def _ranks(self, found: Answer) -> np.ndarray:
        assert self.truth is not None
        return np.where(self.held_out, -1, self.truth.ranks(found.rows))

    @cached_property
    def _described(self) -> dict[str, Any]:
        gallery, queries, asking = (
            self.problem.gallery,
            self.problem.queries,
            self.problem.query_set,
        )
        codes = np.empty(0, np.int32)
        if gallery.labels is not None and queries.labels is not None:
            places = {name: code for code, name in enumerate(gallery.classes.tolist())}
            codes = np.array([places.get(name, -1) for name in queries.classes])[queries.codes]
        return {
            "classes": np.empty(0, str) if gallery.labels is None else gallery.classes,
            "query_ids": queries.row_ids,
            "query_codes": codes,
            "query_provenance": (self.subject.features if asking is None else asking).provenance,
            "duplicates": int(np.count_nonzero(copy_numbers(gallery.features))),
        }

    def _cut(self, values: dict[str, Any], k: int) -> dict[str, Any]:
        gallery = self.problem.gallery
        rows = {name: values[name][:, :k].astype(np.int32) for name in ("neighbors", "plain")}
        seen = np.union1d(*rows.values())
        return rows | {
            "scores": values["scores"][:, :k],
            "described": seen,
            "ids": seen.astype(str) if gallery.ids is None else gallery.ids[seen],
            "codes": seen[:0] if gallery.labels is None else gallery.codes[seen],
        }

    def _export(self, path: Path, record: Search, sets: Sets) -> None:
        [[name, settings]] = record.methods["reduce"]
        reduction = reduction_of(parse_reductions(name)[0]).using(settings)
        write_export(
            path,
            reduction.ranking(sets.unit if reduction.on_cosines else sets, 1),
            ids=self.problem.gallery.row_ids,
            query_ids=record.query_ids,
            norm=record.norm,
            reduce=str(reduction),
        )
