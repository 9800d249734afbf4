from dataclasses import dataclass
from typing import Self

import numpy as np

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import mean_of, softmax, total, unit
from ..kinds import Unsuitable
from ..span import Span, SpanClassifier

_TOLERANCE = 1e-5  # of a class's share of the queries, relative to an even share
_MOST_ROUNDS = 100


@dataclass(frozen=True)
class PtMap(SpanClassifier):
    """Class means moved by an optimal transport that gives each class as many queries."""

    citation = "Hu et al. 2021, PT-MAP, Algorithm 1"
    usual_norm = "power+l2"
    assumes_balance = True

    lam: float = parameter(10.0, above=0, most=1000, grid=(5, 10, 20))
    alpha: float = parameter(0.2, least=0, most=1, grid=(0.2, 0.4))
    steps: int = parameter(20, least=0, most=100_000)

    def for_protocol(self, shots: tuple[int, ...], queries: int) -> Self:
        if queries < 2:
            raise Unsuitable(
                "`ptmap` centres the queries on their mean, which leaves nothing of a single one. "
                "Give more queries, or choose another --classifier."
            )
        return self

    def scores(self, batch: Batch) -> Array:
        def centred_apart(part: Batch) -> tuple[Array, Array]:
            support, query = (unit(x - mean_of(x)) for x in (part.support, part.query))
            return Batch(support, query, part.shots).means, query

        span = Span.of(batch, 2 * self.lam, centred_apart)  # so the logit is −lam·‖q − w‖²
        centres, queries = span.prototypes, np.s_[..., span.anchors :]
        scales = batch.xp.zeros_like(centres[..., :1])
        for _ in range(self.steps):
            logits = span.logits(centres)
            logits[queries], scales = transport(batch, logits[queries], scales)
            centres += self.alpha * (span.means(logits) - centres)
        logits = span.logits(centres)
        return span.scores(logits + transport(batch, logits[queries], scales)[1])


def transport(batch: Batch, logits: Array, scales: Array) -> tuple[Array, Array]:
    """The plan (episodes, ways, M) that Sinkhorn's rounds converge to, and its classes' ln scales.

    It is softmax(logits + scales), with each class's total at M/ways. From the last step's scales,
    Newton's method gets there in two or three rounds, where Sinkhorn's can take hundreds.
    """
    xp, even = batch.xp, logits.shape[2] / batch.ways
    identity = batch.constant(np.eye(batch.ways))
    for _ in range(_MOST_ROUNDS):
        plan = softmax(logits + scales)
        sizes = total(plan)
        going = xp.max(xp.abs(sizes - even), axis=1, keepdims=True) > _TOLERANCE * even
        if not xp.any(going):
            break
        # A common change of the scales does nothing, so the Hessian needs a little more diagonal.
        hessian = identity * (sizes + _TOLERANCE * even) - plan @ plan.mT
        step = xp.linalg.solve(hessian, even - sizes)
        reach = xp.max(step, axis=1, keepdims=True) - xp.min(step, axis=1, keepdims=True)
        # Damped so that it can't overshoot (Bach 2010). Each episode stops on its own.
        scales = xp.where(going, scales + step * xp.log1p(reach) / reach, scales)
    return plan, scales
