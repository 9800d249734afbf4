"""Array operations in the forms that are quickest for many small episodes.

Logits and soft labels are held as (episodes, ways, points), since NumPy is slow along a short last
axis. The plain forms of these operations are in `equations.py`, or in NumPy itself.
"""

from typing import Any

import numpy as np
from array_api_compat import array_namespace

from .equations import Array

# Shares below e⁻⁴⁰ count for nothing, and far smaller ones would be subnormal, which is slow.
_LEAST_EXPONENT = -40.0
_FEW_ROWS = 6
_CACHED_NUMBERS = 1 << 18


def namespace(x: Array) -> Any:
    """`array_namespace`, less the look-up and wrappers that cost as much as a small operation."""
    return np if isinstance(x, np.ndarray) else array_namespace(x)


def floor_in_place(x: Array, least: float = _LEAST_EXPONENT) -> Array:
    """Raise the values below `least` to it, and return `x`."""
    return x.clip(least, np.inf, out=x) if isinstance(x, np.ndarray) else x.clamp_(least)


def exp_in_place(x: Array) -> Array:
    """Replace `x` with exp(x), but no less than e⁻⁴⁰, and return it."""
    return namespace(x).exp(floor_in_place(x), out=x)


def softmax(logits: Array) -> Array:
    """The softmax over the ways, which are axis 1."""
    xp = namespace(logits)
    shares = exp_in_place(logits - xp.max(logits, axis=1, keepdims=True))
    shares /= xp.sum(shares, axis=1, keepdims=True)
    return shares


def row_sums(x: Array) -> Array:
    """The sum along the last axis, as (..., 1). A product with ones is quicker than `sum`."""
    return x @ namespace(x).ones((x.shape[-1], 1), dtype=x.dtype, device=x.device)


def mean_point(points: Array) -> Array:
    """(episodes, 1, D): the mean of each episode's points (episodes, n, D)."""
    return row_sums(points.mT).mT / points.shape[1]


def thin_matmul(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix`, where each episode has only one row for each way.

    BLAS repacks a matrix before it multiplies it by another, which a few rows don't repay. So they
    are multiplied one by one, while the matrix stays in the processor's cache.
    """
    few_rows = isinstance(rows, np.ndarray) and rows.shape[1] <= _FEW_ROWS
    if few_rows and matrix[0].size <= _CACHED_NUMBERS:
        return (rows[:, :, None] @ matrix[:, None])[:, :, 0]
    return rows @ matrix


def lengths(x: Array) -> Array:
    """‖x‖ as (..., 1), for vectors whose squares are known to fit their type."""
    xp = namespace(x)
    return xp.sqrt(xp.vecdot(x, x))[..., None]


def unit(x: Array) -> Array:
    """x/‖x‖, for vectors whose squares are known to fit their type."""
    return x * (1 / lengths(x))


def kth_largest(x: Array, k: int) -> Array:
    """The k-th largest along the last axis, as (..., 1). The array API has only a full sort."""
    place = x.shape[-1] - k
    if isinstance(x, np.ndarray):
        return np.partition(x, place)[..., place, None]
    return x.kthvalue(place + 1, keepdim=True).values
