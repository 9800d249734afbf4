"""The papers' normalizations and scoring rules, each defined once for NumPy and torch.

Equation numbers are those of Fei et al. 2021. Shapes: supports (..., ways, shots, D), queries
(..., M, D), and scores (..., M, ways), where higher is better.
"""

import math
from typing import Any

from array_api_compat import array_namespace

Array = Any

TRAINING_EPSILON = 1e-5  # under ZN's root, where a vector may pass through zero variance
IMP_LEAST_MASS = 1e-3  # a cluster that holds less of the supports doesn't exist
SEN_OTHER_CLASSES = -1e-7  # SEN's ε in training, for all classes but the query's own


def length(x: Array) -> Array:
    """‖x‖ as (..., 1)."""
    return array_namespace(x).linalg.vector_norm(x, axis=-1, keepdims=True)


def l2(x: Array) -> Array:
    """SimpleShot's L2N."""
    return x / length(x)


def cl2n(x: Array, train_mean: Array) -> Array:
    """SimpleShot's CL2N: centre on the mean of the raw training features, then L2N."""
    return l2(x - train_mean)


def cs_l2(support: Array, query: Array) -> tuple[Array, Array]:
    """Centre an episode on the mean of all its supports, then L2N."""
    mean = array_namespace(support).mean(support, axis=(-3, -2))[..., None, :]
    return l2(support - mean[..., None, :]), l2(query - mean)


def zn(x: Array, epsilon: float = 0.0) -> Array:
    """Eq. 5 and 6: each vector's own components get mean 0 and population deviation 1."""
    xp = array_namespace(x)
    centred = x - xp.mean(x, axis=-1, keepdims=True)
    return centred / xp.sqrt(xp.mean(centred * centred, axis=-1, keepdims=True) + epsilon)


def whiten(x: Array, mean: Array, matrix: Array) -> Array:
    """Within-class covariance normalization, with `matrix` = (S + λ·s·I)^(-1/2)."""
    return l2((l2(x) - mean) @ matrix)


def prototypes(support: Array) -> Array:
    """Eq. 1: the class means (..., ways, D), which are not normalized again."""
    return array_namespace(support).mean(support, axis=-2)


def squared_distances(query: Array, centres: Array) -> Array:
    """‖q − c‖² as (..., M, C), for centres (..., C, D).

    It is computed from differences, which lose no digits, unlike ‖q‖² + ‖c‖² − 2·q·c.
    """
    xp = array_namespace(query, centres)
    gaps = (query - centres[..., c : c + 1, :] for c in range(centres.shape[-2]))
    return xp.stack([_squared_length(gap) for gap in gaps], axis=-1)


def _squared_length(x: Array) -> Array:
    """‖x‖² as (...,), whose gradient needs no batched outer product.

    That of torch's `vecdot` is one, which CUDA runs through Triton, and so only where there is a C
    compiler. The gradient 2x therefore comes from a second term, whose value is 0.
    """
    xp = array_namespace(x)
    if not getattr(x, "requires_grad", False):
        return xp.vecdot(x, x)
    fixed = x.detach()
    return xp.vecdot(fixed, fixed) + xp.sum(2 * fixed * (x - fixed), axis=-1)


def centroid_scores(support: Array, query: Array, temperature: float = 1.0) -> Array:
    """Eq. 3, negated: the logits of Eq. 2, and the rule of SimpleShot's Eq. 1."""
    return -squared_distances(query, prototypes(support)) / temperature


def cosine_scores(support: Array, query: Array) -> Array:
    """The cosine of each query with each prototype."""
    return l2(query) @ l2(prototypes(support)).mT


def class_probabilities(scores: Array) -> Array:
    """Eq. 2: the softmax over the last axis."""
    xp = array_namespace(scores)
    weights = xp.exp(scores - xp.max(scores, axis=-1, keepdims=True))
    return weights / xp.sum(weights, axis=-1, keepdims=True)


def sen_scores(support: Array, query: Array, epsilon: Array) -> Array:
    """−√(‖z − p‖² + ε·(‖z‖ − ‖p‖)²) (Nguyen et al. 2020). ε is a number or (..., M, ways)."""
    centres = prototypes(support)
    radicand = squared_distances(query, centres)
    radicand = radicand + epsilon * (length(query) - length(centres).mT) ** 2
    return -array_namespace(query).sqrt(radicand + 1e-7)  # keeps the gradient finite at 0


def imp_threshold(means: Array, sigma: Array, alpha: float) -> Array:
    """IMP's λ (...,): a support whose squared distance from its mean is more opens a cluster."""
    xp = array_namespace(means)
    rho = xp.mean(xp.var(means, axis=-2, correction=1), axis=-1)
    return imp_lambda(rho, means.shape[-1], sigma, alpha)


def imp_lambda(rho: Array, dimensions: int, sigma: Array, alpha: float) -> Array:
    """λ = −2σ·ln α + D·σ·ln(1 + ρ/σ), where ρ is the variance of the class means."""
    xp = array_namespace(rho)
    return -2 * sigma * math.log(alpha) + dimensions * sigma * xp.log1p(rho / sigma)


def imp_clusters(support: Array, sigma: Array, alpha: float) -> tuple[Array, Array]:
    """Centres (..., ways, 1 + shots, D) and which of them exist (Allen et al. 2019).

    A class has a slot for its mean, and one for each support, used if that lies beyond λ.
    """
    xp = array_namespace(support)
    # The assignments carry no gradient.
    fixed = _detached(support)
    sigma = _detached(sigma)
    means = prototypes(fixed)
    slots = xp.concat([means[..., None, :], fixed], axis=-2)
    distances = squared_distances(fixed, slots)
    threshold = imp_threshold(means, sigma, alpha)[..., None, None]
    shares = imp_shares(distances, threshold, sigma)
    mass = xp.sum(shares, axis=-2)
    exist = mass > IMP_LEAST_MASS
    # At one shot, the matrix product would be an outer product: see `_squared_length`.
    sums = shares.mT * support if support.shape[-2] == 1 else shares.mT @ support
    centres = sums / xp.where(exist, mass, xp.ones_like(mass))[..., None]
    return centres, exist


def imp_shares(distances: Array, threshold: Array, sigma: Array) -> Array:
    """How each support divides among its class's slots, from distances (..., shots, slots)."""
    xp = array_namespace(distances)
    far = distances[..., 0] > threshold
    used = xp.concat([xp.ones_like(far[..., :1]), far], axis=-1)
    return class_probabilities(xp.where(used[..., None, :], -distances / (2 * sigma), -math.inf))


def imp_scores(support: Array, query: Array, sigma: Array, alpha: float) -> Array:
    """Each class's best cluster under a Gaussian of variance σ, less the common constant."""
    xp = array_namespace(support)
    centres, exist = imp_clusters(support, sigma, alpha)
    distances = squared_distances(query[..., None, :, :], centres)  # (..., ways, M, slots)
    nearest = xp.min(xp.where(exist[..., None, :], distances, math.inf), axis=-1)
    return -nearest.mT / (2 * sigma)


def _detached(x: Array) -> Array:
    return x.detach() if hasattr(x, "detach") else x
