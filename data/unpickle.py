"""Reading pickles and torch files without running code from them."""

import argparse
import codecs
import collections
import pickle
import re
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError, reading
from .resources import require_memory


def _allowed() -> dict[str, Any]:
    """What containers and NumPy arrays are rebuilt with, under their old and new names."""
    names: dict[str, Any] = {
        "numpy.ndarray": np.ndarray,
        "numpy.dtype": np.dtype,
        "collections.defaultdict": collections.defaultdict,
        "collections.OrderedDict": collections.OrderedDict,
        "_codecs.encode": codecs.encode,
    }
    for kind in (list, dict, set, tuple, int, float):
        names[f"builtins.{kind.__name__}"] = names[f"__builtin__.{kind.__name__}"] = kind
    for core in ("numpy.core", "numpy._core"):
        names[f"{core}.multiarray._reconstruct"] = np.zeros(1).__reduce__()[0]
        names[f"{core}.multiarray.scalar"] = np.float32(0).__reduce__()[0]
        names[f"{core}.numeric._frombuffer"] = np.zeros(1).__reduce_ex__(5)[0]
    return names


def _refusal(path: Path, name: str) -> InputError:
    return InputError(
        f"{path} refers to {name}, and loading that could run code. "
        "Save only arrays, tensors and plain containers in it."
    )


def load_pickle(path: Path) -> Any:
    allowed = _allowed()

    class Restricted(pickle.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            if f"{module}.{name}" not in allowed:
                raise _refusal(path, f"{module}.{name}")
            return allowed[f"{module}.{name}"]

    with reading(path, "this kind of file"), path.open("rb") as file:
        require_memory(path.stat().st_size, path)
        return _text_keys(Restricted(file, encoding="latin1").load())


def _text_keys(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {k.decode("latin1") if isinstance(k, bytes) else k: v for k, v in value.items()}


def load_torch(path: Path) -> Any:
    import torch

    extras: list[Any] = [(v, name) for name, v in _allowed().items() if name.startswith("numpy")]
    extras += [type(np.dtype(code)) for code in "?bBhHiIlLqQefdUS"]
    with reading(path, "this kind of file"):
        require_memory(path.stat().st_size, path)
        try:
            # An open file, because torch picks its reader by the extension of a path.
            with (
                torch.serialization.safe_globals([*extras, argparse.Namespace]),
                path.open("rb") as file,
            ):
                return torch.load(file, weights_only=True, map_location="cpu")
        except pickle.UnpicklingError as error:
            if name := re.search(r"GLOBAL (\S+)", str(error)):
                raise _refusal(path, name[1]) from error
            raise ValueError("torch can't read it") from error
