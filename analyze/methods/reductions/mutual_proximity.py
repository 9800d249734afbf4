from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from ....common.errors import InputError
from ...nearest import pairs
from ...nearest.ranking import Found, Ranking
from ...nearest.space import Space
from .base import Reduction, Sets


@dataclass(frozen=True)
class MutualProximity(Reduction):
    """Mutual proximity: S((d − μ_q)/σ_q)·S((d − μ_g)/σ_g), with S the normal upper tail.

    μ and σ are the mean and deviation of a point's distances to all other gallery rows.
    """

    citation = "Schnitzer et al. 2012"
    exportable = False

    def check(self, sets: Sets) -> None:
        if len(sets.gallery.features) < 3:
            raise InputError(f"{self} needs 3 gallery rows or more. Choose another reduction.")

    def ranking(self, sets: Sets, k: int) -> Ranking:
        gallery_moments = _distance_moments(sets.gallery, sets.gallery)
        query_moments = gallery_moments
        if sets.queries is not sets.gallery:
            query_moments = _distance_moments(sets.queries, sets.gallery)
        return _ProximityRanking(
            sets.queries,
            sets.gallery,
            k,
            sets.metric,
            weight=1 / gallery_moments[0].clip(1e-150),  # the first guess ranks by d²/μ_g
            query_moments=query_moments,
            gallery_moments=gallery_moments,
        )

    def scores(self, ranking: Ranking, found: Found, plain: Found) -> np.ndarray:
        return np.exp(-np.exp(found.costs))


def _distance_moments(points: Space, gallery: Space) -> np.ndarray:
    """(2, points): each point's μ and σ."""

    def sums(squared: np.ndarray) -> np.ndarray:
        return np.column_stack([np.sqrt(squared).sum(1), squared.sum(1)])

    totals = pairs.summarize_all_distances(points, gallery, sums, join=np.add, to_itself=0)
    others = np.full(len(totals), len(gallery.features))
    if (own_rows := points.own_rows_in(gallery)) is not None:
        others[own_rows >= 0] -= 1
    mean, mean_square = totals.T / others
    # Where all distances are equal, σ is 0 but for rounding.
    variance = np.maximum(mean_square - mean**2, 1e-14 * mean_square + 1e-300)
    return np.stack([mean, np.sqrt(variance)])


@dataclass(frozen=True, eq=False, kw_only=True)
class _ProximityRanking(Ranking):
    """The cost is ln(−ln score), which still tells rows apart where the score rounds to 1."""

    linear = False

    query_moments: np.ndarray
    gallery_moments: np.ndarray

    def among(self, rows: np.ndarray, subset: Space) -> Self:
        return replace(super().among(rows, subset), gallery_moments=self.gallery_moments[:, rows])

    def cost(self, squared: np.ndarray, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        d = np.sqrt(squared)
        mu_q, sigma_q = self.query_moments[:, queries]
        mu_g, sigma_g = self.gallery_moments[:, rows]
        return np.logaddexp(
            _log_surprise((d - mu_q) / sigma_q), _log_surprise((d - mu_g) / sigma_g)
        )

    def admits(
        self, limit: np.ndarray, squared: np.ndarray, queries: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Admit every distance at which neither of the two terms alone passes the limit.

        Since −ln S(z) ≥ Φ(z), a cost within the limit has both z at most Φ⁻¹(exp(limit)). That is
        far quicker to test than the cost. The small constants allow for rounding.
        """
        most_z = ndtri_exp(np.minimum(limit + 1e-9 * (1 + np.abs(limit)), 0))
        mu_q, sigma_q = self.query_moments[:, queries]
        mu_g, sigma_g = self.gallery_moments[:, rows]
        farthest = np.minimum(mu_q + sigma_q * most_z, mu_g + sigma_g * most_z)
        return np.sqrt(squared) * (1 - 1e-12) <= farthest


def _log_surprise(z: np.ndarray) -> np.ndarray:
    """ln(−ln S(z)). Far below the mean, −ln S(z) would round to 0, and Φ(z) stands in for it."""
    return np.where(z < -10, log_ndtr(z), np.log(-log_ndtr(-np.maximum(z, -10))))
