"""The arrays that a file holds, which are read only if they get a role."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..conversion import to_numpy


@dataclass(frozen=True)
class Lazy:
    """An array whose shape and type are known, and whose values haven't been read."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[], Any]  # gives the array, or a list of its rows
    stream: Callable[[], Any] | None = None  # gives something whose rows can be read in slices
    is_list: bool = False  # it was saved as a list of rows, and not as one array

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]


Array = np.ndarray | Lazy
# The keys and positions that lead to an array. Keys keep their type, as they may be labels.
Address = tuple[Any, ...]
Arrays = dict[Address, Array]

UNNAMED: Address = ()  # of the array in a file that is just one array


def loaded(array: Array) -> np.ndarray:
    """The array's values."""
    return to_numpy(array.read()) if isinstance(array, Lazy) else array


def spelt(address: Address) -> str:
    """An address as `--key` takes it."""
    return "/".join(map(str, address))
