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
        each = shots.mean() / shots if self.balanced else np.ones(len(shots))
        weights, shares = np.repeat(each, shots), shots * each / shots.sum()
        inner, cross = batch.support_products(batch.constant(weights))
        rounding, inner = 10 * xp.finfo(inner.dtype).eps, xp.astype(inner, xp.float64)

        def double(values: np.ndarray) -> Array:
            return xp.asarray(values, device=inner.device)

        # The dual form: S unknowns for each way, whatever D is. They sum to zero, so a constant can
        # be added to the matrix, which centring made singular. A smaller alpha would be lost in it.
        square = xp.linalg.trace(inner)[:, None, None] / len(weights)
        alpha = xp.clip(rounding * square, min=self.alpha)
        system = inner + square + alpha * double(np.diag(1 / weights))
        targets = double(np.repeat(np.eye(len(shots)), shots, axis=0) - shares)
        duals = xp.linalg.solve(system, xp.broadcast_to(targets, (len(system), *targets.shape)))
        scores = cross @ xp.astype(duals, cross.dtype)
        even = self.balanced or not np.ptp(shots)  # then the intercept is the same for all
        return scores if even else scores + batch.constant(shares - 1 / len(shots))
