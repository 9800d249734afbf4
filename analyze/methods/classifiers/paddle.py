from dataclasses import dataclass, replace
from typing import Self

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import softmax, total
from ..span import Span, SpanClassifier


@dataclass(frozen=True)
class Paddle(SpanClassifier):
    """Soft k-means that learns the classes' shares, and so favours using few of them."""

    citation = "Martin et al. 2022, PADDLE"
    usual_norm = "none"
    collapse_mend = "Raise its `temperature`, or pass --tune."

    lam: float | None = parameter(
        None, least=0, most=1e9, grid=(None, 37.5, 15, 0), unset="the number of queries"
    )
    # The authors have none, which is 1. At low D, distances then can't offset the ln share.
    temperature: float = parameter(1.0, above=0, most=1e6, grid=(1, 2, 4, 8, 16, 32))
    steps: int = parameter(100, least=1, most=100_000)

    def for_protocol(self, shots: tuple[int, ...], queries: int) -> Self:
        return replace(self, lam=queries) if self.lam is None else self

    def scores(self, batch: Batch) -> Array:
        xp, asked = batch.xp, batch.asked
        weight = 1.0 if self.lam is None else self.lam / asked

        def by_range(part: Batch) -> tuple[Array, Array]:
            ranges = xp.max(part.query, axis=1) - xp.min(part.query, axis=1)
            ranges = xp.where(ranges > 0, ranges, 1.0)[:, None]
            return part.means / ranges, part.query / ranges

        def step(span: Span, logits: Array) -> Array:
            u = softmax(logits)
            v = 1 + xp.log(1e-6 + total(u[..., span.anchors :]) / asked)
            logits = span.logits(span.means(u))
            logits += weight * v
            return logits

        span = Span.of(batch, self.temperature, by_range)
        return span.scores(span.repeat(step, self.steps - 1))
