"""Reductions that divide exp(β·s) by Z_g, its sum over the bank."""

from dataclasses import dataclass

import numpy as np

from ...nearest import pairs
from ...nearest.exact import MOST_NEIGHBORS, best
from ...nearest.ranking import Found, Ranking
from ..base import parameter
from .base import Reduction, Sets


def _bias(sets: Sets, beta: float) -> np.ndarray:
    """(2/β)·ln Σ_b exp(−β·d²/2), with which the cost is −(2/β)·ln(exp(β·s)/Z_g)."""

    def log_sum(squared: np.ndarray) -> np.ndarray:
        least = squared.min(1)
        squared -= least[:, None]
        squared *= -beta / 2
        return np.log(np.exp(squared, out=squared).sum(1)) - beta / 2 * least

    return (2 / beta) * sets.once(
        (_bias, beta),
        lambda: pairs.over_all(sets.gallery, sets.bank, log_sum, np.logaddexp, neutral=1e30),
    )


@dataclass(frozen=True)
class InvertedSoftmax(Reduction):
    """Inverted softmax: ln(exp(β·s)/Z_g), with Z_g the sum of exp(β·s) over the bank."""

    citation = "Smith et al. 2017"
    uses_bank = on_cosines = True

    beta: float = parameter(20.0, least=0.001, most=1e6, grid=(5, 10, 20, 50, 100))

    def ranking(self, sets: Sets, k: int) -> Ranking:
        return sets.ranking(k, bias=_bias(sets, self.beta))

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        return -self.beta / 2 * found.costs


@dataclass(frozen=True)
class QBNorm(InvertedSoftmax):
    """Querybank normalization: `softmax` for the queries whose best row the bank finds too."""

    citation = "Bogolin et al. 2022"
    exportable = False

    k: int = parameter(1, least=1, most=MOST_NEIGHBORS)

    def check(self, sets: Sets) -> None:
        self._check_size(self.k, sets.bank, sets.gallery, "gallery")

    def ranking(self, sets: Sets, k: int) -> Ranking:
        def meets_an_active_row() -> np.ndarray:
            wanted = [Ranking(sets.bank, sets.gallery, self.k), sets.ranking(1)]
            active, first = best(wanted, sets.gpu)
            return np.isin(first.rows[:, 0], active.rows)

        biased = sets.once((QBNorm, self.k), meets_an_active_row)
        return sets.ranking(k, bias=_bias(sets, self.beta), biased=biased)

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        assert ranking.biased is not None
        corrected = super().scores(ranking, found, plain)
        return np.where(ranking.biased[:, None], corrected, 1 - found.costs / 2)
