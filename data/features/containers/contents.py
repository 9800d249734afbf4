"""What a file holds: named arrays, or the columns of a table."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ..featureset import to_numpy

if TYPE_CHECKING:
    from .tables import Table

# The keys and positions that lead to an array. Keys keep their type, as they may be labels.
Name = tuple[Any, ...]
_MOST_PARTS = 8  # a longer list holds rows, and not parts such as (features, labels)
_DEEPEST = 6


@dataclass(frozen=True)
class Lazy:
    """An array that is read only if it gets a role."""

    shape: tuple[int, ...]
    dtype: np.dtype
    read: Callable[[], Any]
    stream: Callable[[], Any] | None = None  # gives something to slice, for rows not all needed

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def __len__(self) -> int:
        return self.shape[0]


Array = np.ndarray | Lazy
Arrays = dict[Name, Array]


@dataclass(frozen=True)
class Contents:
    form: str  # the kind of container
    arrays: Arrays = field(default_factory=dict)
    table: "Table | None" = None


def loaded(array: Any) -> Any:
    return array.read() if isinstance(array, Lazy) else array


def spelt(name: Name) -> str:
    return "/".join(map(str, name))


def shown(name: Name, array: Array) -> str:
    return f"{spelt(name)} {array.shape}".strip()


def flatten(value: Any, name: Name = ()) -> Iterator[tuple[Name, Array]]:
    """The arrays within dictionaries and lists. A list of vectors is a matrix."""
    if len(name) > _DEEPEST:
        return
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {part: value[part] for part in value.dtype.names}
    elif isinstance(value, np.ndarray) and value.dtype == object and value.ndim < 2:
        value = value.tolist()
    if isinstance(value, Mapping):
        for key, part in value.items():
            text = key.decode("latin1") if isinstance(key, bytes) else key
            yield from flatten(part, (*name, text))
    elif isinstance(value, list | tuple):
        yield from _from_list(value, name)
    elif hasattr(value, "shape") or isinstance(value, int | float):
        yield name, to_numpy(value)


def _from_list(items: Sequence[Any], name: Name) -> Iterator[tuple[Name, Array]]:
    if not items:
        return
    first, few = items[0], len(items) <= _MOST_PARTS
    if len(items) > 1 and all(isinstance(i, Mapping) and i.keys() == first.keys() for i in items):
        yield from flatten({key: [item[key] for item in items] for key in first}, name)
    elif not few and _is_record(first):
        parts: list[Any] = list(map(list, zip(*items, strict=False)))
        shapes = list(map(_shape, first))
        if all(shapes) and len({s[0] for s in shapes}) == 1 and {1, 2} <= set(map(len, shapes)):
            parts = [np.concatenate(list(map(to_numpy, part))) for part in parts]  # batches
        yield from flatten(dict(enumerate(parts)), name)
    elif name and _are_batches(items):
        yield name, np.concatenate(list(map(to_numpy, items)))
    elif few and (
        any(isinstance(item, Mapping) for item in items)
        or len(set(map(_shape, items))) > 1
        or (not name and len(_shape(first)) > 1)
    ):
        yield from flatten(dict(enumerate(items)), name)
    elif shape := _shape(first):
        yield name, Lazy((len(items), *shape), _dtype(first), lambda: list(map(to_numpy, items)))
    else:
        yield name, to_numpy(items)


def _is_record(item: Any) -> bool:
    """Such as (vector, label) or [path, vector, label]."""
    if not isinstance(item, list | tuple) or not item:
        return False
    return len(set(map(_shape, item))) > 1 or (isinstance(item, tuple) and bool(_shape(item[0])))


def _are_batches(items: Sequence[Any]) -> bool:
    """As a data loader gives them: all of one size, but for a shorter last one."""
    if len(items) < 3 or not (first := _shape(items[0])) or not (last := _shape(items[-1])):
        return False
    return last[0] < first[0] and last[1:] == first[1:] and {*map(_shape, items[:-1])} == {first}


def _shape(value: Any) -> tuple[int, ...]:
    if isinstance(value, list | tuple):
        return (len(value), *(_shape(value[0]) if value else ()))
    return tuple(getattr(value, "shape", ()))


def _dtype(value: Any) -> np.dtype:
    return _dtype(value[0]) if isinstance(value, list | tuple) and value else to_numpy(value).dtype
