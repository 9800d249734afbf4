"""The record of queries searched in a gallery, and the tables that it becomes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from ..nearest import occurrence
from .intervals import normal_interval
from .records import Record
from .tables import TOP_HUBS, background, to_frame, variant

RECALLS = (1, 5, 10)
# How the keys of `Search.others` begin. A name follows.
QUERIES, BANK, TRUTH, VALIDATION = "the queries in", "the bank", "the truth", "the validation of"


def _empty(kind: type) -> Any:
    return field(default_factory=lambda: np.empty(0, kind))


@dataclass(frozen=True, eq=False, kw_only=True)
class Search(Record):
    """`features` is the gallery. Those that `hubness` makes have no scores."""

    kind = "search"
    parts = ("norm", "reduce")

    reduce: str
    query: str | None  # None where the gallery's rows are the queries
    query_split: str
    bank: str | None
    k: int
    n: int  # gallery rows
    seed: int | None  # of --samples, or of the queries held out
    duplicates: int
    others: dict[str, str]  # the queries, bank and truth, by role and name → their fingerprints
    neighbors: np.ndarray  # (queries, k)
    plain: np.ndarray  # the same with no reduction
    # Only the gallery rows that either of those holds are described, as a gallery may be huge.
    described: np.ndarray  # (m,) rising
    ids: np.ndarray  # (m,)
    codes: np.ndarray  # (m,) positions in `classes`; empty without labels
    query_ids: np.ndarray
    query_codes: np.ndarray  # (queries,) the same, or −1; empty unless both sides have labels
    query_provenance: dict[str, Any]
    cosine_mean: float | None = None
    cosine_std: float | None = None
    scores: np.ndarray = _empty(float)  # like `neighbors`
    truth: str | None = None
    # (queries,) the first right row's place within `depth`: 0 for a miss, −1 if left out.
    ranks: np.ndarray = _empty(int)
    plain_ranks: np.ndarray = _empty(int)
    held_out: int = 0
    chosen: str | None = None
    chosen_on: str | None = None
    candidates: int | None = None

    @property
    def protocol(self) -> tuple[Any, ...]:
        sides = self.query, self.query_split, self.bank, self.truth
        return *sides, self.k, self.n, len(self.neighbors), self.seed, self.has_scores

    @property
    def pairing(self) -> tuple[Any, ...]:
        """Equal for two records that score the same queries by the same truth."""
        read = [value for what, value in self.others.items() if what.startswith((QUERIES, TRUTH))]
        return self.content, *read, (self.ranks >= 0).tobytes()

    @property
    def has_scores(self) -> bool:
        return self.scores.size > 0

    @property
    def is_plain(self) -> bool:
        return not self.chosen and self.methods["reduce"] == [["none", {}]]

    def counts(self, plain: bool = False) -> np.ndarray:
        """(n,) each gallery row's k-occurrence."""
        return occurrence.k_occurrence(self.plain if plain else self.neighbors, self.n)

    def ids_of(self, rows: np.ndarray) -> np.ndarray:
        return self.ids[np.searchsorted(self.described, rows)]

    def codes_of(self, rows: np.ndarray) -> np.ndarray:
        return self.codes[np.searchsorted(self.described, rows)]

    def measures(self, plain: bool = False) -> dict[str, np.ndarray]:
        """Each measure of retrieval, for each query that is scored. Recall is in percent."""
        ranks = (self.plain_ranks if plain else self.ranks)[self.ranks >= 0]
        if not len(ranks):
            return {}
        found = {
            f"recall@{k}": 100.0 * ((ranks > 0) & (ranks <= k)) for k in sorted({*RECALLS, self.k})
        }
        return found | {f"mrr@{depth(self.k)}": reciprocal_ranks(ranks)}

    @classmethod
    def table_rows(cls, records: Sequence[Self]) -> dict[str, list[dict[str, Any]]]:
        searches = [record for record in records if record.has_scores]
        measured = [record for record in records if not record.has_scores]
        return {
            "search": list(map(_search_row, searches)),
            "search_hubs": [row for record in searches for row in _hub_rows(record)],
            "hubness": list(map(_hubness_row, measured)),
            "hubs": [row for record in measured for row in _hub_rows(record)],
        }


def depth(k: int) -> int:
    """How far down each ranking a right answer is looked for."""
    return max(k, *RECALLS)


def reciprocal_ranks(ranks: np.ndarray) -> np.ndarray:
    return (ranks > 0) / np.maximum(ranks, 1)


def _question(record: Search) -> dict[str, Any]:
    return {
        "features": record.features,
        "split": record.split,
        "norm": record.norm,
        "reduce": record.reduce,
        "query": record.query,
        "query_split": None if record.query_split == record.split else record.query_split,
        "bank": record.bank,
        "k": record.k,
        "n": record.n,
        "queries": len(record.neighbors),
    }


def _hubness_row(record: Search) -> dict[str, Any]:
    return (
        _question(record)
        | occurrence.summary(record.counts(), record.k)
        | {key: getattr(record, key) for key in ("cosine_mean", "cosine_std", "duplicates", "seed")}
        | background(record)
    )


def _search_row(record: Search) -> dict[str, Any]:
    row = _question(record) | {"truth": record.truth}
    before = record.measures(plain=True)
    for name, values in record.measures().items():
        row |= {
            "scored": len(values),
            name: float(values.mean()),
            f"{name}_ci95": normal_interval(values),
            f"{name}_gain": float((values - before[name]).mean()),
            f"{name}_gain_ci95": normal_interval(values - before[name]),
        }
    plain = occurrence.summary(record.counts(plain=True), record.k)
    row |= occurrence.summary(record.counts(), record.k)
    row |= {f"plain_{name}": plain[name] for name in ("skewness", "antihub_occurrence")}
    row |= {"duplicates": record.duplicates, "held_out": record.held_out or None}
    tuning = {"chosen_on": record.chosen_on, "candidates": record.candidates, "seed": record.seed}
    return row | background(record) | tuning


def _hub_rows(record: Search, most: int = TOP_HUBS) -> Iterator[dict[str, Any]]:
    counts, before = record.counts(), record.counts(plain=True)
    found = np.flatnonzero(counts)
    for row in found[np.argsort(-counts[found], kind="stable")[:most]]:
        code = record.codes_of(row) if len(record.codes) else None
        foreign = None
        if len(record.query_codes):
            foreign = int(np.sum(record.query_codes[(record.neighbors == row).any(1)] != code))
        hub = {
            "id": str(record.ids_of(row)),
            "class": None if code is None else str(record.classes[code]),
            "occurrence": int(counts[row]),
            "other_classes": foreign,
            "plain_occurrence": int(before[row]),
        }
        yield _question(record) | hub | variant(record)


def search_table(records: Sequence[Search]) -> pd.DataFrame:
    """The table of `search`, or of `hubness`, whichever made the records."""
    return to_frame((_search_row if r.has_scores else _hubness_row)(r) for r in records)


def search_hub_table(records: Sequence[Search], most: int = TOP_HUBS) -> pd.DataFrame:
    return to_frame(row for record in records for row in _hub_rows(record, most))


def neighbor_table(record: Search, queries: slice) -> pd.DataFrame:
    """One line for each of these queries' answers."""
    rows = record.neighbors[queries]
    return pd.DataFrame(
        {
            "features": record.features,
            "split": record.split,
            "norm": record.norm,
            "reduce": record.reduce,
            "query": np.repeat(record.query_ids[queries], record.k),
            "rank": np.tile(np.arange(record.k) + 1, len(rows)),
            "id": record.ids_of(rows).ravel(),
            "score": record.scores[queries].ravel(),
        }
    )
