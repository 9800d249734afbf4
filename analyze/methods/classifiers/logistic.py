from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import namespace
from ..kinds import GramClassifier
from ..unequal_shots import balanced_parameter, support_weights

_TOLERANCE = 1e-9  # of the gradient's squared size, relative to the weights'
_MOST_STEPS = 2000


@dataclass(frozen=True)
class Logistic(GramClassifier):
    """Multinomial logistic regression on the supports, at its optimum.

    It minimizes ½·Σ‖w‖² + c·Σ cross-entropy, and the biases are not penalized. The best weights lie
    in the span of the supports, so the search runs on their Gram matrix, and no step's cost depends
    on D. Its plain form is scikit-learn's `LogisticRegression`, which the tests compare it with.
    """

    citation = "Tian et al. 2020"
    usual_norm = "l2"

    c: float = parameter(
        1.0,
        "The weight of the supports' loss beside the penalty on the weights.",
        above=0,
        most=1e12,
        grid=(0.1, 1, 10, 100),
    )
    balanced: bool = balanced_parameter()

    def scores(self, batch: Batch) -> Array:
        xp = batch.xp
        weights = support_weights(batch.shots, self.balanced)
        gram, query_products = batch.support_products(batch.constant(weights))
        best = _minimize(_Objective(batch, xp.astype(gram, xp.float64), self.c, weights))
        duals = xp.astype(best.duals, query_products.dtype)
        bias = xp.astype(best.bias, query_products.dtype)
        return query_products @ duals.mT + bias.mT


class _Coefficients(NamedTuple):
    """The weights w = duals·supports and the biases of a model, or a direction to move them in."""

    duals: Array  # (episodes, ways, S)
    products: Array  # (episodes, ways, S): w·s for each support, which is duals·gram
    bias: Array  # (episodes, ways, 1)


class _Gradient(NamedTuple):
    """The gradient in the weights, as a combination of the supports, and in the biases."""

    duals: Array
    bias: Array

    def along(self, direction: _Coefficients) -> Array:
        """(episodes, 1, 1): the objective's slope in that direction."""
        return _dot(self.duals, direction.products) + _dot(self.bias, direction.bias)


def _dot(a: Array, b: Array) -> Array:
    """(episodes, 1, 1): the sum of a·b within each episode."""
    xp = namespace(a)
    return xp.vecdot(xp.reshape(a, (len(a), -1)), xp.reshape(b, (len(b), -1)))[:, None, None]


class _Objective:
    """The penalized loss of each episode, with the derivatives that the search needs."""

    def __init__(self, batch: Batch, gram: Array, c: float, weights: np.ndarray) -> None:
        xp = self.xp = batch.xp
        self.gram = gram
        self.labels = xp.astype(batch.labels.mT, xp.float64)
        self.supports = batch.support_count
        mean_square = xp.clip(xp.linalg.trace(gram)[:, None, None] / self.supports, min=1e-290)
        # Beyond these limits, c changes next to nothing but the rounding.
        limited_c = xp.clip(c * mean_square, 1e-8, 1e8) / mean_square
        weight_row = xp.asarray(weights, device=gram.device)
        self.c = limited_c * weight_row  # (episodes, 1, S): the factor on each support's loss
        # The Hessian is near I + γ·gram. γ grows slowly with c, as wide margins flatten the loss.
        self.gamma = xp.log1p(limited_c * mean_square / batch.ways) / mean_square
        identity = batch.constant(np.eye(self.supports))
        self.inverse_hessian = xp.linalg.inv(identity + self.gamma * gram * weight_row)

    def zero(self) -> _Coefficients:
        zeros = self.xp.zeros_like(self.gram[:, :1] * self.labels)
        return _Coefficients(zeros, zeros, self.xp.zeros_like(zeros[..., :1]))

    def probabilities(self, model: _Coefficients) -> Array:
        """(episodes, ways, S): the softmax of the supports' logits."""
        xp = self.xp
        logits = model.products + model.bias
        weights = xp.exp(logits - xp.max(logits, axis=1, keepdims=True))
        return weights / xp.sum(weights, axis=1, keepdims=True)

    def gradient(self, model: _Coefficients, probabilities: Array) -> _Gradient:
        """w + Σ c·(p − y)·s in the weights, and Σ c·(p − y) in the biases."""
        errors = self.c * (probabilities - self.labels)
        return _Gradient(model.duals + errors, self.xp.sum(errors, axis=2, keepdims=True))

    def precondition(self, gradient: _Gradient) -> _Coefficients:
        """The gradient, divided by the approximate Hessian."""
        duals = gradient.duals @ self.inverse_hessian
        return _Coefficients(duals, duals @ self.gram, gradient.bias / (self.gamma * self.supports))

    def step_size(self, direction: _Coefficients, probabilities: Array, slope: Array) -> Array:
        """(episodes, 1, 1): one Newton step along the direction, damped so as not to overshoot.

        The loss's curvature can grow only exponentially with the change in a logit (Bach 2010), so
        a Newton step t is safe once it is shortened to ln(1 + reach·t)/reach.
        """
        xp = self.xp
        change = direction.products + direction.bias  # in the logits, for a step of 1
        change = change - xp.sum(probabilities * change, axis=1, keepdims=True)
        penalty_curvature = _dot(direction.duals, direction.products)
        loss_curvature = _dot(self.c * probabilities * change, change)
        newton = -slope / (penalty_curvature + loss_curvature)
        reach = xp.max(xp.abs(change), axis=(1, 2), keepdims=True)
        return xp.sign(newton) * xp.log1p(reach * xp.abs(newton)) / reach


def _minimize(objective: _Objective) -> _Coefficients:
    """Preconditioned conjugate gradients (Polak–Ribière). Each episode stops on its own."""
    xp = objective.xp
    model = direction = objective.zero()
    last_gradient = _Gradient(model.duals, model.bias)
    last_size = xp.ones_like(objective.gamma)
    for _ in range(_MOST_STEPS):
        probabilities = objective.probabilities(model)
        gradient = objective.gradient(model, probabilities)
        uphill = objective.precondition(gradient)
        size = gradient.along(uphill)
        moving = size > _TOLERANCE * _dot(model.duals, model.products) + 1e-30 * objective.gamma
        if not xp.any(moving):
            break

        momentum = xp.clip((size - last_gradient.along(uphill)) / last_size, min=0.0)
        momentum = xp.where(moving, momentum, 0.0)
        direction = _Coefficients(
            *(momentum * old - up for old, up in zip(direction, uphill, strict=True))
        )
        last_gradient = gradient
        last_size = size

        step = objective.step_size(direction, probabilities, gradient.along(direction))
        step = xp.where(moving, step, 0.0)
        model = _Coefficients(*(old + step * by for old, by in zip(model, direction, strict=True)))
    return model
