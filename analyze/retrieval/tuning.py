"""Choosing a reduction's parameters on queries that take no part in the score."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...common.errors import InputError, log
from ...common.storage import fingerprint
from ..methods.spelling import Spelling, combinations
from ..results.measures import USUAL_DEPTH, Measure, of_first_answers
from ..results.records import Chosen
from ..tasks.sampling import random_bits, shuffled
from ..tuning import Tuner
from .given_truth import GivenTruth
from .problem import SearchProblem
from .reduced import answer, reduction_of, suits
from .truth import Truth

_HELD_OUT_ONE_IN = 5
_FEWEST_QUERIES = 10


def is_tunable(reduction: Spelling) -> bool:
    return bool(reduction.lists or reduction.grids())


def candidates_of(reduction: Spelling) -> list[Spelling]:
    """Every combination of its lists and grids. The defaults come first, and so win a tie."""
    grid = {place: values for stage in reduction.grids() for place, values in stage.items()}
    found = [row.using(settings) for row in reduction.sweep() for settings in combinations(grid)]
    return sorted(found, key=lambda candidate: bool(reduction_of(candidate).changed))


@dataclass(frozen=True, eq=False)
class TuningQueries:
    """The queries whose answers decide among the candidates."""

    problem: SearchProblem
    truth: Truth
    deciding: np.ndarray  # (queries,) bool
    held_out_by: int | None  # the seed that drew them, if they are among the queries to be scored

    @classmethod
    def find(cls, problem: SearchProblem, given: GivenTruth, truth: Truth, seed: int) -> Self:
        """Validation queries that have right answers, or else a fifth of the problem's own."""
        for other in _validation_problems(problem, given):
            known = given.unchecked_for(other)
            if known.in_gallery.any():
                return cls(other, known, known.scored, held_out_by=None)
        rows = np.flatnonzero(truth.scored)
        if len(rows) < _FEWEST_QUERIES:
            raise InputError(
                f"--tune needs validation queries, or at least {_FEWEST_QUERIES} queries with "
                f"right answers, and there are {len(rows)}. Give more, or leave out --tune."
            )
        taken = shuffled(len(rows), random_bits(seed))[: len(rows) // _HELD_OUT_ONE_IN]
        deciding = np.zeros(len(problem.queries), bool)
        deciding[rows[taken]] = True
        log.info(
            f"With no validation queries, --tune takes {len(taken):,} of the {len(rows):,} "
            "queries, which are left out of every score."
        )
        return cls(problem, truth, deciding, held_out_by=seed)

    @property
    def are_held_out(self) -> bool:
        return self.held_out_by is not None

    @property
    def fingerprint(self) -> str:
        queries, gallery = self.problem.queries, self.problem.gallery
        return fingerprint(
            queries.fingerprint, gallery.fingerprint, *self.truth.right, self.deciding
        )

    def choose(
        self, reductions: list[Spelling], norm: Spelling, scored: SearchProblem, measure: str
    ) -> list[tuple[Spelling, Chosen]]:
        """For each reduction, its best candidate by `measure` that can also run on `scored`."""
        sets = self.problem.under(norm)
        rivals = []
        for reduction in reductions:
            every = candidates_of(reduction)
            fitting = [c for c in every if suits(c, sets) and suits(c, scored.under(norm))]
            rivals.append(fitting or every[:1])  # which the search then refuses, with the reason

        # All are scored first, as one pass over the gallery serves any number of them.
        entered = [candidate for candidates in rivals for candidate in candidates]
        depth = Measure.named(measure).depth
        k = min(max(depth, USUAL_DEPTH), sets.ranking(1).choices)
        answers = answer(sets, [reduction_of(candidate) for candidate in entered], k, scored=False)
        marks = {}
        for candidate, own in zip(entered, self.truth.marks(answers, depth, sets.gpu), strict=True):
            measures = own.of_all_answers | of_first_answers(own.ranks, depth)
            marks[candidate.definition] = measures[measure][self.deciding]

        where = (
            f"{self.deciding.sum():,} {'held-out' if self.are_held_out else 'validation'} queries"
        )
        choices = []
        for candidates in rivals:
            tuner = Tuner[Spelling](lambda c: marks[c.definition], key=lambda c: c.definition)
            winner = tuner.best(candidates)
            choices.append(
                (winner, Chosen(spelling=winner.spelling, where=where, candidates=tuner.tried))
            )
        return choices


def _validation_problems(problem: SearchProblem, given: GivenTruth) -> list[SearchProblem]:
    """The queries' val split against the gallery's, and then against the gallery itself."""
    if problem.query_split == "val":
        return []
    same_split = problem.query_split == problem.loaded.split_name
    val_gallery = problem.loaded.validation("val") if same_split else None
    galleries = [] if val_gallery is None else [val_gallery]
    if problem.query_set is None:
        queries = val_gallery
    else:
        val_queries = problem.query_set.splits.get("val")
        queries = None if val_queries is None else replace(val_queries)  # never the gallery itself
        if not given.by_rows:
            galleries.append(problem.gallery)
    if queries is None:
        return []
    return [
        replace(problem, queries=queries, gallery=gallery)
        for gallery in galleries
        if given.can_cover(queries, gallery)
    ]
