from dataclasses import dataclass

import numpy as np

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kinds import GramClassifier


@dataclass(frozen=True)
class Ridge(GramClassifier):
    """Ridge regression on the one-hot labels, as scikit-learn's RidgeClassifier."""

    citation = "Bertinetto et al. 2019"

    alpha: float = parameter(1.0, above=0, grid=(0.01, 0.1, 1, 10))
    balanced: bool = parameter(False)  # each class weighs the same, however many shots it has

    def scores(self, batch: Batch) -> Array:
        xp, shots = batch.xp, np.array(batch.shots)
        weights = batch.constant(
            np.repeat(shots.mean() / shots if self.balanced else shots**0, shots)
        )
        shares = weights @ batch.labels / xp.sum(weights)  # the intercept
        inner, cross = batch.support_products(weights)
        # The dual form: S unknowns for each way, whatever D is.
        system = xp.astype(inner, xp.float64) + self.alpha / weights * batch.constant(
            np.eye(sum(shots))
        )
        targets = xp.astype(batch.labels - shares, xp.float64)
        duals = xp.linalg.solve(system, xp.broadcast_to(targets, (len(system), *targets.shape)))
        # They sum to zero but for rounding, which a small alpha magnifies.
        duals = duals - weights[:, None] * xp.sum(duals, axis=1, keepdims=True) / xp.sum(weights)
        return cross @ xp.astype(duals, cross.dtype) + (shares - 1 / batch.ways)
