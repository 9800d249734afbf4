"""The record of a search, and the measures of its answers.

Hubness is a search whose queries are the gallery's own rows, so it has the same record.
"""

from dataclasses import field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic.dataclasses import dataclass

from ...common.storage import fingerprint
from ..nearest import occurrence
from .identity import NO_UNKNOWN_FIELDS, SearchSetup
from .records import RanStep, Record

RECALLS = (1, 5, 10)
PLAIN = [RanStep("none", {})]


def _empty(dtype: type, dimensions: int = 1) -> Any:
    return field(default_factory=lambda: np.empty((0,) * dimensions, dtype))


@dataclass(frozen=True, eq=False, kw_only=True, config=NO_UNKNOWN_FIELDS)
class Search(Record):
    """Each query's best rows of a gallery, under one normalization and reduction.

    The gallery is the record's feature set. An array that doesn't apply is empty.
    """

    kind: ClassVar[str] = "search"

    neighbors: np.ndarray  # (queries, k) gallery rows, best first
    plain_neighbors: np.ndarray = _empty(np.int32, 2)  # the same with no reduction, if there is one
    scores: np.ndarray = _empty(float, 2)  # like `neighbors`
    duplicates: int  # gallery rows that equal an earlier one

    query_ids: np.ndarray  # (queries,)
    query_codes: np.ndarray  # (queries,) positions in `classes`, or −1, if both sides have labels
    query_provenance: dict[str, Any] = field(default_factory=dict)
    # A gallery may be huge, so only its rows that were found are described. Where its own rows
    # are the queries, the fields above do that.
    found_rows: np.ndarray = _empty(np.int32)  # (m,) rising
    found_ids: np.ndarray = _empty(str)  # (m,)
    found_codes: np.ndarray = _empty(np.int32)  # (m,) positions in `classes`

    # With a truth: each query's first right answer's place, from 1. It is 0 if there is none
    # within `depth`, and −1 for a query that is left out.
    ranks: np.ndarray = _empty(np.int32)
    plain_ranks: np.ndarray = _empty(np.int32)
    held_out: int = 0  # queries that tuning took

    # `hubness` also describes the gallery's cosines with its mean.
    cosine_mean: float | None = None
    cosine_std: float | None = None
    # With no queries and no reduction, it adds the geometry that the papers' figures show.
    geometry_seed: int | None = None  # of the episodes and the subsets below
    top_prototype_share: float | None = None
    cosine_to_mean: np.ndarray = _empty(float)  # (n,)
    distance_to_mean: np.ndarray = _empty(np.float32)  # (n,)
    centres: np.ndarray = _empty(np.float32, 2)  # (classes, D)
    subset_rows: np.ndarray = _empty(np.int32, 2)  # (subsets, m), for Figure 3 of Fei et al.
    subset_neighbors: np.ndarray = _empty(np.int32, 3)  # (subsets, m, k) places in the subset

    @cached_property
    def outcome(self) -> str:
        return fingerprint(self.query_ids, self.neighbors, self.ranks)

    @property
    def setup(self) -> SearchSetup:
        assert isinstance(self.identity.protocol, SearchSetup)
        return self.identity.protocol

    @property
    def k(self) -> int:
        return self.setup.k

    @property
    def n(self) -> int:
        return self.setup.n

    @property
    def reduce(self) -> str:
        return self.methods["reduce"].name

    @property
    def is_plain(self) -> bool:
        """Whether it is the search with no reduction."""
        return self.ran["reduce"] == PLAIN

    @property
    def has_geometry(self) -> bool:
        return self.geometry_seed is not None

    @property
    def scored_queries(self) -> str:
        """A value that two searches share if they score the same queries in one gallery by one
        truth.
        """
        inputs = self.identity.inputs
        read = [inputs[role].fingerprint for role in ("queries", "truth") if role in inputs]
        return fingerprint(self.identity.content, read, self.ranks >= 0)

    def answers(self, plain: bool = False) -> np.ndarray:
        """(queries, k) gallery rows: its own, or those that are found with no reduction."""
        return self.plain_neighbors if plain and not self.is_plain else self.neighbors

    def counts(self, plain: bool = False) -> np.ndarray:
        """(n,) each gallery row's k-occurrence."""
        return occurrence.k_occurrence(self.answers(plain), self.n)

    def largest_hubs(self, most: int, plain: bool = False) -> np.ndarray:
        """The gallery rows that are found most often. Rows that are never found are no hubs."""
        counts = self.counts(plain)
        return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]

    def ids_of(self, rows: np.ndarray) -> np.ndarray:
        """The ids of gallery rows that were found."""
        if self.setup.query is None:
            return self.query_ids[rows]
        return self.found_ids[np.searchsorted(self.found_rows, rows)]

    def codes_of(self, rows: np.ndarray) -> np.ndarray:
        """The positions in `classes` of gallery rows that were found."""
        if self.setup.query is None:
            return self.query_codes[rows]
        return self.found_codes[np.searchsorted(self.found_rows, rows)]

    def measures(self, plain: bool = False) -> dict[str, np.ndarray]:
        """Each measure of retrieval, for each query that is scored. Recall is in percent."""
        ranks = (self.plain_ranks if plain else self.ranks)[self.ranks >= 0]
        if len(ranks) == 0:
            return {}
        found = {}
        for k in sorted({*RECALLS, self.k}):
            found[f"recall@{k}"] = 100.0 * ((ranks > 0) & (ranks <= k))
        found[f"mrr@{depth(self.k)}"] = reciprocal_ranks(ranks)
        return found


def depth(k: int) -> int:
    """How far down each ranking a right answer is looked for."""
    return max(k, *RECALLS)


def reciprocal_ranks(ranks: np.ndarray) -> np.ndarray:
    """1/rank, and 0 for a miss."""
    return (ranks > 0) / np.maximum(ranks, 1)
