"""What a reduction is given, and what it returns.

d is the Euclidean distance. s is the cosine, which for unit vectors is 1 − d²/2.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from ....common.errors import InputError
from ...nearest import pairs
from ...nearest.exact import MOST_NEIGHBORS, of_neighbors
from ...nearest.ranking import Found, Ranking
from ...nearest.space import Space
from .. import equations
from ..base import Method, parameter


@dataclass(frozen=True, eq=False)
class Sets:
    """The vectors of one search. Two that are one object leave out each row's match with itself."""

    queries: Space
    gallery: Space
    bank: Space  # the queries themselves, where no others are given
    gpu: bool = False
    _known: dict[Any, np.ndarray] = field(default_factory=dict, init=False)

    @cached_property
    def unit(self) -> "Sets":
        """The same at unit length."""
        if self.gallery.sphere and not self.gallery.sphere.own_mean:
            return self
        made = {space: _at_unit_length(space) for space in (self.queries, self.gallery, self.bank)}
        return Sets(made[self.queries], made[self.gallery], made[self.bank], self.gpu)

    def ranking(self, k: int, **correction: np.ndarray) -> Ranking:
        return Ranking(self.queries, self.gallery, k, **correction)

    def of_distances(self, k: int, measure: Callable[[Found], np.ndarray]) -> np.ndarray:
        """For each gallery row, `measure` of its k nearest others, whose costs are d²."""
        ranking = Ranking(self.gallery, self.gallery, k)
        return of_neighbors(ranking, lambda _, near: measure(near), self.gpu, "costs")

    def of_centres(
        self, among: Space, k: int, measure: Callable[[np.ndarray, np.ndarray], np.ndarray]
    ) -> np.ndarray:
        """For each gallery row, `measure` of it and the mean of its k nearest `among` a set."""

        def measured(rows: slice, near: Found) -> np.ndarray:
            return pairs.with_centres(measure, self.gallery, rows.start, among, near.rows)

        values = of_neighbors(Ranking(self.gallery, among, k), measured, self.gpu, "members")
        return pairs.alike_for_copies(values, self.gallery)

    def once(self, key: Any, compute: Callable[[], np.ndarray]) -> np.ndarray:
        """For statistics that several reductions, or points of a grid, have in common."""
        if key not in self._known:
            self._known[key] = compute()
        return self._known[key]


def _at_unit_length(space: Space) -> Space:
    return replace(space.then(equations.l2), name="l2" if space.is_raw else space.name)


@dataclass(frozen=True)
class Reduction(Method):
    """Ranks by a cost, in a form that can't saturate, and reports the paper's score."""

    uses_bank: ClassVar[bool] = False  # then, without a bank, it is transductive
    on_cosines: ClassVar[bool] = False  # it is given unit vectors
    exportable: ClassVar[bool] = True  # its correction is one number for each gallery row
    scales: ClassVar[bool] = False  # that number multiplies d², and isn't added to it

    def check(self, sets: Sets) -> None:
        """Refuse sets that are too small for it."""

    def ranking(self, sets: Sets, k: int) -> Ranking:
        raise NotImplementedError

    @property
    def query_neighbors(self) -> int:
        """How many of a query's plain neighbours its scores depend on."""
        return 0

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        """(queries, k), the higher the better. `plain` holds those plain neighbours."""
        raise NotImplementedError

    def _check_size(self, k: int, rows: Space, among: Space, name: str) -> None:
        if k > (size := len(among.features) - (rows is among)):
            raise InputError(
                f"{self} takes {k} neighbours from the {name}, which offers {size}. "
                f"Lower its k, as in {self.name}(k={max(1, size // 2)})."
            )


@dataclass(frozen=True)
class Plain(Reduction):
    """No correction: the nearest rows."""

    def ranking(self, sets: Sets, k: int) -> Ranking:
        return sets.ranking(k)

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        return 0 - np.sqrt(found.costs)


@dataclass(frozen=True)
class Local(Reduction):
    """One that describes each row, and each query, by its k nearest gallery rows."""

    k: int = parameter(5, least=1, most=MOST_NEIGHBORS, grid=(5, 10, 20, 50))

    def check(self, sets: Sets) -> None:
        self._check_size(self.k, sets.gallery, sets.gallery, "gallery")

    @property
    def query_neighbors(self) -> int:
        return self.k
