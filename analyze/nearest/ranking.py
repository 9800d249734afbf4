"""What a search asks for, and what it finds."""

from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from .space import Space

# What must be exact: which rows are the best k, also their order, or also their costs. Each takes
# longer than the one before.
Exactness = Literal["members", "order", "costs"]


class Found(NamedTuple):
    """Each query's best gallery rows and their costs, both (queries, k) with the best first."""

    rows: np.ndarray
    costs: np.ndarray  # exact if that was asked for, and otherwise only good for the order


@dataclass(frozen=True, eq=False)
class Ranking:
    """A request for each query's k gallery rows of least cost: d²·weight + bias, at distance d.

    Where the queries are the gallery itself, a row is not its own neighbour. Identical gallery
    rows must have the same weight and bias.
    """

    queries: Space
    gallery: Space
    k: int
    weight: np.ndarray | None = None  # (n,) positive
    bias: np.ndarray | None = None  # (n,)
    biased: np.ndarray | None = None  # (queries,) bool: where the bias applies, if not everywhere

    # False in a subclass whose cost has another form. The form above then gives a first guess.
    linear: ClassVar[bool] = True

    @property
    def within(self) -> bool:
        """Whether the queries are the gallery itself."""
        return self.queries is self.gallery

    @property
    def plain(self) -> bool:
        """Whether the cost is d² alone."""
        return self.linear and self.weight is None and self.bias is None

    @property
    def choices(self) -> int:
        """How many rows a query chooses from."""
        rows = len(self.gallery.features)
        return rows - 1 if self.within else rows

    def cost(self, squared: np.ndarray, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The cost of each pair of a query and a row, which rises with their squared distance.

        The three arrays broadcast.
        """
        cost = squared if self.weight is None else squared * self.weight[rows]
        if self.bias is None:
            return cost
        if self.biased is None:
            return cost + self.bias[rows]
        return cost + np.where(self.biased[queries], self.bias[rows], 0)

    def admits(
        self, limit: np.ndarray, squared: np.ndarray, queries: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """True where the cost is within `limit`. A subclass may admit more, if that is quicker."""
        return self.cost(squared, queries, rows) <= limit
