"""Writing our feature file. `docs/formats.md` describes it, and `roles.ours` reads it."""

import io
import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ...common.outputs import output
from ...common.storage import atomic
from ..images.places import without_paths
from .class_text import ClassText
from .containers.hdf5 import BLANK_CHUNKS, VERSION, blank_chunks
from .featureset import FeatureSet, Split

FORMAT_VERSION = 2  # version 1 has no text, and is still written where it serves
_CHUNK_BYTES = 1 << 20


class _Sink(io.FileIO):
    """A file that notes a failed write, and raises nothing.

    The HDF5 library crashes if it has to close a file after a write has failed.
    """

    failure: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        size = len(rest)
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return size

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
        return size or 0


def write(path: Path, features: FeatureSet, kind: str | None = None) -> None:
    """Write the file whole or not at all. A command names the `kind` of output that it is."""
    destination = atomic(path) if kind is None else output(path, kind)
    with destination as temporary, _Sink(temporary, "w+") as sink:
        try:
            # From HDF5 1.10 on, the names, shapes and places of datasets have checksums too.
            with h5py.File(sink, "w", libver=("v110", "v110")) as file:
                _fill(file, features)
        finally:
            if sink.failure:
                raise sink.failure


def _fill(file: h5py.File, features: FeatureSet) -> None:
    file.attrs[VERSION] = 1 if features.text is None else FORMAT_VERSION
    facts = {
        "provenance": without_paths(features.provenance),
        "head": features.head.as_json() if features.head else None,
        "method": features.method,
        "columns": features.columns,
    }
    for name, value in facts.items():  # as datasets, since attributes can't pass 64 KB
        if value is not None:
            _store(file, name, np.array([json.dumps(value)]))
    if features.train_mean is not None:
        _store(file, "train_mean", features.train_mean)
    if features.text is not None:
        _store_text(file, features.text)
    for name, split in features.splits.items():
        _store_split(file.create_group(name), split)


def _store_text(file: h5py.File, text: ClassText) -> None:
    _store(file, "text", text.vectors)
    _store(file, "class_names", text.names)
    if text.scale is not None:
        _store(file, "text_scale", np.array([text.scale], np.float64))
    if text.templates:
        _store(file, "text_templates", np.array(text.templates))


def _store_split(group: h5py.Group, split: Split) -> None:
    _store(group, "features", split.features.astype(np.float32, copy=False))
    if split.labels is not None and split.labels.dtype.kind in "iu":
        _store(group, "labels", split.labels)
    elif split.labels is not None:
        _store(group, "labels", split.codes)
        _store(group, "class_names", split.classes)
    if split.ids is not None:
        _store(group, "ids", split.ids)
    if split.support is not None:
        _store(group, "support", split.support)


def _store(group: h5py.Group, name: str, values: np.ndarray) -> None:
    """Write a dataset in chunks of whole rows, each with a checksum."""
    if values.dtype.kind == "U":
        # Strings of fixed width, because checksums don't cover those of variable length.
        values = np.char.encode(values, "utf-8", "backslashreplace")
        values = values.astype(h5py.string_dtype("utf-8", values.itemsize))
    rows = min(len(values), max(1, _CHUNK_BYTES // values[:1].nbytes))
    item = group.create_dataset(
        name, data=values, chunks=(rows, *values.shape[1:]), fletcher32=True
    )
    if values.dtype.kind != "S":
        item.attrs[BLANK_CHUNKS] = blank_chunks(values, rows)
