"""A corrected search as plain inner products, for a vector database to serve."""

from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError
from ...common.storage import atomic
from ...data.features.featureset import row_blocks
from ..methods.reductions.base import Reduction, Sets
from ..nearest.ranking import Ranking
from ..nearest.space import Space

FORMAT_VERSION = 1


def check_exportable(reduction: Reduction) -> None:
    if not reduction.exportable:
        raise InputError(
            f"--export can't hold {reduction.name}, whose correction depends on the query. Choose "
            "another, such as csls."
        )


def squared_lengths(space: Space) -> np.ndarray:
    vectors = map(space.take, row_blocks(*space.features.shape))
    return np.concatenate([np.vecdot(some, some) for some in vectors])


def of_one_length(*spaces: Space) -> bool:
    """To float32's precision."""
    squares = np.concatenate([squared_lengths(space) for space in spaces])
    return bool(np.ptp(squares) <= 1e-5 * squares.max())


def check_lengths(reduction: Reduction, sets: Sets) -> None:
    if reduction.scales and not of_one_length(sets.queries, sets.gallery):
        raise InputError(
            f"--export can hold {reduction.name} only for vectors of one length. Use --norm l2."
        )


def _extended(space: Space, scale: np.ndarray, last: np.ndarray) -> np.ndarray:
    result = np.empty((len(last), space.dimensions + 1), np.float32)
    result[:, -1] = last
    for block in row_blocks(*result.shape):
        result[block, :-1] = space.take(block) * scale[block, None]
    return result


def write_export(path: Path, ranking: Ranking, **facts: np.ndarray | str) -> None:
    """Since −cost/2 = w·q·g − (w·(‖g‖² + ‖q‖²) + bias)/2, the last component holds all but w·q·g.

    With no weights w, ‖q‖² is the same for every row, and is left out. With them, it is ‖g‖².
    """
    queries, gallery = ranking.queries, ranking.gallery
    squares, weight = squared_lengths(gallery), np.ones(len(gallery.features))
    if ranking.weight is not None:
        squares, weight = 2 * squares, ranking.weight
    last = -(weight * squares + (0 if ranking.bias is None else ranking.bias)) / 2
    ones = np.ones(len(queries.features))
    arrays: dict[str, Any] = facts | {
        "gallery": _extended(gallery, weight, last),
        "queries": _extended(queries, ones, ones),
    }
    with atomic(path) as temporary, temporary.open("wb") as file:
        np.savez(file, search_version=FORMAT_VERSION, **arrays)
