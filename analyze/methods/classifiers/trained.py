"""The classifiers that come with a meta-trained head."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from ....data.features.featureset import Head
from ...nearest.in_place import InPlace
from .. import equations, heads
from ..base import learned
from ..batch import Batch, Gathered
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
        (count, ways, shots), sigma = rows.support_rows.shape, np.asarray(self.head.sigma, float)
        points, support = rows.float32_rows.points, rows.support_rows.reshape(count, -1)
        batch = Gathered(points.__getitem__, support, rows.query_rows, (shots,) * ways)
        inner, cross = batch.support_products()
        # Within each way: (episodes, ways, shots, shots).
        gram = np.einsum("ewiwj->ewij", inner.reshape(count, ways, shots, ways, shots)).astype(
            float
        )
        slots = np.vstack([np.full(shots, 1 / shots), np.eye(shots)]).T  # the mean, then each
        along, own = gram @ slots, gram.diagonal(0, -2, -1)
        distances = own[..., None] - 2 * along + (slots * along).sum(-2, keepdims=True)
        rho = gram.sum((1, 2, 3)) / (shots**2 * (ways - 1) * points.shape[1])
        threshold = equations.imp_lambda(rho, points.shape[1], sigma, self.head.alpha)[
            :, None, None
        ]
        shares = equations.imp_shares(distances, threshold, sigma)
        mass = np.einsum("ewis->ews", shares)
        weights = shares.mT / mass.clip(equations.LEAST_MASS)[..., None]
        squares = np.where(mass > equations.LEAST_MASS, np.vecdot(weights @ gram, weights), np.inf)
        scores = weights.astype(np.float32) @ cross.mT.reshape(count, ways, shots, -1)
        scores -= squares.astype(np.float32)[..., None] / 2
        # An error in a distance can open or empty a cluster, and it moves the shares that are soft.
        radius = np.sqrt(own.max((1, 2)))[:, None]
        slack = rows.tolerance * radius * np.sqrt(rows.largest_square)
        unsure = np.abs(distances[..., 0] - threshold).min((1, 2))[:, None] < 4 * slack
        unsure |= np.abs(np.log(mass / equations.LEAST_MASS)).min((1, 2))[:, None] < slack / sigma
        soft = (weights * (1 - shares.mT) * np.isfinite(squares)[..., None]).max((1, 2, 3))[:, None]
        error = slack + rows.tolerance * radius * np.sqrt(rows.query_squares)
        return scores.max(2), np.where(unsure, np.inf, error + slack * soft * radius**2 / sigma)
