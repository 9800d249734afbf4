"""Scoring one method on one protocol, as the fields of its record."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...data.errors import InputError, listed
from ...data.features.featureset import Split
from ...data.resources import require_memory
from ..centroids import nearest_centroids
from ..classifiers import (
    Classifier,
    is_transductive,
    reference_predictions,
    single_problem_scores,
)
from ..episodes.sampling import (
    Episodes,
)
from ..norms import Centred, Space
from ..numerics.occurrence import top_prototype_share

_NOTHING = np.empty(0, np.int32)


def score_episodes(
    split: Split,
    space: Space,
    centred: Callable[[], Centred],
    rule: Classifier,
    drawn: Episodes,
    disjoint: Episodes | None,
) -> dict[str, Any]:
    def tally(episodes: Episodes) -> np.ndarray:
        """(episodes, true way, predicted way) counts."""
        ways, _, queries = episodes.protocol
        require_memory(32 * len(episodes) * ways * max(ways, queries), "Counting the outcomes")
        if rule.is_nearest_centroid:
            predicted = nearest_centroids(space, centred(), episodes).reshape(-1, queries)
        else:
            predicted = reference_predictions(space, rule, episodes).reshape(-1, queries)
        cells = predicted + ways * np.arange(len(predicted))[:, None]
        return np.bincount(cells.ravel(), minlength=len(predicted) * ways).reshape(-1, ways, ways)

    counts = tally(drawn)
    classes = split.codes[drawn.rows[:, :, 0]]
    ways, shots, queries = drawn.protocol
    return {
        "ways": ways,
        "shots": shots,
        "queries": queries,
        "asked": ways * queries,
        "correct": np.einsum("eww->e", counts),
        "top_prototype_share": top_prototype_share(np.einsum("etp->ep", counts)),
        "confusions": _confusions(classes[:, :, None], classes[:, None, :], counts),
        "supports": _NOTHING,
        "disjoint_correct": np.einsum("eww->e", tally(disjoint)) if disjoint else _NOTHING,
        "transductive": space.transductive or is_transductive(space, rule, drawn),
    }


def score_single_problem(split: Split, space: Space, rule: Classifier) -> dict[str, Any]:
    """meta-iNat's test: all classes at once, with the supports that the data set fixes."""
    assert split.support is not None
    support, query = np.flatnonzero(split.support), np.flatnonzero(~split.support)
    ways = len(split.classes)
    sizes = [np.bincount(split.codes[rows], minlength=ways) for rows in (support, query)]
    if lacking := split.classes[np.minimum(*sizes) == 0].tolist():
        raise InputError(f"The classes {listed(lacking)} lack supports or queries. Mark some.")
    predicted = single_problem_scores(space, rule, support, split.codes[support], query).argmax(1)
    true = split.codes[query]
    return {
        "ways": ways,
        "shots": None,
        "queries": None,
        "asked": len(query),
        "correct": np.array([(predicted == true).sum()]),
        "top_prototype_share": top_prototype_share(np.bincount(predicted)[None]),
        "confusions": _confusions(true, predicted, np.ones_like(true)),
        "supports": sizes[0],
        "disjoint_correct": _NOTHING,
        "transductive": space.transductive or rule.transductive,
    }


def _confusions(true: np.ndarray, predicted: np.ndarray, counts: np.ndarray) -> np.ndarray:
    classes = int(max(true.max(), predicted.max())) + 1
    cells = (true * classes + predicted).ravel()
    pairs = np.arange(classes**2) if classes**2 <= cells.size else None
    if pairs is None:  # too many classes for a full table
        pairs, cells = np.unique(cells, return_inverse=True)
    totals = np.bincount(cells, counts.ravel(), len(pairs)).astype(np.int64)
    return np.column_stack([*np.divmod(pairs, classes), totals])[totals > 0]
