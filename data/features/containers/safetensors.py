"""The tensors of a safetensors file."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import numpy as np
import safetensors

from ....common.errors import InputError, reading
from ....common.resources import require_memory
from ...torchfile import from_bfloat16
from .arrays import Arrays, Lazy
from .contents import Container, Contents

# The type in which each of the format's is read.
_TYPES = {
    "BOOL": "bool",
    "BF16": "float32",
    **{f"F{bits}": f"float{bits}" for bits in (16, 32, 64)},
    **{f"I{bits}": f"int{bits}" for bits in (8, 16, 32, 64)},
    **{f"U{bits}": f"uint{bits}" for bits in (8, 16, 32, 64)},
}


def _is_safetensors(path: Path, start: bytes) -> bool:
    """Such a file starts with the length of its header, which is JSON."""
    return start[8:9] == b"{" and 0 < int.from_bytes(start[:8], "little") < path.stat().st_size


@contextmanager
def _open(path: Path) -> Iterator[Contents]:
    @cache
    def check_memory() -> None:
        """Check the memory once for the file, as it may have a tensor for each of many images."""
        require_memory(path.stat().st_size, path)

    @cache
    def as_bytes() -> dict[str, dict]:
        require_memory(3 * path.stat().st_size, path)  # the bytes, and float32 values
        return dict(safetensors.deserialize(path.read_bytes()))

    def read(name: str, code: str, shape: tuple[int, ...]) -> np.ndarray:
        with reading(path, "this kind of file"):
            if code == "BF16":  # NumPy lacks the type, so the library gives only the bytes
                return from_bfloat16(np.frombuffer(as_bytes()[name]["data"], "<u2")).reshape(shape)
            check_memory()
            return file.get_tensor(name)

    with safetensors.safe_open(path, "numpy") as file:
        arrays: Arrays = {}
        for name in file.keys():  # noqa: SIM118, as it is no dictionary
            tensor = file.get_slice(name)
            code, shape = tensor.get_dtype(), tuple(tensor.get_shape())
            if code not in _TYPES:
                raise InputError(
                    f"'{name}' holds numbers of the type {code}. Save them as float32."
                )
            arrays[name,] = Lazy(shape, np.dtype(_TYPES[code]), partial(read, name, code, shape))
        yield Contents(arrays)


SAFETENSORS = Container("safetensors", (".safetensors",), _is_safetensors, _open)
