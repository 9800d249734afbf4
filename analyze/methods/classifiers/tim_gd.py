"""TIM's loss lowered by Adam, which depends on the axes, so these have no Gram form."""

from dataclasses import dataclass, replace
from typing import Self

from ..adam import Adam
from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import floored, floored_exp, namespace, softmax, times, total
from ..kinds import Classifier
from ..span import centred_points


@dataclass(frozen=True)
class _ByAdam(Classifier):
    usual_norm = "l2"
    transductive = True
    float32_safe = True

    temperature: float = parameter(15.0, above=0, most=1e6, grid=(5, 15, 30))
    # It is stopped long before it converges, so these two are part of the method.
    lr: float = parameter(1e-4, above=0, most=1e3)
    steps: int = parameter(1000, least=0, most=100_000)

    def width(self, supports: int, queries: int, size: int) -> int:
        return (supports + queries) * (size + 64) // 2  # in smaller batches, the calls cost more

    def _descend(
        self, batch: Batch, alpha: float, ce: float, marginal: float, conditional: float
    ) -> Array:
        """Lower ce·CE(supports) − marginal·H(mean p) + conditional·mean H(p), with H of order α."""
        xp, supports, asked = batch.xp, sum(batch.shots), batch.asked
        points = centred_points(batch.support, batch.query)
        centres = Batch(points[:, :supports], points[:, supports:], batch.shots).means
        labels, adam = batch.labels.mT, Adam(centres, self.lr)
        support_weight = ce * self.temperature / supports
        mean = batch.constant([[0]] * supports + [[1 / asked]] * asked)

        def logits() -> Array:
            products = times(centres, points.mT)
            products -= xp.vecdot(centres, centres)[..., None] / 2
            products *= self.temperature
            return products

        for _ in range(self.steps):
            p = softmax(logits())
            # The loss's slope in the logits, times T.
            slopes = _slope(p, alpha, -conditional * self.temperature / asked)
            slopes += _slope(p @ mean, alpha, marginal * self.temperature / asked)
            slopes *= p
            slopes -= p * xp.sum(slopes, axis=1, keepdims=True)
            slopes[..., :supports] = (p[..., :supports] - labels) * support_weight
            gradient = times(slopes, points)  # Σ slope·(x − w)
            gradient -= total(slopes) * centres
            adam.step(centres, gradient)
        return logits()[..., supports:].mT


def _slope(p: Array, alpha: float, weight: float) -> Array:
    """−weight·∂H/∂p, up to a constant, for H = (1 − Σ p^α)/(α − 1), or Shannon's at α = 1."""
    xp = namespace(p)
    if alpha == 1:
        return weight * xp.log(p)
    if alpha % 1 == 0 and alpha <= 10:  # a few products are quicker than a power
        p = floored(xp.asarray(p, copy=True), 1e-20 ** (1 / alpha)) if alpha > 2 else p
        slope = weight * alpha / (alpha - 1) * p
        for _ in range(int(alpha) - 2):
            slope *= p
        return slope
    return weight * alpha / (alpha - 1) * floored_exp((alpha - 1) * xp.log(p))


@dataclass(frozen=True)
class TimGd(_ByAdam):
    """TIM's loss, lowered by gradient steps (TIM-GD)."""

    citation = "Boudiaf et al. 2020, Eq. 3"
    assumes_balance = True
    stages = (("marginal",), ("temperature",), ("ce",))

    ce: float = parameter(0.1, least=0, most=1e6, grid=(0.1, 1))
    marginal: float = parameter(1.0, least=0, most=1e6, grid=(0.1, 0.3, 1))
    conditional: float = parameter(0.1, least=0, most=1e6)

    def scores(self, batch: Batch) -> Array:
        return self._descend(batch, 1, self.ce, self.marginal, self.conditional)


@dataclass(frozen=True)
class AlphaTim(_ByAdam):
    """TIM-GD with α-entropies, which tolerate classes of unequal size."""

    citation = "Veilleux et al. 2021, α-TIM"
    stages = (("alpha",), ("temperature",))

    alpha: float | None = parameter(
        None, least=1, most=100, grid=(2, 3, 5, 7, 10), unset="2 at one shot, 7 from five, else 5"
    )

    def for_protocol(self, shots: tuple[int, ...], queries: int) -> Self:
        mean = round(sum(shots) / len(shots))
        return replace(self, alpha=self.alpha or (2 if mean == 1 else 5 if mean < 5 else 7))

    def scores(self, batch: Batch) -> Array:
        assert self.alpha is not None
        return self._descend(batch, self.alpha, 1, 1, 1)
