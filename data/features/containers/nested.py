"""The arrays within Python's dictionaries and lists, as a pickle or a caller gives them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ..conversion import to_numpy
from .arrays import UNNAMED, Address, Array, Arrays, Lazy

_MOST_PARTS = 8  # a longer list holds rows, and not parts such as (features, labels)
_DEEPEST = 6  # a pickle can contain itself


def arrays_in(value: Any, address: Address = UNNAMED) -> Arrays:
    """Every array within the value, by its address. A list of vectors is a matrix."""
    return dict(_walk(value, address))


def _walk(value: Any, address: Address) -> Iterator[tuple[Address, Array]]:
    if len(address) > _DEEPEST:
        return
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    elif isinstance(value, np.ndarray) and value.dtype == object and value.ndim < 2:
        value = value.tolist()
    if isinstance(value, list | tuple):
        value = _parts_of(value, address) or _as_array(value)
    if isinstance(value, Mapping):
        for key, part in value.items():
            name = key.decode("latin1") if isinstance(key, bytes) else key
            yield from _walk(part, (*address, name))
    elif isinstance(value, Lazy):
        yield address, value
    elif hasattr(value, "shape") or isinstance(value, int | float):
        yield address, to_numpy(value)


def _parts_of(items: Sequence[Any], address: Address) -> dict[Any, Any]:
    """The separate parts that a list holds. There are none if it is the rows of one array."""
    if not items:
        return {}
    first = items[0]
    if len(items) > 1 and all(isinstance(i, Mapping) and i.keys() == first.keys() for i in items):
        return {key: [item[key] for item in items] for key in first}
    if len(items) > _MOST_PARTS:
        fields = zip(*items, strict=False) if _is_record(first) else []
        return dict(enumerate(fields))
    has_dictionary = any(isinstance(item, Mapping) for item in items)
    shapes_differ = len({_shape(item) for item in items}) > 1
    is_file_of_matrices = address == UNNAMED and len(_shape(first)) > 1
    return dict(enumerate(items)) if has_dictionary or shapes_differ or is_file_of_matrices else {}


def _is_record(item: Any) -> bool:
    """Whether it is one image's fields, such as (vector, label) or [path, vector, label]."""
    if not isinstance(item, list | tuple) or not item:
        return False
    is_tuple_of_vectors = isinstance(item, tuple) and _shape(item[0]) != ()
    return is_tuple_of_vectors or len({_shape(field) for field in item}) > 1


def _as_array(items: Sequence[Any]) -> Array | None:
    if not items:
        return None
    row_shape = _shape(items[0])
    if row_shape == ():
        return to_numpy(items)
    shape = (len(items), *row_shape)
    return Lazy(shape, _dtype(items[0]), lambda: [to_numpy(row) for row in items], is_list=True)


def _shape(value: Any) -> tuple[int, ...]:
    """The shape that it would have as an array, judged by its first items."""
    if isinstance(value, list | tuple):
        return (len(value), *_shape(value[0])) if value else (0,)
    return tuple(getattr(value, "shape", ()))


def _dtype(value: Any) -> np.dtype:
    if isinstance(value, list | tuple) and value:
        return _dtype(value[0])
    return to_numpy(value).dtype
