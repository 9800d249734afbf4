"""Which examples lie closest. It is plain NumPy, as FAISS may not share a process with torch."""

import numpy as np

from ...data.features.featureset import row_blocks

ROUNDING = 1e-5  # of a vector's length: what another batch or device changes
_PRODUCTS_AT_ONCE = 1 << 23


def unit(features: np.ndarray) -> np.ndarray:
    """The rows at unit length, in float64. A row of zeros stays as it is."""
    rows = features.astype(np.float64)
    lengths = np.sqrt(np.vecdot(rows, rows))
    rows /= np.where(lengths > 0, lengths, 1)[:, None]
    return rows


def closest(examples: np.ndarray, queries: np.ndarray | None = None, k: int = 1) -> np.ndarray:
    """The rows (queries, k) of each query's k examples of highest cosine, the nearest first.

    Without queries, each example is asked for its nearest among the others.
    """
    asked = examples if queries is None else queries
    points = unit(examples)
    origin = points.mean(0)  # about their mean, float32 can tell even close rows apart
    points -= origin
    half_squares = (np.vecdot(points, points) / 2).astype(np.float32)
    points = points.astype(np.float32)

    rows = np.empty((len(asked), k), np.int64)
    for block in row_blocks(len(asked), max(points.shape), _PRODUCTS_AT_ONCE):
        nearness = (unit(asked[block]) - origin).astype(np.float32) @ points.T
        nearness -= half_squares
        each = np.arange(len(nearness))
        if queries is None:
            nearness[each, block.start + each] = -np.inf
        for rank in range(k):  # for a small k, this is far quicker than a partition
            rows[block, rank] = nearness.argmax(1)
            nearness[each, rows[block, rank]] = -np.inf
    return rows


def are_identical(examples: np.ndarray, queries: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """Whether each query equals the example in its row of `nearest`, but for rounding."""
    # Under a large shared offset, a vector's length would make distinct rows look alike.
    largest = 100 * np.linalg.norm(examples.std(0)) or np.inf
    same = np.empty(len(queries), bool)
    for block in row_blocks(*queries.shape):
        found = examples[nearest[block]]
        gaps = np.linalg.norm(found - queries[block], axis=1)
        same[block] = gaps <= ROUNDING * np.minimum(np.linalg.norm(found, axis=1), largest)
    return same
