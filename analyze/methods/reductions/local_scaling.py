from dataclasses import dataclass

import numpy as np

from ....common.errors import log
from ...nearest.ranking import Found, Ranking
from .base import LocalReduction, Sets


@dataclass(frozen=True)
class LocalScaling(LocalReduction):
    """Local scaling: exp(−d²/(r_q·r_g)), with r the distance to the k-th nearest gallery row."""

    citation = "Schnitzer et al. 2012"
    scales = True

    def radii(self, squared: np.ndarray) -> np.ndarray:
        """Each point's r, from the squared distances (points, k) to its neighbours, rising."""
        return np.sqrt(squared[:, -1])

    def ranking(self, sets: Sets, k: int) -> Ranking:
        """The cost is d²/r_g, since r_q changes no order."""
        r_g = sets.gallery_radii(self.k, self.radii)
        if not r_g.all():
            log.warning(
                f"{self}: {np.sum(r_g == 0):,} gallery rows have {self.k} or more copies, and "
                "so a radius of 0. They get the least radius of the other rows."
            )
            least = r_g[r_g > 0].min() if r_g.any() else 1
            r_g = np.maximum(r_g, least)
        return sets.ranking(k, weight=1 / r_g)

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        return np.exp(-self.scaled_squares(ranking, found, plain))

    def scaled_squares(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        """d²/(r_q·r_g). A query with a radius of 0 gets the gallery's least too."""
        assert ranking.weight is not None
        r_q = self.radii(plain.costs)
        r_q = np.where(r_q > 0, r_q, 1 / ranking.weight.max())
        return found.costs / r_q[:, None]
