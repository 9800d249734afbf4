"""The right answers of a search, and how good a ranking is by them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..nearest.exact import best
from ..results import measures
from ..results.measures import USUAL_DEPTH, Measures
from .reduced import Retrieved


class RightAnswers(NamedTuple):
    """Pairs of a query and a group of gallery rows that is right for it. Each field is (pairs,)."""

    queries: np.ndarray
    groups: np.ndarray
    grades: np.ndarray  # above 0
    counts: np.ndarray  # how many answers the group makes: a class's rows, or 1 for an id

    def only(self, pairs: np.ndarray) -> "RightAnswers":
        return RightAnswers(*(column[pairs] for column in self))


class Marks(NamedTuple):
    """How one ranking did for each query, whether or not the query is scored."""

    ranks: np.ndarray  # of the first right answer, from 1, or else 0
    of_all_answers: Measures


@dataclass(frozen=True, eq=False)
class Truth:
    """Which gallery rows are right for each query, and how right.

    Each gallery row is in a group, which is that of its id or of its class. A right answer that
    the gallery lacks has a group with no rows, and so counts as never found.
    """

    gallery_groups: np.ndarray  # (n,) with −1 for a row that is neither right nor wrong
    right: RightAnswers
    scored: np.ndarray  # (queries,) bool
    groups_count_once: bool = False  # whether finding a second row of a group gains nothing
    has_grades: bool = False  # whether they were given, even if all are 1
    own_rows: np.ndarray | None = None  # (queries,) gallery rows, or −1

    def without(self, own_rows: np.ndarray | None) -> "Truth":
        """The same, with no query's own row among its answers. If that was all, it isn't scored."""
        if own_rows is None:
            return self
        own_groups = np.where(own_rows < 0, -1, self.gallery_groups[own_rows])
        is_own = self.right.groups == own_groups[self.right.queries]
        right = self.right._replace(counts=self.right.counts - is_own)
        rest = replace(self, right=right.only(right.counts > 0), own_rows=own_rows)
        return replace(rest, scored=self.scored & ((rest.totals > 0) | (self.totals == 0)))

    @cached_property
    def totals(self) -> np.ndarray:
        """(queries,) how many right answers each has."""
        return np.bincount(self.right.queries, self.right.counts, len(self.scored))

    @cached_property
    def in_gallery(self) -> np.ndarray:
        """(pairs,) whether the gallery holds each of the right answers."""
        return self.right.groups <= self.gallery_groups.max()

    def marks(self, searches: Sequence[Retrieved], k: int, gpu: bool) -> list[Marks]:
        """The marks of searches that went as deep as k and as 10, if there are so many rows."""
        depth = max(k, USUAL_DEPTH)
        ideal = self._ideal_grades(depth)
        marks = []
        for rows in self._judged_answers(searches, depth, gpu):
            grades = self._grades(rows)
            of_all_answers = measures.of_all_answers(grades, ideal, self.totals, k)
            marks.append(Marks(measures.first_ranks(grades), of_all_answers))
        return marks

    def _judged_answers(
        self, searches: Sequence[Retrieved], depth: int, gpu: bool
    ) -> list[np.ndarray]:
        """Each search's best rows among those that are right or wrong."""
        judged = np.flatnonzero(self.gallery_groups >= 0)
        answers = [search.rows for search in searches]
        if len(judged) < len(self.gallery_groups):
            galleries = {search.ranking.gallery for search in searches}
            parts = {gallery: gallery.subset(judged) for gallery in galleries}
            rankings = [s.ranking.among(judged, parts[s.ranking.gallery]) for s in searches]
            rankings = [replace(r, k=max(1, min(depth, r.choices))) for r in rankings]
            answers = [judged[found.rows] for found in best(rankings, gpu)]
        if answers[0].shape[1] == len(judged) - 1:
            # If some query has an own row, every search of a tiny gallery stops one row short.
            answers = [np.column_stack([rows, judged.sum() - rows.sum(1)]) for rows in answers]
        return answers

    def _grades(self, rows: np.ndarray) -> np.ndarray:
        """The grade of each of these (queries, depth) gallery rows for its query."""
        groups = self.gallery_groups[rows]
        span = max(self.gallery_groups.max(), self.right.groups.max()) + 1
        right_pairs = self.right.queries * span + self.right.groups
        found_pairs = np.arange(len(rows))[:, None] * span + groups
        order = np.argsort(right_pairs)
        places = order[np.searchsorted(right_pairs[order], found_pairs).clip(max=len(order) - 1)]
        grades = np.where(right_pairs[places] == found_pairs, self.right.grades[places], 0.0)
        if self.own_rows is not None:
            grades[rows == self.own_rows[:, None]] = 0
        if self.groups_count_once:
            _, first_places = np.unique(found_pairs, return_index=True)
            is_first = np.zeros(grades.shape, bool)
            is_first.flat[first_places] = True
            grades[~is_first] = 0
        return grades

    def _ideal_grades(self, depth: int) -> np.ndarray:
        """(queries, at most `depth`) the grades of each query's right answers, highest first."""
        right = self.right.only(np.lexsort((-self.right.grades, self.right.queries)))
        repeats = np.minimum(right.counts, depth)
        queries, grades = np.repeat(right.queries, repeats), np.repeat(right.grades, repeats)
        places = np.arange(len(queries)) - np.searchsorted(queries, queries)
        kept = places < depth
        ideal = np.zeros((len(self.scored), places[kept].max() + 1))
        ideal[queries[kept], places[kept]] = grades[kept]
        return ideal
