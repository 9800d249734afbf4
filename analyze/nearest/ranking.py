"""What a search asks for, and what it finds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, NamedTuple, Self

import numpy as np

from . import Metric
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

    Under the metric `dot`, −2·q·g stands in for d², here and wherever the search speaks of squared
    distances. Under `cosine`, all the vectors must be of one length already.

    A query's own row is not its neighbour. Identical gallery rows must have the same weight and
    bias.
    """

    queries: Space
    gallery: Space
    k: int
    metric: Metric = "euclidean"
    weight: np.ndarray | None = None  # (n,) positive
    bias: np.ndarray | None = None  # (n,)
    biased: np.ndarray | None = None  # (queries,) bool: where the bias applies, if not everywhere

    # False in a subclass whose cost has another form. The form above then gives a first guess.
    linear: ClassVar[bool] = True

    @property
    def within(self) -> bool:
        """Whether the queries are the gallery itself."""
        return self.queries is self.gallery

    @cached_property
    def own_rows(self) -> np.ndarray | None:
        """(queries,) each query's own row of the gallery, or −1. None if no query has one."""
        return self.queries.own_rows_in(self.gallery)

    @property
    def by_products(self) -> bool:
        return self.metric == "dot"

    @property
    def plain(self) -> bool:
        """Whether the cost is d² alone."""
        return self.linear and self.weight is None and self.bias is None

    @property
    def choices(self) -> int:
        """How many rows every query can choose from."""
        rows = len(self.gallery.features)
        return rows if self.own_rows is None else rows - 1

    def among(self, rows: np.ndarray, subset: Space) -> Self:
        """The same costs for these gallery rows alone. `subset` is their space, numbered from 0."""
        return replace(
            self,
            gallery=subset,
            weight=None if self.weight is None else self.weight[rows],
            bias=None if self.bias is None else self.bias[rows],
        )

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
