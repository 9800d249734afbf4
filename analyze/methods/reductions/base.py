"""What a reduction is given, and what it returns.

In this folder, d is the Euclidean distance from a query q to a gallery row g, and s their cosine,
which for unit vectors is 1 − d²/2. Under the metric `dot`, s is their inner product. Each
reduction's plain form is in tests/plain_reductions.py.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from ....common.errors import InputError
from ...nearest import MOST_NEIGHBORS, Metric, pairs
from ...nearest.copies import same_for_copies
from ...nearest.exact import summarize_neighbours
from ...nearest.ranking import Found, Ranking
from ...nearest.space import Space
from .. import equations
from ..base import Method, parameter


@dataclass(frozen=True, eq=False)
class Sets:
    """The vectors of one search. A row that is in two of the sets never matches itself."""

    queries: Space
    gallery: Space
    bank: Space  # further vectors like the queries, or else the queries themselves
    gpu: bool = False
    metric: Metric = "euclidean"
    _statistics: dict[Hashable, np.ndarray] = field(default_factory=dict, init=False)

    @cached_property
    def unit(self) -> "Sets":
        """The same sets at unit length."""
        if self.gallery.sphere and not self.gallery.sphere.own_mean:
            return self
        # Through a dictionary, so that sets that were one object still are.
        unit = {space: _at_unit_length(space) for space in (self.queries, self.gallery, self.bank)}
        return Sets(unit[self.queries], unit[self.gallery], unit[self.bank], self.gpu, "cosine")

    def ranking(self, k: int, **correction: np.ndarray) -> Ranking:
        """The queries' best k of the gallery, with any of `weight`, `bias` and `biased`."""
        return Ranking(self.queries, self.gallery, k, self.metric, **correction)

    def gallery_radii(self, k: int, radius: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """For each gallery row, `radius` of the squared distances to its k nearest others."""
        ranking = Ranking(self.gallery, self.gallery, k)
        return summarize_neighbours(ranking, lambda _, near: radius(near.costs), self.gpu, "costs")

    def compare_gallery_with_neighbours(
        self, compare: Callable[[np.ndarray, np.ndarray], np.ndarray], among: Space, k: int
    ) -> np.ndarray:
        """For each gallery row, `compare(row, mean of its k nearest)`, which are `among` a set."""

        def compare_some(rows: slice, near: Found) -> np.ndarray:
            return pairs.compare_with_neighbour_means(
                compare, self.gallery, among, near.rows, first_point=rows.start
            )

        ranking = Ranking(self.gallery, among, k, self.metric)
        values = summarize_neighbours(ranking, compare_some, self.gpu, "members")
        return same_for_copies(values, self.gallery.features)

    def cached(self, key: Hashable, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """Compute only once a statistic that several reductions, or points of a grid, share."""
        if key not in self._statistics:
            self._statistics[key] = compute()
        return self._statistics[key]


def _at_unit_length(space: Space) -> Space:
    return replace(space.then(equations.l2), name="l2" if space.is_raw else space.name)


@dataclass(frozen=True)
class Reduction(Method):
    """A reduction ranks by a cost, in a form that can't saturate, and reports its paper's score."""

    uses_bank: ClassVar[bool] = False  # if so, it is transductive when the queries are the bank
    metrics: ClassVar[tuple[Metric, ...]] = ("cosine", "euclidean")  # under which it makes sense
    exportable: ClassVar[bool] = True  # whether its correction is one number for each gallery row
    scales: ClassVar[bool] = False  # whether that number multiplies d², or else is added to it

    @classmethod
    def notes(cls) -> list[str]:
        notes = super().notes()
        if cls.uses_bank:
            notes.append("Transductive without --bank.")
        notes.append(f"Takes --metric {' or '.join(cls.metrics)}.")
        return notes

    @property
    def on_cosines(self) -> bool:
        """Whether it corrects similarities, and so is given unit vectors in place of distances."""
        return "euclidean" not in self.metrics

    def check(self, sets: Sets) -> None:
        """Refuse sets that are too small for it."""

    def ranking(self, sets: Sets, k: int) -> Ranking:
        """Learn the correction, and return the search for each query's best k under it."""
        raise NotImplementedError

    @property
    def query_neighbors(self) -> int:
        """How many of a query's uncorrected neighbours its scores depend on."""
        return 0

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        """(queries, k): the scores of what was found, the higher the better.

        `plain` holds each query's `query_neighbors` uncorrected neighbours, whose costs are d².
        """
        raise NotImplementedError

    def _require_neighbours(self, k: int, of: Space, among: Space, called: str) -> None:
        """Refuse to take more neighbours `of` one set than there are `among` another."""
        available = Ranking(of, among, k).choices
        if k > available:
            raise InputError(
                f"{self} takes {k} neighbours from the {called}, which offers {available}. "
                f"Lower its k, as in {self.name}(k={max(1, available // 2)})."
            )


def negated(values: np.ndarray) -> np.ndarray:
    """−values, but with 0 for 0, where the minus sign would give a score that prints as -0."""
    return 0 - values


def similarity_at_no_cost(ranking: Ranking | Sets) -> int:
    """The c for which s = c − cost/2 in a plain search: 1 for unit vectors, and 0 under `dot`."""
    return 0 if ranking.metric == "dot" else 1


@dataclass(frozen=True)
class Plain(Reduction):
    """No correction: the nearest rows."""

    metrics = ("cosine", "dot", "euclidean")

    def ranking(self, sets: Sets, k: int) -> Ranking:
        return sets.ranking(k)

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        if ranking.metric == "euclidean":
            return negated(np.sqrt(found.costs))
        if ranking.metric == "dot":
            return negated(found.costs / 2)
        [vector] = ranking.gallery.take(slice(1))  # all are of its length, which under ZN isn't 1
        return 1 - found.costs / (2 * vector @ vector)


@dataclass(frozen=True)
class LocalReduction(Reduction):
    """A reduction that describes each gallery row, and each query, by its nearest gallery rows."""

    k: int = parameter(
        5,
        "How many gallery rows make a neighbourhood.",
        least=1,
        most=MOST_NEIGHBORS,
        grid=(5, 10, 20, 50),
    )

    def check(self, sets: Sets) -> None:
        self._require_neighbours(self.k, of=sets.gallery, among=sets.gallery, called="gallery")

    @property
    def query_neighbors(self) -> int:
        return self.k
