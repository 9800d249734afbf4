import math
from dataclasses import dataclass, replace
from typing import ClassVar, Self

from ....common.resources import require_memory
from ..adam import Adam
from ..base import Needs, Unsuitable, learned, parameter
from ..batch import Batch, Shots
from ..devices import Resident
from ..equations import Array
from ..kernels import floor_in_place, lengths, namespace, row_sums, unit
from ..kinds import EpisodeNorm
from ..training_set import TrainingSet

# The authors' code takes the mean loss of 500 episodes, which is the same as 500 times Adam's 1e-8.
_ADAM_EPSILON = 5e-6
_MOST_POINTS = 10_000  # six (n, n) matrices are held
_SEARCH_STEPS = 20  # for a row's β
_ENTROPY_TOLERANCE = 0.01  # relative
_LARGEST_SAFE_EXPONENT = 60  # for a sum of n² terms in float32


@dataclass(frozen=True)
class NoHub(EpisodeNorm):
    """The episode embedded evenly on a sphere, keeping its local similarities.

    The n supports and queries become unit vectors z, which Adam moves to lower the loss

        −alpha·κ·Σ Pᵢⱼ·zᵢ·zⱼ  +  (1 − alpha)·ln Σ exp(κ·zᵢ·zⱼ).

    The first term preserves the local similarities P, and the second makes the points uniform. With
    R the softmax of κ·zᵢ·zⱼ over all pairs, the gradient is 2κ·((1 − alpha)·R − alpha·P)·Z. Its
    plain form, by autograd, is `nohub` in tests/plain_transductive.py.
    """

    citation = "Trosten et al. 2023, noHub"
    needs = Needs.ROWS
    transductive = True
    float32_safe = True
    stages: ClassVar[tuple[tuple[str, ...], ...]] = (("alpha",), ("perplexity",), ("kappa",))

    dims: int = parameter(400, "The most dimensions that the embedding has.", least=2)
    kappa: float = parameter(
        0.5,
        "The concentration κ, which multiplies cosines.",
        above=0,
        most=1000,
        grid=(0.2, 0.5, 1),
    )
    perplexity: float = parameter(
        45.0, "About how many neighbours each point keeps near it.", above=1, grid=(15, 30, 45)
    )
    alpha: float | None = parameter(
        0.2,
        "The weight of local similarity in the loss. Uniformity has the rest.",
        least=0,
        most=1,
        grid=(0.1, 0.2, 0.3, 0.5),
    )
    lr: float = parameter(0.1, "Adam's learning rate.", above=0, most=1000)
    steps: int = parameter(50, "The number of Adam's steps.", least=0, most=100_000)
    axes: Resident = learned()  # (D, dims) the training features' principal axes

    def for_protocol(self, shots: Shots, queries: int) -> Self:
        points = sum(shots) + queries
        if self.perplexity >= points:
            raise Unsuitable(
                f"{self.name}'s perplexity is {self.perplexity:g}, and there are only {points} "
                "supports and queries. Lower it below that, or give more queries."
            )
        if points > _MOST_POINTS:
            raise Unsuitable(
                f"`{self.name}` takes at most {_MOST_POINTS:,} supports and queries at once, and "
                f"there are {points:,}. Give fewer queries at a time, or choose another --norm."
            )
        require_memory(6 * 8 * points**2, f"`{self.name}` on {points:,} supports and queries")
        return self

    def numbers_per_episode(self, supports: int, queries: int, dimensions: int) -> int:
        points = supports + queries
        return 3 * points * (points + min(dimensions, self.dims))

    def fit(self, training: TrainingSet) -> Self:
        variances, axes = training.principal_axes
        # Adam would grow an axis of no variance out of rounding errors.
        varying = int((variances > 1e-12 * variances[0]).sum())
        if varying < 2:
            raise Unsuitable(
                f"`{self.name}` needs training features that vary in at least two directions. "
                "Give --base more of them."
            )
        return replace(self, axes=Resident(axes[:, : min(self.dims, varying)].copy()))

    def apply(self, batch: Batch) -> Batch:
        assert self.alpha is not None
        xp = batch.xp
        x = unit(xp.concat([batch.support, batch.query], axis=1))
        attraction = _local_similarities(self._dissimilarities(batch, x), self.perplexity)
        attraction *= 2 * self.kappa * self.alpha
        z = unit(x @ xp.astype(self.axes.beside(x), x.dtype))
        adam = Adam(z, self.lr, _ADAM_EPSILON)
        for _ in range(self.steps):
            forces, normalizer = self._repulsion(batch, z @ z.mT)
            forces *= 2 * self.kappa * (1 - self.alpha) / normalizer
            forces -= attraction
            adam.step(z, gradient=forces @ z)
            z *= 1 / lengths(z)
        return Batch(z[:, : batch.support_count], z[:, batch.support_count :], batch.shots)

    def _dissimilarities(self, batch: Batch, x: Array) -> Array:
        """(episodes, n, n): the negated cosines, from −1 for the nearest to 1."""
        return -(x @ x.mT)

    def _repulsion(self, batch: Batch, cosines: Array) -> tuple[Array, Array]:
        """R as its numerators, written over `cosines`, and its denominator (episodes, 1, 1)."""
        cosines *= self.kappa
        return exp_and_sum(cosines, largest=self.kappa)


def exp_and_sum(exponents: Array, largest: float) -> tuple[Array, Array]:
    """The numerators, in place, and the denominator of a softmax over each episode's pairs.

    No exponent is above `largest`, which tells whether they must be shifted to avert overflow.
    """
    xp = namespace(exponents)
    if largest > _LARGEST_SAFE_EXPONENT:
        exponents -= xp.max(exponents, axis=(1, 2), keepdims=True)
    terms = xp.exp(exponents, out=exponents)
    return terms, row_sums(xp.reshape(terms, (len(terms), 1, -1)))


def _local_similarities(dissimilarities: Array, perplexity: float) -> Array:
    """P (episodes, n, n), as in t-SNE: each row's softmax(−β·dissimilarity), made symmetric.

    A row's β is doubled or bisected until its entropy is near ln perplexity. The tolerance is so
    loose that the path matters, so the authors' search is followed exactly.
    """
    xp = namespace(dissimilarities)
    episodes, points, _ = dissimilarities.shape
    diagonal = xp.reshape(dissimilarities, (episodes, -1))[:, :: points + 1]
    diagonal[...] = 1  # a point is farthest from itself
    # This is at most 0, so that exp can't overflow.
    closeness = xp.min(dissimilarities, axis=-1, keepdims=True) - dissimilarities

    goal = math.log(perplexity)
    beta = xp.ones_like(dissimilarities[..., :1])
    low = xp.zeros_like(beta)
    high = xp.full_like(beta, math.inf)
    for _ in range(1 + _SEARCH_STEPS):
        logits = floor_in_place(beta * closeness)
        weights = xp.exp(logits)
        sums = row_sums(weights)
        entropy = xp.log(sums) - xp.vecdot(weights, logits)[..., None] / sums
        too_even = entropy - goal > _ENTROPY_TOLERANCE * goal
        too_sharp = goal - entropy > _ENTROPY_TOLERANCE * goal
        if not xp.any(too_even | too_sharp):
            break
        low = xp.where(too_even, beta, low)
        high = xp.where(too_sharp, beta, high)
        beta = xp.where(too_even | too_sharp, xp.minimum(2 * beta, (low + high) / 2), beta)
    weights /= 2 * points * sums
    return floor_in_place(weights + weights.mT, 1e-12)
