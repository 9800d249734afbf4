from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice
from typing import NamedTuple, Self

from ..base import parameter
from ..batch import Batch
from ..equations import Array, class_probabilities, l2
from ..kinds import Rules, SharedWorkClassifier

_MOMENTUM = 0.9
_FIRST_BLEND = 250  # times the supports' mean cosine with their own names
_STEPS_BETWEEN_BLENDS = 10


class _Probe(NamedTuple):
    weights: Array  # (episodes, ways, D), with the names' share added in
    biases: Array  # (episodes, 1, ways)


@dataclass(frozen=True)
class LpPlusPlus(SharedWorkClassifier):
    """A linear probe, plus a learned multiple of the cosine with each class's name.

    The score of class c is w_c·q + b_c + a_c·(q·t_c). There is no penalty, so the number of steps
    is all that regularizes it. The biases start at 0, where the authors' start at random.
    """

    citation = "Huang et al. 2024"
    slow = True

    # The grid falls, as the authors keep the last of equally good steps.
    steps: int = parameter(
        300,
        "The number of steps of gradient descent.",
        least=0,
        most=100_000,
        grid=(300, 250, 200, 150, 100, 70, 50, 40, 30, 20, 15, 10, 5, 2, 1),
    )

    @classmethod
    def learn_each(cls, variants: Sequence[Self], batch: Batch) -> Rules:
        wanted = {variant.steps for variant in variants}
        descent = islice(_descent(batch), max(wanted) + 1)
        probes = {step: probe for step, probe in enumerate(descent) if step in wanted}

        def rules(query: Array) -> Iterator[Array]:
            query = l2(query)
            for variant in variants:
                weights, biases = probes[variant.steps]
                yield query @ batch.constant(weights).mT + batch.constant(biases)

        return rules


def _descent(batch: Batch) -> Iterator[_Probe]:
    """The probe at the start, and after each step. It is in float64, as steps magnify rounding."""
    xp, supports = batch.xp, batch.support_count
    x = batch.unit_supports()
    labels, text = xp.astype(batch.labels, xp.float64), xp.astype(batch.text, xp.float64)
    cosines = x @ text.mT

    def total(values: Array) -> Array:
        """(episodes, 1, ways): the sum over the supports."""
        return xp.sum(values, axis=1, keepdims=True)

    gram = x @ x.mT if supports < batch.dimensions else x.mT @ x
    rate = 4 * supports / xp.linalg.eigvalsh(gram)[:, -1:, None]
    blend_rate = supports / (4 * xp.max(total(cosines * cosines), axis=2, keepdims=True))

    own_cosines = total(cosines * labels) / xp.sum(labels, axis=0)
    blend = _FIRST_BLEND * xp.mean(own_cosines, axis=2, keepdims=True)
    weights = labels.mT @ x
    biases = xp.zeros_like(own_cosines)
    weight_velocity = bias_velocity = blend_gradient = 0.0
    for step in count(1):
        probe = _Probe(weights + blend.mT * text, biases)
        yield probe
        errors = (class_probabilities(x @ probe.weights.mT + biases) - labels) / supports
        weight_velocity = _MOMENTUM * weight_velocity + errors.mT @ x
        bias_velocity = _MOMENTUM * bias_velocity + total(errors)
        weights = weights - rate * weight_velocity
        biases = biases - rate * bias_velocity
        # The authors never clear this gradient, and their figures rest on that.
        blend_gradient = blend_gradient + total(errors * cosines)
        if step % _STEPS_BETWEEN_BLENDS == 0:
            blend = blend - blend_rate * blend_gradient
