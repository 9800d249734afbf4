import numpy as np

from .. import equations
from ..batch import Batch
from ..equations import Array
from ..indexed_batch import IndexedBatch
from ..kinds import Classifier, Estimate


class Cosine(Classifier):
    """The class mean of highest cosine."""

    citation = "Chen et al. 2021, Meta-Baseline"

    def scores(self, batch: Batch) -> Array:
        # Each mean goes in as its way's only support, since shots may differ.
        return equations.cosine_scores(batch.means[:, :, None], batch.query)

    def estimate(self, batch: IndexedBatch) -> Estimate:
        """q·p/‖p‖, which is the cosine times ‖q‖.

        A mean's rounding error is in proportion to its longest support. Dividing by ‖p‖ therefore
        magnifies the error of a product with a unit vector by the ratio of those two lengths.
        """
        lengths = np.sqrt(np.vecdot(batch.means, batch.means))
        scores = batch.query_products(batch.means / lengths[..., None])
        magnification = batch.longest_support / lengths.min(1, keepdims=True)
        return Estimate(scores, batch.tolerance * magnification * batch.query_lengths + 1e-15)
