from dataclasses import dataclass

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import floored_exp, softmax, total
from ..span import Span, SpanClassifier


@dataclass(frozen=True)
class Tim(SpanClassifier):
    """Centres that make the queries' labels confident and their classes even (TIM-ADM)."""

    citation = "Boudiaf et al. 2020, Proposition 2"
    usual_norm = "l2"
    assumes_balance = True
    stages = (("temperature", "marginal"), ("ce",))

    temperature: float = parameter(15.0, above=0, most=1e6, grid=(5, 10, 15, 30))
    alpha: float = parameter(1.0, least=0, most=2)  # the step size; at 1 the centres can oscillate
    steps: int = parameter(150, least=0, most=100_000)
    # The weights of the supports' cross-entropy (the paper's λ), of the entropy of the classes'
    # shares, and of the queries' own entropies (its α).
    ce: float = parameter(0.1, above=0, most=1e6, grid=(0.1, 1))
    marginal: float = parameter(1.0, least=0, most=1e6, grid=(0.1, 0.3, 1))
    conditional: float = parameter(0.1, least=0, most=10)

    def scores(self, batch: Batch) -> Array:
        xp, supports, labels = batch.xp, sum(batch.shots), batch.labels.mT
        span = Span.of(batch, self.temperature, lambda b: (b.support, b.query), labels)
        support_weight = self.ce / (1 + self.conditional)
        weights = batch.constant(
            [support_weight] * supports + [supports / batch.asked] * batch.asked
        )
        balance = self.marginal / (1 + self.marginal)
        centres = span.prototypes
        for _ in range(self.steps):
            logits = span.logits(centres)
            logits -= xp.max(logits, axis=1, keepdims=True)
            p = floored_exp(xp.asarray(logits, copy=True))
            sums = xp.sum(p, axis=1, keepdims=True)
            p /= sums
            # The targets: u ∝ r/(Σ r)^balance, for r = p^(1 + conditional) summed over the queries.
            # Each class's largest r is set aside, as all of them could underflow.
            logits -= xp.log(sums)
            logits *= 1 + self.conditional
            largest = xp.max(logits[..., supports:], axis=2, keepdims=True)
            logits -= largest
            u = floored_exp(logits)
            u *= softmax(largest - balance * (largest + xp.log(total(u[..., supports:]))))
            u /= xp.sum(u, axis=1, keepdims=True)
            u[..., :supports] = labels
            # w ← w + alpha·Σ weight·(u − p)·(x − w)/Σ weight·u
            rates = self.alpha / (u @ weights[:, None])
            u -= p
            u *= weights
            u *= rates
            centres *= 1 - total(u)
            centres += u
        return span.scores(span.logits(centres))
