from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...nearest.space import Space
from ..base import Needs, Unsuitable, learned, parameter
from ..batch import Batch
from ..equations import Array
from ..indexed_batch import IndexedBatch
from ..kinds import Classifier, Estimate
from ..training_set import TrainingSet
from ..unequal_shots import balanced_parameter, mean_errors


@dataclass(frozen=True)
class Plda(Classifier):
    """Probabilistic LDA: prototypes shrunk by how classes vary in the training features.

    Rows are mapped to a basis in which the covariance W within classes is the identity, and the
    covariance B between them is diagonal, with the variances ψ. Each coordinate is then a Gaussian
    model of its own.
    """

    citation = "Ioffe 2006"
    needs = Needs.LABELS

    within: float = parameter(
        1.0,
        "How far the covariance within classes is shrunk toward the identity.",
        least=0,
        most=1e9,
        grid=(0.3, 1, 5, 25),
    )
    between: float = parameter(
        0.3,
        "How far the covariance between classes is shrunk toward the identity.",
        least=0,
        most=1e9,
        grid=(0.1, 0.3, 1, 3, 10),
    )
    balanced: bool = balanced_parameter()
    mean: Array = learned()  # (D,)
    basis: Array = learned()  # (D, D)
    psi: Array = learned()  # (D,)

    def fit(self, training: TrainingSet) -> Self:
        scatter = training.scatter
        dimensions = len(scatter.mean)
        # Both covariances are shrunk on W's own axes, where W is diagonal.
        within = scatter.variances + self.within * scatter.variances.mean()
        class_offsets = (scatter.class_means - scatter.mean) @ scatter.axes
        mean_between = np.square(class_offsets).mean()  # tr B/D
        if within[0] <= 1e-12 * max(within[-1], mean_between) or mean_between <= 1e-24 * within[-1]:
            raise Unsuitable(
                f"`{self.name}` needs at least two training classes, whose samples vary in every "
                "direction. Raise `within`, or give each class several samples."
            )
        between = class_offsets.T @ class_offsets / len(class_offsets)
        between += self.between * mean_between * np.eye(dimensions)

        # Whiten W, and then rotate to the axes of the whitened B.
        whitening = within**-0.5
        psi, rotation = np.linalg.eigh(whitening[:, None] * between * whitening)
        # Rescale so that the unshrunk W has a mean variance of 1, or distances would be too small.
        whitening *= np.sqrt(dimensions / (scatter.variances / within).sum())
        basis = (scatter.axes * whitening) @ rotation
        return replace(self, mean=scatter.mean, basis=basis, psi=psi.clip(0))

    def over(self, space: Space) -> Space:
        return space.then(lambda x: (x - self.mean) @ self.basis)

    def scores(self, batch: Batch) -> Array:
        """The log density of a query under each class, given that class's supports."""
        xp = batch.xp
        shots = self._counted_shots(batch)
        uncertainty = centre_variance(batch.constant(self.psi), shots)  # (ways, D)
        shrinking = shots * uncertainty  # a centre is its mean times this
        centres = batch.means * shrinking
        variances = 1 + uncertainty
        # −½·Σ ((q − centre)²/variance + ln variance), multiplied out.
        linear = batch.query @ (centres / variances).mT
        quadratic = batch.query**2 @ (1 / variances).mT
        squares = self._squares(batch, centres, shrinking)
        constant = xp.sum(squares / variances + xp.log(variances), axis=-1)[:, None]
        return linear - (quadratic + constant) / 2

    def _counted_shots(self, batch: Batch) -> Array:
        """(ways, 1): how many supports each class counts as.

        A small class's centre is shrunk furthest toward the training mean. If the training features
        are of another domain, that is away from every query, so `balanced` shrinks all alike.
        """
        shots = np.full(batch.ways, np.mean(batch.shots)) if self.balanced else batch.shots
        return batch.constant(shots)[:, None]

    def _squares(self, batch: Batch, centres: Array, shrinking: Array) -> Array:
        """The centres' squares, less what a small class's noisy mean adds to them if `balanced`."""
        if self.balanced and len(set(batch.shots)) > 1:
            return centres**2 - shrinking**2 * mean_errors(batch)
        return centres**2

    def estimate(self, batch: IndexedBatch) -> Estimate | None:
        """w·(q − centre/2) for w = centre/variance. With equal shots, all else is shared.

        A centre is a shrunk mean, and so no longer than the longest support. The error is that of a
        product of the longest w with a vector as long as q and that support together.
        """
        uncertainty = centre_variance(self.psi, batch.shots)
        shrinking = batch.shots * uncertainty  # a centre is its mean times this
        weights = batch.means * (shrinking / (1 + uncertainty)).astype(np.float32)
        scores = batch.query_products(weights)
        scores -= np.vecdot(weights * shrinking.astype(np.float32), batch.means)[..., None] / 2
        longest_weights = np.sqrt(np.vecdot(weights, weights).max(1, keepdims=True))
        lengths = batch.query_lengths + batch.longest_support
        return Estimate(scores, batch.tolerance * longest_weights * lengths + 1e-30)


def centre_variance(psi: Array, shots: Array) -> Array:
    """The variance that is left in a class's true centre once so many supports have been seen."""
    return psi / (shots * psi + 1)
