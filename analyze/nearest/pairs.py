"""Distances in float64: of chosen pairs of rows, and of all pairs, a tile at a time."""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np

from ...common.progress import track
from ...data.features.featureset import row_blocks
from . import faiss_routines
from .copies import same_for_copies
from .space import Space

TILE = 500  # rows along each side
_MOST_HELD = 1 << 28  # bytes
_ROUNDING = 2.0**-53  # float64's relative error in one operation


def product_tolerance(dimensions: int, rounding: float) -> float:
    """The worst error of ‖x‖² + ‖y‖² − 2·x·y as one inner product, as a share of ‖x‖² + ‖y‖².

    A sum of D terms is off by at most D roundings of the sum of their sizes, which here is at most
    2·(‖x‖² + ‖y‖²). The other 32 cover the rounding of x and y, and the few operations around it.
    """
    return (2 * dimensions + 32) * rounding


class Float64Rows:
    """A space's rows, which are normalized only once if many `reads` are expected and they fit."""

    def __init__(self, space: Space, reads: int, by_products: bool = False) -> None:
        self._by_products = by_products
        self._space = space
        self.dimensions = space.dimensions
        rows = len(space.features)
        worth_holding = reads > 2 * rows and 8 * rows * self.dimensions < _MOST_HELD
        self._held = space.all_rows() if worth_holding else None

    def squared_distances(self, vectors: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """(m, k): from each of `vectors` (m, D) to its `rows` (m, k). This defines exactness."""
        result = np.empty(rows.shape)
        for block in row_blocks(len(rows), rows.shape[1] * self.dimensions, 1 << 16):
            some = rows[block]
            terms = self._space.take(some) if self._held is None else self._held.take(some, 0)
            if self._by_products:
                terms *= -2 * vectors[block, None]
            else:
                terms -= vectors[block, None]
                np.square(terms, out=terms)
            result[block] = terms.sum(-1)
        return result

    def means(self, rows: np.ndarray) -> np.ndarray:
        """(m, D): the mean of each k of `rows` (m, k)."""
        from scipy.sparse import csr_array  # slow to import, and a plain search needs none

        count, k = rows.shape
        if self._held is None:
            blocks = row_blocks(count, k * self.dimensions)
            return np.concatenate([self._space.take(rows[block]).mean(1) for block in blocks])
        weights = np.full(rows.size, 1 / k)
        starts = np.arange(0, rows.size + 1, k)
        averaging = csr_array((weights, rows.ravel(), starts), (count, len(self._held)))
        return averaging @ self._held


def compare_with_neighbour_means(
    compare: Callable[[np.ndarray, np.ndarray], np.ndarray],
    points: Space,
    others: Space,
    neighbours: np.ndarray,
    first_point: int = 0,
) -> np.ndarray:
    """(m,): `compare(point, mean of its neighbours)`, for m points from row `first_point` on.

    `neighbours` (m, k) are rows of `others`. `compare` is given many points at a time.
    """
    other_rows = Float64Rows(others, reads=neighbours.size)
    point_rows = first_point + np.arange(len(neighbours))

    def compare_block(block: slice) -> np.ndarray:
        return compare(points.take(point_rows[block]), other_rows.means(neighbours[block]))

    blocks = row_blocks(len(neighbours), others.dimensions)
    return np.concatenate(list(faiss_routines.in_parallel(compare_block, blocks)))


def distance_tiles(
    vectors: np.ndarray, space: Space, rows: np.ndarray, lower_bounds: bool = False
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield some of `rows` at a time, with their squared distances (m, some) from `vectors`.

    Each tile is one matrix product, of (−2x, ‖x‖², 1) with (y, 1, ‖y‖²), and so is a little off.
    With `lower_bounds`, the squares are lowered by the most that it can be.
    """
    lowered = 1 - product_tolerance(vectors.shape[1], _ROUNDING) if lower_bounds else 1
    centre = vectors.mean(0)  # measured from here, the vectors lose the fewest digits
    x = vectors - centre
    left = np.column_stack([-2 * x, lowered * np.vecdot(x, x), np.ones(len(x))])
    for block in row_blocks(len(rows), 1, TILE):
        y = space.take(rows[block]) - centre
        right = np.column_stack([y, np.ones(len(y)), lowered * np.vecdot(y, y)])
        squared = left @ right.T
        yield rows[block], np.maximum(squared, 0, out=squared)


def product_tiles(
    vectors: np.ndarray, space: Space, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield some of `rows` at a time, with lower bounds (m, some) on −2·x·y for each vector x."""
    errors = 2 * product_tolerance(vectors.shape[1], _ROUNDING) * np.linalg.norm(vectors, axis=1)
    left = np.column_stack([-2 * vectors, -errors])
    for block in row_blocks(len(rows), 1, TILE):
        y = space.take(rows[block])
        yield rows[block], left @ np.column_stack([y, np.linalg.norm(y, axis=1)]).T


def summarize_all_distances(
    points: Space,
    others: Space,
    summarize: Callable[[np.ndarray], np.ndarray],
    join: Callable[[np.ndarray, np.ndarray], np.ndarray],
    to_itself: float,
) -> np.ndarray:
    """For each point, a summary of its squared distances to all the others.

    `summarize` takes a tile (m, some) to (m, ...), and `join` makes one summary of two. A point's
    distance to itself is replaced by `to_itself`, which should add nothing to a summary.
    """
    count = len(points.features)
    other_rows = np.arange(len(others.features))
    own_rows = points.own_rows_in(others)

    def summarize_block(block: slice) -> np.ndarray:
        def summaries() -> Iterator[np.ndarray]:
            for rows, squared in distance_tiles(points.take(block), others, other_rows):
                if own_rows is not None:
                    squared[own_rows[block, None] == rows] = to_itself
                yield summarize(squared)

        return reduce(join, summaries())

    blocks = list(row_blocks(count, 1, TILE))
    title = f"Distances of {count:,} rows to {len(other_rows):,}"
    parts = track(faiss_routines.in_parallel(summarize_block, blocks), title, len(blocks))
    return same_for_copies(np.concatenate(list(parts)), points.features)
