"""MATLAB's files. Up to version 7 they have a format of their own, and from 7.3 they are HDF5."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ....common.errors import InputError
from ....common.resources import require_memory
from ..conversion import as_text
from .arrays import Arrays, Lazy, loaded
from .contents import Container, Contents
from .hdf5 import datasets_in, open_file, read_dataset
from .nested import arrays_in


@contextmanager
def _open_5(path: Path) -> Iterator[Contents]:
    from scipy.io import loadmat, whosmat

    require_memory(8 * sum(math.prod(shape) for _, shape, _ in whosmat(path)), path)
    variables = {}
    for name, value in loadmat(path, simplify_cells=True).items():
        if isinstance(value, np.ndarray) and value.dtype.kind == "U":
            variables[name] = np.char.rstrip(value)  # a char matrix is filled up with spaces
        elif not name.startswith("__"):
            variables[name] = value
    yield Contents(arrays_in(variables), is_matlab=True)


@contextmanager
def _open_73(path: Path) -> Iterator[Contents]:
    with open_file(path) as file:
        arrays: Arrays = {address: _variable(path, item) for address, item in datasets_in(file)}
        yield Contents(arrays, is_matlab=True)


def _variable(path: Path, dataset: h5py.Dataset) -> Lazy:
    """A variable as MATLAB shows it. The file has its axes in the opposite order."""
    kind = as_text(dataset.attrs.get("MATLAB_class", ""))
    shape = dataset.shape[::-1]

    def values() -> np.ndarray:
        return np.transpose(read_dataset(path, dataset))

    def texts() -> list[str]:
        """Each row is UTF-16, filled up with spaces."""
        return [row.astype("<u2").tobytes().decode("utf-16-le").rstrip(" \0") for row in values()]

    def cells() -> list[Any]:
        items = (_variable(path, dataset.file[reference]) for reference in values().ravel())
        return [np.squeeze(loaded(item))[()] for item in items]

    def refuse() -> None:
        raise InputError(
            f"'{dataset.name[1:]}' is a {kind} object, which only MATLAB can read. Save text as a "
            "cell array, with cellstr()."
        )

    if "MATLAB_object_decode" in dataset.attrs:
        return Lazy(shape, dataset.dtype, refuse)
    if dataset.attrs.get("MATLAB_empty"):  # its values are only its shape
        return Lazy((), np.dtype(str), lambda: "")
    if kind == "char":
        return Lazy(shape[:1], np.dtype(str), texts)
    if h5py.check_ref_dtype(dataset.dtype):
        first = dataset.file[values().flat[0]]
        if not isinstance(first, h5py.Dataset):  # cells of structs
            return Lazy((), np.dtype(object), lambda: None)
        item = _variable(path, first)
        return Lazy((dataset.size, *(size for size in item.shape if size > 1)), item.dtype, cells)
    return Lazy(shape, dataset.dtype, values)


MATLAB_5 = Container("matlab", (".mat",), lambda _, start: start.startswith(b"MATLAB 5"), _open_5)
MATLAB_73 = Container("matlab 7.3", (), lambda _, start: start.startswith(b"MATLAB 7"), _open_73)
