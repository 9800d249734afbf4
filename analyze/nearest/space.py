"""A split under a normalization, whose rows are computed when they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...common.errors import InputError, listed
from ...data.features.featureset import row_blocks
from . import faiss_routines

RowMap = Callable[[np.ndarray], np.ndarray]

LARGEST_SQUARE = 1e30  # of a float32 vector, so that sums of a few such can't overflow
_MOST_HELD = 1 << 25  # numbers
_SAMPLE_ROWS = 256


class Sphere(NamedTuple):
    """A normalization that subtracts `origin` and then scales every row to one length.

    Distances under all such normalizations follow from those between the raw rows, so a search
    under several of them multiplies the rows only once.
    """

    origin: np.ndarray | float = 0.0
    own_mean: bool = False  # as in ZN: a row's own mean is subtracted too, and the length is √D


class Centred(NamedTuple):
    """Rows as (x − offset)·scale in float32, so that a shared offset can't swamp them."""

    points: np.ndarray
    offset: np.ndarray
    scale: float
    squares: np.ndarray  # ‖points‖²


class Float32Rows(NamedTuple):
    """All the rows in float32."""

    points: np.ndarray
    squares: np.ndarray  # ‖points‖²


@dataclass(frozen=True, eq=False)
class Space:
    """Raw rows, and the functions that normalize them."""

    name: str  # of the normalization, for messages
    features: np.ndarray  # (n, D)
    maps: tuple[RowMap, ...] = ()  # each acts on every row alone, in float64
    sphere: Sphere | None = None  # what the maps amount to, if that is known
    transductive: bool = False  # whether a row's values depend on the split's other rows
    # (n,) where two spaces have a key in common, those rows are one item. −1 is no key.
    row_keys: np.ndarray | None = None

    @property
    def is_raw(self) -> bool:
        return not self.maps

    @cached_property
    def dimensions(self) -> int:
        """D after the normalization, which may change it."""
        return self.take(slice(1)).shape[1]

    def own_rows_in(self, other: "Space") -> np.ndarray | None:
        """(n,) the row of `other` that each row itself is, or −1. None if there is no such row."""
        if self is other:
            return np.arange(len(self.features))
        if self.row_keys is None or other.row_keys is None:
            return None
        rows_by_key = np.full(max(self.row_keys.max(), other.row_keys.max()) + 2, -1)
        rows_by_key[other.row_keys] = np.arange(len(other.row_keys))
        rows = np.where(self.row_keys < 0, -1, rows_by_key[self.row_keys])
        return rows if (rows >= 0).any() else None

    def subset(self, rows: np.ndarray) -> "Space":
        """These rows alone."""
        keys = None if self.row_keys is None else self.row_keys[rows]
        return replace(self, features=self.features[rows], row_keys=keys)

    def then(self, function: RowMap, sphere: Sphere | None = None) -> "Space":
        """The same rows after one more function, which `sphere` may describe."""
        return replace(self, maps=(*self.maps, function), sphere=sphere if self.is_raw else None)

    def take(self, rows: np.ndarray | slice) -> np.ndarray:
        """A new float64 array of these rows, normalized. One that can't be is refused."""
        vectors = self.features[rows].astype(np.float64)
        with np.errstate(all="ignore"):
            for function in self.maps:
                vectors = function(vectors)
        if self.maps and not np.isfinite(vectors).all():
            numbers = np.arange(len(self.features))[rows]
            self.refuse(numbers[~np.isfinite(vectors).all(-1)])
        return vectors

    def refuse(self, rows: np.ndarray) -> None:
        """Raise the error for rows that the normalization leaves undefined."""
        raise InputError(
            f"`{self.name}` can't normalize row {listed(np.unique(rows))}: it is all zeros, "
            "constant or equal to the mean, so nothing is left to scale. Remove it, or choose "
            "another --norm."
        )

    def sample(self) -> np.ndarray:
        """A few hundred evenly spaced rows."""
        return self.take(slice(None, None, max(1, len(self.features) // _SAMPLE_ROWS)))

    def all_rows(self, dtype: type = np.float64) -> np.ndarray:
        """Every row, normalized a block at a time so that no more memory is needed."""
        rows: np.ndarray = np.empty((len(self.features), self.dimensions), dtype)
        for block in row_blocks(*rows.shape):
            rows[block] = self.take(block)
        return rows

    @cached_property
    def held(self) -> "Space":
        """The same with its rows computed once, for reading them often, unless they are many."""
        if self.is_raw or len(self.features) * self.dimensions > _MOST_HELD:
            return self
        return Space(self.name, self.all_rows(), transductive=self.transductive)

    @cached_property
    def float32_rows(self) -> Float32Rows | None:
        """The rows in float32, unless they would overflow or lose their differences there."""
        sample = self.sample()
        with np.errstate(over="ignore"):
            mean_square = np.vecdot(sample, sample).mean()
            variance = sample.var(0).sum()
        if not (1e-20 < mean_square < 1e20 and variance > 1e-3 * mean_square):
            return None
        points = self._as_float32()
        with np.errstate(over="ignore"):
            squares = np.vecdot(points, points)
        return Float32Rows(points, squares) if squares.max() < LARGEST_SQUARE else None

    def _as_float32(self) -> np.ndarray:
        features = self.features
        if self.is_raw and features.dtype == np.float32 and features.flags.c_contiguous:
            return features
        points = np.empty((len(features), self.dimensions), np.float32)

        def fill(block: slice) -> None:
            with np.errstate(over="ignore"):
                points[block] = self.take(block)

        list(faiss_routines.in_parallel(fill, row_blocks(*points.shape)))
        return points

    def centred(self) -> Centred:
        """The rows in float32, about a point near their mean."""
        sample = self.sample()
        offset = sample.mean(0).astype(np.float32).astype(np.float64)
        scale = exact_scale(sample - offset)
        points = np.empty((len(self.features), self.dimensions), np.float32)
        for block in row_blocks(*points.shape):
            points[block] = (self.take(block) - offset) * scale
        squares = np.vecdot(points, points).astype(np.float64)
        refuse_huge_rows(squares)
        return Centred(points, offset, scale, squares)


def exact_scale(values: np.ndarray) -> float:
    """The power of two that brings the largest value just under 1. It scales without rounding."""
    _, exponent = np.frexp(np.abs(values).max())
    return 2.0**-exponent


def refuse_huge_rows(squares: np.ndarray, first_row: int = 0) -> None:
    """Refuse a row too long for float32, given squared lengths after `exact_scale` of a sample."""
    if not squares.max() < LARGEST_SQUARE:
        row = first_row + squares.argmax()
        raise InputError(f"Row {row} is over 10^14 times the others' size. Embed it again.")
