from dataclasses import dataclass
from typing import NamedTuple

from ..adam import Adam
from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import exp_in_place, floor_in_place, namespace, row_sums, softmax, thin_matmul
from ..kinds import Classifier
from ..span import centred_points
from ..unequal_shots import balanced_parameter, support_weights
from .tim import TIM_TEMPERATURE


class TimLoss(NamedTuple):
    """ce·CE(supports) − marginal·H(the queries' mean p) + conditional·(the queries' mean H(p)).

    H is the entropy of order α, (1 − Σ p^α)/(α − 1), which is Shannon's at α = 1.
    """

    ce: float
    marginal: float
    conditional: float
    alpha: float


@dataclass(frozen=True)
class TimByAdam(Classifier):
    """A classifier that lowers a `TimLoss` by Adam's steps on the class centres.

    Adam depends on the axes, so there is no Gram form. It is stopped long before it converges, so
    `lr` and `steps` are part of the method. The gradient is written out by hand, and its plain
    form, by autograd, is `tim_gd` in tests/plain_transductive.py.
    """

    usual_norm = "l2"
    transductive = True
    float32_safe = True

    temperature: float | None = parameter(
        None,
        "T in the logit −(T/2)·‖x − w‖².",
        above=0,
        most=1e6,
        grid=(5, None, 30),
        unset=str(TIM_TEMPERATURE),
    )
    lr: float = parameter(1e-4, "Adam's learning rate.", above=0, most=1e3)
    steps: int = parameter(1000, "The number of Adam's steps.", least=0, most=100_000)
    balanced: bool = balanced_parameter()

    @property
    def loss(self) -> TimLoss:
        raise NotImplementedError

    @property
    def _t(self) -> float:
        return self.temperature or TIM_TEMPERATURE.usual

    def numbers_per_episode(self, supports: int, queries: int, dimensions: int) -> int:
        # Kept low, since in smaller batches the calls cost more than the cache saves.
        return (supports + queries) * (dimensions + 64) // 2

    def scores(self, batch: Batch) -> Array:
        supports = batch.support_count
        points = centred_points(batch.support, batch.query)
        if self.temperature is None:
            # The points are rescaled in the temperature's place, as `lr` is a length too.
            points *= batch.xp.sqrt(TIM_TEMPERATURE.factor(batch))
        centres = Batch(points[:, :supports], points[:, supports:], batch.shots).means
        # A product with this column is the mean over the queries.
        query_mean = batch.constant(
            [[0]] * supports + [[1 / batch.query_count]] * batch.query_count
        )
        adam = Adam(centres, self.lr)
        for _ in range(self.steps):
            probabilities = softmax(self._logits(centres, points))
            slopes = self._slopes(batch, probabilities, probabilities @ query_mean)
            # A logit's gradient in its centre is T·(x − w), so the loss's is Σ slope·(x − w).
            gradient = thin_matmul(slopes, points)
            gradient -= row_sums(slopes) * centres
            adam.step(centres, gradient)
        return self._logits(centres, points)[..., supports:].mT

    def _logits(self, centres: Array, points: Array) -> Array:
        """(episodes, ways, points): −(T/2)·‖x − w‖², less the term in x alone."""
        logits = thin_matmul(centres, points.mT)
        logits -= namespace(centres).vecdot(centres, centres)[..., None] / 2
        logits *= self._t
        return logits

    def _slopes(self, batch: Batch, probabilities: Array, class_shares: Array) -> Array:
        """(episodes, ways, points): the loss's derivative in each logit, times T."""
        loss = self.loss
        supports = batch.support_count
        queries = batch.query_count

        # 1. The two entropies' derivatives h in a query's probabilities.
        conditional = _entropy_slope(
            probabilities, loss.alpha, weight=loss.conditional * self._t / queries
        )
        marginal = _entropy_slope(
            class_shares, loss.alpha, weight=-loss.marginal * self._t / queries
        )
        slopes = conditional
        slopes += marginal

        # 2. Through the softmax, h becomes p·(h − Σ p·h), so a constant in h has no effect.
        slopes *= probabilities
        slopes -= probabilities * batch.xp.sum(slopes, axis=1, keepdims=True)

        # 3. A support has only its cross-entropy, whose derivative in the logits is p − y.
        cross_entropy = probabilities[..., :supports] - batch.labels.mT
        weights = loss.ce * self._t / supports * support_weights(batch.shots, self.balanced)
        slopes[..., :supports] = cross_entropy * batch.constant(weights)
        return slopes


def _entropy_slope(p: Array, alpha: float, weight: float) -> Array:
    """weight·∂H/∂p, up to a constant. ∂H/∂p is −α·p^(α − 1)/(α − 1), or −ln p at α = 1."""
    xp = namespace(p)
    if alpha == 1:
        return -weight * xp.log(p)
    factor = -weight * alpha / (alpha - 1)
    if alpha % 1 != 0 or alpha > 10:
        return factor * exp_in_place((alpha - 1) * xp.log(p))
    # For a small whole α, a few products are quicker than a power, unless they become subnormal.
    if alpha > 2:
        p = floor_in_place(xp.asarray(p, copy=True), 1e-20 ** (1 / alpha))
    slope = factor * p
    for _ in range(int(alpha) - 2):
        slope *= p
    return slope


@dataclass(frozen=True)
class TimGd(TimByAdam):
    """TIM's loss, lowered by gradient steps (TIM-GD)."""

    citation = "Boudiaf et al. 2020, Eq. 3"
    assumes_balance = True
    stages = (("marginal",), ("temperature",), ("ce",))

    ce: float = parameter(
        0.1,
        "The weight of the supports' cross-entropy, which is the paper's λ.",
        least=0,
        most=1e6,
        grid=(0.1, 1),
    )
    marginal: float = parameter(
        1.0,
        "The weight of the entropy of the classes' shares, which evens them.",
        least=0,
        most=1e6,
        grid=(0.1, 0.3, 1),
    )
    conditional: float = parameter(
        0.1, "The weight of each query's own entropy, which is the paper's α.", least=0, most=1e6
    )

    @property
    def loss(self) -> TimLoss:
        return TimLoss(ce=self.ce, marginal=self.marginal, conditional=self.conditional, alpha=1)
