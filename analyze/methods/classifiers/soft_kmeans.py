from dataclasses import dataclass

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import softmax
from ..span import Span, SpanClassifier
from ..spread import BySpread

_TEMPERATURE = BySpread(10, least=0.5, most=2)


@dataclass(frozen=True)
class SoftKMeans(SpanClassifier):
    """Class means that take in the queries by their soft labels."""

    citation = "Ren et al. 2018; Bendou et al. 2022, EASY"
    assumes_balance = True  # it splits a class that has most of the queries

    temperature: float | None = parameter(
        None,
        "T in the logit −(T/2)·‖x − w‖². EASY has no ½, so its 5 is 10 here.",
        above=0,
        most=1e6,
        grid=(5, None, 20, 40),
        unset=str(_TEMPERATURE),
    )
    steps: int = parameter(30, "How often the queries are labelled.", least=1, most=100_000)

    def scores(self, batch: Batch) -> Array:
        def step(span: Span, logits: Array) -> Array:
            soft_labels = softmax(logits)
            centres = span.weighted_means(soft_labels)
            return span.logits(centres)

        span = Span.of(batch, self.temperature or _TEMPERATURE)
        # The first labelling is by the prototypes, and each step prepares the next one.
        return span.query_scores(span.iterate(step, self.steps - 1))
