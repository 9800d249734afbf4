"""Distances in float64: of chosen pairs of rows, and of all pairs, a tile at a time."""

from collections.abc import Callable, Iterator

import numpy as np
from scipy.sparse import csr_array

from ...common.progress import track
from ...data.features.featureset import row_blocks
from . import faiss_routines
from .space import Space

TILE = 500
_MOST_HELD = 1 << 28  # bytes


def first_copies(features: np.ndarray) -> np.ndarray:
    """For each row, the first row that is identical to it."""
    first = np.arange(len(features))
    # Most rows are told apart by the sum of their bits, which is far quicker than a hash.
    words = np.ascontiguousarray(features).view(f"u{features.itemsize}")
    _, groups, sizes = np.unique(
        words.sum(1, dtype=np.uint64), return_inverse=True, return_counts=True
    )
    seen: dict[int, int] = {}
    for row in np.flatnonzero(sizes[groups] > 1).tolist():
        vector = features[row]
        earlier = seen.setdefault(hash(vector.tobytes()), row)
        if earlier != row and np.array_equal(vector, features[earlier]):
            first[row] = earlier
    return first


def copy_numbers(features: np.ndarray) -> np.ndarray:
    """For each row, how many identical rows come before it."""
    first = first_copies(features)
    order = np.argsort(first, kind="stable")
    numbers = np.empty_like(first)
    numbers[order] = np.arange(len(first)) - np.searchsorted(first[order], first[order])
    return numbers


def alike_for_copies(values: np.ndarray, space: Space) -> np.ndarray:
    """Rounding depends on a row's place in its tile, and mustn't break a tie between copies."""
    return values[first_copies(space.features)]


class Vectors:
    """A space's rows in float64. They are held if each has several `uses`, and there is room."""

    def __init__(self, space: Space, uses: int) -> None:
        count, self.size = len(space.features), space.dimensions
        self._space, self._held = space, None
        if uses > 2 * count and 8 * count * self.size < _MOST_HELD:
            self._held = np.empty((count, self.size))
            for block in row_blocks(count, self.size):
                self._held[block] = space.take(block)

    def squared_distances(self, vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """From each of `vectors` (m, D) to its `rows` (m, k). This defines the exact answer."""
        result = np.empty(rows.shape)
        for block in row_blocks(len(rows), rows.shape[1] * self.size, 1 << 16):
            some = rows[block]
            gaps = self._space.take(some) if self._held is None else self._held.take(some, 0)
            gaps -= vectors[block, None]
            result[block] = np.square(gaps, out=gaps).sum(-1)
        return result

    def means(self, rows: np.ndarray) -> np.ndarray:
        """(m, D), of each k of `rows` (m, k)."""
        count, k = rows.shape
        if self._held is None:
            blocks = row_blocks(count, k * self.size)
            return np.concatenate([self._space.take(rows[block]).mean(1) for block in blocks])
        members = np.full(rows.size, 1 / k), rows.ravel(), np.arange(0, rows.size + 1, k)
        return csr_array(members, (count, len(self._held))) @ self._held


def with_centres(
    measure: Callable[[np.ndarray, np.ndarray], np.ndarray],
    points: Space,
    first: int,
    others: Space,
    rows: np.ndarray,
) -> np.ndarray:
    """`measure` of the points from row `first` on, and of the means of their `rows` of `others`."""
    vectors, own = Vectors(others, rows.size), first + np.arange(len(rows))

    def measured(block: slice) -> np.ndarray:
        return measure(points.take(own[block]), vectors.means(rows[block]))

    blocks = row_blocks(len(rows), vectors.size)
    return np.concatenate([*faiss_routines.in_parallel(measured, blocks)])


def tiles(
    vectors: np.ndarray, space: Space, rows: np.ndarray, least: bool = False
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Some of `rows` at a time, with their squared distances (m, some) from `vectors`.

    These come from a matrix product, so they are a little off. `least` makes them lower bounds.
    """
    centre = vectors.mean(0)
    kept = 1 - least * (2 * vectors.shape[1] + 32) * 2.0**-53
    left = vectors - centre
    left = np.column_stack([-2 * left, kept * np.vecdot(left, left), np.ones(len(left))])
    for block in row_blocks(len(rows), 1, TILE):
        right = space.take(rows[block]) - centre
        right = np.column_stack([right, np.ones(len(right)), kept * np.vecdot(right, right)])
        squared = left @ right.T
        yield rows[block], np.maximum(squared, 0, out=squared)


def over_all(
    points: Space,
    others: Space,
    summarize: Callable[[np.ndarray], np.ndarray],
    join: Callable[[np.ndarray, np.ndarray], np.ndarray],
    neutral: float,
) -> np.ndarray:
    """For each point, a summary of its squared distances to all the others.

    `summarize` takes a tile (m, some) to (m, ...), and `join` makes one summary of two. A point's
    distance to itself is replaced by `neutral`.
    """
    count, everyone = len(points.features), np.arange(len(others.features))

    def summary(block: slice) -> np.ndarray:
        own, total = np.arange(*block.indices(count)), None
        for rows, squared in tiles(points.take(block), others, everyone):
            if points is others:
                squared[own[:, None] == rows] = neutral
            part = summarize(squared)
            total = part if total is None else join(total, part)
        assert total is not None
        return total

    blocks = list(row_blocks(count, 1, TILE))
    title = f"Distances of {count:,} rows to {len(everyone):,}"
    parts = track(faiss_routines.in_parallel(summary, blocks), title, len(blocks))
    return alike_for_copies(np.concatenate([*parts]), points)
