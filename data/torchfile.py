"""The tensors of torch's two file formats, as NumPy arrays.

torch's own safe loader refuses pickle protocol 4, a defaultdict and tensors within an ordinary
pickle, and importing torch takes longer than most evaluations.
"""

import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from ..common.errors import InputError
from ..common.resources import require_memory

MAGIC = 0x1950A86A20F9469CFC6C  # the first pickle of the format before torch 1.6

# The next pickle of a file, given what turns a persistent id into its storage.
Unpickle = Callable[[IO[bytes], Callable[[Any], Any] | None], Any]

_STORAGES = {
    "Double": "float64",
    "Float": "float32",
    "Half": "float16",
    "BFloat16": "bfloat16",
    "Long": "int64",
    "Int": "int32",
    "Short": "int16",
    "Char": "int8",
    "Byte": "uint8",
    "Bool": "bool",
}
_PIECE = 1 << 22  # values read at a time


@dataclass
class _Storage:
    """The flat values that one or more tensors are views of."""

    kind: str
    values: np.ndarray

    @classmethod
    def empty(cls, kind: str, count: int) -> "_Storage":
        if kind not in _STORAGES.values():
            raise ValueError(f"a storage of {kind}")
        dtype = np.dtype("float32" if kind == "bfloat16" else kind)
        if count > _PIECE:
            require_memory(count * dtype.itemsize, "One of its tensors")
        return cls(kind, np.zeros(count, dtype))

    def fill(self, file: IO[bytes]) -> None:
        stored = np.dtype("uint16" if self.kind == "bfloat16" else self.kind).newbyteorder("<")
        for start in range(0, len(self.values), _PIECE):
            target = self.values[start : start + _PIECE]
            piece = np.frombuffer(file.read(target.size * stored.itemsize), stored, target.size)
            target[:] = from_bfloat16(piece) if self.kind == "bfloat16" else piece


class _Scalar(np.ndarray):
    """A tensor of one number, which may be a dictionary's key.

    It is hashed by identity, as in torch, since the old format gives its value only later.
    """

    __hash__ = object.__hash__  # type: ignore[assignment]


def from_bfloat16(bfloat16: np.ndarray) -> np.ndarray:
    """Float32 values from the bits of bfloat16 ones, which are their upper half."""
    return (bfloat16.astype(np.uint32) << 16).view(np.float32)


def rebuilders(wrap: Callable[[np.ndarray], Any]) -> dict[str, Any]:
    """Stand-ins for the names by which a pickle rebuilds tensors. `wrap` gets each array."""

    def view(values: np.ndarray, offset: int, shape: Sequence[int], strides: Sequence[int]) -> Any:
        # torch counts in items, and NumPy in bytes. NumPy checks that the view fits the buffer.
        size = values.itemsize
        kind = np.ndarray if shape else _Scalar
        strides = [stride * size for stride in strides]
        return wrap(kind(shape, values.dtype, buffer=values, offset=offset * size, strides=strides))

    def tensor(storage: _Storage, offset: int, shape: Any, strides: Any, *rest: Any) -> Any:
        metadata = rest[2:]  # after requires_grad and the hooks
        if any(metadata):
            raise InputError("A tensor is a negated or conjugated view. Save a clone of it.")
        return view(storage.values, offset, shape, strides)

    def typed_tensor(storage: _Storage, offset: int, shape: Any, strides: Any, *rest: Any) -> Any:
        _requires_grad, _hooks, dtype, *_ = rest
        return view(storage.values.view(dtype), offset, shape, strides)

    dtypes = [*_STORAGES.values(), "uint16", "uint32", "uint64"]
    return {
        **{f"torch.{name}Storage": kind for name, kind in _STORAGES.items()},
        **{f"torch.cuda.{name}Storage": kind for name, kind in _STORAGES.items()},
        **{f"torch.{kind}": kind for kind in dtypes},
        "torch.storage.UntypedStorage": "uint8",
        "torch._utils._rebuild_tensor": tensor,
        "torch._utils._rebuild_tensor_v2": tensor,
        "torch._utils._rebuild_tensor_v3": typed_tensor,
        "torch._utils._rebuild_parameter": lambda values, *_: values,
        "torch._utils._rebuild_parameter_with_state": lambda values, *_: values,
        "torch._tensor._rebuild_from_type_v2": lambda make, _, arguments, __: make(*arguments),
        "torch.Tensor": None,
        "torch.nn.parameter.Parameter": None,
        "torch.Size": tuple,
        "torch.device": lambda *parts: ":".join(map(str, parts)),
        "torch.torch_version.TorchVersion": str,
    }


def read_zip(file: IO[bytes], unpickle: Unpickle) -> Any:
    """Read the format of torch 1.6 and later: a zip of one pickle and a file for each storage."""
    with zipfile.ZipFile(file) as archive:
        members = {info.filename.partition("/")[2]: info for info in archive.infolist()}
        if "constants.pkl" in members:
            raise InputError(
                "It is a TorchScript program, and loading that could run code. "
                "Save the network's `state_dict()` instead."
            )
        for info in members.values():
            if not info.CRC:  # torch can be told to leave checksums out
                del info.CRC
        if "byteorder" in members and archive.read(members["byteorder"]) != b"little":
            raise InputError("It was saved on a big-endian machine. Save it again on this one.")
        storages: dict[str, _Storage] = {}

        def storage(reference: Any) -> _Storage:
            _, kind, key, _device, count = reference
            if key not in storages:
                storages[key] = _Storage.empty(kind, count)
                with archive.open(members[f"data/{key}"]) as values:
                    storages[key].fill(values)
            return storages[key]

        with archive.open(members["data.pkl"]) as pickled:
            return unpickle(pickled, storage)


def read_legacy(file: IO[bytes], unpickle: Unpickle) -> Any:
    """Read the earlier format: five pickles, and then each storage's count and values."""
    magic, _version, _system = (unpickle(file, None) for _ in range(3))
    if magic != MAGIC:
        raise ValueError("torch didn't write it")
    storages: dict[str, _Storage] = {}

    def storage(reference: Any) -> _Storage:
        _, kind, key, _device, count, part = reference
        if part is not None:
            raise ValueError("a view of a storage, from before torch 0.4")
        if key not in storages:
            storages[key] = _Storage.empty(kind, count)
        return storages[key]

    content = unpickle(file, storage)
    for key in unpickle(file, None):
        if int.from_bytes(file.read(8), "little") != len(storages[key].values):
            raise ValueError("a tensor has the wrong size")
        storages.pop(key).fill(file)
    if storages:
        raise ValueError("a tensor has no values")
    return content
