from dataclasses import dataclass

import numpy as np

from ...nearest import MOST_NEIGHBORS
from ...nearest.ranking import Found, Ranking
from ..base import parameter
from .base import Reduction, Sets, similarity_at_no_cost
from .nnn import NNN


@dataclass(frozen=True)
class CSLS(Reduction):
    """Cross-domain similarity local scaling: 2s − r_q − r_g.

    r_g is a gallery row's mean cosine with its k nearest bank rows, and r_q a query's with its k
    nearest gallery rows.
    """

    citation = "Conneau et al. 2018"
    uses_bank = True
    metrics = ("cosine", "dot")

    k: int = parameter(
        10,
        "How many neighbours the mean cosines r_q and r_g are taken over.",
        least=1,
        most=MOST_NEIGHBORS,
        grid=(5, 10, 20, 50),
    )

    def check(self, sets: Sets) -> None:
        self._require_neighbours(self.k, of=sets.gallery, among=sets.bank, called="bank")

    def ranking(self, sets: Sets, k: int) -> Ranking:
        """r_q changes no order, so it ranks as NNN does at α = ½. The cost is c − (2s − r_g)."""
        return NNN(k=self.k, alpha=0.5).ranking(sets, k)

    @property
    def query_neighbors(self) -> int:
        return self.k

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        c = similarity_at_no_cost(ranking)
        r_q = c - plain.costs.mean(1, keepdims=True) / 2
        return (c - found.costs) - r_q
