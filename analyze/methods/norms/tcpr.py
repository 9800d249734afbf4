from dataclasses import dataclass, replace
from typing import Self

from ..base import Needs, learned, parameter
from ..batch import Batch
from ..devices import Resident
from ..kernels import kth_largest, mean_of, unit
from ..kinds import EpisodeNorm, Unsuitable
from ..training_set import TrainingSet

_USUAL = 15_000


@dataclass(frozen=True)
class Tcpr(EpisodeNorm):
    """Unit length, less the direction of the training features nearest to the episode."""

    citation = "Xu et al. 2022, TCPR, as Trosten et al. 2023 run it"
    needs = Needs.ROWS
    float32_safe = True
    slow = True
    fewest = 64  # as each batch reads all the training features

    k: int | None = parameter(
        None,
        least=1,
        grid=(1000, 5000, 10_000, _USUAL, 30_000, None),
        unset=f"{_USUAL}, or a tenth of fewer training rows",
    )
    base: Resident = learned()  # (rows, D) of unit length, in float32

    def fit(self, training: TrainingSet) -> Self:
        rows = len(training.directions)
        if self.k and self.k > rows:
            raise Unsuitable(f"tcpr's k is {self.k}, and there are {rows} training rows. Lower k.")
        k = self.k or (_USUAL if rows >= _USUAL else max(1, rows // 10))
        return replace(self, k=k, base=Resident(training.directions))

    def apply(self, batch: Batch) -> Batch:
        assert self.k is not None
        xp, support, query = batch.xp, unit(batch.support), unit(batch.query)
        base = self.base.beside(support)
        cosines = xp.astype(unit(mean_of(support))[:, 0], base.dtype) @ base.mT  # (episodes, rows)
        # The k nearest weigh √cosine, and nothing where that is negative.
        cosines *= cosines >= xp.clip(kth_largest(cosines, self.k), min=0.0)
        centroid = xp.astype(xp.sqrt(cosines, out=cosines) @ base, support.dtype)[:, None]
        squares = xp.vecdot(centroid, centroid)[..., None]
        along = centroid.mT / xp.where(squares > 0, squares, 1.0)
        support, query = (unit(x - (x @ along) * centroid) for x in (support, query))
        return Batch(support, query, batch.shots)
