from .. import equations
from ..batch import Batch
from ..indexed_batch import IndexedBatch, RecentredBatch
from ..kinds import EpisodeNorm


class SupportCentredL2(EpisodeNorm):
    """Centred on the mean of the episode's supports, then unit length."""

    citation = "Fei et al. 2021, CS_l2"

    def apply(self, batch: Batch) -> Batch:
        # The equation takes supports way by way. They go in as one way, since shots may differ.
        support, query = equations.cs_l2(batch.support[:, None], batch.query)
        return Batch(support[:, 0], query, batch.shots)

    def apply_indexed(self, batch: IndexedBatch) -> IndexedBatch | None:
        return None if batch.recentred else RecentredBatch(batch)
