from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...nearest.in_place import InPlace
from ...nearest.space import Space
from ..base import Needs, learned, parameter
from ..batch import Batch
from ..equations import Array
from ..kinds import Classifier, Estimate, Unsuitable
from ..training_set import TrainingSet


@dataclass(frozen=True)
class Plda(Classifier):
    """Probabilistic LDA: prototypes shrunk by how classes vary in the training features."""

    citation = "Ioffe 2006"
    needs = Needs.LABELS

    # How far the covariances within and between classes are shrunk toward the identity.
    within: float = parameter(1.0, least=0, most=1e9, grid=(0.3, 1, 5, 25))
    between: float = parameter(0.3, least=0, most=1e9, grid=(0.1, 0.3, 1, 3, 10))
    mean: Array = learned()
    basis: Array = learned()  # V (D, D), in which both covariances are diagonal
    psi: Array = learned()  # (D,) the variance between classes, where that within them is 1

    def fit(self, training: TrainingSet) -> Self:
        mean, class_means, variances, axes = training.scatter
        size = len(mean)
        shrunk = variances + self.within * variances.mean()
        gaps = (class_means - mean) @ axes  # on W's own axes, where W′ is diagonal
        spread = np.square(gaps).mean()  # tr B/D
        if shrunk[0] <= 1e-12 * max(shrunk[-1], spread) or spread <= 1e-24 * shrunk[-1]:
            raise Unsuitable(
                f"`{self.name}` needs at least two training classes, whose samples vary in every "
                "direction. Raise `within`, or give each class several samples."
            )
        between = gaps.T @ gaps / len(gaps) + self.between * spread * np.eye(size)
        scale = shrunk**-0.5
        psi, turn = np.linalg.eigh(scale[:, None] * between * scale)  # B′·V = W′·V·diag(ψ)
        scale *= np.sqrt(size / (variances / shrunk).sum())  # so that tr(Vᵀ·W·V) = D
        return replace(self, mean=mean, basis=axes * scale @ turn, psi=psi.clip(0))

    def over(self, space: Space) -> Space:
        return space.then(lambda z: (z - self.mean) @ self.basis)

    def scores(self, batch: Batch) -> Array:
        """The log density of a query under each class, given that class's supports."""
        xp, u = batch.xp, batch.query
        shots, psi = batch.constant(batch.shots)[:, None], batch.constant(self.psi)
        doubt = psi / (shots * psi + 1)  # (ways, D): the variance of a class's true centre
        centres, variances = batch.means * shots * doubt, 1 + doubt
        constants = xp.sum(centres**2 / variances + xp.log(variances), axis=-1)[:, None]
        return u @ (centres / variances).mT - (u**2 @ (1 / variances).mT + constants) / 2

    def estimate(self, rows: InPlace) -> Estimate | None:
        # With equal shots, only the terms that hold the centre differ between the ways.
        doubt = self.psi / (rows.shots * self.psi + 1)
        kept = rows.shots * doubt
        weights = rows.means * (kept / (1 + doubt)).astype(np.float32)
        scores = rows.products(weights)
        scores -= np.vecdot(weights * kept.astype(np.float32), rows.means)[..., None] / 2
        longest = np.sqrt(np.vecdot(weights, weights).max(1, keepdims=True))
        lengths = np.sqrt(rows.query_squares) + np.sqrt(rows.largest_square)
        return scores, rows.tolerance * longest * lengths + 1e-30
