from dataclasses import dataclass

import numpy as np

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kinds import GramClassifier

_TOLERANCE = 1e-9  # of the gradient's square, relative to the weights'
_MOST_STEPS = 2000


@dataclass(frozen=True)
class Logistic(GramClassifier):
    """Multinomial logistic regression on the supports, at its optimum."""

    citation = "Tian et al. 2020"
    usual_norm = "l2"

    c: float = parameter(1.0, above=0, most=1e12, grid=(0.1, 1, 10, 100))

    def scores(self, batch: Batch) -> Array:
        xp = batch.xp
        inner, cross = batch.support_products()
        duals, bias = self._optimum(batch, xp.astype(inner, xp.float64))
        return cross @ xp.astype(duals, cross.dtype).mT + xp.astype(bias, cross.dtype).mT

    def _optimum(self, batch: Batch, gram: Array) -> tuple[Array, Array]:
        """Minimize ½·Σ‖w‖² + c·Σ cross-entropy, for w = A·supports with A (episodes, ways, S).

        By preconditioned conjugate gradients on the Gram matrix, so no step's cost depends on D.
        """
        xp, count = batch.xp, gram.shape[1]
        labels = xp.astype(batch.labels.mT, xp.float64)

        def dot(a: Array, b: Array) -> Array:
            flat = (xp.reshape(x, (len(x), -1)) for x in (a, b))
            return xp.vecdot(*flat)[:, None, None]

        # The Hessian is near I + γ·gram: the loss flattens as the margins grow with c·‖s‖².
        square = xp.clip(xp.linalg.trace(gram)[:, None, None] / count, min=1e-290)
        # Beyond these, c changes next to nothing but the rounding.
        c = xp.clip(self.c * square, 1e-8, 1e8) / square
        gamma = xp.log1p(c * square / batch.ways) / square
        inverse = xp.linalg.inv(batch.constant(np.eye(count)) + gamma * gram)
        duals = xp.zeros_like(gram[:, :1] * labels)
        logits, bias = xp.zeros_like(duals), xp.zeros_like(duals[..., :1])
        # The direction, as it moves A, A·gram and the bias, and the last gradient.
        way, way_logits, way_bias, last, last_bias = duals, duals, bias, duals, bias
        last_size = xp.ones_like(gamma)
        for _ in range(_MOST_STEPS):
            shares = logits + bias
            shares = xp.exp(shares - xp.max(shares, axis=1, keepdims=True))
            shares = shares / xp.sum(shares, axis=1, keepdims=True)
            errors = c * (shares - labels)
            slope, slope_bias = duals + errors, xp.sum(errors, axis=2, keepdims=True)
            pull, pull_bias = slope @ inverse, slope_bias / (gamma * count)
            pull_logits = pull @ gram
            size = dot(slope, pull_logits) + dot(slope_bias, pull_bias)
            going = size > _TOLERANCE * dot(duals, logits) + 1e-30 * gamma  # each stops on its own
            if not xp.any(going):
                break
            overlap = dot(last, pull_logits) + dot(last_bias, pull_bias)
            kept = xp.where(going, xp.clip((size - overlap) / last_size, min=0.0), 0.0)  # Polak
            way, way_bias = kept * way - pull, kept * way_bias - pull_bias
            way_logits = kept * way_logits - pull_logits
            last, last_bias, last_size = slope, slope_bias, size
            # One Newton step along it, damped so that it can't overshoot (Bach 2010).
            change = way_logits + way_bias
            change = change - xp.sum(shares * change, axis=1, keepdims=True)
            bend = dot(way, way_logits) + c * dot(shares * change, change)
            step = -(dot(slope, way_logits) + dot(slope_bias, way_bias)) / bend
            reach = xp.max(xp.abs(change), axis=(1, 2), keepdims=True)
            step = xp.where(going, xp.sign(step) * xp.log1p(reach * xp.abs(step)) / reach, 0.0)
            duals, logits = duals + step * way, logits + step * way_logits
            bias = bias + step * way_bias
        return duals, bias
