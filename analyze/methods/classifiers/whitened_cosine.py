from dataclasses import dataclass

import numpy as np

from .. import equations
from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kinds import Classifier

_LEAST_VARIANCE = 1e-6  # of unit vectors; at one shot there is none, and nothing is whitened


@dataclass(frozen=True)
class WhitenedCosine(Classifier):
    """The class mean of highest cosine, once the supports' own within-class spread is evened out.

    A cosine doesn't punish a small class for its noisy mean, as a distance does.
    """

    citation = "after Hatch et al. 2006"
    usual_norm = "none"

    # The identity's weight beside the within-class scatter, in units of one support's variance.
    prior: float = parameter(2.0, above=0, most=1e9, grid=(0.5, 2, 8))
    # How much of what the classes share is removed. All of it sets two classes back to back.
    centring: float = parameter(0.9, least=0, most=1)

    def scores(self, batch: Batch) -> Array:
        xp, ways, count = batch.xp, batch.ways, sum(batch.shots)
        averaging = (batch.labels / batch.constant(batch.shots)).mT  # (ways, S)
        support = equations.l2(batch.support)
        origin = self.centring * _shared(xp, support, averaging @ support)
        support = equations.l2(support - origin)
        query = equations.l2(equations.l2(batch.query) - origin)
        means = averaging @ support
        spread = support - batch.labels @ means  # R (episodes, S, D)
        variance = xp.sum(spread**2, axis=(1, 2), keepdims=True) / max(count - ways, 1)
        ridge = self.prior * xp.clip(variance, _LEAST_VARIANCE)
        # Each x becomes ridge·(RᵀR + ridge·I)⁻¹·x, by way of the smaller of RᵀR and RRᵀ.
        points = xp.concat([means, query], axis=1)
        identity = ridge * batch.constant(np.eye(min(spread.shape[1:])))
        if count < spread.shape[-1]:
            shares = xp.linalg.solve(spread @ spread.mT + identity, spread @ points.mT)
            mapped = points - shares.mT @ spread
        else:
            mapped = ridge * xp.linalg.solve(spread.mT @ spread + identity, points.mT).mT
        lengths = xp.sqrt(xp.vecdot(mapped, points))
        return query @ mapped[:, :ways].mT / (lengths[:, ways:, None] * lengths[:, None, :ways])


def _shared(xp: Array, support: Array, means: Array) -> Array:
    """(episodes, 1, D): the part of the supports' mean that other classes would have too.

    Two classes' means have the product ‖μ‖² on average, where μ is the mean of all classes.
    """
    ways, mean = means.shape[1], xp.mean(support, axis=1, keepdims=True)
    total = xp.sum(means, axis=1)
    between = (xp.vecdot(total, total) - xp.sum(means**2, axis=(1, 2))) / (ways * (ways - 1))
    square = xp.clip(xp.vecdot(mean, mean), _LEAST_VARIANCE)
    return mean * xp.clip(between[:, None] / square, 0, 1)[..., None]
