"""Where episodes are scored: in NumPy, or by the same code in torch, loaded only then."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from importlib.util import find_spec
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device, is_numpy_array

from ...common.devices import chooses_gpu, driver_cuda, torch_gpus
from ...common.errors import OutOfMemory
from ...data.features.featureset import row_blocks
from ..nearest.space import Space
from .equations import Array


class TorchDevice:
    """A GPU that episodes are scored on."""

    room = 1 << 26  # numbers that a batch may hold, enough to keep a GPU busy

    def __init__(self, name: str) -> None:
        import torch

        self.torch, self.name = torch, name
        self.rows = lru_cache(1)(self._rows)

    def put(self, array: np.ndarray) -> Array:
        return self.torch.asarray(array, device=self.name, copy=True)

    def _rows(self, space: Space, in_float32: bool) -> Array:
        """Send a whole split, so that episodes need only send their row numbers."""
        if in_float32 and space.float32_rows:
            return self.put(space.float32_rows.points)
        return self.torch.cat([self.put(space.take(b)) for b in row_blocks(*space.features.shape)])

    @contextmanager
    def working(self) -> Iterator[None]:
        """Score in full float32. NVIDIA's containers turn on TF32, which keeps three digits."""
        from ...common.torch_state import full_float32

        try:
            with full_float32(self.torch.device(self.name)):
                yield
        except self.torch.OutOfMemoryError as error:
            raise OutOfMemory("The GPU's memory ran out. Free it, or use --device cpu.") from error


def find_device(name: str) -> TorchDevice | None:
    """The GPU that `--device` asks for, or None for the CPU."""
    if name == "auto" and not (driver_cuda() and find_spec("torch")):
        return None  # without the seconds that importing torch takes
    return TorchDevice("cuda") if chooses_gpu(name, "torch", torch_gpus) else None


def on_host(x: Array) -> np.ndarray:
    return x if is_numpy_array(x) else x.cpu().numpy()


class Resident:
    """A large array that a method has learned, copied to a device only once."""

    def __init__(self, array: np.ndarray) -> None:
        self._array = array
        self._copies: dict[Any, Array] = {}

    def beside(self, like: Array) -> Array:
        if (place := device(like)) not in self._copies:
            self._copies[place] = array_namespace(like).asarray(self._array, device=place)
        return self._copies[place]
