"""The datasets of an HDF5 file, refusing the kinds that can read as zeros with no error."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ....common.errors import InputError, reading
from ....common.resources import require_memory
from ..conversion import to_numpy
from .arrays import Address, Array, Arrays, Lazy
from .contents import Container, Contents

VERSION = "format_version"
DISTANCE = "distance"  # the metric of a file of ann-benchmarks
_LISTED = (VERSION, DISTANCE)  # attributes of the file, which are listed as if they were datasets
BLANK_CHUNKS = "blank_chunks"  # an attribute of a dataset: how many of its chunks are all zeros
_MATLABS_OWN = ("#refs#", "#subsystem#")
_SMALL = 1 << 15  # bytes; to keep a dataset open takes half as many
_DEEPEST = 6  # groups can link to their own parents


def open_file(path: Path) -> h5py.File:
    try:
        # Files are written once, so they need no locks, which fail on some NFS servers.
        return h5py.File(path, "r", locking=False)
    except OSError:  # one that this process has open already must be opened in the same way
        return h5py.File(path, "r")


@contextmanager
def _open(path: Path) -> Iterator[Contents]:
    with open_file(path) as file:
        arrays: Arrays = {address: _array(path, item) for address, item in datasets_in(file)}
        for name in _LISTED:
            if name in file.attrs:
                arrays.setdefault((name,), np.asarray(file.attrs[name]))
        yield Contents(arrays, is_hdf5=True, is_versioned=VERSION in file.attrs)


def _array(path: Path, dataset: h5py.Dataset) -> Array:
    """A small dataset is read at once, as a file may have one for each of a million images."""
    if dataset.nbytes <= _SMALL:
        with suppress(InputError):  # which matters only if the dataset gets a role
            return to_numpy(read_dataset(path, dataset))
    read, stream = partial(read_dataset, path, dataset), partial(_fully_stored, dataset)
    return Lazy(dataset.shape, dataset.dtype, read, stream)


def datasets_in(group: h5py.Group, above: Address = ()) -> Iterator[tuple[Address, h5py.Dataset]]:
    """Every dataset below the group, less those that MATLAB keeps for its own references."""
    for name in group:
        if isinstance(group.get(name, getlink=True), h5py.ExternalLink):
            raise InputError(f"'{name}' links to another file. Copy the values into this one.")
        item = group[name]
        if isinstance(item, h5py.Dataset) and item.shape is not None:
            yield (*above, name), item
        elif isinstance(item, h5py.Group) and name not in _MATLABS_OWN and len(above) < _DEEPEST:
            yield from datasets_in(item, (*above, name))


def read_dataset(path: Path, dataset: h5py.Dataset) -> Any:
    with reading(path, "this kind of file"):
        require_memory(dataset.size * max(4, dataset.dtype.itemsize), f"Loading '{dataset.name}'")
        values = _fully_stored(dataset)[()]
        # The Fletcher checksum of zeros is zero, so it passes a chunk that was wiped whole.
        is_counted = dataset.chunks and BLANK_CHUNKS in dataset.attrs
        if is_counted and blank_chunks(values, dataset.chunks[0]) > dataset.attrs[BLANK_CHUNKS]:
            raise ValueError(f"part of '{dataset.name}' has turned to zeros")
        return values


def blank_chunks(values: np.ndarray, rows: int) -> int:
    """How many chunks of this many rows are all zeros."""
    chunks = (values[start : start + rows] for start in range(0, len(values), rows))
    # The first row nearly always settles it, and spares a pass over the chunk.
    return sum(not chunk[:1].any() and not chunk.any() for chunk in chunks)


def _fully_stored(dataset: h5py.Dataset) -> h5py.Dataset:
    """The dataset, unless some of its values are missing from this file."""
    if dataset.is_virtual or dataset.external:
        raise InputError(
            f"'{dataset.name}' is stored in other files. Copy its values into this one."
        )
    if dataset.chunks:
        chunks_needed = np.ceil(np.divide(dataset.shape, dataset.chunks)).prod()
        is_written = dataset.id.get_num_chunks() >= chunks_needed
    else:
        is_written = dataset.id.get_storage_size() >= dataset.nbytes or dataset.dtype.hasobject
    if not is_written:
        raise InputError(f"'{dataset.name}' was declared but never fully written. Write it again.")
    return dataset


HDF5 = Container("hdf5", (".h5", ".hdf5", ".hdf"), lambda path, _: h5py.is_hdf5(path), _open)
