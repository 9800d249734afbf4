"""The classifiers that come with a meta-trained head."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ....data.features.featureset import Head
from ...numerics.in_place import InPlace
from .. import equations, heads
from ..base import learned
from ..batch import Batch
from ..equations import Array
from ..kinds import Classifier, Estimate, Unsuitable
from .centroid import Centroid


def head_classifier(head: Head) -> Classifier:
    kind = {"imp": Imp, "sen": Sen}.get(heads.rule_of(head))
    return kind(head) if kind else Centroid()  # a temperature changes no prediction


@dataclass(frozen=True)
class Sen(Classifier):
    head: Head = learned()

    def scores(self, batch: Batch) -> Array:
        return heads.head_scores(self.head, batch.means[:, :, None], batch.query)

    def estimate(self, rows: InPlace) -> Estimate | None:
        epsilon = self.head.epsilon
        if epsilon is None or epsilon < 0 or type(rows) is not InPlace:
            return None
        # The root changes no order, and neither do the query's own terms.
        squares = np.vecdot(rows.means, rows.means)[..., None]
        lengths = np.sqrt(squares) * np.sqrt(rows.query_squares)[:, None]
        scores = 2 * (rows.products(rows.means) + epsilon * lengths) - (1 + epsilon) * squares
        return scores, (1 + 2 * epsilon) * rows.distance_error


@dataclass(frozen=True)
class Imp(Classifier):
    head: Head = learned()

    def for_protocol(self, shots: tuple[int, ...], queries: int) -> Self:
        if len(set(shots)) > 1:
            raise Unsuitable(
                "An IMP head needs as many supports in each class. Even them out, or choose a "
                "--norm other than `trained`."
            )
        return self

    def scores(self, batch: Batch) -> Array:
        return heads.head_scores(self.head, batch.by_way, batch.query)

    def estimate(self, rows: InPlace) -> Estimate | None:
        if type(rows) is not InPlace or self.head.alpha is None:
            return None
        if rows.shots == 1:  # every cluster is the one support
            return Centroid().estimate(rows)
        sigma, support = np.asarray(self.head.sigma, float), rows.single.points[rows.support_rows]
        gram = (support @ support.mT).astype(np.float64)  # (episodes, ways, shots, shots)
        slots = np.vstack([np.full(rows.shots, 1 / rows.shots), np.eye(rows.shots)])
        along = gram @ slots.T
        distances = gram.diagonal(0, -2, -1)[..., None] - 2 * along
        distances += (slots.T * along).sum(-2, keepdims=True)
        threshold = equations.imp_threshold(rows.means, sigma, self.head.alpha)[:, None, None]
        weights, exist = equations.imp_weights(distances, threshold, sigma)
        squares = np.where(exist, np.vecdot(weights @ gram, weights), np.inf).astype(np.float32)
        products = rows.products(support.reshape(len(support), -1, support.shape[-1]))
        products = weights.astype(np.float32) @ products.reshape(*gram.shape[:3], -1)
        scores = (products - squares[..., None] / 2).max(2)
        # An error in a distance can open a cluster, and moves the shares in proportion to 1/σ.
        slack = 2 * rows.tolerance * rows.largest_square
        unsure = np.abs(distances[..., 0] - threshold).min((1, 2))[:, None] < 2 * slack
        moved = slack * distances[..., 0].max((1, 2))[:, None] / sigma
        return scores, np.where(unsure, np.inf, rows.distance_error + moved)
