"""Reading pickles and torch files without running code from them."""

import argparse
import codecs
import collections
import datetime
import io
import pickle
import types
from collections.abc import Callable
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import IO, Any

import numpy as np

from ..common.errors import InputError, concerning, reading
from ..common.resources import require_memory
from . import torchfile

_MENDS = {
    "pandas": "Save a DataFrame with `to_parquet`.",
    "joblib": "Save arrays with `np.savez`, not with joblib.",
    "torch.nn": "Save a network's `state_dict()`, not the network.",
}


class _Options(dict[Any, Any]):
    """In place of the dictionaries with attributes in which scripts keep their options."""


def _allowed() -> dict[str, Any]:
    """What plain values and NumPy arrays are rebuilt with, under their old and new names."""
    names: dict[str, Any] = {
        "numpy.ndarray": None,  # only ever an argument, of _reconstruct
        "numpy.dtype": np.dtype,
        "_codecs.encode": codecs.encode,
        "__builtin__.long": int,
        "__builtin__.unicode": str,
        "__builtin__.xrange": range,
    }
    for kind in (list, dict, set, frozenset, tuple, int, float, complex, str, bytes, range, slice):
        names[f"builtins.{kind.__name__}"] = names[f"__builtin__.{kind.__name__}"] = kind
    names["builtins.bytearray"] = names["__builtin__.bytearray"] = bytearray
    plain = {
        argparse: "Namespace",
        types: "SimpleNamespace",
        collections: "defaultdict OrderedDict Counter deque",
        datetime: "date datetime timedelta timezone",
    }
    for module, kinds in plain.items():
        names |= {f"{module.__name__}.{kind}": getattr(module, kind) for kind in kinds.split()}
    for home in ("pathlib", "pathlib._local"):
        names[f"{home}.PosixPath"] = names[f"{home}.PurePosixPath"] = PurePosixPath
        names[f"{home}.WindowsPath"] = names[f"{home}.PureWindowsPath"] = PureWindowsPath
    for options in ("easydict.EasyDict", "yacs.config.CfgNode", "sklearn.utils._bunch.Bunch"):
        names[options] = _Options
    for core in ("numpy.core", "numpy._core"):
        names[f"{core}.multiarray._reconstruct"] = lambda *_: np.empty(0, np.int8)
        names[f"{core}.multiarray.scalar"] = np.float32(0).__reduce__()[0]
        names[f"{core}.numeric._frombuffer"] = np.zeros(1).__reduce_ex__(5)[0]
    return names


def unpickler(wrap: Callable[[np.ndarray], Any] = np.asanyarray) -> torchfile.Unpickle:
    """A reader of pickles that knows only plain values. `wrap` makes each tensor from an array."""
    allowed = _allowed() | torchfile.rebuilders(wrap)
    # In an ordinary pickle, a tensor's storage is a torch file of its own.
    allowed["torch.storage._load_from_bytes"] = lambda stored: torchfile.read_legacy(
        io.BytesIO(stored), unpickle
    )

    class Restricted(pickle.Unpickler):
        storage: Any = None

        def persistent_load(self, reference: Any) -> Any:
            return self.storage(reference)

        def find_class(self, module: str, name: str) -> Any:
            if f"{module}.{name}" in allowed:
                return allowed[f"{module}.{name}"]
            mend = next(
                (mend for library, mend in _MENDS.items() if module.startswith(library)),
                "Save only arrays, tensors and plain containers in it.",
            )
            raise InputError(
                f"It refers to {module}.{name}, and loading that could run code. {mend}"
            )

    def unpickle(file: IO[bytes], storage: Callable[[Any], Any] | None) -> Any:
        reader = Restricted(file, encoding="latin1")
        reader.storage = storage
        return reader.load()

    return unpickle


def load_pickle(path: Path, wrap: Callable[[np.ndarray], Any] = np.asanyarray) -> Any:
    """A pickle or a torch file. Its tensors come as NumPy arrays, and torch isn't needed."""
    with concerning(path), reading(path, "this kind of file"), path.open("rb") as file:
        require_memory(path.stat().st_size, path)
        start = file.read(64)
        file.seek(0)
        if start.startswith(b"PK"):
            return torchfile.read_zip(file, unpickler(wrap))
        if torchfile.MAGIC.to_bytes(10, "little") in start:
            return torchfile.read_legacy(file, unpickler(wrap))
        return _text_keys(unpickler(wrap)(file, None))


def _text_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {k.decode("latin1") if isinstance(k, bytes) else k: v for k, v in value.items()}


def load_torch(path: Path) -> Any:
    """The same with torch's tensors, on the CPU. bfloat16 comes as float32."""
    import torch

    return load_pickle(path, torch.from_numpy)
