"""A corrected search as plain inner products, for a vector database to serve."""

from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError
from ...common.outputs import output
from ...data.features.featureset import row_blocks
from ..methods.reductions import REDUCTIONS
from ..methods.reductions.base import Reduction, Sets
from ..nearest.ranking import Ranking
from ..nearest.space import Space
from ..results.searches import Search
from .reduced import as_given_to

FORMAT_VERSION = 1


def check_exportable(reduction: Reduction) -> None:
    if not reduction.exportable:
        raise InputError(
            f"--export can't hold {reduction.name}, whose correction depends on the query. Choose "
            "another, such as csls."
        )


def check_lengths(reduction: Reduction, sets: Sets) -> None:
    if reduction.scales and not of_one_length(sets.queries, sets.gallery):
        raise InputError(
            f"--export can hold {reduction.name} only for vectors of one length. Use --norm l2."
        )


def of_one_length(*spaces: Space) -> bool:
    """Whether all their vectors are equally long, to float32's precision."""
    squares = np.concatenate([_squared_lengths(space) for space in spaces])
    return bool(np.ptp(squares) <= 1e-5 * squares.max())


def write_export(path: Path, record: Search, sets: Sets, gallery_ids: np.ndarray) -> None:
    """Save vectors whose largest inner products are the record's answers."""
    [(name, settings)] = record.ran["reduce"]
    reduction = REDUCTIONS[name]().using(settings)
    ranking = reduction.ranking(as_given_to(reduction, sets), 1)
    ones = np.ones(len(ranking.queries.features))
    arrays: dict[str, Any] = {
        "search_version": FORMAT_VERSION,
        "ids": gallery_ids,
        "query_ids": record.query_ids,
        "norm": record.norm,
        "reduce": str(reduction),
        "gallery": _corrected_gallery(ranking),
        "queries": _extended(ranking.queries, scale=ones, last=ones),
    }
    with output(path, "search") as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def _corrected_gallery(ranking: Ranking) -> np.ndarray:
    """Rows whose inner product with (q, 1) is −cost/2, but for a constant.

    A row's cost is w·‖q − g‖² + bias, so −cost/2 = w·q·g − (w·(‖g‖² + ‖q‖²) + bias)/2. The last
    component holds all but w·q·g. Without weights w, ‖q‖² is the same for every row and is left
    out. With them, all vectors are of one length, and so it equals ‖g‖².
    """
    squares = _squared_lengths(ranking.gallery)
    weight = np.ones(len(squares))
    if ranking.weight is not None:
        weight = ranking.weight
        squares = 2 * squares
    bias = 0 if ranking.bias is None else ranking.bias
    return _extended(ranking.gallery, scale=weight, last=-(weight * squares + bias) / 2)


def _squared_lengths(space: Space) -> np.ndarray:
    blocks = map(space.take, row_blocks(*space.features.shape))
    return np.concatenate([np.vecdot(vectors, vectors) for vectors in blocks])


def _extended(space: Space, scale: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Each vector times its `scale`, with one more component."""
    result = np.empty((len(last), space.dimensions + 1), np.float32)
    result[:, -1] = last
    for block in row_blocks(*result.shape):
        result[block, :-1] = space.take(block) * scale[block, None]
    return result
