"""Soft labels, held as (episodes, ways, points): NumPy is slow along a short last axis."""

from array_api_compat import array_namespace, device

from .equations import Array

# Shares below e⁻⁴⁰ count for nothing, and far smaller ones would be subnormal, which is slow.
LEAST_EXPONENT = -40.0


def floored(x: Array, least: float = LEAST_EXPONENT) -> Array:
    xp = array_namespace(x)
    return xp.maximum(x, xp.full(x.shape[-1:], least, dtype=x.dtype, device=device(x)))


def softmax(logits: Array) -> Array:
    """Over the ways."""
    xp = array_namespace(logits)
    shares = xp.exp(floored(logits - xp.max(logits, axis=1, keepdims=True)))
    shares /= xp.sum(shares, axis=1, keepdims=True)
    return shares


def total(x: Array) -> Array:
    """The sum along the last axis, as (..., 1). A product with ones is quicker than `sum`."""
    xp = array_namespace(x)
    return x @ xp.ones((x.shape[-1], 1), dtype=x.dtype, device=device(x))


def unit(x: Array) -> Array:
    """`equations.l2` in fewer passes, for vectors whose squares are known to fit their type."""
    return x * array_namespace(x).vecdot(x, x)[..., None] ** -0.5
