from dataclasses import dataclass

import numpy as np

from ...nearest import MOST_NEIGHBORS
from ...nearest.ranking import Found, Ranking
from ..base import parameter
from .base import Reduction, Sets, similarity_at_no_cost


@dataclass(frozen=True)
class NNN(Reduction):
    """Nearest neighbour normalization: s − α·r_g.

    r_g is a gallery row's mean cosine with its k nearest bank rows, which is high for a hub.
    """

    citation = "Chowdhury et al. 2024"
    uses_bank = True
    metrics = ("cosine", "dot")

    k: int = parameter(
        128,
        "How many bank rows a gallery row's mean cosine r_g is taken over.",
        least=1,
        most=MOST_NEIGHBORS,
        grid=(16, 64, 128, 512),
    )
    alpha: float = parameter(
        0.75, "How much of r_g is subtracted.", least=0, most=100, grid=(0.25, 0.5, 0.75, 1)
    )

    def check(self, sets: Sets) -> None:
        self._require_neighbours(self.k, of=sets.gallery, among=sets.bank, called="bank")

    def ranking(self, sets: Sets, k: int) -> Ranking:
        """The cost is 2·(c − s) − 2α·(c − r_g), which is 2·(c·(1 − α) − score)."""

        def mean_cosines() -> np.ndarray:
            # A row's mean cosine with its neighbours is its product with their mean.
            return sets.compare_gallery_with_neighbours(np.vecdot, among=sets.bank, k=self.k)

        r_g = sets.cached((NNN, self.k), mean_cosines)
        return sets.ranking(k, bias=-2 * self.alpha * (similarity_at_no_cost(sets) - r_g))

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        return similarity_at_no_cost(ranking) * (1 - self.alpha) - found.costs / 2
