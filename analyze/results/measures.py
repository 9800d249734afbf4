"""The measures of a search's answers, as trec_eval defines them. Each has a value for every query.

`recall` and `success` are percentages, and the others run from 0 to 1.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

Measures = dict[str, np.ndarray]  # by name, such as `ndcg@10`

USUAL_DEPTH = 10
TITLES = {"recall": "recall", "success": "success", "ndcg": "nDCG", "map": "MAP", "mrr": "MRR"}
SUCCESS_NOTE = (
    "success@k is the percentage of queries with any right answer among their first k, which "
    "image retrieval calls recall@k."
)
_PERCENTAGES = ("recall", "success")


class Measure(NamedTuple):
    """A kind of measure, and how many answers it looks at."""

    kind: str
    depth: int

    @classmethod
    def named(cls, name: str) -> "Measure":
        kind, _, depth = name.partition("@")
        return cls(kind, int(depth))

    @property
    def title(self) -> str:
        return f"{TITLES[self.kind]}@{self.depth}"

    @property
    def is_percentage(self) -> bool:
        return self.kind in _PERCENTAGES

    @property
    def decimals(self) -> int:
        return 1 if self.is_percentage else 3


def measure_names(k: int) -> list[str]:
    """The measures of a search for k answers, in the order that tables have them."""
    return [f"{kind}@{depth}" for kind in TITLES for depth in _depths(kind, k)]


def in_order(names: Iterable[str]) -> list[str]:
    """The distinct names, in the order that tables have them."""
    measures = {name: Measure.named(name) for name in names}
    kinds = list(TITLES)
    return sorted(measures, key=lambda n: (kinds.index(measures[n].kind), measures[n].depth))


def _depths(kind: str, k: int) -> list[int]:
    usual = (1, 5, USUAL_DEPTH) if kind in _PERCENTAGES else (USUAL_DEPTH,)
    return sorted({*usual, k})


def first_ranks(grades: np.ndarray) -> np.ndarray:
    """The place of each query's first right answer, from 1. It is 0 if there is none."""
    right = grades > 0
    return np.where(right.any(1), right.argmax(1) + 1, 0).astype(np.int32)


def of_first_answers(ranks: np.ndarray, k: int) -> Measures:
    """Success and MRR, which look only at the first right answer."""
    measures = {}
    for depth in _depths("success", k):
        measures[f"success@{depth}"] = 100.0 * ((ranks > 0) & (ranks <= depth))
    for depth in _depths("mrr", k):
        measures[f"mrr@{depth}"] = ((ranks > 0) & (ranks <= depth)) / np.maximum(ranks, 1)
    return measures


def of_all_answers(grades: np.ndarray, ideal: np.ndarray, totals: np.ndarray, k: int) -> Measures:
    """Recall, nDCG and MAP. A query with no right answer gets 0.

    `grades` (queries, depth) are those of the answers, with 0 for a wrong one. `ideal` are the
    highest that each query could have got, and `totals` counts all its right answers.
    """
    right = grades > 0
    totals = np.maximum(totals, 1)
    precisions = right.cumsum(1) / np.arange(1, right.shape[1] + 1)
    measures = {}
    for depth in _depths("recall", k):
        measures[f"recall@{depth}"] = 100.0 * right[:, :depth].sum(1) / totals
    for depth in _depths("ndcg", k):
        most = _discounted_gain(ideal[:, :depth])
        measures[f"ndcg@{depth}"] = _discounted_gain(grades[:, :depth]) / np.where(most, most, 1)
    for depth in _depths("map", k):
        measures[f"map@{depth}"] = precisions[:, :depth].sum(1, where=right[:, :depth]) / totals
    return measures


def _discounted_gain(grades: np.ndarray) -> np.ndarray:
    places = np.arange(1, grades.shape[1] + 1)
    return (grades / np.log2(places + 1)).sum(1)
