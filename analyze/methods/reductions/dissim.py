"""DisSimLocal, which levels the density of the gallery."""

from dataclasses import dataclass

import numpy as np

from ...nearest import pairs
from ...nearest.ranking import Found, Ranking
from .base import Local, Sets


def _to_centre(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.square(points - centres).sum(1)


@dataclass(frozen=True)
class DisSimLocal(Local):
    """DisSimLocal: ‖q − c_q‖² + ‖g − c_g‖² − d², with c the mean of the k nearest gallery rows."""

    citation = "Hara et al. 2016"

    def ranking(self, sets: Sets, k: int) -> Ranking:
        return sets.ranking(k, bias=-sets.of_centres(sets.gallery, self.k, _to_centre))

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        own = pairs.with_centres(_to_centre, ranking.queries, 0, ranking.gallery, plain.rows)
        return own[:, None] - found.costs
