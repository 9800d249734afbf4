"""Nearest-centroid episodes at speed: FAISS in float32, and float64 for the close calls."""

import numpy as np
from scipy.sparse import csr_array

from ..data.features.featureset import row_blocks
from .classifiers import CLASSIFIERS, episode_scores
from .episodes.sampling import Episodes
from .norms import Centred, Space
from .numerics import faiss_routines


def nearest_centroids(space: Space, centred: Centred, episodes: Episodes) -> np.ndarray:
    """(episodes, M): the way that each query is given. `centred` is `space.centred()`."""
    size = space.features.shape[1]
    measure = _support_centred_distances if space.per_episode else _distances
    ways, shots, _ = episodes.protocol

    def predict(block: slice) -> np.ndarray:
        support = episodes.support[block]
        query = episodes.query[block].reshape(len(support), -1)
        with np.errstate(all="ignore"):
            distances, error = measure(centred, support, query)
            nearest, gap = _nearest_and_gap(distances)
        episode, position = np.nonzero(~(gap > error))  # NaN is a close call too
        for some in row_blocks(len(episode), ways * shots * size):
            e, m = episode[some], position[some]
            scores = episode_scores(space, CLASSIFIERS["centroid"], support[e], query[e, m, None])
            nearest[e, m] = scores[:, 0].argmax(-1)
        return nearest

    width = ways * max(episodes.query[0].size, size)
    return np.concatenate(
        [*faiss_routines.in_parallel(predict, row_blocks(len(episodes), width, 1 << 20))]
    )


def _nearest_and_gap(distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over axis 1. A running minimum, as NumPy's argmin is slow on a short axis."""
    best = distances[:, 0].copy()
    second, nearest = np.full_like(best, np.inf), np.zeros(best.shape, np.int32)
    for way in range(1, distances.shape[1]):
        current = distances[:, way]
        np.maximum(nearest, (current < best) * np.int32(way), out=nearest)
        np.minimum(second, np.maximum(best, current), out=second)
        np.minimum(best, current, out=best)
    return nearest, second - best


def _sums(points: np.ndarray, rows: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
    """Σ weights·points[rows] over the last axis of `rows`, as a sparse product."""
    values = np.broadcast_to(np.float32(weights), rows.shape).ravel()
    starts = np.arange(0, rows.size + 1, rows.shape[-1], dtype=np.int32)
    return csr_array((values, rows.ravel(), starts), (len(starts) - 1, len(points))) @ points


def _tolerance(centred: Centred, shots: int) -> float:
    """Rounding errors add like a random walk. This is over ten times their deviation."""
    return 4 * faiss_routines.ROUNDING * (centred.points.shape[1] ** 0.5 + shots**0.5 + 4)


def _distances(
    centred: Centred, support: np.ndarray, query: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Squared distances (episodes, ways, M), and the error of their differences (episodes, M)."""
    count, ways, shots = support.shape
    points, squares = centred.points, centred.squares
    prototypes = points[support.ravel()] if shots == 1 else _sums(points, support, 1 / shots)
    rows = np.repeat(query.astype(np.int64), ways, axis=0)
    distances = faiss_routines.squared_distances(prototypes, points, rows).reshape(count, ways, -1)
    largest = squares[support].max((1, 2))[:, None]
    return distances, _tolerance(centred, shots) * (squares[query] + largest)


def _support_centred_distances(
    centred: Centred, support: np.ndarray, query: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The same under CS_l2, less the query's own 1: ‖p‖² − 2·(q − m)·p / ‖q − m‖."""
    count, ways, shots = support.shape
    points, members = centred.points, support.reshape(count, -1)
    mean = _sums(points, members, 1 / (ways * shots))
    support_lengths = np.sqrt(faiss_routines.squared_distances(mean, points, members))
    query_lengths = np.sqrt(faiss_routines.squared_distances(mean, points, query))
    weights = 1 / (shots * support_lengths.reshape(support.shape))
    prototypes = _sums(points, support, weights).reshape(count, ways, -1)
    prototypes -= weights.sum(-1, keepdims=True) * mean[:, None]
    rows = np.repeat(query.astype(np.int64), ways, axis=0)
    products = faiss_routines.inner_products(prototypes.reshape(count * ways, -1), points, rows)
    products = products.reshape(count, ways, -1) - np.vecdot(prototypes, mean[:, None])[..., None]
    distances = np.vecdot(prototypes, prototypes)[..., None] - 2 * products / query_lengths[:, None]
    # Subtracting the mean magnifies errors by the ratio of the lengths before and after.
    largest = np.sqrt(centred.squares[members].max(1, keepdims=True))
    growth = largest / support_lengths.min(1, keepdims=True)
    growth = growth + (np.sqrt(centred.squares[query]) + largest) / query_lengths
    return distances, _tolerance(centred, ways * shots) * growth
