"""The records of one problem's searches, which are found among the stored ones or computed."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ...common.errors import log
from ..inputs.result_store import ResultStore
from ..methods.reductions.base import Plain
from ..methods.spelling import Spelling, distinct, swept
from ..methods.training_set import reads_of
from ..results.caveats import Caveats
from ..results.grouping import grouped
from ..results.identity import Identity, Input, SearchSetup
from ..results.measures import USUAL_DEPTH
from ..results.records import Chosen
from ..results.searches import Search
from . import geometry, record_fields
from .checks import REVISION
from .export import of_one_length
from .given_truth import GivenTruth
from .problem import SearchProblem
from .record_fields import Fields
from .reduced import Retrieved, all_reductions, answer_all, reduction_of, suits
from .truth import Truth
from .tuning import TuningQueries, candidates_of, is_tunable


@dataclass(eq=False)
class _SearchMethod:
    """One normalization with one reduction, and its result at each k."""

    norm: Spelling
    reduction: Spelling  # once it has been tuned, the winner
    tuned: bool
    chosen: Chosen | None = None
    identities: dict[int, Identity] = field(default_factory=dict)
    records: dict[int, Search] = field(default_factory=dict)

    @property
    def is_plain(self) -> bool:
        return reduction_of(self.reduction) == Plain()


@dataclass(frozen=True, kw_only=True)
class Scoring:
    """What a search's answers are measured by."""

    given: GivenTruth
    truth: Truth
    measure: str  # which tuning maximizes, and by which a correction is said to pay
    tuning: TuningQueries | None = None

    @property
    def held_out(self) -> np.ndarray:
        """(queries,) whether tuning took each, which leaves it out of the measures."""
        if self.tuning and self.tuning.are_held_out:
            return self.tuning.deciding
        return np.zeros_like(self.truth.scored)


@dataclass(eq=False, kw_only=True)
class Searcher:
    """Searches one problem under each method, for both `search` and `hubness`."""

    problem: SearchProblem
    ks: Sequence[int]
    seed: int
    with_scores: bool  # of the answers; without them, the gallery's geometry is described
    scoring: Scoring | None = None

    @property
    def tuning(self) -> TuningQueries | None:
        return self.scoring.tuning if self.scoring else None

    def records(
        self, norms: list[Spelling] | None, reductions: list[Spelling] | None
    ) -> list[Search]:
        """Make a record for each method and k. None means the usual norms, or all reductions."""
        self.problem.note_own_rows()
        norms = swept(norms or self.problem.loaded.default_norms(whole_split=True), "normalization")
        methods = [method for norm in norms for method in self._methods(norm, reductions)]
        for method in methods:
            self._look_up(method)
        self._store.note_unused_base()
        if self.seed and self._rows_seed is None and not any(map(self._has_geometry, methods)):
            log.warning("--seed has no effect, as no rows are drawn at random.")

        missing = [method for method in methods if len(method.records) < len(self.ks)]
        if reused := (len(methods) - len(missing)) * len(self.ks):
            log.info(f"{self.problem.name}: reused {reused} results, whose inputs are unchanged.")
        if missing:
            self._tune(missing)
            self._compute(missing)
        records = [method.records[k] for method in methods for k in self.ks]
        if records[0].duplicates:
            log.warning(
                f"{self.problem.name}: {records[0].duplicates:,} of {records[0].n:,} rows "
                "duplicate an earlier one. Ties go to the lower row, which can make hubs of the "
                "first copies."
            )
        return records

    # What is asked

    def _methods(self, norm: Spelling, reductions: list[Spelling] | None) -> list[_SearchMethod]:
        if reductions is None:
            reductions = self._all_that_can_run(norm)
        if self.tuning:  # a list is then a set of candidates, and no sweep
            reductions = distinct(reductions, "reduction", lambda reduction: reduction.definition)
        else:
            reductions = swept(reductions, "reduction")
        self._note_lengths(norm, reductions)
        return [
            _SearchMethod(norm, reduction, tuned=self.tuning is not None and is_tunable(reduction))
            for reduction in reductions
        ]

    def _all_that_can_run(self, norm: Spelling) -> list[Spelling]:
        usable = []
        for reduction in all_reductions(self.problem.metric):
            candidates = candidates_of(reduction) if self.tuning else [reduction]
            if any(suits(candidate, self.problem.under(norm)) for candidate in candidates):
                usable.append(reduction)
            else:
                self.problem.loaded.say(f"left out {reduction.name}, which needs more rows.")
        return usable

    def _note_lengths(self, norm: Spelling, reductions: list[Spelling]) -> None:
        on_cosines = [r.name for r in reductions if reduction_of(r).on_cosines]
        sets = self.problem.under(norm)
        if on_cosines and sets.metric == "euclidean" and not of_one_length(sets.gallery):
            self.problem.loaded.say(
                f"under `{norm.name}`, {on_cosines[0]} also makes the vectors unit, which may be "
                "part of its effect. To see the reduction's own, compare under `l2`."
            )

    def _has_geometry(self, method: _SearchMethod) -> bool:
        return not self.with_scores and self.problem.within and method.is_plain

    # What is stored

    @cached_property
    def _store(self) -> ResultStore:
        return ResultStore(self.problem.loaded)

    @property
    def _rows_seed(self) -> int | None:
        """The seed that decided which rows are searched or scored, if one did."""
        return self.tuning.held_out_by if self.tuning else self.problem.sample_seed

    def _look_up(self, method: _SearchMethod) -> None:
        """Give the method its identities, and those of its records that are stored."""
        problem = self.problem
        inputs = self._inputs_read(method)
        settings: Fields = {"revision": REVISION}
        if self.scoring:
            settings["measure"] = self.scoring.measure
        metric = problem.metric
        if metric and metric == problem.implied_metric(method.norm):
            metric = None
        if self._has_geometry(method):
            settings["geometry_seed"] = self.seed
            if text := problem.loaded.features.text:
                settings["text"] = text.fingerprint
        for k in self.ks:
            setup = SearchSetup(
                k=k,
                n=len(problem.gallery),
                queries=len(problem.queries),
                query=self._names.get("queries"),
                query_split=problem.query_split,
                bank=self._names.get("bank") if reduction_of(method.reduction).uses_bank else None,
                truth=self._names.get("truth"),
                metric=metric,
                seed=self._rows_seed,
                with_scores=self.with_scores,
            )
            method.identities[k] = self._store.identify(
                {"norm": method.norm, "reduce": method.reduction},
                setup,
                tuned=["reduce"] if method.tuned else [],
                reads=reads_of(method.norm.methods),
                inputs=inputs,
                settings=settings,
            )
            if stored := self._store.find(Search, method.identities[k]):
                method.records[k] = stored

    def _inputs_read(self, method: _SearchMethod) -> dict[str, Input]:
        inputs = dict(self._inputs)
        if not reduction_of(method.reduction).uses_bank:
            inputs.pop("bank", None)
        if not method.tuned:
            inputs.pop("val queries", None)
        return inputs

    @cached_property
    def _names(self) -> dict[str, str]:
        """What the queries, the bank and the truth are called, where there are any."""
        problem = self.problem
        names = {}
        if problem.query_set is not None:
            names["queries"] = self._store.name_of_set(problem.query_set, problem.query_split)
        if problem.bank_set is not None:
            names["bank"] = self._store.name_of_set(problem.bank_set, "train")
        if self.scoring:
            given = self.scoring.given
            names["truth"] = given.name
            if problem.loaded.options.out is not None:
                names["truth"] = self._store.name_of(given.name, given.path, given.fingerprint)
        return names

    @cached_property
    def _inputs(self) -> dict[str, Input]:
        """All that is read beside the gallery. Only results that are stored need these hashes."""
        problem, names = self.problem, self._names
        if problem.loaded.options.out is None:
            return {}
        inputs = {}
        queries = "the gallery"
        if problem.query_set is not None:
            queries = f"{names['queries']} ({problem.query_split})"
            inputs["queries"] = Input(queries, problem.query_set[problem.query_split].fingerprint)
        if problem.bank is not None:
            inputs["bank"] = Input(names["bank"], problem.bank.fingerprint)
        if self.scoring:
            inputs["truth"] = Input(names["truth"], self.scoring.given.fingerprint)
        if self.tuning and not self.tuning.are_held_out:
            source = f"{queries} by {names['truth']}"
            inputs["val queries"] = Input(source, self.tuning.fingerprint)
        return inputs

    # What is computed

    def _tune(self, methods: list[_SearchMethod]) -> None:
        tunable = [method for method in methods if method.tuned]
        for same_norm in grouped(tunable, lambda method: method.norm.name).values():
            assert self.scoring is not None
            assert self.tuning is not None
            reductions = [method.reduction for method in same_norm]
            choices = self.tuning.choose(
                reductions, same_norm[0].norm, self.problem, self.scoring.measure
            )
            for method, (winner, chosen) in zip(same_norm, choices, strict=True):
                method.reduction = winner
                method.chosen = chosen

    def _compute(self, methods: list[_SearchMethod]) -> None:
        """Search once, as deep as any k or measure needs, for all the methods and every k."""
        sets = {method.norm.name: self.problem.under(method.norm) for method in methods}
        k = max(self.ks)
        if self.scoring:
            searchable_rows = next(iter(sets.values())).ranking(1).choices
            k = max(k, min(USUAL_DEPTH, searchable_rows))
        # The geometry comes first, as it refuses rows that can't be normalized.
        described = self._describe_galleries(methods)
        searches = [(sets[m.norm.name], reduction_of(m.reduction)) for m in methods]
        plain_searches = [(own, Plain()) for own in sets.values()]
        found = answer_all([*searches, *plain_searches], k, self.with_scores)
        marks = []
        if self.scoring:
            marks = self.scoring.truth.marks(found, max(self.ks), self.problem.gpu)
        for own, method in enumerate(methods):
            plain = len(methods) + list(sets).index(method.norm.name)
            fields = self._problem_fields | described.get(method, {})
            if self.scoring:
                scored = self.scoring.truth.scored & ~self.scoring.held_out
                fields |= record_fields.of_marks(marks[own], marks[plain], scored)
            self._save(method, found[own], found[plain], fields)

    def _describe_galleries(self, methods: list[_SearchMethod]) -> dict[_SearchMethod, Fields]:
        """For `hubness`, the fields that describe each method's normalized gallery."""
        if self.with_scores:
            return {}
        spaces = {method: self.problem.under(method.norm).gallery for method in methods}
        in_full = [spaces[method] for method in methods if self._has_geometry(method)]
        # Only figures and reports read the subsets, and they read stored results.
        stored = self.problem.loaded.options.out is not None
        subset_k = max(self.ks) if stored else None
        full = geometry.describe(in_full, self.problem.gallery, self.seed, subset_k)
        text = self.problem.loaded.features.text
        if in_full and text and self.problem.gallery.labels is not None:
            confusions = geometry.name_confusions(self.problem.gallery, text)
            full = {space: own | {"name_confusions": confusions} for space, own in full.items()}
        spreads = {
            space: geometry.spread_of(full[space] if space in full else geometry.to_mean(space))
            for space in dict.fromkeys(spaces.values())
        }
        return {
            method: spreads[space] | (full[space] if self._has_geometry(method) else {})
            for method, space in spaces.items()
        }

    def _save(
        self, method: _SearchMethod, own: Retrieved, plain: Retrieved, shared: Fields
    ) -> None:
        if self.with_scores:
            shared = shared | {"metric": own.ranking.metric}
        for k, identity in method.identities.items():
            at_k = record_fields.of_answers(
                self.problem, k, own, None if method.is_plain else plain
            )
            if "subset_neighbors" in shared:
                at_k["subset_neighbors"] = shared["subset_neighbors"][..., :k]
            method.records[k] = self._store.save(
                Search,
                identity,
                ran={"norm": method.norm.methods, "reduce": method.reduction.methods},
                chosen=method.chosen,
                caveats=self._caveats(method),
                **(shared | at_k),
            )

    def _caveats(self, method: _SearchMethod) -> Caveats:
        sets = self.problem.under(method.norm)
        parts = []
        if sets.gallery.transductive or sets.queries.transductive:
            parts.append("norm")
        if reduction_of(method.reduction).uses_bank and self.problem.bank_holds_queries:
            parts.append("reduce")
        return Caveats(transductive_parts=tuple(parts))

    @cached_property
    def _problem_fields(self) -> Fields:
        fields = record_fields.of_problem(self.problem)
        if self.scoring:
            fields["main_measure"] = self.scoring.measure
            fields["held_out"] = int(self.scoring.held_out.sum())
        return fields
