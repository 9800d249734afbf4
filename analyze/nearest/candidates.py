"""Candidate neighbours from float32 arithmetic, each with bounds on its true cost.

A sweep multiplies tiles of queries by tiles of the gallery. Each product holds lower bounds on
squared distances, which every ranking turns into keys for its own heaps.
"""

import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...common.errors import InputError
from ...data.features.featureset import row_blocks
from . import faiss_routines
from .ranking import Ranking
from .space import Space

_TILE = 1200
_MIRRORED_TILE = 400  # fits the cache; a power of two would make transposing it slow
_TILES_IN_A_TASK = 16


class Candidates(NamedTuple):
    """(queries, m), in order of `lower`. Every other row costs at least `lower[:, -1]`."""

    rows: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


def _tolerance(size: int) -> float:
    """The worst error of a float32 ‖x‖² + ‖y‖² − 2x·y, as a share of ‖x‖² + ‖y‖²."""
    return (2 * size + 32) * faiss_routines.ROUNDING


class Frame:
    """Two sets as float32 vectors y = (x − offset)·scale, since a shared offset would swamp x."""

    def __init__(self, queries: Space, gallery: Space) -> None:
        self.queries, self.gallery = queries, gallery
        self.tolerance = _tolerance(gallery.dimensions)
        # Any offset near the means serves. Powers of two scale exactly, and avert overflow.
        samples = queries.sample(), gallery.sample()
        self.offset = (samples[0].mean(0) + samples[1].mean(0)) / 2
        self.scale = 2.0 ** -np.frexp(np.abs(np.concatenate(samples) - self.offset).max())[1]
        # Each row's share of a distance's error, filled in as the row is first met.
        self.query_slack = np.zeros(len(queries.features))
        self.gallery_slack = np.zeros(len(gallery.features))

    def left(self, rows: slice) -> np.ndarray:
        """(y, ‖y‖², 1) for these queries. Its product with `right` is a lower bound on d²."""
        return self._extended(self.queries, rows, self.query_slack, 1, -2)

    def right(self, rows: slice) -> np.ndarray:
        """(−2y, 1, ‖y‖²) for these gallery rows."""
        return self._extended(self.gallery, rows, self.gallery_slack, -2, -1)

    def _extended(
        self, space: Space, rows: slice, slack: np.ndarray, factor: int, column: int
    ) -> np.ndarray:
        first, size = rows.start, space.dimensions
        result = np.empty((rows.stop - first, size + 2), np.float32)
        result[:, size:] = 1
        for block in slices(rows, max(1, (1 << 16) // size)):
            vectors = space.take(block)
            vectors -= self.offset
            vectors *= factor * self.scale
            squares = np.vecdot(vectors, vectors) / factor**2
            if not squares.max() < 1e30:
                raise InputError(
                    f"Row {block.start + squares.argmax()} is over 10^14 times the others' size. "
                    "Embed it again."
                )
            slack[block] = self.tolerance * (squares + 1e-30)
            place = slice(block.start - first, block.stop - first)
            result[place, :size], result[place, column] = vectors, squares - slack[block]
        return result


def slices(rows: slice, step: int) -> list[slice]:
    return [slice(s, min(s + step, rows.stop)) for s in range(rows.start, rows.stop, step)]


def _on_sphere(space: Space, frame: Frame) -> tuple[np.ndarray, np.ndarray]:
    """Each raw row's r and e, as `Keys` defines them."""
    sphere, (count, size) = space.sphere, space.features.shape
    assert sphere is not None

    def describe(vectors: np.ndarray) -> np.ndarray:
        shifted = vectors.astype(np.float64) - sphere.origin
        means = shifted.mean(1, keepdims=True) if sphere.own_mean else 0 * shifted[:, :1]
        shifted -= means
        return np.column_stack([np.sqrt(np.vecdot(shifted, shifted)), means * size**0.5])

    extras = np.concatenate([describe(space.features[b]) for b in row_blocks(count, size)])
    space.take(np.argsort(extras[:, 0])[:8])  # refuses rows that have no length to scale
    # Measured from the centre, no part of e is longer than y, so the slack covers it.
    return extras[:, 0], (extras - describe(frame.offset[None])) * frame.scale


class Keys:
    """One ranking's keys: (d² + leftᵢ·rightⱼ + shareᵢ·biasⱼ)·weightⱼ. A cost is a key times unitᵢ.

    d² is the frame's. Where that holds raw vectors for several normalizations to share, the thin
    matrices `left` and `right` turn it into this one's. For z = x − origin, r = ‖z‖ and t = z / r,

        ‖tᵢ − tⱼ‖² = (‖yᵢ − yⱼ‖² − ‖eᵢ − eⱼ‖²) / (rᵢ·rⱼ),

    where e is r, joined under ZN by the component of x along the vector of ones.
    """

    def __init__(self, ranking: Ranking, frame: Frame, count: int) -> None:
        self.frame, self.count, self.within = frame, count, ranking.within
        asked, (n, size) = len(ranking.queries.features), ranking.gallery.features.shape
        self.unit, weight = np.full(asked, frame.scale**-2), ranking.weight
        left, right = [], []
        if ranking.gallery is not frame.gallery and (sphere := ranking.gallery.sphere):
            r, e = _on_sphere(ranking.gallery, frame)
            own_r, own_e = (r, e) if self.within else _on_sphere(ranking.queries, frame)
            left += [-np.vecdot(own_e, own_e), np.ones(asked), *(2 * own_e.T)]
            right += [np.ones(n), -np.vecdot(e, e), *e.T]
            weight = (1 if weight is None else weight) / r
            self.unit *= (size if sphere.own_mean else 1) / own_r
        self.weight = None
        if weight is not None:
            self.unit *= (usual := np.median(weight))
            self.weight = (weight := weight / usual).astype(np.float32)
        self.left = np.array(left, np.float32).reshape(-1, asked).T.copy()
        self.right = np.array(right, np.float32).reshape(-1, n)
        self.bias = self.bias_slack = self.shares = None
        if (bias := ranking.bias) is not None:
            self.bias_slack = frame.tolerance * np.abs(bias)
            least = (bias - self.bias_slack) / (self.unit.min() * (1 if weight is None else weight))
            self.bias = least.astype(np.float32)
            shares = (1 if ranking.biased is None else ranking.biased) * self.unit.min() / self.unit
            self.shares = None if (shares == 1).all() else shares.astype(np.float32)[:, None]

    def of(self, squared: np.ndarray, queries: slice, rows: slice) -> np.ndarray:
        """It leaves `squared` as it is, for the other rankings."""
        keys = squared
        if len(self.right):
            keys = self.left[queries] @ self.right[:, rows]
            keys += squared
        if self.bias is not None:
            bias = (
                self.bias[rows] if self.shares is None else self.bias[rows] * self.shares[queries]
            )
            keys = np.add(keys, bias, out=None if keys is squared else keys)
        if self.weight is not None:
            keys = np.multiply(keys, self.weight[rows], out=None if keys is squared else keys)
        return keys

    def candidates(self, queries: slice, keys: np.ndarray, rows: np.ndarray) -> Candidates:
        unit = self.unit[queries, None]
        error = unit * (self.frame.query_slack[queries, None] + self.frame.gallery_slack[rows])
        error *= 1 if self.weight is None else self.weight[rows]
        error += 0 if self.bias_slack is None else self.bias_slack[rows]
        return Candidates(rows, keys * unit, keys * unit + 2 * error)


class Sweep:
    """Some queries against the whole gallery. `run` yields once for each of its `tasks`.

    Where the queries are the whole gallery, each product also serves as its own mirror image.
    """

    def __init__(self, frame: Frame, queries: slice, gpu: bool) -> None:
        self.frame, self.queries, self.gpu = frame, queries, gpu
        n, size = len(frame.gallery.features), frame.gallery.dimensions
        self.mirrored = frame.queries is frame.gallery and queries == slice(0, n) and not gpu
        side = _MIRRORED_TILE if self.mirrored else _TILE
        self.tiles = slices(queries, 1 << 15 if gpu else side)
        self.bands = slices(slice(0, n), max(1, (1 << 26) // size) if gpu else side)
        count = len(self.tiles)
        groups = [slice(0, count)]
        if not gpu and not self.mirrored:  # so that a small gallery still occupies every core
            share = count * len(self.bands) // (4 * faiss_routines.threads())
            groups = slices(groups[0], max(2, min(share, _TILES_IN_A_TASK)))
        self.tasks = [(band, group) for band in range(len(self.bands)) for group in groups]

    def run(self, keys: list[Keys], heaps: list[faiss_routines.Smallest]) -> Iterator[None]:
        lefts = list(faiss_routines.in_parallel(self.frame.left, self.tiles))
        locks = [threading.Lock() for _ in self.tiles]

        def feed(squared: np.ndarray, tile: int, rows: slice) -> None:
            queries = self.tiles[tile]
            if self.frame.queries is self.frame.gallery:
                own = np.arange(max(queries.start, rows.start), min(queries.stop, rows.stop))
                squared[own - queries.start, own - rows.start] = np.inf
            for ranking, heap in zip(keys, heaps, strict=True):
                values = ranking.of(squared, queries, rows)
                with locks[tile]:
                    heap.add(values, queries.start - self.queries.start, rows.start)

        def on_cpu(task: tuple[int, slice]) -> None:
            band, group = task
            right = self.frame.right(self.bands[band])
            for tile in self._tiles_for(band, group):
                squared = lefts[tile] @ right.T
                feed(squared, tile, self.bands[band])
                if self.mirrored and tile != band:
                    feed(np.ascontiguousarray(squared.T), band, self.tiles[tile])

        def on_gpu(task: tuple[int, slice]) -> None:
            rows = self.bands[task[0]]
            right = self.frame.right(rows)
            for ranking, heap in zip(keys, heaps, strict=True):
                self._through_gpu(ranking, heap, lefts, right, rows)

        if self.gpu:
            return map(on_gpu, self.tasks)
        return faiss_routines.in_parallel(on_cpu, self.tasks)

    def _tiles_for(self, band: int, group: slice) -> list[int]:
        """Each band starts at another tile, so that threads seldom wait for the same heaps."""
        count = group.stop - group.start
        steps = count
        if self.mirrored:  # the next half; of two opposite bands, the first takes their pair
            steps = count // 2 + (count % 2 == 1 or 2 * band < count)
        return [group.start + (band + step) % count for step in range(steps)]

    def _through_gpu(
        self,
        keys: Keys,
        heap: faiss_routines.Smallest,
        lefts: list[np.ndarray],
        right: np.ndarray,
        rows: slice,
    ) -> None:
        """A key is an inner product of longer vectors, of which FAISS finds the largest."""
        points = np.column_stack([right, 0 * right[:, 0] if keys.bias is None else keys.bias[rows]])
        points *= -1 if keys.weight is None else -keys.weight[rows, None]
        count = min(keys.count + keys.within, len(points))
        for tile, left in zip(self.tiles, lefts, strict=True):
            shares = np.ones_like(left[:, :1]) if keys.shares is None else keys.shares[tile]
            products, hits = faiss_routines.gpu_search(np.hstack([left, shares]), points, count)
            absent, hits = hits < 0, hits + rows.start
            if keys.within:
                absent |= hits == np.arange(tile.start, tile.stop)[:, None]
            heap.add_hits(
                np.where(absent, np.inf, -products), hits, tile.start - self.queries.start
            )
