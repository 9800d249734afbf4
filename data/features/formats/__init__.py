"""Reading one feature file of any format, told apart by its content."""

import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...errors import InputError, concerning, reading
from ...resources import require_memory
from ...unpickle import load_pickle
from .. import hdf5
from ..featureset import FeatureSet
from . import layouts, tables
from .layouts import Hints

__all__: list[str] = []

_TORCH_MAGIC = (0x1950A86A20F9469CFC6C).to_bytes(10, "little")  # of its old, non-zip format


def container(path: Path) -> str:
    with reading(path, "a feature file"), path.open("rb") as file:
        start = file.read(64)
        if start.startswith(b"PK\x03\x04"):
            with zipfile.ZipFile(file) as archive:
                return "torch" if any(n.endswith("data.pkl") for n in archive.namelist()) else "npz"
        if h5py.is_hdf5(path):
            return "hdf5"
    if start.startswith(b"\x80"):
        return "torch" if _TORCH_MAGIC in start else "pickle"
    if start.startswith((b"(dp", b"(lp", b"}q", b"]q", b"ccollections\n")):  # Python 2's default
        return "pickle"
    return {b"\x93NUM": "npy", b"PAR1": "parquet"}.get(start[:4], "text")


def read_file(
    path: Path, hints: Hints, wanted: Collection[str], labels_nearby: Path | None
) -> FeatureSet:
    """Rows whose split the file doesn't state come under the key `layouts.UNSTATED`."""
    with concerning(path), reading(path, "this kind of file"):
        kind = container(path)
        if kind == "hdf5":
            with hdf5.open_file(path) as file:
                if "format_version" in file.attrs or hdf5.split_groups(file):
                    return hdf5.read(path, file, wanted)
                names = [n for n in file if isinstance(hdf5.dataset(file, n), h5py.Dataset)]
                content = {name: hdf5.values(file, name) for name in names}
        else:
            content = tables.read_csv(path) if kind == "text" else _load(path, kind)
        source = hints.labels or (labels_nearby if hasattr(content, "shape") else None)
        labels = read_labels(source) if source else None
        return layouts.interpret(content, labels, hints.class_split)


def read_labels(path: Path) -> Any:
    with reading(path, "a labels file"):
        kind = container(path)
        return tables.read_labels(path) if kind == "text" else _load(path, kind)


def _load(path: Path, kind: str) -> Any:
    if kind == "pickle":
        return load_pickle(path)
    if kind == "torch":
        return load_pickle(path)
    if kind == "parquet":
        return tables.read_parquet(path)
    try:
        if kind == "npy":
            require_memory(np.load(path, mmap_mode="r").nbytes, path)
            return np.load(path)
        with np.load(path) as arrays:
            require_memory(sum(member.file_size for member in arrays.zip.infolist()), path)
            return dict(arrays)
    except ValueError as error:
        if "object" not in str(error).lower():
            raise
        raise InputError(
            f"{path} holds Python objects, and loading those could run code. "
            "Save numbers, or text as `np.array(labels, dtype=str)`."
        ) from error
