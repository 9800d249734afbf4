"""Which examples lie closest. It is plain NumPy, as FAISS may not share a process with torch."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...data.features.featureset import row_blocks
from ..methods import equations
from ..nearest.copies import copy_numbers

# A resized or recompressed copy lies this much closer, squared, than is usual within a class.
_COPY = 0.05
_MANY_DIMENSIONS = 32  # with fewer, unrelated rows lie that close by chance
_LINKS = 20  # copies that one example is tied to; ties through others count too
_ROUNDING = 1e-5  # of a vector's length: what another batch or device changes


def unit(features: np.ndarray) -> np.ndarray:
    """The rows at unit length, in float64. A row of zeros stays as it is."""
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(equations.l2(features.astype(np.float64)), copy=False)


def closest(
    examples: np.ndarray, queries: np.ndarray | None = None, k: int = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Each query's k nearest examples, nearest first, as rows and as squared distances.

    Without queries, each example is asked for its nearest among the others.
    """
    asked = examples if queries is None else queries
    origin = examples.mean(0, dtype=np.float64)  # a shared offset would cost precision
    points = examples - origin
    lengths = np.vecdot(points, points)
    rows = np.empty((len(asked), k), np.int64)
    squares = np.empty((len(asked), k))
    for block in row_blocks(len(asked), max(points.shape), 1 << 21):
        some = asked[block] - origin
        distances = np.vecdot(some, some)[:, None] - 2 * some @ points.T + lengths
        if queries is None:
            distances[np.arange(len(distances)), np.arange(len(asked))[block]] = np.inf
        if k == 1:
            rows[block, 0] = distances.argmin(1)
        else:
            best = np.sort(distances.argpartition(k - 1, axis=1)[:, :k])
            order = np.take_along_axis(distances, best, 1).argsort(1, kind="stable")
            rows[block] = np.take_along_axis(best, order, 1)
        squares[block] = np.take_along_axis(distances, rows[block], 1)
    return rows, squares


def repeated(examples: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """The rows of the queries that are also examples, but for rounding."""
    nearest_rows, _ = closest(examples, queries)
    nearest = examples[nearest_rows[:, 0]]
    gaps = np.linalg.norm(nearest - queries, axis=1)
    # Under a large shared offset, a vector's length would make distinct rows look alike.
    spread = np.linalg.norm(examples.std(0))
    sizes = np.minimum(np.linalg.norm(nearest, axis=1), 100 * spread)
    return np.flatnonzero(gaps <= _ROUNDING * sizes)


def copies(features: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """A number for each example, which it shares with its copies and near copies."""
    count, size = features.shape
    if size < _MANY_DIMENSIONS:
        if not copy_numbers(features).any():
            return np.arange(count)
        return np.unique(features, axis=0, return_inverse=True)[1].ravel()
    points = unit(features)
    classes = [points[codes == code] for code in range(codes.max() + 1)]
    # The mean squared distance of a class's pairs. A pair of copies alone says nothing of it.
    usual = [2 * rows.var(0, ddof=1).sum() for rows in classes if len(rows) > 2]
    limit = _COPY * np.median(usual or [points.var(0).sum()])
    rows, squares = closest(points, k=min(_LINKS, count - 1))
    first, rank = np.nonzero(squares <= max(limit, _ROUNDING**2))
    links = coo_array((np.ones(len(first)), (first, rows[first, rank])), shape=(count, count))
    return connected_components(links, directed=False)[1]
