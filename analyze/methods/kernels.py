"""Array operations in the forms that are quickest for many small episodes.

Soft labels and logits are held as (episodes, ways, points): NumPy is slow along a short last axis.
"""

from typing import Any

import numpy as np
from array_api_compat import array_namespace

from .equations import Array

# Shares below e⁻⁴⁰ count for nothing, and far smaller ones would be subnormal, which is slow.
_LEAST_EXPONENT = -40.0


def namespace(x: Array) -> Any:
    """`array_namespace`, less the look-up and wrappers that cost as much as a small operation."""
    return np if isinstance(x, np.ndarray) else array_namespace(x)


def floored(x: Array, least: float = _LEAST_EXPONENT) -> Array:
    """In place."""
    return x.clip(least, np.inf, out=x) if isinstance(x, np.ndarray) else x.clamp_(least)


def floored_exp(x: Array) -> Array:
    """In place."""
    return namespace(x).exp(floored(x), out=x)


def softmax(logits: Array) -> Array:
    """Over the ways."""
    xp = namespace(logits)
    shares = floored_exp(logits - xp.max(logits, axis=1, keepdims=True))
    shares /= xp.sum(shares, axis=1, keepdims=True)
    return shares


def total(x: Array) -> Array:
    """The sum along the last axis, as (..., 1). A product with ones is quicker than `sum`."""
    return x @ namespace(x).ones((x.shape[-1], 1), dtype=x.dtype, device=x.device)


def mean_of(points: Array) -> Array:
    """(episodes, n, D) → (episodes, 1, D)."""
    return total(points.mT).mT / points.shape[1]


def times(rows: Array, matrix: Array) -> Array:
    """`rows @ matrix` for one row a way. BLAS first repacks a matrix that it multiplies by another,
    which a few rows don't repay, so they go one by one while the matrix stays in the cache."""
    if isinstance(rows, np.ndarray) and rows.shape[1] <= 6 and matrix[0].size <= 1 << 18:
        return (rows[:, :, None] @ matrix[:, None])[:, :, 0]
    return rows @ matrix


def lengths(x: Array) -> Array:
    """‖x‖ as (..., 1), for vectors whose squares are known to fit their type."""
    xp = namespace(x)
    return xp.sqrt(xp.vecdot(x, x))[..., None]


def unit(x: Array) -> Array:
    return x * (1 / lengths(x))


def kth_largest(x: Array, k: int) -> Array:
    """Along the last axis, as (..., 1). The array API has only a full sort."""
    place = x.shape[-1] - k
    if isinstance(x, np.ndarray):
        return np.partition(x, place)[..., place, None]
    return x.kthvalue(place + 1, keepdim=True).values
