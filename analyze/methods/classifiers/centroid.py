import numpy as np

from ...nearest.in_place import InPlace
from .. import equations
from ..batch import Batch
from ..equations import Array
from ..kinds import Classifier, Estimate


class Centroid(Classifier):
    """The nearest class mean."""

    citation = "Wang et al. 2019, Eq. 1; Fei et al. 2021, Eq. 3"

    def scores(self, batch: Batch) -> Array:
        return -equations.squared_distances(batch.query, batch.means)

    def estimate(self, rows: InPlace) -> Estimate:
        # −‖q − p‖²/2, less the query's own term.
        scores = rows.products(rows.means)
        scores -= np.vecdot(rows.means, rows.means)[..., None] / 2
        return scores, rows.distance_error / 2
