from dataclasses import dataclass

import numpy as np

from ...nearest import MOST_NEIGHBORS
from ...nearest.exact import best
from ...nearest.ranking import Found, Ranking
from ..base import parameter
from .base import Sets
from .softmax import InvertedSoftmax


@dataclass(frozen=True)
class QBNorm(InvertedSoftmax):
    """Querybank normalization: `softmax` for the queries whose best row the bank finds too.

    The other queries are scored by their plain cosines, so two queries' scores can't be compared.
    """

    citation = "Bogolin et al. 2022"
    exportable = False

    k: int = parameter(
        1, "How many gallery rows each bank row finds.", least=1, most=MOST_NEIGHBORS
    )

    def check(self, sets: Sets) -> None:
        super().check(sets)
        self._require_neighbours(self.k, of=sets.bank, among=sets.gallery, called="gallery")

    def ranking(self, sets: Sets, k: int) -> Ranking:
        def best_row_is_active() -> np.ndarray:
            searches = [Ranking(sets.bank, sets.gallery, self.k), sets.ranking(1)]
            active, best_rows = best(searches, sets.gpu)
            return np.isin(best_rows.rows[:, 0], active.rows)

        corrected = sets.cached((QBNorm, self.k), best_row_is_active)
        return sets.ranking(k, bias=self.bias(sets), biased=corrected)

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        assert ranking.biased is not None
        softmax_scores = super().scores(ranking, found, plain)
        cosines = 1 - found.costs / 2
        return np.where(ranking.biased[:, None], softmax_scores, cosines)
