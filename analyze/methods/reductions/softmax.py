from dataclasses import dataclass

import numpy as np

from ....common.errors import InputError
from ...nearest import pairs
from ...nearest.ranking import Found, Ranking
from ..base import parameter
from .base import Reduction, Sets

_FEWEST_QUERIES = 10  # that can be their own bank; one alone would score every row the same


@dataclass(frozen=True)
class InvertedSoftmax(Reduction):
    """Inverted softmax: ln(exp(β·s)/Z_g), with Z_g the sum of exp(β·s) over the bank."""

    citation = "Smith et al. 2017"
    uses_bank = True
    metrics = ("cosine",)  # β suits numbers from −1 to 1

    beta: float = parameter(
        20.0,
        "The factor on the cosines. Higher is sharper.",
        least=0.001,
        most=1e6,
        grid=(5, 10, 20, 50, 100),
    )

    def check(self, sets: Sets) -> None:
        count = len(sets.queries.features)
        if sets.bank is sets.queries and count < _FEWEST_QUERIES:
            raise InputError(
                f"{self} learns from the queries, and needs {_FEWEST_QUERIES} or more, not "
                f"{count}. Give others like them with --bank."
            )

    def ranking(self, sets: Sets, k: int) -> Ranking:
        return sets.ranking(k, bias=self.bias(sets))

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        return -self.beta / 2 * found.costs

    def bias(self, sets: Sets) -> np.ndarray:
        """(2/β)·ln Σ exp(−β·d²/2) over the bank, with which the cost is −(2/β)·score."""

        def log_sums() -> np.ndarray:
            return pairs.summarize_all_distances(
                sets.gallery, sets.bank, self._log_sum, join=np.logaddexp, to_itself=1e30
            )

        return (2 / self.beta) * sets.cached((InvertedSoftmax, self.beta), log_sums)

    def _log_sum(self, squared: np.ndarray) -> np.ndarray:
        """ln Σ exp(−β·d²/2) along each row of a tile, which is overwritten."""
        least = squared.min(1)  # factored out, so that no sum underflows
        squared -= least[:, None]
        squared *= -self.beta / 2
        terms = np.exp(squared, out=squared)
        return np.log(terms.sum(1)) - self.beta / 2 * least
