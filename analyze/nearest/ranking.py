"""What a search asks for, and what it finds."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from .space import Space


class Found(NamedTuple):
    """(queries, k), best first."""

    rows: np.ndarray
    costs: np.ndarray  # exact if that was asked for, and otherwise only good for the order


@dataclass(frozen=True, eq=False)
class Ranking:
    """For each query, the k gallery rows of least cost: d²·weight + bias, at distance d.

    Where the queries are the gallery itself, a row is not its own neighbour. Identical gallery
    rows must have the same weight and bias.
    """

    queries: Space
    gallery: Space
    k: int
    weight: np.ndarray | None = None  # (n,) positive
    bias: np.ndarray | None = None  # (n,)
    biased: np.ndarray | None = None  # (queries,) bool: where the bias applies, if not everywhere

    # A subclass with a cost of another form says so. The form above then gives a first guess.
    linear: ClassVar[bool] = True

    @property
    def within(self) -> bool:
        return self.queries is self.gallery

    @property
    def plain(self) -> bool:
        return self.linear and self.weight is None and self.bias is None

    @property
    def choices(self) -> int:
        """How many rows a query chooses from."""
        return len(self.gallery.features) - self.within

    def cost(self, squared: np.ndarray, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """It rises with the squared distance. The three arrays broadcast."""
        cost = squared if self.weight is None else squared * self.weight[rows]
        if self.bias is None:
            return cost
        return cost + self.bias[rows] * (1 if self.biased is None else self.biased[queries])

    def admits(
        self, limit: np.ndarray, squared: np.ndarray, queries: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """True at least where the cost is within `limit`."""
        return self.cost(squared, queries, rows) <= limit
