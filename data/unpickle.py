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

_PLAIN_TYPES: tuple[type, ...] = (
    *(int, float, complex, str, bytes, bytearray, range, slice),
    *(list, dict, set, frozenset, tuple, argparse.Namespace, types.SimpleNamespace),
    *(collections.defaultdict, collections.OrderedDict, collections.Counter, collections.deque),
    *(datetime.date, datetime.datetime, datetime.timedelta, datetime.timezone),
)
_MENDS = {
    "pandas": "Save a DataFrame with `to_parquet`.",
    "joblib": "Save arrays with `np.savez`, not with joblib.",
    "torch.nn": "Save a network's `state_dict()`, not the network.",
}


class _AttributeDict(dict[Any, Any]):
    """Stands in for the dictionaries with attributes in which scripts keep their options."""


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
    for kind in _PLAIN_TYPES:
        names[f"{kind.__module__}.{kind.__name__}"] = kind
        if kind.__module__ == "builtins":
            names[f"__builtin__.{kind.__name__}"] = kind  # as Python 2 calls it
    for home in ("pathlib", "pathlib._local"):
        names[f"{home}.PosixPath"] = names[f"{home}.PurePosixPath"] = PurePosixPath
        names[f"{home}.WindowsPath"] = names[f"{home}.PureWindowsPath"] = PureWindowsPath
    for options in ("easydict.EasyDict", "yacs.config.CfgNode", "sklearn.utils._bunch.Bunch"):
        names[options] = _AttributeDict
    # NumPy's own functions for this are private, so they are taken from what it would pickle.
    make_scalar = np.float32(0).__reduce__()[0]
    from_buffer = np.zeros(1).__reduce_ex__(5)[0]
    for core in ("numpy.core", "numpy._core"):
        names[f"{core}.multiarray._reconstruct"] = lambda *_: np.empty(0, np.int8)
        names[f"{core}.multiarray.scalar"] = make_scalar
        names[f"{core}.numeric._frombuffer"] = from_buffer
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
    """Read a pickle or a torch file. Its tensors come as NumPy arrays, without torch."""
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
    """The value, with a dictionary's keys as text where Python 2 or its user made them bytes."""
    if not isinstance(value, dict):
        return value
    return {k.decode("latin1") if isinstance(k, bytes) else k: v for k, v in value.items()}


def load_torch(path: Path) -> Any:
    """Read a pickle or a torch file, with torch's tensors on the CPU and bfloat16 as float32."""
    import torch

    return load_pickle(path, torch.from_numpy)
