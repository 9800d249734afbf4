import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..base import parameter
from ..batch import Batch, Shots
from ..equations import Array, l2
from ..kinds import Rules, SharedWorkClassifier

_LEAST_SCATTER = 1e-12  # below which the supports differ from their means only by rounding


@dataclass(frozen=True)
class Gda(SharedWorkClassifier):
    """The class names' logits, plus a Gaussian discriminant of the supports.

    With S the supports' scatter about their class means m, and P = D·(S + tr(S)/(N − 1)·I)⁻¹, the
    score of class c is τ·q·t_c + α·(q·P·m_c − ½·m_c·P·m_c − ln C).
    """

    citation = "Wang et al. 2024"

    alpha: float = parameter(
        0.1,
        "The weight of the discriminant.",
        least=0,
        grid=(0.0001, 0.001, 0.01, 0.1, 1, 10, 100),
    )

    def remark(self, shots: Shots) -> str | None:
        if max(shots) > 1:
            return None
        return "One support a class has no scatter, so at 1 shot `gda` is zero-shot."

    @classmethod
    def learn_each(cls, variants: Sequence[Self], batch: Batch) -> Rules:
        xp = batch.xp
        support, labels = batch.unit_supports(), xp.astype(batch.labels, xp.float64)
        means = (labels / xp.sum(labels, axis=0)).mT @ support
        weights = _times_precision(batch, means, support - labels @ means)
        biases = -xp.vecdot(weights, means)[:, None] / 2 - math.log(batch.ways)
        weights, biases = batch.constant(weights), batch.constant(biases)
        names = batch.logit_scale * batch.text

        def rules(query: Array) -> Iterator[Array]:
            query = l2(query)
            logits = query @ names.mT
            discriminant = query @ weights.mT + biases
            return (logits + variant.alpha * discriminant for variant in variants)

        return rules


def _times_precision(batch: Batch, means: Array, residuals: Array) -> Array:
    """(episodes, ways, D): P·m. Without any scatter P is 0, as the authors' pseudo-inverse is."""
    xp = batch.xp
    trace = xp.sum(residuals * residuals, axis=(1, 2), keepdims=True)
    ridge = xp.clip(trace, _LEAST_SCATTER) / (batch.support_count - 1)

    def with_ridge(matrix: Array) -> Array:
        return matrix + ridge * batch.constant(np.eye(matrix.shape[-1]))

    if batch.support_count >= batch.dimensions:
        solved = xp.linalg.solve(with_ridge(residuals.mT @ residuals), means.mT).mT
    else:  # by Woodbury's identity, with one equation for each support
        duals = xp.linalg.solve(with_ridge(residuals @ residuals.mT), residuals @ means.mT)
        solved = (means - duals.mT @ residuals) / ridge
    return batch.dimensions * solved * (trace > _LEAST_SCATTER)
