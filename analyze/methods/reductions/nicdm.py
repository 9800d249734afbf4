from dataclasses import dataclass

import numpy as np

from ...nearest.ranking import Found, Ranking
from .base import negated
from .local_scaling import LocalScaling


@dataclass(frozen=True)
class NICDM(LocalScaling):
    """Contextual dissimilarity: −d/√(r_q·r_g), with r the mean distance to the k nearest."""

    citation = "Schnitzer et al. 2012"

    def radii(self, squared: np.ndarray) -> np.ndarray:
        return np.sqrt(squared).mean(1)

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        return negated(np.sqrt(self.scaled_squares(ranking, found, plain)))
