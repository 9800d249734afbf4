"""MATLAB's files. Up to version 7 they have a format of their own, and from 7.3 they are HDF5."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from ....common.resources import require_memory
from .arrays import Lazy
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
    def as_in_matlab(dataset: h5py.Dataset) -> Lazy:
        """MATLAB stores an array's axes in the opposite order."""
        shape = dataset.shape[::-1]
        return Lazy(shape, dataset.dtype, lambda: np.transpose(read_dataset(path, dataset)))

    with open_file(path) as file:
        datasets = datasets_in(file)
        yield Contents({address: as_in_matlab(d) for address, d in datasets}, is_matlab=True)


MATLAB_5 = Container("matlab", (".mat",), lambda _, start: start.startswith(b"MATLAB 5"), _open_5)
MATLAB_73 = Container("matlab 7.3", (), lambda _, start: start.startswith(b"MATLAB 7"), _open_73)
