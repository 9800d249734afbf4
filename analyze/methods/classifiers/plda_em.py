from dataclasses import dataclass

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import row_sums, softmax, thin_matmul
from ..kinds import Classifier
from ..unequal_shots import mean_errors
from .plda import Plda, centre_variance


@dataclass(frozen=True)
class PldaEm(Plda):
    """PLDA's prototypes refined with the queries, with no assumption of balance.

    Its plain form is `plda_em` in tests/plain_transductive.py.
    """

    citation = "ours, on Ioffe 2006"
    transductive = True
    float32_safe = True
    stages = (("within", "between"), ("weight", "sharpness"))
    estimate = Classifier.estimate  # PLDA's fast path doesn't apply

    weight: float = parameter(
        0.3, "How many supports a query counts as.", least=0, most=1e6, grid=(0.1, 0.3, 1)
    )
    sharpness: float = parameter(
        0.5,
        "The factor on the scores that give the soft labels.",
        least=0,
        most=1e6,
        grid=(0.1, 0.25, 0.5, 1),
    )
    steps: int = parameter(10, "How often the centres are refined.", least=0, most=100_000)

    @property
    def _needs_diagonal(self) -> bool:
        return True  # each class gathers its own number of queries

    def numbers_per_episode(self, supports: int, queries: int, dimensions: int) -> int:
        return (supports + queries) * dimensions

    def scores(self, batch: Batch) -> Array:
        xp = batch.xp
        shots = batch.constant(self._counted_shots(batch))[:, None]
        psi = batch.constant(self.psi)
        # All classes share one variance. One that shrank as a class grew would draw in every query.
        variance = 1 + centre_variance(psi, xp.mean(shots))
        errors = mean_errors(batch) if self.balanced and len(set(batch.shots)) > 1 else None

        def log_densities(sums: Array, counts: Array) -> Array:
            """(episodes, ways, M): −½·Σ (q − centre)²/variance, less the term in q alone."""
            uncertainty = centre_variance(psi, counts)
            centres = sums * uncertainty
            weights = centres / variance
            squares = xp.vecdot(weights, centres)
            if errors is not None:
                squares -= xp.vecdot((shots * uncertainty) ** 2 / variance, errors)
            return thin_matmul(weights, batch.query.mT) - squares[..., None] / 2

        support_sums = shots * batch.means
        scores = log_densities(support_sums, shots)
        for _ in range(self.steps):
            responsibilities = self.weight * softmax(self.sharpness * scores)
            sums = support_sums + thin_matmul(responsibilities, batch.query)
            counts = shots + row_sums(responsibilities)
            scores = log_densities(sums, counts)
        return scores.mT
