import numpy as np

from ...nearest.in_place import InPlace
from .. import equations
from ..batch import Batch
from ..equations import Array
from ..kinds import Classifier, Estimate


class Cosine(Classifier):
    """The class mean of highest cosine."""

    citation = "Chen et al. 2021, Meta-Baseline"

    def scores(self, batch: Batch) -> Array:
        return equations.cosine_scores(batch.means[:, :, None], batch.query)

    def estimate(self, rows: InPlace) -> Estimate:
        lengths = np.sqrt(np.vecdot(rows.means, rows.means))
        scores = rows.products(rows.means / lengths[..., None])  # the cosines, times ‖q‖
        # A mean that is short beside its supports has lost digits.
        growth = np.sqrt(rows.largest_square) / lengths.min(1, keepdims=True)
        return scores, rows.tolerance * growth * np.sqrt(rows.query_squares) + 1e-15
