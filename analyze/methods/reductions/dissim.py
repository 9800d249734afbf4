from dataclasses import dataclass

import numpy as np

from ...nearest import pairs
from ...nearest.ranking import Found, Ranking
from .base import LocalReduction, Sets


@dataclass(frozen=True)
class DisSimLocal(LocalReduction):
    """DisSimLocal: ‖q − c_q‖² + ‖g − c_g‖² − d², with c the mean of the k nearest gallery rows."""

    citation = "Hara et al. 2016"

    def ranking(self, sets: Sets, k: int) -> Ranking:
        """The cost is d² − ‖g − c_g‖²."""
        gallery_terms = sets.compare_gallery_with_neighbours(
            _squared_distance, among=sets.gallery, k=self.k
        )
        return sets.ranking(k, bias=-gallery_terms)

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        query_terms = pairs.compare_with_neighbour_means(
            _squared_distance, ranking.queries, ranking.gallery, plain.rows
        )
        return query_terms[:, None] - found.costs


def _squared_distance(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.square(points - centres).sum(1)
