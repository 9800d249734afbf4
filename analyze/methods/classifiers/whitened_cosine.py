from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from .. import equations
from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kinds import Classifier

_LEAST_SQUARE = 1e-6  # At one shot there is no spread, and then nothing is whitened.


class _WhitenedProducts(NamedTuple):
    query_with_means: Array  # (episodes, M, ways)
    mean_squares: Array  # (episodes, ways)
    query_squares: Array  # (episodes, M)


@dataclass(frozen=True)
class WhitenedCosine(Classifier):
    """The class mean of highest cosine, once the supports' own within-class spread is evened out.

    A cosine doesn't punish a small class for its noisy mean, as a distance does. The steps are:

    1. Make the vectors unit, subtract a share of the supports' mean, and make them unit again.
    2. Take the residuals R, which are the supports less their class means.
    3. Score by the cosine under the inner product xᵀ·ridge·(RᵀR + ridge·I)⁻¹·y.
    """

    citation = "after Hatch et al. 2006"
    usual_norm = "none"
    float32_safe = True

    prior: float = parameter(
        2.0,
        "The identity's weight beside the within-class scatter, in units of a support's variance.",
        above=0,
        most=1e9,
        grid=(0.5, 2, 8),
    )
    # With nothing left, two classes lie back to back, and the border falls too near the larger.
    kept: float = parameter(
        0.2,
        "What centring leaves of the supports' mean, in units of their spread.",
        least=0,
        most=1e9,
    )

    def numbers_per_episode(self, supports: int, queries: int, dimensions: int) -> int:
        return 4 * (supports + queries) * min(supports, dimensions)

    def scores(self, batch: Batch) -> Array:
        xp = batch.xp
        labels = xp.astype(batch.labels, xp.float64)
        averaging = (labels / xp.sum(labels, axis=0)).mT  # (ways, S): times the supports, the means
        if batch.support_count < batch.dimensions:
            found = self._from_inner_products(batch, labels, averaging)
        else:
            found = self._from_vectors(batch, labels, averaging)
        lengths = xp.sqrt(found.query_squares[:, :, None] * found.mean_squares[:, None])
        return found.query_with_means / lengths

    def _from_vectors(self, batch: Batch, labels: Array, averaging: Array) -> _WhitenedProducts:
        """The plain form, which solves a system of D equations."""
        xp = batch.xp
        batch = batch.converted(lambda x: equations.l2(xp.astype(x, xp.float64)))
        mean = xp.mean(batch.support, axis=1, keepdims=True)
        means = averaging @ batch.support
        origin = mean * self._centring_share(mean @ mean.mT, means @ means.mT)
        batch = batch.converted(lambda x: equations.l2(x - origin))

        means = averaging @ batch.support
        residuals = batch.support - labels @ means
        ridge, system = self._add_ridge(batch, residuals.mT @ residuals)

        points = xp.concat([means, batch.query], axis=1)
        mapped = ridge * xp.linalg.solve(system, points.mT).mT
        squares = xp.vecdot(mapped, points)
        return _WhitenedProducts(
            query_with_means=batch.query @ mapped[:, : batch.ways].mT,
            mean_squares=squares[:, : batch.ways],
            query_squares=squares[:, batch.ways :],
        )

    def _from_inner_products(
        self, batch: Batch, labels: Array, averaging: Array
    ) -> _WhitenedProducts:
        """The same by a system of S equations, for fewer supports than dimensions.

        By Woodbury's identity, the inner product is x·y − (R·x)ᵀ·(R·Rᵀ + ridge·I)⁻¹·(R·y).
        """
        xp = batch.xp
        gram, query_products = self._centred_cosines(batch, averaging)
        mean_products = averaging @ gram

        def with_residuals(with_supports: Array) -> Array:
            """R·x for some vectors x, from their products with the supports."""
            return with_supports - with_supports @ averaging.mT @ labels.mT

        _, system = self._add_ridge(batch, with_residuals(with_residuals(gram).mT))
        inverse = xp.linalg.inv(system)
        r_means = with_residuals(mean_products)
        r_query = with_residuals(query_products)
        solved_means = r_means @ inverse
        return _WhitenedProducts(
            query_with_means=query_products @ averaging.mT - r_query @ solved_means.mT,
            mean_squares=xp.vecdot(mean_products, averaging) - xp.vecdot(solved_means, r_means),
            query_squares=1 - xp.vecdot(r_query @ inverse, r_query),
        )

    def _centred_cosines(self, batch: Batch, averaging: Array) -> tuple[Array, Array]:
        """The products with the supports, of the supports and of the queries, after step 1."""
        xp = batch.xp
        raw_products = (xp.astype(x, xp.float64) for x in batch.in_blocks(_raw_products))
        gram, query_products = _as_cosines(*raw_products)
        support_with_mean = xp.mean(gram, axis=2, keepdims=True)
        query_with_mean = xp.mean(query_products, axis=2, keepdims=True)
        mean_square = xp.mean(support_with_mean, axis=1, keepdims=True)
        share = self._centring_share(mean_square, averaging @ gram @ averaging.mT)
        # About the origin o = share·mean, x·y falls by (x·o − ‖o‖²/2) + (y·o − ‖o‖²/2).
        support_fall = share * (support_with_mean - share * mean_square / 2)
        query_fall = share * (query_with_mean - share * mean_square / 2)
        return _as_cosines(
            gram - support_fall - support_fall.mT,
            query_products - query_fall - support_fall.mT,
            query_squares=1 - 2 * query_fall,
        )

    def _centring_share(self, mean_square: Array, class_mean_products: Array) -> Array:
        """(episodes, 1, 1): the share to remove of the supports' mean, given its squared length.

        Only what other classes would have too is removed. That is the mean μ of all classes, and
        the product of two different classes' means is ‖μ‖² on average.
        """
        xp = array_namespace(mean_square)
        ways = class_mean_products.shape[-1]
        pair_sum = xp.sum(class_mean_products, axis=(1, 2)) - xp.linalg.trace(class_mean_products)
        common_square = pair_sum[:, None, None] / (ways * (ways - 1))
        common_share = xp.clip(common_square / xp.clip(mean_square, _LEAST_SQUARE), 0, 1)
        spread = xp.sqrt(xp.clip(1 - mean_square, _LEAST_SQUARE))
        return common_share * xp.clip(1 - self.kept * spread, 0)

    def _add_ridge(self, batch: Batch, scatter: Array) -> tuple[Array, Array]:
        """The ridge (episodes, 1, 1), and `scatter` with it added to the diagonal."""
        xp = batch.xp
        degrees_of_freedom = max(batch.support_count - batch.ways, 1)
        variance = xp.linalg.trace(scatter)[:, None, None] / degrees_of_freedom
        ridge = self.prior * xp.clip(variance, _LEAST_SQUARE)
        return ridge, scatter + ridge * batch.constant(np.eye(scatter.shape[-1]))


def _raw_products(batch: Batch) -> tuple[Array, Array, Array]:
    """The supports' Gram matrix, the queries' products with them, and the queries' squares."""
    support, query = batch.support, batch.query
    return support @ support.mT, query @ support.mT, batch.xp.vecdot(query, query)[..., None]


def _as_cosines(gram: Array, query_products: Array, query_squares: Array) -> tuple[Array, Array]:
    """The first two, as they are once every vector has unit length."""
    scale = array_namespace(gram).linalg.diagonal(gram)[:, None] ** -0.5
    return gram * scale * scale.mT, query_products * scale * query_squares**-0.5
