from dataclasses import dataclass

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import exp_in_place, namespace, row_sums, softmax
from ..span import Span, SpanClassifier
from ..spread import BySpread
from ..unequal_shots import balanced_parameter, support_weights

TIM_TEMPERATURE = BySpread(15, least=0.1, most=2)


@dataclass(frozen=True)
class Tim(SpanClassifier):
    """Centres that make the queries' labels confident and their classes even (TIM-ADM).

    It lowers the loss of `tim_gd` by alternating two closed-form updates: of target labels u, given
    the probabilities p, and of the centres w, given u. Its plain form is `tim` in
    tests/plain_transductive.py.
    """

    citation = "Boudiaf et al. 2020, Proposition 2"
    usual_norm = "l2"
    assumes_balance = True
    stages = (("temperature", "marginal"), ("ce",))

    temperature: float | None = parameter(
        None,
        "T in the logit −(T/2)·‖x − w‖².",
        above=0,
        most=1e6,
        grid=(5, 10, None, 30),
        unset=str(TIM_TEMPERATURE),
    )
    alpha: float = parameter(
        1.0, "The step size. At the authors' 1, the centres can oscillate.", least=0, most=2
    )
    steps: int = parameter(150, "How often the centres move.", least=0, most=100_000)
    ce: float = parameter(
        0.1,
        "The weight of the supports' cross-entropy, which is the paper's λ.",
        above=0,
        most=1e6,
        grid=(0.1, 1),
    )
    marginal: float = parameter(
        1.0,
        "The weight of the entropy of the classes' shares, which evens them.",
        least=0,
        most=1e6,
        grid=(0.1, 0.3, 1),
    )
    conditional: float = parameter(
        0.1, "The weight of each query's own entropy, which is the paper's α.", least=0, most=10
    )
    balanced: bool = balanced_parameter()

    def scores(self, batch: Batch) -> Array:
        span = Span.of(
            batch,
            self.temperature or TIM_TEMPERATURE,
            points=lambda block: (block.support, block.query),
            anchor_weights=batch.labels.mT,
        )
        ce_weights = self.ce / (1 + self.conditional) * support_weights(batch.shots, self.balanced)
        query_weights = [batch.support_count / batch.query_count] * batch.query_count
        point_weights = batch.constant(ce_weights.tolist() + query_weights)
        centres = span.prototypes
        for _ in range(self.steps):
            probabilities, log_probabilities = _softmax_and_its_log(span.logits(centres))
            targets = self._targets(span, log_probabilities)
            self._move_centres(centres, targets, probabilities, point_weights)
        return span.query_scores(span.logits(centres))

    def _targets(self, span: Span, log_probabilities: Array) -> Array:
        """The labels u, written over `log_probabilities`. A support's is its true class.

        A query's is in proportion to r/(Σ r)^balance, where r = p^(1 + conditional) sharpens its
        probabilities, and the sum over the queries holds back the large classes.
        """
        xp = namespace(log_probabilities)
        balance = self.marginal / (1 + self.marginal)
        log_r = log_probabilities
        log_r *= 1 + self.conditional
        # All of a class's r could underflow, so its largest is factored out.
        log_largest = xp.max(log_r[..., span.queries], axis=2, keepdims=True)
        log_r -= log_largest
        targets = exp_in_place(log_r)
        log_class_sums = log_largest + xp.log(row_sums(targets[..., span.queries]))
        targets *= softmax(log_largest - balance * log_class_sums)
        targets /= xp.sum(targets, axis=1, keepdims=True)
        targets[..., : span.queries.start] = span.anchor_weights
        return targets

    def _move_centres(
        self, centres: Array, targets: Array, probabilities: Array, point_weights: Array
    ) -> None:
        """w ← w + alpha·Σ weight·(u − p)·(x − w)/Σ weight·u, in place. It overwrites `targets`."""
        rates = self.alpha / (targets @ point_weights[:, None])
        pulls = targets
        pulls -= probabilities
        pulls *= point_weights
        pulls *= rates
        centres *= 1 - row_sums(pulls)
        centres += pulls


def _softmax_and_its_log(logits: Array) -> tuple[Array, Array]:
    """The softmax over the ways, and its logarithm, which is written over `logits`."""
    xp = namespace(logits)
    logits -= xp.max(logits, axis=1, keepdims=True)
    probabilities = exp_in_place(xp.asarray(logits, copy=True))
    sums = xp.sum(probabilities, axis=1, keepdims=True)
    probabilities /= sums
    logits -= xp.log(sums)
    return probabilities, logits
