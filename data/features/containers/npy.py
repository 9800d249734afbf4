"""NumPy's .npy and .npz files."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from ....common.errors import reading
from ....common.resources import require_memory
from ...unpickle import unpickler
from .arrays import Arrays, Lazy
from .contents import Container, Contents
from .foreign import zip_members
from .nested import arrays_in
from .table import table_of_records


def _shape_and_type(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    major_version, _ = np.lib.format.read_magic(file)
    if major_version == 1:
        shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    else:
        shape, _, dtype = np.lib.format.read_array_header_2_0(file)
    return shape, dtype


def _read_array(path: Path, file: IO[bytes]) -> Any:
    shape, dtype = _shape_and_type(file)
    require_memory(math.prod(shape) * dtype.itemsize, path)
    if dtype.hasobject:  # the rest of the file is a pickle, which NumPy would load unrestricted
        return unpickler()(file, None)
    file.seek(0)
    return np.lib.format.read_array(file)


def read_npy(path: Path) -> Any:
    """The array of an .npy file. One of objects may hold only plain values."""
    with path.open("rb") as file:
        return _read_array(path, file)


@contextmanager
def _open_npy(path: Path) -> Iterator[Contents]:
    array = read_npy(path)
    if array.ndim == 1 and array.dtype.names:
        yield Contents(table=table_of_records(array))
    else:
        yield Contents(arrays_in(array))


@contextmanager
def _open_npz(path: Path) -> Iterator[Contents]:
    def read(member: str) -> Any:
        with reading(path, "this kind of file"), archive.open(member) as file:
            return _read_array(path, file)

    with zipfile.ZipFile(path) as archive:
        arrays: Arrays = {}
        for member in archive.namelist():
            if not member.endswith(".npy"):
                continue
            address = tuple(member.removesuffix(".npy").split("/"))
            with archive.open(member) as file:
                shape, dtype = _shape_and_type(file)
            if dtype.hasobject or dtype.names:  # it may hold several arrays
                arrays |= arrays_in(read(member), address)
            else:
                arrays[address] = Lazy(shape, dtype, partial(read, member))
        yield Contents(arrays)


def _is_npz(path: Path, start: bytes) -> bool:
    return any(member.endswith(".npy") for member in zip_members(path, start))


NPY = Container("npy", (".npy",), lambda _, start: start.startswith(b"\x93NUMPY"), _open_npy)
NPZ = Container("npz", (".npz",), _is_npz, _open_npz)
