from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace

from .. import equations
from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kinds import Rule, RuleClassifier

_LEAST_SQUARE = 1e-6  # At one shot there is no spread, and then nothing is whitened.


@dataclass(frozen=True)
class WhitenedCosine(RuleClassifier):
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
        "How far from 0 the supports' mean stays after centring, in units of their spread.",
        least=0,
        most=1e9,
    )

    def numbers_per_episode(self, supports: int, queries: int, dimensions: int) -> int:
        return (supports + queries) * (dimensions + 4 * min(supports, dimensions))

    def learn(self, batch: Batch) -> Rule:
        if batch.support_count < batch.dimensions:
            return self._from_inner_products(batch)
        return self._from_vectors(batch)

    def _from_vectors(self, batch: Batch) -> Rule:
        """The plain form, which solves a system of D equations."""
        xp = batch.xp

        def class_means(rows: Array) -> Array:
            return Batch(rows, rows, batch.shots).means

        support = equations.l2(xp.astype(batch.support, xp.float64, copy=False))
        mean = xp.mean(support, axis=1, keepdims=True)
        means = class_means(support)
        origin = mean * self._centring_share(mean @ mean.mT, means @ means.mT)
        support -= origin
        support /= equations.length(support)

        means = class_means(support)
        shots = xp.astype(batch.constant(batch.shots), xp.float64)[:, None]
        scatter = support.mT @ support - means.mT @ (shots * means)  # RᵀR, without making R
        ridge, system = self._add_ridge(batch, scatter)
        metric = ridge * xp.linalg.inv(system)
        directions = means @ metric
        directions /= xp.sqrt(xp.vecdot(directions, means))[..., None]

        def scores(query: Array) -> Array:
            query = equations.l2(equations.l2(xp.astype(query, xp.float64)) - origin)
            lengths = xp.sqrt(xp.vecdot(query @ metric, query))
            return (query / lengths[..., None]) @ directions.mT

        return scores

    def _from_inner_products(self, batch: Batch) -> Rule:
        """The same by a system of S equations, for fewer supports than dimensions.

        By Woodbury's identity, the inner product is x·y − (R·x)ᵀ·(R·Rᵀ + ridge·I)⁻¹·(R·y).
        """
        xp = batch.xp
        labels = xp.astype(batch.labels, xp.float64)
        averaging = (labels / xp.sum(labels, axis=0)).mT  # (ways, S): times the supports, the means
        gram, centred_cosines = self._centred_cosines(batch, averaging)

        def with_residuals(with_supports: Array) -> Array:
            """R·x for some vectors x, from their products with the supports."""
            return with_supports - with_supports @ averaging.mT @ labels.mT

        _, system = self._add_ridge(batch, with_residuals(with_residuals(gram).mT))
        inverse = xp.linalg.inv(system)
        mean_products = averaging @ gram
        r_means = with_residuals(mean_products)
        solved_means = r_means @ inverse
        mean_squares = xp.vecdot(mean_products, averaging) - xp.vecdot(solved_means, r_means)

        def scores(query: Array) -> Array:
            products = centred_cosines(query)
            r_query = with_residuals(products)
            with_means = products @ averaging.mT - r_query @ solved_means.mT
            query_squares = 1 - xp.vecdot(r_query @ inverse, r_query)
            return with_means / xp.sqrt(query_squares[:, :, None] * mean_squares[:, None])

        return scores

    def _centred_cosines(self, batch: Batch, averaging: Array) -> tuple[Array, Rule]:
        """The supports' products after step 1, and the function that gives queries' with them."""
        xp, support = batch.xp, batch.support
        gram = xp.astype(support @ support.mT, xp.float64)
        raw_scale = xp.linalg.diagonal(gram)[:, None] ** -0.5
        gram = gram * raw_scale * raw_scale.mT
        with_mean = xp.mean(gram, axis=2, keepdims=True)
        mean_square = xp.mean(with_mean, axis=1, keepdims=True)
        share = self._centring_share(mean_square, averaging @ gram @ averaging.mT)

        def fall(cosines: Array) -> Array:
            """About the origin o = share·mean, x·y falls by (x·o − ‖o‖²/2) + (y·o − ‖o‖²/2)."""
            return share * (xp.mean(cosines, axis=2, keepdims=True) - share * mean_square / 2)

        support_fall = fall(gram).mT
        scale = (1 - 2 * support_fall) ** -0.5

        def centred(cosines: Array) -> Array:
            own_fall = fall(cosines)
            return (cosines - own_fall - support_fall) * scale * (1 - 2 * own_fall) ** -0.5

        def of_queries(query: Array) -> Array:
            products = xp.astype(query @ support.mT, xp.float64)
            squares = xp.astype(xp.vecdot(query, query), xp.float64)[..., None]
            return centred(products * raw_scale * squares**-0.5)

        return centred(gram), of_queries

    def _centring_share(self, mean_square: Array, class_mean_products: Array) -> Array:
        """(episodes, 1, 1): the share to remove of the supports' mean, given its squared length.

        Only what other classes would have too is removed. That is the mean μ of all classes, and
        the product of two different classes' means is ‖μ‖² on average. One class keeps its mean.
        """
        xp = array_namespace(mean_square)
        ways = class_mean_products.shape[-1]
        pair_sum = xp.sum(class_mean_products, axis=(1, 2)) - xp.linalg.trace(class_mean_products)
        common_square = pair_sum[:, None, None] / max(ways * (ways - 1), 1)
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
