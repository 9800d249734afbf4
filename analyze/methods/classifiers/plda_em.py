from dataclasses import dataclass

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import softmax, times, total
from ..kinds import Classifier
from .plda import Plda


@dataclass(frozen=True)
class PldaEm(Plda):
    """PLDA's prototypes refined with the queries, with no assumption of balance."""

    citation = "ours, on Ioffe 2006"
    transductive = True
    float32_safe = True
    stages = (("within", "between"), ("weight", "sharpness"))
    estimate = Classifier.estimate

    weight: float = parameter(0.3, least=0, most=1e6, grid=(0.1, 0.3, 1))  # a support's is 1
    sharpness: float = parameter(0.5, least=0, most=1e6, grid=(0.1, 0.25, 0.5, 1))
    steps: int = parameter(10, least=0, most=100_000)

    def width(self, supports: int, queries: int, size: int) -> int:
        return (supports + queries) * size

    def scores(self, batch: Batch) -> Array:
        xp, u = batch.xp, batch.query
        shots, psi = batch.constant(batch.shots)[:, None], batch.constant(self.psi)
        # One for all classes: a variance that shrank as a class gathered queries would draw more.
        variance = 1 + psi / (xp.mean(shots) * psi + 1)

        def scores(sums: Array, counts: Array) -> Array:
            """−½·Σ (u − c)²/variance, less the term in u alone, as (episodes, ways, M)."""
            centres = sums * psi / (counts * psi + 1)
            weights = centres / variance
            return times(weights, u.mT) - xp.vecdot(weights, centres)[..., None] / 2

        sums = shots * batch.means
        found = scores(sums, shots)
        for _ in range(self.steps):
            r = self.weight * softmax(self.sharpness * found)
            found = scores(sums + times(r, u), shots + total(r))
        return found.mT
