from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...nearest.space import RowMap, Space
from ..base import Needs, Unsuitable, learned, parameter
from ..batch import Batch
from ..equations import Array
from ..indexed_batch import IndexedBatch
from ..kernels import namespace
from ..kinds import Classifier, Estimate
from ..training_set import Scatter, TrainingSet
from ..unequal_shots import balanced_parameter, error_shares, residuals

# With more dimensions than this for each training class, B is quicker to use as it is than to
# diagonalize.
_MOST_DIMENSIONS_FOR_A_CLASS = 8


@dataclass(frozen=True)
class Plda(Classifier):
    """Probabilistic LDA: prototypes shrunk by how classes vary in the training features.

    Rows are mapped to a basis in which the covariance W within classes is the identity. There, the
    covariance between classes is B = diag(ψ) + Fᵀ·F, where F has a row for each training class.
    In few dimensions, a further rotation makes B diagonal, so that F has no rows.

    The mean m of n supports gives a centre S(n)·m, for S(n) = n·B·(n·B + I)⁻¹. A query of that
    class is Gaussian about it, with the covariance V = I + S(n)/n.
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
    scatter: Scatter = learned()
    scales: Array = learned()  # (D,) of the coordinates on W's axes
    rotation: Array = learned()  # (D, D), or None
    psi: Array = learned()  # (D,)
    factor: Array = learned()  # (rank, D): F

    def fit(self, training: TrainingSet) -> Self:
        scatter = training.scatter
        classes, dimensions = scatter.class_offsets.shape
        # Both covariances are shrunk on W's own axes, where W is diagonal.
        within = scatter.variances + self.within * scatter.variances.mean()
        mean_between = np.square(scatter.class_offsets).mean()  # tr B/D
        if within[0] <= 1e-12 * max(within[-1], mean_between) or mean_between <= 1e-24 * within[-1]:
            raise Unsuitable(
                f"`{self.name}` needs at least two training classes, whose samples vary in every "
                "direction. Raise `within`, or give each class several samples."
            )
        psi = self.between * mean_between / within
        factor = scatter.class_offsets / np.sqrt(classes * within)
        rotation = None
        if self._needs_diagonal or dimensions <= _MOST_DIMENSIONS_FOR_A_CLASS * classes:
            psi, rotation = np.linalg.eigh(np.diag(psi) + factor.T @ factor)
            factor = factor[:0]
        # Rescale so that the unshrunk W has a mean variance of 1, or distances would be too small.
        scales = np.sqrt(dimensions / (scatter.variances / within).sum() / within)
        return replace(
            self, scatter=scatter, scales=scales, rotation=rotation, psi=psi.clip(0), factor=factor
        )

    @property
    def _needs_diagonal(self) -> bool:
        """Whether classes may count as different numbers of supports, which F can't serve."""
        return not self.balanced

    @property
    def shared_map(self) -> RowMap:
        return self.scatter.on_axes

    def over(self, space: Space) -> Space:
        if self.rotation is None:
            return space.then(lambda x: x * self.scales)
        return space.then(lambda x: (x * self.scales) @ self.rotation)

    def scores(self, batch: Batch) -> Array:
        """The log density of a query under each class, up to a term that all classes share."""
        xp = batch.xp
        shots = self._counted_shots(batch)
        if len(set(shots)) > 1:
            return self._scores_by_own_shots(batch)
        centres, weights = self._centres_and_weights(batch.means, shots[0], batch.constant)
        squares = xp.vecdot(weights, centres)
        if len(set(batch.shots)) > 1:
            # Take off what the error in a small class's mean adds to its centre's square.
            errors = self._centres_and_weights(residuals(batch), shots[0], batch.constant)
            squares -= xp.sum(xp.vecdot(*errors), axis=1, keepdims=True) * error_shares(batch).mT
        return batch.query @ weights.mT - squares[:, None] / 2

    def estimate(self, batch: IndexedBatch) -> Estimate | None:
        """`scores` at equal shots.

        S(n) and V⁻¹ shorten a vector, so the error is that of a product of the longest weights
        with a vector as long as q and the longest support together.
        """
        means = batch.means
        if len(self.factor) > 0:
            means = means.astype(np.float64)  # as the bound doesn't cover the sums in F·m
        centres, weights = self._centres_and_weights(means, batch.shots, means.dtype.type)
        scores = batch.query_products(weights.astype(np.float32, copy=False))
        scores -= np.vecdot(weights, centres)[..., None] / 2
        longest_weights = np.sqrt(np.vecdot(weights, weights).max(1, keepdims=True))
        lengths = batch.query_lengths + batch.longest_support
        return Estimate(scores, batch.tolerance * longest_weights * lengths + 1e-30)

    def _counted_shots(self, batch: Batch) -> list[float]:
        """How many supports each class counts as.

        A small class's centre is shrunk furthest toward the training mean. If the training features
        are of another domain, that is away from every query, so `balanced` shrinks all alike.
        """
        if self.balanced:
            return [batch.support_count / batch.ways] * batch.ways
        return list(batch.shots)

    def _centres_and_weights(
        self, means: Array, shots: float, constant: Callable[[np.ndarray], Array]
    ) -> tuple[Array, Array]:
        """The centres c, and V⁻¹·c, which is n/(n + 1)·S(n + 1)·m."""
        centres = self._shrunk(means, shots, constant)
        weights = self._shrunk(means, shots + 1, constant)
        weights *= shots / (shots + 1)
        return centres, weights

    def _shrunk(self, means: Array, shots: float, constant: Callable[[np.ndarray], Array]) -> Array:
        """S(n)·m, by Woodbury's identity. `constant` converts an array to the means' kind."""
        shrunk = means * constant(shots * centre_variance(self.psi, shots))
        if len(self.factor) == 0:
            return shrunk
        damped = self.factor / (shots * self.psi + 1)
        core = np.linalg.inv(np.eye(len(damped)) / shots + damped @ self.factor.T)
        xp = namespace(means)
        damped = constant(damped)
        rows = xp.reshape(means, (-1, means.shape[-1]))  # for one large product
        shrunk += xp.reshape(rows @ damped.mT @ constant(core) @ damped, means.shape)
        return shrunk

    def _scores_by_own_shots(self, batch: Batch) -> Array:
        """−½·Σ ((q − centre)²/variance + ln variance), multiplied out, for a diagonal B."""
        xp = batch.xp
        shots = batch.constant(batch.shots)[:, None]
        uncertainty = centre_variance(batch.constant(self.psi), shots)  # (ways, D)
        centres = batch.means * shots * uncertainty
        variances = 1 + uncertainty
        linear = batch.query @ (centres / variances).mT
        quadratic = batch.query**2 @ (1 / variances).mT
        constant = xp.sum(centres**2 / variances + xp.log(variances), axis=-1)[:, None]
        return linear - (quadratic + constant) / 2


def centre_variance(psi: Array, shots: Array) -> Array:
    """The variance that is left in a class's true centre once so many supports have been seen."""
    return psi / (shots * psi + 1)
