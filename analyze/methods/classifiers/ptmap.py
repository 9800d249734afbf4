from dataclasses import dataclass
from typing import Self

import numpy as np

from ..base import Unsuitable, parameter
from ..batch import Batch, Shots
from ..equations import Array
from ..kernels import mean_point, row_sums, softmax, unit
from ..span import Span, SpanClassifier

_TOLERANCE = 1e-5  # of a class's share of the queries, relative to an even share
_MOST_ROUNDS = 100


@dataclass(frozen=True)
class PtMap(SpanClassifier):
    """Class means moved by an optimal transport that gives each class as many queries."""

    citation = "Hu et al. 2021, PT-MAP, Algorithm 1"
    usual_norm = "power+l2"
    assumes_balance = True

    lam: float = parameter(
        10.0,
        "The factor on squared distances in the transport. Higher is sharper.",
        above=0,
        most=1000,
        grid=(5, 10, 20),
    )
    alpha: float = parameter(
        0.2, "How far a centre moves toward its new mean.", least=0, most=1, grid=(0.2, 0.4)
    )
    steps: int = parameter(20, "How often the centres move.", least=0, most=100_000)

    def for_protocol(self, shots: Shots, queries: int) -> Self:
        if queries < 2:
            raise Unsuitable(
                "`ptmap` centres the queries on their mean, which leaves nothing of a single one. "
                "Give more queries, or choose another --classifier."
            )
        return self

    def scores(self, batch: Batch) -> Array:
        # At this temperature, the logit is −lam·‖q − w‖².
        span = Span.of(batch, temperature=2 * self.lam, points=_centred_separately)
        centres = span.prototypes
        class_offsets = batch.xp.zeros_like(centres[..., :1])
        for _ in range(self.steps):
            logits = span.logits(centres)
            plan, class_offsets = _transport(batch, logits[..., span.queries], class_offsets)
            soft_labels = logits  # its memory is reused
            soft_labels[..., span.queries] = plan
            centres += self.alpha * (span.weighted_means(soft_labels) - centres)
        logits = span.logits(centres)
        _, class_offsets = _transport(batch, logits[..., span.queries], class_offsets)
        return span.query_scores(logits + class_offsets)


def _centred_separately(batch: Batch) -> tuple[Array, Array]:
    """The prototypes and queries, once supports and queries are unit vectors about their means."""
    centred = batch.converted(lambda x: unit(x - mean_point(x)))
    return centred.means, centred.query


def _transport(batch: Batch, logits: Array, class_offsets: Array) -> tuple[Array, Array]:
    """The plan (episodes, ways, M) that Sinkhorn's rounds converge to, and its class offsets.

    That plan is softmax(logits + class_offsets), for the offsets that give each class M/ways of the
    queries. From the last step's offsets, Newton's method finds them in two or three rounds, where
    Sinkhorn's can take hundreds. The plain form is `ptmap` in tests/plain_transductive.py.
    """
    xp = batch.xp
    even_size = batch.query_count / batch.ways
    tolerance = _TOLERANCE * even_size
    identity = batch.constant(np.eye(batch.ways))
    for _ in range(_MOST_ROUNDS):
        plan = softmax(logits + class_offsets)
        sizes = row_sums(plan)
        # Each episode stops on its own.
        moving = xp.max(xp.abs(sizes - even_size), axis=1, keepdims=True) > tolerance
        if not xp.any(moving):
            break
        # The sizes' derivative in the offsets is diag(sizes) − plan·planᵀ. A common change of the
        # offsets does nothing, so that is singular without a little more on its diagonal.
        jacobian = identity * (sizes + tolerance) - plan @ plan.mT
        step = xp.linalg.solve(jacobian, even_size - sizes)
        # Shortened to ln(1 + reach)/reach of itself, the step can't overshoot (Bach 2010).
        reach = xp.max(step, axis=1, keepdims=True) - xp.min(step, axis=1, keepdims=True)
        moved = class_offsets + step * xp.log1p(reach) / reach
        class_offsets = xp.where(moving, moved, class_offsets)
    return plan, class_offsets
