"""Reductions that divide a distance by the radii r of both neighbourhoods. They rank by d²/r_g."""

from dataclasses import dataclass

import numpy as np

from ....common.errors import log
from ...nearest.ranking import Found, Ranking
from .base import Local, Sets


@dataclass(frozen=True)
class _Scaling(Local):
    scales = True

    def radii(self, near: Found) -> np.ndarray:
        raise NotImplementedError

    def ranking(self, sets: Sets, k: int) -> Ranking:
        radii = sets.of_distances(self.k, self.radii)
        if not radii.all():
            log.warning(
                f"{self}: {np.sum(radii == 0):,} gallery rows have {self.k} or more copies, and "
                "so a radius of 0. They get the least radius of the other rows."
            )
            radii = np.maximum(radii, radii[radii > 0].min() if radii.any() else 1)
        return sets.ranking(k, weight=1 / radii)

    def scaled(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        """d²/(r_q·r_g)."""
        assert ranking.weight is not None
        r_q = self.radii(plain)
        return found.costs / np.where(r_q > 0, r_q, 1 / ranking.weight.max())[:, None]


@dataclass(frozen=True)
class LocalScaling(_Scaling):
    """Local scaling: exp(−d²/(r_q·r_g)), with r the distance to the k-th nearest gallery row."""

    citation = "Schnitzer et al. 2012"

    def radii(self, near: Found) -> np.ndarray:
        return np.sqrt(near.costs[:, -1])

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        return np.exp(-self.scaled(ranking, found, plain))


@dataclass(frozen=True)
class NICDM(_Scaling):
    """Contextual dissimilarity: −d/√(r_q·r_g), with r the mean distance to the k nearest."""

    citation = "Schnitzer et al. 2012"

    def radii(self, near: Found) -> np.ndarray:
        return np.sqrt(near.costs).mean(1)

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        return 0 - np.sqrt(self.scaled(ranking, found, plain))
