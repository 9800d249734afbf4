from dataclasses import dataclass, replace
from typing import Self

from ..base import parameter
from ..batch import Batch, Shots
from ..equations import Array
from ..kernels import row_sums, softmax
from ..span import Span, SpanClassifier
from ..spread import BySpread

_TEMPERATURE = BySpread(60, least=1, most=1)


@dataclass(frozen=True)
class Paddle(SpanClassifier):
    """Soft k-means that learns the classes' shares, and so favours using few of them.

    The authors divide each coordinate by its range over the queries, and have a temperature of 1.
    Giving a `temperature` selects that scaling. It magnifies the coordinates that are rarely used,
    and often leaves distances too small to offset the logarithm of a share, so that all the queries
    end in one class. By default, the episode is therefore scaled as a whole, by its spread.
    """

    citation = "Martin et al. 2022, PADDLE"
    collapse_mend = "Raise its `temperature`, or leave that out."

    lam: float | None = parameter(
        None,
        "The weight of the penalty on using many classes.",
        least=0,
        most=1e9,
        grid=(None, 37.5, 15, 0),
        unset="the number of queries",
    )
    temperature: float | None = parameter(
        None,
        "T in the logit −(T/2)·‖x − w‖², on coordinates scaled by their range. The authors' is 1.",
        above=0,
        most=1e6,
        grid=(None, 1, 2, 4, 8, 16, 32),
        unset=f"{_TEMPERATURE}, on the coordinates as they are",
    )
    steps: int = parameter(100, "How often the queries are labelled.", least=1, most=100_000)

    def for_protocol(self, shots: Shots, queries: int) -> Self:
        return replace(self, lam=queries) if self.lam is None else self

    def scores(self, batch: Batch) -> Array:
        penalty_weight = 1.0 if self.lam is None else self.lam / batch.query_count

        def step(span: Span, logits: Array) -> Array:
            soft_labels = softmax(logits)
            class_shares = row_sums(soft_labels[..., span.queries]) / batch.query_count
            logits = span.logits(span.weighted_means(soft_labels))
            logits += penalty_weight * (1 + batch.xp.log(1e-6 + class_shares))
            return logits

        if self.temperature is None:
            span = Span.of(batch, _TEMPERATURE)
        else:
            span = Span.of(batch, self.temperature, points=_scaled_by_query_range)
        # The first labelling is by the prototypes, and each step prepares the next one.
        return span.query_scores(span.iterate(step, self.steps - 1))


def _scaled_by_query_range(batch: Batch) -> tuple[Array, Array]:
    """The prototypes and queries, with each coordinate divided by its range over the queries."""
    xp = batch.xp
    ranges = xp.max(batch.query, axis=1) - xp.min(batch.query, axis=1)
    ranges = xp.where(ranges > 0, ranges, 1.0)[:, None]
    return batch.means / ranges, batch.query / ranges
