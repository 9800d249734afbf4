"""The record of a search, and the measures of its answers.

Hubness is a search whose queries are the gallery's own rows, so it has the same record.
"""

from collections.abc import Iterable
from dataclasses import field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic.dataclasses import dataclass

from ...common.storage import fingerprint
from ..nearest import occurrence
from .grouping import grouped
from .identity import NO_UNKNOWN_FIELDS, SearchSetup
from .measures import Measure, Measures, in_order, of_first_answers
from .records import RanStep, Record

FEWEST_QUERIES_FOR_HUBNESS = 20  # with fewer, nearly every row is found once or never
PLAIN = [RanStep("none", {})]
_METRIC_TITLES = {"cosine": "cosine", "dot": "inner product", "euclidean": "Euclidean distance"}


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
    metric: str | None = None  # that was ranked by, or corrected; `hubness` doesn't say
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
    # among the first k or 10, and −1 for a query that is left out.
    ranks: np.ndarray = _empty(np.int32)
    plain_ranks: np.ndarray = _empty(np.int32)
    # (scored queries,) with a field for each measure that reads all the right answers.
    marks: np.ndarray = _empty(float)
    plain_marks: np.ndarray = _empty(float)
    main_measure: str = "mrr@10"  # which tuning maximizes, and by which a correction is said to pay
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
    # For a feature set with text: a class, the class whose name is nearest to some of its images,
    # and the number of those. The classes are positions in `classes`.
    name_confusions: np.ndarray = _empty(np.int64, 2)  # (pairs, 3)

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
    def metric_title(self) -> str:
        return _METRIC_TITLES.get(self.metric or "", "")

    @property
    def score_title(self) -> str:
        """What its scores are, as in `the cosine` or `the cosine, corrected by csls`."""
        if not self.is_plain:
            reduction = self.chosen.spelling if self.chosen else self.reduce
            return f"the {self.metric_title}, corrected by {reduction}"
        return f"{'minus ' if self.metric == 'euclidean' else ''}the {self.metric_title}"

    @property
    def has_geometry(self) -> bool:
        return self.geometry_seed is not None

    @property
    def shows_hubness(self) -> bool:
        """Whether its k-occurrence is worth showing: it was asked for, or has enough queries."""
        return not self.setup.with_scores or self.setup.queries >= FEWEST_QUERIES_FOR_HUBNESS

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

    def measures(self, plain: bool = False) -> Measures:
        """Each measure of retrieval, for each query that is scored."""
        ranks = (self.plain_ranks if plain else self.ranks)[self.ranks >= 0]
        if len(ranks) == 0:
            return {}
        marks = self.plain_marks if plain else self.marks
        found = {name: marks[name] for name in marks.dtype.names or ()}
        found |= of_first_answers(ranks, self.k)
        return {name: found[name] for name in in_order(found)}


def measure_groups(records: Iterable[Search]) -> dict[str, list[str]]:
    """The measures of these searches, for a table each: `recall`, `success` and `ranking`.

    Success is left out where it only repeats recall.
    """
    names: list[str] = []
    success_differs = False
    for record in records:
        measures = record.measures()
        names += measures
        for name, values in measures.items():
            recall = measures.get(name.replace("success", "recall"))
            success_differs |= recall is None or not np.array_equal(values, recall)

    def group(name: str) -> str:
        measure = Measure.named(name)
        return measure.kind if measure.is_percentage else "ranking"

    groups = grouped(in_order(names), group)
    return {key: own for key, own in groups.items() if key != "success" or success_differs}
