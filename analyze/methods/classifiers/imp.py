from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ....data.features.featureset import Head
from .. import equations, heads
from ..base import Unsuitable, learned
from ..batch import Batch, LazyBatch, Shots
from ..equations import IMP_LEAST_MASS, Array
from ..indexed_batch import IndexedBatch
from ..kinds import Classifier, Estimate
from .centroid import Centroid


@dataclass(frozen=True)
class ImpClassifier(Classifier):
    """The nearest of each class's clusters. It comes with a head, under `--norm trained`."""

    citation = "Allen et al. 2019"
    name = "imp"

    head: Head = learned()

    def for_protocol(self, shots: Shots, queries: int) -> Self:
        if len(set(shots)) > 1:
            raise Unsuitable(
                "An IMP head needs as many supports in each class. Even them out, or choose a "
                "--norm other than `trained`."
            )
        return self

    def scores(self, batch: Batch) -> Array:
        return heads.head_scores(self.head, batch.by_way, batch.query)

    def estimate(self, batch: IndexedBatch) -> Estimate | None:
        """q·c − ‖c‖²/2 for each way's best cluster c. The plain form is `equations.imp_scores`.

        A cluster's centre is a weighted mean of its way's supports, so inner products with the
        supports are all that is needed.
        """
        if batch.recentred or self.head.alpha is None:
            return None
        if batch.shots == 1:  # every cluster is the one support
            return Centroid().estimate(batch)
        sigma = np.asarray(self.head.sigma, float)
        gram, query_products = _products_by_way(batch)
        clusters = _find_clusters(gram, batch.dimensions, sigma, self.head.alpha)
        squares = np.vecdot(clusters.weights @ gram, clusters.weights)
        squares = np.where(clusters.exist, squares, np.inf)
        scores = clusters.weights.astype(np.float32) @ query_products
        scores -= squares.astype(np.float32)[..., None] / 2
        return Estimate(scores.max(2), _error_bound(batch, gram, clusters, sigma))


class _Clusters(NamedTuple):
    """Each way has a slot for a cluster at its mean, and then one for each of its supports."""

    shares: np.ndarray  # (episodes, ways, slots, shots): how much of each support a slot takes
    mass: np.ndarray  # (episodes, ways, slots): the sum of a slot's shares
    exist: np.ndarray  # (episodes, ways, slots)
    weights: np.ndarray  # (episodes, ways, slots, shots): each support's weight in a slot's centre
    margins: np.ndarray  # (episodes, ways, shots): a support's distance² from its mean, less λ


def _products_by_way(batch: IndexedBatch) -> tuple[np.ndarray, np.ndarray]:
    """Inner products about the mean of all supports.

    Returns those among each way's supports (episodes, ways, shots, shots), in float64, and those of
    the supports with the queries (episodes, ways, shots, M).
    """
    episodes, ways, shots = batch.support_rows.shape
    support = batch.support_rows.reshape(episodes, -1)
    vectors = LazyBatch(batch.points.__getitem__, support, batch.query_rows, (shots,) * ways)
    among_supports, with_queries = vectors.support_products()
    gram = np.einsum("ewiwj->ewij", among_supports.reshape(episodes, ways, shots, ways, shots))
    return gram.astype(float), with_queries.mT.reshape(episodes, ways, shots, -1)


def _find_clusters(gram: np.ndarray, dimensions: int, sigma: np.ndarray, alpha: float) -> _Clusters:
    """The steps of `equations.imp_clusters`, from each way's Gram matrix."""
    _, ways, shots, _ = gram.shape
    slots = np.vstack([np.full(shots, 1 / shots), np.eye(shots)]).T  # as weights of the supports
    slot_products = gram @ slots
    slot_squares = (slots * slot_products).sum(-2, keepdims=True)
    distances = gram.diagonal(0, -2, -1)[..., None] - 2 * slot_products + slot_squares
    # The class means have a mean of 0, so their variance comes from their squared lengths.
    rho = gram.sum((1, 2, 3)) / (shots**2 * (ways - 1) * dimensions)
    threshold = equations.imp_lambda(rho, dimensions, sigma, alpha)[:, None, None]
    shares = equations.imp_shares(distances, threshold, sigma)
    mass = np.einsum("ewis->ews", shares)
    return _Clusters(
        shares=shares.mT,
        mass=mass,
        exist=mass > IMP_LEAST_MASS,
        weights=shares.mT / mass.clip(IMP_LEAST_MASS)[..., None],
        margins=distances[..., 0] - threshold,
    )


def _error_bound(
    batch: IndexedBatch, gram: np.ndarray, clusters: _Clusters, sigma: np.ndarray
) -> np.ndarray:
    """(episodes, M): how far rounding may have moved the difference between two scores.

    A centred support is at most `radius` long, but has the rounding of the longest uncentred one,
    so an entry of the Gram matrix is off by at most `gram_error`. That has three effects.
    """
    radius = np.sqrt(gram.diagonal(0, -2, -1).max((1, 2)))[:, None]
    gram_error = batch.tolerance * radius * batch.longest_support

    # 1. It enters ‖c‖², beside the error of q·c itself.
    direct_error = gram_error + batch.tolerance * radius * batch.query_lengths

    # 2. It moves a share's logit by gram_error/σ, and so the share by share·(1 − share) times that.
    #    The centre moves with its shares, and its score by up to radius² times as much.
    sensitivity = clusters.weights * (1 - clusters.shares) * clusters.exist[..., None]
    share_error = gram_error * sensitivity.max((1, 2, 3))[:, None] * radius**2 / sigma

    # 3. Near a threshold, it can open a cluster or empty one. Then there is no bound.
    may_open = np.abs(clusters.margins).min((1, 2))[:, None] < 4 * gram_error
    mass_margins = np.abs(np.log(clusters.mass / IMP_LEAST_MASS))
    may_empty = mass_margins.min((1, 2))[:, None] < gram_error / sigma
    return np.where(may_open | may_empty, np.inf, direct_error + share_error)
