"""An episode's points, spread evenly over a sphere while they keep their near neighbours."""

import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ....common.resources import require_memory
from ..adam import Adam
from ..base import Needs, learned, parameter
from ..batch import Batch
from ..devices import Resident
from ..equations import Array
from ..kernels import floored, lengths, namespace, total, unit
from ..kinds import EpisodeNorm, Unsuitable
from ..training_set import TrainingSet

# The authors' code takes the mean loss of 500 episodes, which is the same as 500 times Adam's 1e-8.
_ADAM_EPSILON = 5e-6
_MOST_POINTS = 10_000  # as several (n, n) matrices are held


@dataclass(frozen=True)
class NoHub(EpisodeNorm):
    """The episode embedded evenly on a sphere, keeping its local similarities."""

    citation = "Trosten et al. 2023, noHub"
    needs = Needs.ROWS
    transductive = True
    float32_safe = True
    stages: ClassVar[tuple[tuple[str, ...], ...]] = (("alpha",), ("perplexity",), ("kappa",))

    dims: int = parameter(400, least=2)
    kappa: float = parameter(0.5, above=0, most=1000, grid=(0.2, 0.5, 1))
    perplexity: float = parameter(45.0, above=1, grid=(15, 30, 45))
    alpha: float | None = parameter(0.2, least=0, most=1, grid=(0.1, 0.2, 0.3, 0.5))
    lr: float = parameter(0.1, above=0, most=1000)
    steps: int = parameter(50, least=0, most=100_000)
    axes: Resident = learned()  # (D, dims)

    def for_protocol(self, shots: tuple[int, ...], queries: int) -> Self:
        count = sum(shots) + queries
        if self.perplexity >= count:
            raise Unsuitable(
                f"{self.name}'s perplexity is {self.perplexity:g}, and there are only {count} "
                "supports and queries. Lower it below that, or give more queries."
            )
        if count > _MOST_POINTS:
            raise Unsuitable(
                f"`{self.name}` takes at most {_MOST_POINTS:,} supports and queries at once, and "
                f"there are {count:,}. Give fewer queries at a time, or choose another --norm."
            )
        require_memory(6 * 8 * count**2, f"`{self.name}` on {count:,} supports and queries")
        return self

    def width(self, supports: int, queries: int, size: int) -> int:
        return 3 * (supports + queries) * (supports + queries + min(size, self.dims))

    def fit(self, training: TrainingSet) -> Self:
        variances, axes = training.principal_axes
        # Adam would grow an axis of no variance out of rounding errors.
        kept = min(self.dims, int((variances > 1e-12 * variances[0]).sum()))
        if kept < 2:
            raise Unsuitable(
                f"`{self.name}` needs training features that vary in at least two directions. "
                "Give --base more of them."
            )
        return replace(self, axes=Resident(axes[:, :kept].copy()))

    def apply(self, batch: Batch) -> Batch:
        assert self.alpha is not None
        xp, supports = batch.xp, sum(batch.shots)
        x = unit(xp.concat([batch.support, batch.query], axis=1))
        attraction = 2 * self.kappa * self.alpha * affinities(self._gaps(batch, x), self.perplexity)
        z = unit(x @ xp.astype(self.axes.beside(x), x.dtype))
        adam = Adam(z, self.lr, _ADAM_EPSILON)
        for _ in range(self.steps):
            # The loss is −alpha·κ·Σ P·zᵢ·zⱼ + (1 − alpha)·ln Σ exp(κ·zᵢ·zⱼ).
            forces, whole = self._repulsion(batch, z @ z.mT)
            forces *= 2 * self.kappa * (1 - self.alpha) / whole
            forces -= attraction
            adam.step(z, forces @ z)
            z *= 1 / lengths(z)
        return Batch(z[:, :supports], z[:, supports:], batch.shots)

    def _gaps(self, batch: Batch, x: Array) -> Array:
        """(episodes, n, n): −cos, from −1 for the nearest to 1."""
        return -(x @ x.mT)

    def _repulsion(self, batch: Batch, cosines: Array) -> tuple[Array, Array]:
        """The slopes in κ·cos of the sum under the logarithm, and that sum (episodes, 1, 1)."""
        cosines *= self.kappa
        return _exp_and_sum(cosines, self.kappa)


@dataclass(frozen=True)
class NoHubS(NoHub):
    """noHub that also joins the supports of a class, and parts those of different classes."""

    citation = "Trosten et al. 2023, noHub-S"
    stages = (*NoHub.stages, ("epsilon",))

    alpha: float | None = parameter(
        None, least=0, most=1, grid=(0.1, 0.2, 0.3, 0.5), unset="0.3 at one shot, else 0.2"
    )
    steps: int = parameter(150, least=0, most=100_000)
    epsilon: float = parameter(8.0, above=0, most=1000, grid=(5, 8, 12))

    def for_protocol(self, shots: tuple[int, ...], queries: int) -> Self:
        usual = 0.3 if round(sum(shots) / len(shots)) == 1 else 0.2
        checked = super().for_protocol(shots, queries)
        return replace(checked, alpha=usual) if self.alpha is None else checked

    def _gaps(self, batch: Batch, x: Array) -> Array:
        gaps, supports = super()._gaps(batch, x), sum(batch.shots)
        gaps[:, :supports, :supports] = 1 - 2 * batch.labels @ batch.labels.mT
        return gaps

    def _repulsion(self, batch: Batch, cosines: Array) -> tuple[Array, Array]:
        """Pairs of supports count `epsilon` times their cosine, or not at all within a class."""
        pairs = np.s_[:, : sum(batch.shots), : sum(batch.shots)]
        cosines *= self.kappa
        same = batch.labels @ batch.labels.mT > 0
        cosines[pairs] = batch.xp.where(same, -math.inf, self.epsilon * cosines[pairs])
        slopes, whole = _exp_and_sum(cosines, self.kappa * max(1, self.epsilon))
        slopes[pairs] *= self.epsilon
        return slopes, whole


def _exp_and_sum(exponents: Array, bound: float) -> tuple[Array, Array]:
    """In place, and up to a factor for each episode. No exponent is above `bound`."""
    xp = namespace(exponents)
    if bound > 60:  # float32 could overflow
        exponents -= xp.max(exponents, axis=(1, 2), keepdims=True)
    terms = xp.exp(exponents, out=exponents)
    return terms, total(xp.reshape(terms, (len(terms), 1, -1)))


def affinities(gaps: Array, perplexity: float) -> Array:
    """P (episodes, n, n), as in t-SNE. The authors' search for each row's β is followed exactly,
    as its tolerance is loose."""
    xp, count, goal = namespace(gaps), gaps.shape[1], math.log(perplexity)
    xp.reshape(gaps, (len(gaps), -1))[:, :: count + 1] = 1  # a point is farthest from itself
    closeness = xp.min(gaps, axis=-1, keepdims=True) - gaps  # at most 0, so exp can't overflow
    beta = xp.ones_like(gaps[..., :1])
    low, high = xp.zeros_like(beta), xp.full_like(beta, math.inf)
    for _ in range(1 + 20):
        logits = floored(beta * closeness)
        weights = xp.exp(logits)
        sums = total(weights)
        excess = xp.log(sums) - xp.vecdot(weights, logits)[..., None] / sums - goal  # of entropy
        too_even, too_sharp = excess > 0.01 * goal, excess < -0.01 * goal
        if not xp.any(too_even | too_sharp):
            break
        low, high = xp.where(too_even, beta, low), xp.where(too_sharp, beta, high)
        beta = xp.where(too_even | too_sharp, xp.minimum(2 * beta, (low + high) / 2), beta)
    weights /= 2 * count * sums
    return floored(weights + weights.mT, 1e-12)
