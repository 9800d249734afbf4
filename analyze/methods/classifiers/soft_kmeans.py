from dataclasses import dataclass

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import softmax
from ..span import Span, SpanClassifier


@dataclass(frozen=True)
class SoftKMeans(SpanClassifier):
    """Class means that take in the queries by their soft labels."""

    citation = "Ren et al. 2018; Bendou et al. 2022, EASY"

    # The logit is −(T/2)·‖q − w‖², so EASY's 5 is 10 here.
    temperature: float = parameter(10.0, above=0, most=1e6, grid=(5, 10, 20, 40))
    steps: int = parameter(30, least=1, most=100_000)

    def scores(self, batch: Batch) -> Array:
        def step(span: Span, logits: Array) -> Array:
            return span.logits(span.means(softmax(logits)))

        # The last step's soft labels are the answer, so its move of the centres is never used.
        span = Span.of(batch, self.temperature)
        return span.scores(span.repeat(step, self.steps - 1))
