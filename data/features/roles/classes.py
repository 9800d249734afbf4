"""Dictionaries whose keys are data: from class to vectors, or from id to vector."""

import re

from ..containers.contents import Arrays, Lazy, loaded
from ..featureset import to_numpy
from ..names import NAMES
from .reading import Block

_PARTS = {*NAMES["features"], *NAMES["labels"]}
# Unnamed arrays, and a network's weights.
_NO_CLASS = re.compile(r"arr_\d+|.*\.(weight|bias)|(.*_)?(features|feats|embeddings)")


def _alike(arrays: Arrays) -> bool:
    """Whether there are several arrays of numbers, one level deep, under keys that name no part."""
    return len(arrays) > 1 and all(
        len(name) == 1 and array.dtype.kind in "fiu" and not _is_part(str(name[0]).lower())
        for name, array in arrays.items()
    )


def _is_part(key: str) -> bool:
    return key in ("features", "embeddings", "labels") or bool(_NO_CLASS.fullmatch(key))


def by_class(arrays: Arrays, firm: bool = False) -> Block | None:
    """As PT-MAP, S2M2 and Distribution Calibration write it. A `firm` one may have any keys."""
    shapes = {array.shape[1:] for array in arrays.values()}
    named = sum(str(name[-1]).lower() in _PARTS for name in arrays if name)
    if (
        len(shapes) != 1
        or shapes == {()}
        or not (firm or (_alike(arrays) and len(arrays) > 2 * named))
    ):
        return None
    labels = to_numpy([name[-1] for name, array in arrays.items() for _ in range(len(array))])
    features = Lazy(
        (len(labels), *shapes.pop()),
        next(iter(arrays.values())).dtype,
        lambda: [row for array in arrays.values() for row in loaded(array)],
    )
    return Block(features, f"{len(arrays):,} classes", labels, "[keys]")


def by_id(arrays: Arrays, labelled: bool = False) -> Block | None:
    shapes = {array.shape for array in arrays.values()}
    if len(shapes) != 1 or len(arrays) < 3 or not _alike(arrays):
        return None
    shape, first = shapes.pop(), next(iter(arrays.values()))
    # A network gives one image's vector as (1, D). Whole numbers would be a table's labels.
    if (
        shape[:-1] not in ((), (1,))
        or not shape
        or any(a.dtype.kind != "f" for a in arrays.values())
    ):
        return None
    features = Lazy((len(arrays), *shape), first.dtype, lambda: list(map(loaded, arrays.values())))
    keys = to_numpy([name[0] for name in arrays])
    labels = keys if len(shape) == 2 and not labelled else None  # or one example of each class
    return Block(features, "a vector for each id", labels, "[keys]", keys)
