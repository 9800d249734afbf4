"""The array files of NumPy, MATLAB and safetensors."""

import json
import math
import zipfile
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from ....common.errors import InputError, reading
from ....common.resources import require_memory
from ...torchfile import widened
from ...unpickle import unpickler
from .contents import Arrays, Lazy, flatten


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype]:
    major, _ = np.lib.format.read_magic(file)
    read = (
        np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    )
    shape, _, dtype = read(file)
    return shape, dtype


def _read_array(path: Path, file: IO[bytes]) -> Any:
    shape, dtype = _header(file)
    require_memory(math.prod(shape) * dtype.itemsize, path)
    if dtype.hasobject:  # the rest of the file is a pickle
        return unpickler()(file, None)
    file.seek(0)
    return np.lib.format.read_array(file)


def read_npy(path: Path) -> Any:
    with path.open("rb") as file:
        return _read_array(path, file)


def list_npz(path: Path, archive: zipfile.ZipFile) -> Arrays:
    def read(member: str) -> Any:
        with reading(path, "this kind of file"), archive.open(member) as file:
            return _read_array(path, file)

    found: Arrays = {}
    for member in (name for name in archive.namelist() if name.endswith(".npy")):
        name = tuple(member.removesuffix(".npy").split("/"))
        with archive.open(member) as file:
            shape, dtype = _header(file)
        if dtype.hasobject or dtype.names:
            found.update(flatten(read(member), name))
        else:
            found[name] = Lazy(shape, dtype, partial(read, member))
    return found


def read_matlab(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    require_memory(8 * sum(math.prod(shape) for _, shape, _ in whosmat(path)), path)
    content = loadmat(path, simplify_cells=True)
    # The rows of a char matrix are filled up with spaces.
    return {
        name: np.char.rstrip(value) if _is_text(value) else value
        for name, value in content.items()
        if not name.startswith("__")
    }


def _is_text(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "U"


def list_safetensors(path: Path) -> Arrays:
    """From its header, as the library's NumPy reader has no bfloat16."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        start = file.tell()

    def read(entry: dict[str, Any], dtype: np.dtype) -> np.ndarray:
        with reading(path, "this kind of file"):
            first, last = entry["data_offsets"]
            require_memory(last - first, path)
            values = np.fromfile(
                path, dtype, (last - first) // dtype.itemsize, offset=start + first
            )
            return (widened(values) if entry["dtype"] == "BF16" else values).reshape(entry["shape"])

    found: Arrays = {}
    header.pop("__metadata__", None)
    for name, entry in header.items():
        code = {"BF16": "U16", "BOOL": "B8"}.get(entry["dtype"], entry["dtype"])
        if not code[1:].isdigit():
            raise InputError(f"'{name}' holds numbers of the type {code}. Save them as float32.")
        stored = np.dtype(f"<{code[0].lower()}{int(code[1:]) // 8}")
        dtype = np.dtype("f4") if entry["dtype"] == "BF16" else stored
        found[name,] = Lazy(tuple(entry["shape"]), dtype, partial(read, entry, stored))
    return found
