"""A corrected search as plain inner products, for a vector database to serve.

An export keeps the bank that its correction was learned from. Given as --bank, it lets new rows be
corrected just as its own were.
"""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, reading
from ...common.outputs import output
from ...common.storage import check_version
from ...data.features.featureset import FeatureSet, Split, make_split, row_blocks
from ..methods.base import call_text
from ..methods.reductions import REDUCTIONS
from ..methods.reductions.base import Reduction, Sets
from ..nearest.ranking import Ranking
from ..nearest.space import Space
from ..results.searches import Search
from .reduced import as_given_to

FORMAT_VERSION = 2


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


def read_bank(source: Any) -> Any:
    """The bank that an export holds, if `source` is the path of one, or else `source` itself."""
    saved = _read_export(source)
    if saved is None:
        return source
    path = Path(source).expanduser()
    if "bank" not in saved:
        raise InputError(
            f"{path} was exported under {saved['reduce']} and holds no bank. Give --bank a file of "
            "queries, or export the whole gallery again."
        )
    return FeatureSet(
        {"train": make_split(saved["bank"], double=True)}, name=path.name, files=(path,)
    )


def check_like_earlier(source: Any, reduction: Reduction, sets: Sets) -> None:
    """If the bank is that of an export, refuse to make rows whose scores wouldn't fit among its."""
    saved = _read_export(source)
    if saved is None:
        return
    given = as_given_to(reduction, sets)
    first_row = given.bank.take(slice(1))
    same_space = (
        (saved["metric"] == "dot") == (given.metric == "dot")
        and saved["normalized_bank_row"].shape == first_row.shape
        and np.allclose(saved["normalized_bank_row"], first_row, rtol=1e-5, atol=0)
    )
    if not same_space or saved["reduce_in_full"] != _in_full(reduction):
        raise InputError(
            f"These rows wouldn't fit among those of {source}. Export them as it was, with "
            f"--norm {saved['norm']} --metric {saved['metric']} --reduce "
            f"'{saved['reduce_in_full']}', and with the same --base if it had one."
        )


def _read_export(source: Any) -> dict[str, np.ndarray] | None:
    """All of an export but its vectors and ids. None if `source` isn't the path of one."""
    if not isinstance(source, str | Path) or not zipfile.is_zipfile(Path(source).expanduser()):
        return None
    path = Path(source).expanduser()
    with reading(path, "an .npz file"), np.load(path) as file:
        if "search_version" not in file:
            return None
        check_version(path, int(file["search_version"]), FORMAT_VERSION)
        left_out = ("gallery", "ids", "queries", "query_ids")
        return {name: file[name] for name in file if name not in left_out}


def reduction_that_ran(record: Search) -> Reduction:
    [(name, settings)] = record.ran["reduce"]
    return REDUCTIONS[name]().using(settings)


def _in_full(reduction: Reduction) -> str:
    return call_text(reduction.name, reduction.settings)


def write_export(path: Path, record: Search, sets: Sets, gallery: Split, bank: Split) -> None:
    """Save vectors whose largest inner products are the record's answers."""
    reduction = reduction_that_ran(record)
    given = as_given_to(reduction, sets)
    ranking = reduction.ranking(given, 1)
    ones = np.ones(len(ranking.queries.features))
    arrays: dict[str, Any] = {
        "search_version": FORMAT_VERSION,
        "ids": gallery.row_ids,
        "query_ids": record.query_ids,
        "norm": record.norm,
        "metric": given.metric,
        "reduce": str(reduction),
        "reduce_in_full": _in_full(reduction),
        "gallery": _corrected_gallery(ranking),
        "queries": _extended(ranking.queries, scale=ones, last=ones),
    }
    if reduction.uses_bank:
        arrays["bank"] = bank.features
        arrays["bank_name"] = record.setup.bank or record.setup.query or record.features
        arrays["normalized_bank_row"] = given.bank.take(slice(1))
    with output(path, "search") as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def _corrected_gallery(ranking: Ranking) -> np.ndarray:
    """Rows whose inner product with (q, 1) is −cost/2, but for a constant.

    A row's cost is w·‖q − g‖² + bias, so −cost/2 = w·q·g − (w·(‖g‖² + ‖q‖²) + bias)/2. The last
    component holds all but w·q·g. Without weights w, ‖q‖² is the same for every row and is left
    out. With them, all vectors are of one length, and so it equals ‖g‖². Under `dot`, the
    cost has no squares.
    """
    squares = _squared_lengths(ranking.gallery)
    if ranking.by_products:
        squares = np.zeros_like(squares)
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
