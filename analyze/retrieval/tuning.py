"""Choosing a reduction's parameters on queries that take no part in the score."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...common.errors import InputError, log
from ...common.storage import fingerprint
from ..methods.reductions.base import Sets
from ..methods.spelling import Spelling, combinations
from ..results.searches import depth, reciprocal_ranks
from ..tasks.sampling import random_bits, shuffled
from .problem import Problem
from .reduced import answer, reduction_of, suits
from .truth import Answers, Truth

HELD_OUT_ONE_IN = 5
_FEWEST_QUERIES = 10


def is_tunable(choice: Spelling) -> bool:
    return bool(choice.lists or choice.grids())


def candidates_of(choice: Spelling) -> list[Spelling]:
    """The defaults come first, and so win a tie."""
    grid = {place: values for stage in choice.grids() for place, values in stage.items()}
    found = [row.using(settings) for row in choice.sweep() for settings in combinations(grid)]
    return sorted(found, key=lambda candidate: bool(reduction_of(candidate).changed))


@dataclass(frozen=True, eq=False)
class Validation:
    problem: Problem
    truth: Truth
    judges: np.ndarray  # (queries,) bool: those whose answers decide
    held_out: bool  # they are some of the problem's own queries

    @classmethod
    def make(cls, problem: Problem, answers: Answers, truth: Truth, seed: int) -> Self:
        for other in _validation_problems(problem, answers):
            known = answers.between(other.queries, other.gallery, strict=False)
            if known.answerable.any():
                return cls(other, known, known.answerable, False)
        rows = np.flatnonzero(truth.answerable)
        if len(rows) < _FEWEST_QUERIES:
            raise InputError(
                f"--tune needs validation queries, or at least {_FEWEST_QUERIES} queries with "
                f"right answers, and there are {len(rows)}. Give more, or leave out --tune."
            )
        judges = np.zeros(len(problem.queries), bool)
        judges[rows[shuffled(len(rows), random_bits(seed))[: len(rows) // HELD_OUT_ONE_IN]]] = True
        log.info(
            f"With no validation queries, --tune takes {judges.sum():,} of the {len(rows):,} "
            "queries, which are left out of every score."
        )
        return cls(problem, truth, judges, True)

    @property
    def title(self) -> str:
        return f"{self.judges.sum():,} {'held-out' if self.held_out else 'validation'} queries"

    @property
    def fingerprint(self) -> str:
        sides = self.problem.queries.fingerprint, self.problem.gallery.fingerprint
        return fingerprint(*sides, self.truth.pairs, self.judges)

    def choose(
        self, choices: list[Spelling], norm: Spelling, sets: Sets
    ) -> list[tuple[Spelling, int]]:
        """For each, the candidate of the highest MRR@10, and how many were tried."""
        own = sets if self.held_out else self.problem.sets(norm, sets.gpu)
        rivals = []
        for choice in choices:
            every = candidates_of(choice)
            # With none that suits the sets' sizes, the first goes on to be refused.
            rivals.append([c for c in every if suits(c, own) and suits(c, sets)] or every[:1])
        tried = [reduction_of(candidate) for some in rivals for candidate in some]
        found = answer(own, tried, min(depth(1), own.ranking(1).choices), scored=False)
        merits = (reciprocal_ranks(self.truth.ranks(a.rows)[self.judges]).mean() for a in found)
        return [(some[np.argmax([next(merits) for _ in some])], len(some)) for some in rivals]


def _validation_problems(problem: Problem, answers: Answers) -> list[Problem]:
    """The queries' val split against the gallery's, and then against the gallery itself."""
    same_split = problem.query_split == problem.subject.request.split
    gallery = problem.subject.validation("val") if same_split else None
    queries = gallery if problem.query_set is None else problem.query_set.splits.get("val")
    if queries is None or problem.query_split == "val":
        return []
    galleries = [] if gallery is None else [gallery]
    galleries += [] if problem.within or answers.by_rows else [problem.gallery]
    queries = queries if problem.within else replace(queries)
    return [
        replace(problem, queries=queries, gallery=rows)
        for rows in galleries
        if answers.can_cover(queries, rows)
    ]
