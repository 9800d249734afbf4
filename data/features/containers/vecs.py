"""The .fvecs and .bvecs files of SIFT1M and its kin, in which each row follows its length."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ....common.resources import require_memory
from .arrays import UNNAMED
from .contents import Container, Contents

_TYPES: dict[str, np.dtype] = {".fvecs": np.dtype("<f4"), ".bvecs": np.dtype("u1")}


@contextmanager
def _open(path: Path) -> Iterator[Contents]:
    kind, size = _TYPES[path.suffix.lower()], path.stat().st_size
    length = int(np.fromfile(path, "<i4", count=1)[0])
    if length < 1 or size % (4 + length * kind.itemsize):
        raise ValueError(f"it isn't a whole number of rows of {length} values")
    require_memory(size + 4 * size // kind.itemsize, path)  # the file, and its rows in float32
    rows = np.fromfile(path, [("length", "<i4"), ("values", kind, (length,))])
    if (rows["length"] != length).any():
        raise ValueError("its rows differ in length")
    yield Contents({UNNAMED: rows["values"]})


def _is_vecs(path: Path, start: bytes) -> bool:
    """The format has no mark of its own, so only the name tells."""
    is_renamed = start[2:4] != b"\0\0"  # no vector has 65,536 values
    return path.suffix.lower() in _TYPES and not is_renamed


VECS = Container("vecs", tuple(_TYPES), _is_vecs, _open)
