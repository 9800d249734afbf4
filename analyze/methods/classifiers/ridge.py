from dataclasses import dataclass

import numpy as np

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kinds import GramClassifier
from ..unequal_shots import balanced_parameter, support_weights


@dataclass(frozen=True)
class Ridge(GramClassifier):
    """Ridge regression on the one-hot labels, as scikit-learn's RidgeClassifier.

    It is solved in the dual form, which has S unknowns for each way, whatever D is.
    """

    citation = "Bertinetto et al. 2019"
    usual_norm = "l2"

    alpha: float = parameter(
        1.0, "The weight of the penalty on the weights.", above=0, grid=(0.01, 0.1, 1, 10)
    )
    balanced: bool = balanced_parameter()

    def scores(self, batch: Batch) -> Array:
        weights = support_weights(batch.shots, self.balanced)
        labels = np.repeat(np.eye(batch.ways), batch.shots, axis=0)
        class_shares = weights @ labels / batch.support_count

        gram, query_products = batch.support_products(batch.constant(weights))
        duals = self._solve(batch, gram, labels - class_shares, weights)
        scores = query_products @ batch.xp.astype(duals, query_products.dtype)
        if self.balanced or len(set(batch.shots)) == 1:  # then all ways have the same intercept
            return scores
        return scores + batch.constant(class_shares - 1 / batch.ways)

    def _solve(self, batch: Batch, gram: Array, targets: np.ndarray, weights: np.ndarray) -> Array:
        """(episodes, S, ways): (gram + alpha/weights)⁻¹·targets, in float64."""
        xp = batch.xp
        rounding = 10 * xp.finfo(gram.dtype).eps
        gram = xp.astype(gram, xp.float64)
        mean_square = xp.linalg.trace(gram)[:, None, None] / batch.support_count
        # A smaller alpha would be lost in the rounding of the products.
        alpha = xp.clip(rounding * mean_square, min=self.alpha)
        penalty = alpha * xp.asarray(np.diag(1 / weights), device=gram.device)
        # Centring made the Gram matrix singular. A constant in every entry mends that, and changes
        # no solution, since each way's duals sum to zero.
        system = gram + mean_square + penalty
        right_side = xp.asarray(targets, device=gram.device)
        return xp.linalg.solve(system, xp.broadcast_to(right_side, (len(system), *targets.shape)))
