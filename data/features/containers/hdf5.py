"""The datasets of an HDF5 file, refusing the kinds that can read as zeros with no error."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ....common.errors import InputError, reading
from ....common.resources import require_memory
from .contents import Arrays, Lazy, Name

VERSION = ("format_version",)  # an attribute, listed as if it were a dataset
BLANK_CHUNKS = "blank_chunks"
_DEEPEST = 6


def open_file(path: Path) -> h5py.File:
    try:
        # Files are written once, so they need no locks, which fail on some NFS servers.
        return h5py.File(path, "r", locking=False)
    except OSError:  # one that this process has open already must be opened in the same way
        return h5py.File(path, "r")


def list_datasets(path: Path, file: h5py.File, turned: bool) -> Arrays:
    """MATLAB's arrays are `turned`: it stores their axes in the opposite order."""
    found: Arrays = {}
    for name, item in _datasets(file, ()):
        shape = item.shape[::-1] if turned else item.shape
        stream = None if turned else partial(_checked, item)
        found[name] = Lazy(shape, item.dtype, partial(_read, path, item, turned), stream)
    if VERSION[0] in file.attrs:
        found[VERSION] = np.asarray(file.attrs[VERSION[0]])
    return found


def _datasets(group: h5py.Group, above: Name) -> Iterator[tuple[Name, h5py.Dataset]]:
    for name in group:
        if isinstance(group.get(name, getlink=True), h5py.ExternalLink):
            raise InputError(f"'{name}' links to another file. Copy the values into this one.")
        item = group[name]
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            yield (*above, name), item
        elif isinstance(item, h5py.Group) and name != "#refs#" and len(above) < _DEEPEST:
            yield from _datasets(item, (*above, name))


def _read(path: Path, item: h5py.Dataset, turned: bool) -> Any:
    with reading(path, "this kind of file"):
        require_memory(item.size * max(4, item.dtype.itemsize), f"Loading '{item.name}'")
        values = _checked(item)[()]
        # The Fletcher checksum of zeros is zero, so it passes a chunk that was wiped whole.
        expected = item.attrs.get(BLANK_CHUNKS)
        if expected is not None and item.chunks and blank_chunks(values, item.chunks[0]) > expected:
            raise ValueError(f"part of '{item.name}' has turned to zeros")
        return np.transpose(values) if turned else values


def blank_chunks(values: np.ndarray, rows: int) -> int:
    starts = range(0, len(values), rows)
    return sum(not (values[i : i + 1].any() or values[i : i + rows].any()) for i in starts)


def _checked(item: h5py.Dataset) -> h5py.Dataset:
    if item.is_virtual or item.external:
        raise InputError(f"'{item.name}' is stored in other files. Copy its values into this one.")
    if item.chunks:
        whole = item.id.get_num_chunks() >= np.ceil(np.divide(item.shape, item.chunks)).prod()
    else:
        whole = item.id.get_storage_size() >= item.nbytes or item.dtype.hasobject
    if not whole:
        raise InputError(f"'{item.name}' was declared but never fully written. Write it again.")
    return item
