"""Exact nearest neighbours: those of a float64 brute force, with ties going to the lower row."""

import numpy as np

from ...data.errors import InputError
from ...data.features.featureset import row_blocks
from ...data.resources import require_memory
from . import candidates, faiss_routines
from .candidates import Candidates
from .space import Space

MOST_NEIGHBORS = 2000
_SPARE = 4


def copy_numbers(features: np.ndarray) -> np.ndarray:
    """For each row, how many identical rows come before it."""
    numbers = np.zeros(len(features), np.int64)
    latest: dict[int, int] = {}
    for row, vector in enumerate(features):
        key = hash(vector.tobytes())
        if key in latest and np.array_equal(vector, features[latest[key]]):
            numbers[row] = numbers[latest[key]] + 1
        latest[key] = row
    return numbers


def nearest(spaces: list[Space], k: int, gpu: bool = False) -> list[np.ndarray]:
    """(n, k) rows for each space, nearest first. A point is not its own neighbour."""
    n = len(spaces[0].features)
    if k >= n:
        raise InputError(f"k is {k}, but each of the {n} points has {n - 1} others. Lower k.")
    count = min(k + _SPARE, n - 1)
    require_memory(50 * n * count * len(spaces), f"Searching {n:,} points for {k} neighbours")
    title = f"Neighbours of {n:,} points"
    found: dict[Space, Candidates] = {}
    for space in spaces:
        if space in found:
            continue
        if gpu and count < faiss_routines.MOST_GPU_NEIGHBORS:
            found[space] = candidates.on_gpu(space.centred(), count, title)
        elif space.sphere or space.is_raw:
            family = [s for s in spaces if s.features is space.features and (s.sphere or s.is_raw)]
            raw = Space(space.name, space.features).centred()
            found.update(zip(family, candidates.on_cpu(family, raw, count, title), strict=True))
            del raw
        else:
            [found[space]] = candidates.on_cpu([space], space.centred(), count, title)
    return [_settle(space, found[space], k) for space in spaces]


def _by_distance(space: Space, rows: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, ...]:
    """For each row, its `others` (rows, m) and their squared distances, by (distance, row)."""
    gaps = space.take(others) - space.take(rows)[:, None]
    distances = np.square(gaps, out=gaps).sum(-1)
    order = np.lexsort((others, distances))
    return np.take_along_axis(others, order, 1), np.take_along_axis(distances, order, 1)


def _settle(space: Space, found: Candidates, k: int) -> np.ndarray:
    n, count = found.rows.shape
    result = found.rows[:, :k].copy()
    # Where the bounds of successive candidates don't touch, float32 already had the order.
    unsure = np.flatnonzero(~(found.upper[:, :-1] < found.lower[:, 1:])[:, :k].all(1))

    def reorder(block: slice) -> np.ndarray:
        rows = unsure[block]
        ordered, distances = _by_distance(space, rows, found.rows[rows])
        result[rows] = ordered[:, :k]
        return rows[~(distances[:, k - 1] < found.lower[rows, -1])]

    blocks = row_blocks(len(unsure), count * space.features.shape[1])
    open_rows = np.concatenate([unsure[:0], *faiss_routines.in_parallel(reorder, blocks)])
    if len(open_rows) and count < n - 1:
        result[open_rows] = _widen(space, open_rows, k)
    return result


def _widen(space: Space, rows: np.ndarray, k: int) -> np.ndarray:
    """Search all points in float64, for the rows whose cut lay within float32's error."""
    n, size = space.features.shape
    # Of many identical rows, only the first k + 1 can be anybody's neighbours.
    eligible = np.flatnonzero(copy_numbers(space.features) <= k)
    centre = space.take(rows[:256]).mean(0)
    tolerance = (2 * size + 32) * 2.0**-53
    result = []
    for block in row_blocks(len(rows), n, 1 << 24):
        queries = space.take(rows[block]) - centre
        distances, squares = np.empty((len(queries), len(eligible))), np.empty(len(eligible))
        for some in row_blocks(len(eligible), size, 1 << 19):
            points = space.take(eligible[some]) - centre
            squares[some] = np.vecdot(points, points)
            distances[:, some] = squares[some] - 2 * queries @ points.T  # less the query's own
        for row, query, line in zip(rows[block], queries, distances, strict=True):
            line[eligible == row] = np.inf
            error = tolerance * (squares + query @ query)
            close = eligible[line - error <= np.partition(line + error, k - 1)[k - 1]]
            result.append(_by_distance(space, row[None], close[None])[0][0, :k])
    return np.array(result)
