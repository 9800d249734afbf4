import numpy as np

from .. import equations
from ..batch import Batch
from ..equations import Array
from ..indexed_batch import IndexedBatch
from ..kinds import Classifier, Estimate


class Centroid(Classifier):
    """The nearest class mean."""

    citation = "Wang et al. 2019, Eq. 1; Fei et al. 2021, Eq. 3"

    def scores(self, batch: Batch) -> Array:
        return -equations.squared_distances(batch.query, batch.means)

    def estimate(self, batch: IndexedBatch) -> Estimate:
        """q·p − ‖p‖²/2, which is −‖q − p‖²/2 less a shared term, and has half its error."""
        scores = batch.query_products(batch.means)
        scores -= np.vecdot(batch.means, batch.means)[..., None] / 2
        return Estimate(scores, batch.distance_error / 2)
