"""Mutual proximity, with each point's distances to the gallery taken to be Gaussian."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from ....common.errors import InputError
from ...nearest import pairs
from ...nearest.ranking import Found, Ranking
from ...nearest.space import Space
from .base import Reduction, Sets


def _moments(points: Space, gallery: Space) -> np.ndarray:
    """(2, points): μ and σ of each point's distances to all other gallery rows."""

    def sums(squared: np.ndarray) -> np.ndarray:
        return np.column_stack([np.sqrt(squared).sum(1), squared.sum(1)])

    totals = pairs.over_all(points, gallery, sums, np.add, neutral=0)
    mean, mean_square = totals.T / (len(gallery.features) - (points is gallery))
    # Where all distances are equal, σ is 0 but for rounding.
    variance = np.maximum(mean_square - mean**2, 1e-14 * mean_square + 1e-300)
    return np.stack([mean, np.sqrt(variance)])


def _log_surprise(z: np.ndarray) -> np.ndarray:
    """ln(−ln S(z)). Far below the mean, −ln S(z) is Φ(z), and would round to 0."""
    return np.where(z < -10, log_ndtr(z), np.log(-log_ndtr(-np.maximum(z, -10))))


@dataclass(frozen=True, eq=False, kw_only=True)
class _Proximities(Ranking):
    """The cost is ln(−ln MP)."""

    linear = False

    of_queries: np.ndarray
    of_gallery: np.ndarray

    def _both(self, queries: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.of_queries[:, queries], self.of_gallery[:, rows]

    def cost(self, squared: np.ndarray, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        d = np.sqrt(squared)
        ours, theirs = (_log_surprise((d - mu) / sigma) for mu, sigma in self._both(queries, rows))
        return np.logaddexp(ours, theirs)

    def admits(
        self, limit: np.ndarray, squared: np.ndarray, queries: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """As −ln S(z) ≥ Φ(z), the limit caps both z. That is far quicker than the cost."""
        z = ndtri_exp(np.minimum(limit + 1e-9 * (1 + np.abs(limit)), 0))
        ours, theirs = (mu + sigma * z for mu, sigma in self._both(queries, rows))
        return np.sqrt(squared) * (1 - 1e-12) <= np.minimum(ours, theirs)


@dataclass(frozen=True)
class MutualProximity(Reduction):
    """Mutual proximity: S((d − μ_q)/σ_q)·S((d − μ_g)/σ_g), with S the normal upper tail."""

    citation = "Schnitzer et al. 2012"
    exportable = False

    def check(self, sets: Sets) -> None:
        if len(sets.gallery.features) < 3:
            raise InputError(f"{self} needs 3 gallery rows or more. Choose another reduction.")

    def ranking(self, sets: Sets, k: int) -> Ranking:
        queries, gallery = sets.queries, sets.gallery
        of_gallery = _moments(gallery, gallery)
        of_queries = of_gallery if queries is gallery else _moments(queries, gallery)
        guess = 1 / of_gallery[0].clip(1e-150)
        return _Proximities(
            queries, gallery, k, weight=guess, of_queries=of_queries, of_gallery=of_gallery
        )

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        return np.exp(-np.exp(found.costs))
