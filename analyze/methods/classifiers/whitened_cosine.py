from dataclasses import dataclass

import numpy as np

from .. import equations
from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kinds import Classifier

_LEAST = 1e-6  # of a squared length. At one shot there is no spread, and nothing is whitened.


@dataclass(frozen=True)
class WhitenedCosine(Classifier):
    """The class mean of highest cosine, once the supports' own within-class spread is evened out.

    A cosine doesn't punish a small class for its noisy mean, as a distance does. The unit vectors
    are centred and made unit again. With R the supports less their class means, the inner product
    is then xᵀ·ridge·(RᵀR + ridge·I)⁻¹·y.
    """

    citation = "after Hatch et al. 2006"
    usual_norm = "none"
    float32_safe = True

    # The identity's weight beside the within-class scatter, in units of one support's variance.
    prior: float = parameter(2.0, above=0, most=1e9, grid=(0.5, 2, 8))
    # What centring leaves of the mean, in units of the supports' spread. With nothing left, two
    # classes lie back to back, and the border falls too near the larger.
    kept: float = parameter(0.2, least=0, most=1e9)

    def width(self, supports: int, queries: int, size: int) -> int:
        return 4 * (supports + queries) * min(supports, size)

    def scores(self, batch: Batch) -> Array:
        xp, (count, size) = batch.xp, (sum(batch.shots), batch.dimensions)
        labels = xp.astype(batch.labels, xp.float64)
        solve = self._among_supports if count < size else self._among_dimensions
        products, means, queries = solve(batch, labels, (labels / xp.sum(labels, axis=0)).mT)
        return products / xp.sqrt(queries[:, :, None] * means[:, None])

    def _centring(self, xp: Array, square: Array, prototypes: Array) -> Array:
        """(episodes, 1, 1): the share to remove of the supports' mean, whose ‖·‖² is `square`.

        Only what other classes would have too is removed. The products (episodes, ways, ways) of
        two classes' means are ‖μ‖² on average, where μ is the mean of all classes.
        """
        ways = prototypes.shape[-1]
        pairs = xp.sum(prototypes, axis=(1, 2)) - xp.linalg.trace(prototypes)
        shared = xp.clip(pairs[:, None, None] / (ways * (ways - 1)) / xp.clip(square, _LEAST), 0, 1)
        return shared * xp.clip(1 - self.kept * xp.sqrt(xp.clip(1 - square, _LEAST)), 0)

    def _ridge(self, batch: Batch, scatter: Array) -> tuple[Array, Array]:
        """Its weight (episodes, 1, 1), and `scatter` with it on the diagonal."""
        xp, freedom = batch.xp, max(sum(batch.shots) - batch.ways, 1)
        ridge = self.prior * xp.clip(xp.linalg.trace(scatter)[:, None, None] / freedom, _LEAST)
        return ridge, scatter + ridge * batch.constant(np.eye(scatter.shape[-1]))

    def _among_dimensions(self, batch: Batch, labels: Array, averaging: Array) -> tuple[Array, ...]:
        """The products of queries and means (episodes, M, ways), and the squares of each."""
        xp = batch.xp
        support, query = (
            equations.l2(xp.astype(x, xp.float64)) for x in (batch.support, batch.query)
        )
        mean, means = xp.mean(support, axis=1, keepdims=True), averaging @ support
        origin = mean * self._centring(xp, mean @ mean.mT, means @ means.mT)
        support, query = equations.l2(support - origin), equations.l2(query - origin)
        means = averaging @ support
        spread = support - labels @ means
        ridge, system = self._ridge(batch, spread.mT @ spread)
        points = xp.concat([means, query], axis=1)
        mapped = ridge * xp.linalg.solve(system, points.mT).mT
        squares = xp.vecdot(mapped, points)
        return (
            query @ mapped[:, : batch.ways].mT,
            squares[:, : batch.ways],
            squares[:, batch.ways :],
        )

    def _among_supports(self, batch: Batch, labels: Array, averaging: Array) -> tuple[Array, ...]:
        """The same from inner products alone, by Woodbury's identity."""
        xp = batch.xp
        inner, cross, squares = (xp.astype(x, xp.float64) for x in batch.reduced(_products))
        inner, cross = _cosines(xp, inner, cross, squares)
        along, asked = (xp.mean(x, axis=2, keepdims=True) for x in (inner, cross))  # x·mean
        square = xp.mean(along, axis=1, keepdims=True)
        share = self._centring(xp, square, averaging @ inner @ averaging.mT)
        along, asked = (share * (x - share * square / 2) for x in (along, asked))
        inner, cross = _cosines(
            xp, inner - along - along.mT, cross - asked - along.mT, 1 - 2 * asked
        )
        means = averaging @ inner  # their products with the supports

        def with_spread(products: Array) -> Array:
            return products - products @ averaging.mT @ labels.mT

        _, system = self._ridge(batch, with_spread(with_spread(inner).mT))
        own, theirs, inverse = with_spread(means), with_spread(cross), xp.linalg.inv(system)
        solved = own @ inverse
        return (
            cross @ averaging.mT - theirs @ solved.mT,
            xp.vecdot(means, averaging) - xp.vecdot(solved, own),
            1 - xp.vecdot(theirs @ inverse, theirs),
        )


def _products(batch: Batch) -> tuple[Array, ...]:
    support, query = batch.support, batch.query
    return support @ support.mT, query @ support.mT, batch.xp.vecdot(query, query)[..., None]


def _cosines(xp: Array, inner: Array, cross: Array, query_squares: Array) -> tuple[Array, Array]:
    scale = xp.linalg.diagonal(inner)[:, None] ** -0.5
    return inner * scale * scale.mT, cross * scale * query_squares**-0.5
