from dataclasses import dataclass

import numpy as np

from ....data.features.featureset import Head
from .. import heads
from ..base import learned
from ..batch import Batch
from ..equations import Array
from ..indexed_batch import IndexedBatch
from ..kinds import Classifier, Estimate


@dataclass(frozen=True)
class SenClassifier(Classifier):
    """The class mean of least SEN dissimilarity. It comes with a head, under `--norm trained`."""

    citation = "Nguyen et al. 2020"
    name = "sen"

    head: Head = learned()

    def scores(self, batch: Batch) -> Array:
        # Each mean goes in as its way's only support, since shots may differ.
        return heads.head_scores(self.head, batch.means[:, :, None], batch.query)

    def estimate(self, batch: IndexedBatch) -> Estimate | None:
        """−‖q − p‖² − ε·(‖q‖ − ‖p‖)², multiplied out and less the terms in q alone.

        The root that `scores` takes changes no order. The error is that of a squared distance, and
        ε times as much again for each of the two terms ‖q‖·‖p‖ and ‖p‖².
        """
        epsilon = self.head.epsilon
        if epsilon is None or epsilon < 0 or batch.recentred:
            return None
        squares = np.vecdot(batch.means, batch.means)[..., None]
        length_products = np.sqrt(squares) * batch.query_lengths[:, None]
        scores = 2 * (batch.query_products(batch.means) + epsilon * length_products)
        scores = scores - (1 + epsilon) * squares
        return Estimate(scores, (1 + 2 * epsilon) * batch.distance_error)
