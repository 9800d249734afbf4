"""Our feature file. `docs/formats.md` describes it."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ..errors import InputError, concerning
from ..resources import require_memory
from ..splits import split_of
from ..storage import atomic, check_version
from .featureset import FeatureSet, Head, Split, make_split, mean_of

FORMAT_VERSION = 1


def write(path: Path, features: FeatureSet) -> None:
    with atomic(path) as temporary, h5py.File(temporary, "w", locking=False) as file:
        file.attrs["format_version"] = FORMAT_VERSION
        # Datasets, as attributes can't pass 64 KB.
        _store(file, "provenance", np.array([json.dumps(features.provenance)]))
        if features.head:
            _store(file, "head", np.array([json.dumps(features.head.as_json())]))
        if features.method is not None:
            _store(file, "method", np.array([json.dumps(features.method)]))
        if features.train_mean is not None:
            _store(file, "train_mean", features.train_mean)
        for name, split in features.splits.items():
            group = file.create_group(name)
            _store(group, "features", split.features.astype(np.float32, copy=False))
            if split.labels is not None and split.labels.dtype.kind == "i":
                _store(group, "labels", split.labels)
            elif split.labels is not None:
                _store(group, "labels", split.codes)
                _store(group, "class_names", split.classes)
            for column in ("ids", "support"):
                if (values := getattr(split, column)) is not None:
                    _store(group, column, values)


def _store(group: h5py.Group, name: str, values: np.ndarray) -> None:
    if values.dtype.kind == "U":
        # Strings of fixed width, because checksums don't cover those of variable length.
        values = np.char.encode(values, "utf-8", "backslashreplace")
        values = values.astype(h5py.string_dtype("utf-8", values.itemsize))
    rows = min(len(values), max(1, (1 << 20) // values[:1].nbytes))
    group.create_dataset(name, data=values, chunks=(rows, *values.shape[1:]), fletcher32=True)


def open_file(path: Path) -> h5py.File:
    # Files are written once, so they need no locks, which fail on some NFS servers.
    return h5py.File(path, "r", locking=False)


def dataset(group: h5py.Group, name: str) -> h5py.Dataset:
    """A dataset whose values are really in this file. The other kinds can read as zeros."""
    if isinstance(group.get(name, getlink=True), h5py.ExternalLink):
        raise InputError(f"'{name}' links to another file. Copy the values into this one.")
    item = group[name]
    if isinstance(item, h5py.Group):
        return item
    if item.is_virtual or item.external:
        raise InputError(f"'{item.name}' is stored in other files. Copy its values into this one.")
    return item


def values(group: h5py.Group, name: str, rows: int | None = None) -> Any:
    if name not in group:
        return None
    item = dataset(group, name)
    require_memory(item.size * max(4, item.dtype.itemsize), f"Loading '{item.name}'")
    _require_written(item)
    return item[()] if rows is None else item[:rows]


def _require_written(item: h5py.Dataset) -> None:
    if item.chunks:
        whole = item.id.get_num_chunks() >= np.ceil(np.divide(item.shape, item.chunks)).prod()
    else:
        whole = item.id.get_storage_size() >= item.nbytes
    if not whole:
        raise InputError(f"'{item.name}' was declared but never fully written. Write it again.")


def split_groups(file: h5py.File) -> dict[str, h5py.Group]:
    groups = {name: dataset(file, name) for name in file if split_of(name)}
    groups = {n: g for n, g in groups.items() if isinstance(g, h5py.Group) and "features" in g}
    named = {str(split_of(name)): group for name, group in groups.items()}
    if len(named) < len(groups):
        raise InputError(f"Two of the groups {list(groups)} name one split. Keep one of them.")
    return named


def read(path: Path, file: h5py.File, wanted: Collection[str]) -> FeatureSet:
    check_version(path, file.attrs.get("format_version", 1), FORMAT_VERSION)
    groups = split_groups(file)
    splits = {}
    for name, group in groups.items():
        if name in wanted:
            with concerning(f"split '{name}'"):
                splits[name] = _read_split(group)
    mean = values(file, "train_mean")
    if mean is None and "train" in groups:
        _require_written(train := dataset(groups["train"], "features"))
        mean = mean_of(train)
    head, provenance = values(file, "head"), values(file, "provenance")
    return FeatureSet(
        splits,
        mean,
        None if head is None else Head(**json.loads(head[0])),
        ({} if provenance is None else json.loads(provenance[0])) | {"splits": list(groups)},
        method=json.loads(values(file, "method")[0]) if "method" in file else None,
    )


def _read_split(group: h5py.Group) -> Split:
    labels = values(group, "labels")
    if labels is not None and (names := values(group, "class_names")) is not None:
        labels = np.array([name.decode() for name in names])[labels]
    return make_split(
        values(group, "features"), labels, values(group, "ids"), values(group, "support")
    )
