"""Candidate neighbours from float32 arithmetic, each with bounds on its true distance."""

import threading
from typing import NamedTuple

import numpy as np

from ...data.features.featureset import row_blocks
from ...data.progress import track
from . import faiss_routines
from .space import Centred, Space

_TILE = 400  # fits the cache; a power of two would make transposing it slow


class Candidates(NamedTuple):
    """(n, m), in order of `lower`. Every other row is at least `lower[:, -1]` away."""

    rows: np.ndarray
    lower: np.ndarray  # bounds on the squared distance
    upper: np.ndarray


def _tolerance(size: int) -> float:
    """The worst error of a float32 ‖x‖² + ‖y‖² − 2x·y, as a share of ‖x‖² + ‖y‖²."""
    return (2 * size + 32) * faiss_routines.ROUNDING


class _Metric:
    """One normalization's distances, from the Gram matrix G of the centred raw vectors y.

    For z = x − origin, r = ‖z‖ and the unit vectors t = z / r,

        ‖tᵢ − tⱼ‖² = (‖yᵢ − yⱼ‖² − ‖eᵢ − eⱼ‖²) / (rᵢ·rⱼ),

    where e is r, joined under ZN by the component of x along the vector of ones. The numerator
    is −2·Gᵢⱼ plus a product of two thin matrices, and rᵢ doesn't affect row i's order.
    """

    def __init__(self, space: Space, centred: Centred, count: int) -> None:
        n, size = space.features.shape
        self.slack = _tolerance(size) * (centred.squares + 1e-30)
        extras, self.weights = np.empty((n, 0)), None
        self.unit = np.full(n, centred.scale**-2)  # from a row's keys to true squared distances
        if sphere := space.sphere:

            def describe(vectors: np.ndarray) -> np.ndarray:
                shifted = vectors.astype(np.float64) - sphere.origin
                means = shifted.mean(1, keepdims=True) if sphere.own_mean else 0 * shifted[:, :1]
                shifted -= means
                return np.column_stack([np.sqrt(np.vecdot(shifted, shifted)), means * size**0.5])

            extras = np.concatenate([describe(space.features[b]) for b in row_blocks(n, size)])
            radii = extras[:, 0].copy()
            space.take(np.argsort(radii)[:8])  # refuses rows that have no length to scale
            # Measured from the centre, no part of e is longer than y, so the slack covers it.
            extras = (extras - describe(centred.offset[None])) * centred.scale
            self.weights = (np.median(radii) / radii).astype(np.float32)
            self.unit *= (size if sphere.own_mean else 1) / (radii * np.median(radii))
        # Less its slack, a key is a lower bound.
        own = centred.squares - self.slack - np.vecdot(extras, extras)
        self.left = np.column_stack([own, np.ones(n), 2 * extras]).astype(np.float32)
        self.right = np.vstack([np.ones(n), own, extras.T]).astype(np.float32)
        self.heaps = faiss_routines.Smallest(n, count)

    def keys(self, products: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
        """`products` is −2·G for these rows and columns."""
        keys = self.left[rows] @ self.right[:, columns]
        keys += products
        if self.weights is not None:
            keys *= self.weights[columns]
        if rows == columns:
            np.fill_diagonal(keys, np.inf)
        return keys

    def candidates(self) -> Candidates:
        keys, rows = self.heaps.sorted()
        error = 2 * (self.slack[:, None] + self.slack[rows])
        error *= 1 if self.weights is None else self.weights[rows]
        return Candidates(rows, keys * self.unit[:, None], (keys + error) * self.unit[:, None])


def on_cpu(spaces: list[Space], centred: Centred, count: int, title: str) -> list[Candidates]:
    """One pass over half the Gram matrix serves all the spaces that share `centred`."""
    points = centred.points
    metrics = [_Metric(space, centred, count) for space in spaces]
    tiles = [slice(start, start + _TILE) for start in range(0, len(points), _TILE)]
    locks = [threading.Lock() for _ in tiles]

    def feed(products: np.ndarray, i: int, j: int) -> None:
        for metric in metrics:
            keys = metric.keys(products, tiles[i], tiles[j])
            with locks[i]:
                metric.heaps.add(keys, tiles[i].start, tiles[j].start)

    def band(i: int) -> None:
        """Each band takes the next half of the tiles, wrapping round, so all are equal work."""
        left = -2 * points[tiles[i]]
        for step in range(len(tiles) // 2 + 1):
            j = (i + step) % len(tiles)
            if 2 * step == len(tiles) and j < i:
                continue  # the opposite band has this one
            products = left @ points[tiles[j]].T
            feed(products, i, j)
            if step:
                feed(np.ascontiguousarray(products.T), j, i)

    bands = faiss_routines.in_parallel(band, range(len(tiles)))
    for _ in track(bands, title, len(tiles)):
        pass
    return [metric.candidates() for metric in metrics]


def on_gpu(centred: Centred, count: int, title: str) -> Candidates:
    points = centred.points
    blocks = list(row_blocks(len(points), 1, 1 << 15))
    hits = [
        faiss_routines.gpu_search(points[b], points, count + 1)
        for b in track(blocks, title, len(blocks))
    ]
    distances, rows = (np.concatenate(part) for part in zip(*hits, strict=True))
    # Among duplicates, a point may be any of its own hits, or none of them.
    others = np.argsort(rows == np.arange(len(rows))[:, None], axis=1, kind="stable")[:, :count]
    distances, rows = (np.take_along_axis(part, others, 1) for part in (distances, rows))
    # ‖yⱼ‖² ≤ 2‖yᵢ‖² + 2d², which bounds the error for the rows that weren't returned too.
    error = 2 * _tolerance(points.shape[1]) * (3 * centred.squares[:, None] + 2 * distances + 1e-30)
    return Candidates(rows, *((distances + sign * error) / centred.scale**2 for sign in (-1, 1)))
