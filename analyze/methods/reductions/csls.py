"""Reductions that subtract r_g, a gallery row's mean cosine with its k nearest bank rows."""

from dataclasses import dataclass

import numpy as np

from ...nearest.exact import MOST_NEIGHBORS
from ...nearest.ranking import Found, Ranking
from ..base import parameter
from .base import Reduction, Sets


def _penalized(sets: Sets, k: int, neighbors: int, alpha: float) -> Ranking:
    """The cost is d² − 2α·(1 − r_g), which is 2·(1 − α) − 2·(s − α·r_g)."""
    r_g = sets.once((CSLS, neighbors), lambda: sets.of_centres(sets.bank, neighbors, np.vecdot))
    return sets.ranking(k, bias=-2 * alpha * (1 - r_g))


@dataclass(frozen=True)
class CSLS(Reduction):
    """Cross-domain similarity local scaling: 2s − r_q − r_g."""

    citation = "Conneau et al. 2018"
    uses_bank = on_cosines = True

    k: int = parameter(10, least=1, most=MOST_NEIGHBORS, grid=(5, 10, 20, 50))

    def check(self, sets: Sets) -> None:
        self._check_size(self.k, sets.gallery, sets.bank, "bank")

    def ranking(self, sets: Sets, k: int) -> Ranking:
        return _penalized(sets, k, self.k, alpha=0.5)

    @property
    def query_neighbors(self) -> int:
        return self.k

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        r_q = 1 - plain.costs.mean(1, keepdims=True) / 2
        return (1 - found.costs) - r_q


@dataclass(frozen=True)
class NNN(Reduction):
    """Nearest neighbour normalization: s − α·r_g."""

    citation = "Chowdhury et al. 2024"
    uses_bank = on_cosines = True

    k: int = parameter(128, least=1, most=MOST_NEIGHBORS, grid=(16, 64, 128, 512))
    alpha: float = parameter(0.75, least=0, most=100, grid=(0.25, 0.5, 0.75, 1))

    def check(self, sets: Sets) -> None:
        self._check_size(self.k, sets.gallery, sets.bank, "bank")

    def ranking(self, sets: Sets, k: int) -> Ranking:
        return _penalized(sets, k, self.k, self.alpha)

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        return 1 - self.alpha - found.costs / 2
