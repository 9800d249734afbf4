"""A split under a normalization, whose rows are computed when they are asked for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...common.errors import InputError, listed
from ...data.features.featureset import row_blocks
from . import faiss_routines

_MOST_HELD = 1 << 25  # numbers
RowMap = Callable[[np.ndarray], np.ndarray]


class Sphere(NamedTuple):
    """A normalization that is a shift and a rescaling to one length, which the search exploits."""

    origin: np.ndarray | float = 0.0
    own_mean: bool = False  # each vector is also shifted by the mean of its components


class Centred(NamedTuple):
    """Vectors for FAISS: (x − offset)·scale in float32, which a shared offset would swamp."""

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
    name: str
    features: np.ndarray
    maps: tuple[RowMap, ...] = ()  # each acts on every row alone, in float64
    sphere: Sphere | None = None
    transductive: bool = False

    @property
    def is_raw(self) -> bool:
        return not self.maps

    @cached_property
    def dimensions(self) -> int:
        """After the normalization, which may change them."""
        return self.take(slice(1)).shape[1]

    def then(self, function: RowMap, sphere: Sphere | None = None) -> "Space":
        return replace(self, maps=(*self.maps, function), sphere=sphere if self.is_raw else None)

    def take(self, rows: np.ndarray | slice) -> np.ndarray:
        vectors = self.features[rows].astype(np.float64)
        with np.errstate(all="ignore"):
            for function in self.maps:
                vectors = function(vectors)
        if self.maps and not np.isfinite(vectors).all():
            self.refuse(np.arange(len(self.features))[rows][~np.isfinite(vectors).all(-1)])
        return vectors

    def refuse(self, rows: np.ndarray) -> None:
        raise InputError(
            f"`{self.name}` can't normalize row {listed(np.unique(rows))}: it is all zeros, "
            "constant or equal to the mean, so nothing is left to scale. Remove it, or choose "
            "another --norm."
        )

    def sample(self) -> np.ndarray:
        return self.take(slice(None, None, max(1, len(self.features) // 256)))

    @cached_property
    def held(self) -> "Space":
        """The same with its rows computed once, for reading them often, unless they are many."""
        count = len(self.features)
        if self.is_raw or count * self.dimensions > _MOST_HELD:
            return self
        rows = np.empty((count, self.dimensions))
        for block in row_blocks(*rows.shape):
            rows[block] = self.take(block)
        return Space(self.name, rows, transductive=self.transductive)

    @cached_property
    def float32_rows(self) -> Float32Rows | None:
        """None where float32 would overflow, or lose the rows' differences in a shared offset."""
        sample = self.sample()
        with np.errstate(over="ignore"):
            size, spread = np.vecdot(sample, sample).mean(), sample.var(0).sum()
        if not (1e-20 < size < 1e20 and spread > 1e-3 * size):
            return None
        points = self.features
        if self.maps or points.dtype != np.float32 or not points.flags.c_contiguous:
            points = np.empty((len(points), sample.shape[1]), np.float32)

            def fill(block: slice) -> None:
                with np.errstate(over="ignore"):
                    points[block] = self.take(block)

            for _ in faiss_routines.in_parallel(fill, row_blocks(*points.shape)):
                pass
        with np.errstate(over="ignore"):
            squares = np.vecdot(points, points)
        return Float32Rows(points, squares) if squares.max() < 1e30 else None

    def centred(self) -> Centred:
        sample = self.sample()
        count, size = len(self.features), sample.shape[1]
        # Any offset near the mean serves. Powers of two scale exactly, and avert overflow.
        offset = sample.mean(0).astype(np.float32).astype(np.float64)
        scale = 2.0 ** -np.frexp(np.abs(sample - offset).max())[1]
        points = np.empty((count, size), np.float32)
        for block in row_blocks(count, size):
            points[block] = (self.take(block) - offset) * scale
        squares = np.vecdot(points, points).astype(np.float64)
        if not squares.max() < 1e30:
            raise InputError(
                f"Row {squares.argmax()} is over 10^14 times the others' size. Embed it again."
            )
        return Centred(points, offset, scale, squares)
