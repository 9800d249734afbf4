from dataclasses import dataclass, replace
from typing import Self

from ..base import Needs, Unsuitable, learned, parameter
from ..batch import Batch
from ..devices import Resident
from ..equations import Array
from ..kernels import kth_largest, mean_point, namespace, unit
from ..kinds import EpisodeNorm
from ..training_set import TrainingSet

_AUTHORS_K = 15_000


@dataclass(frozen=True)
class Tcpr(EpisodeNorm):
    """Unit length, less the direction of the training features nearest to the episode.

    Its plain form is `tcpr` in tests/plain_transductive.py.
    """

    citation = "Xu et al. 2022, TCPR, as Trosten et al. 2023 run it"
    needs = Needs.ROWS
    float32_safe = True
    slow = True
    least_episodes = 64  # each batch reads all the training features

    k: int | None = parameter(
        None,
        "How many training rows estimate the task's centroid.",
        least=1,
        grid=(1000, 5000, 10_000, _AUTHORS_K, 30_000, None),
        unset=f"{_AUTHORS_K}, or a tenth of the training rows if there are fewer",
    )
    base: Resident = learned()  # (rows, D) the training rows at unit length, in float32

    def fit(self, training: TrainingSet) -> Self:
        rows = len(training.directions)
        k = self.k
        if k is None:
            k = _AUTHORS_K if rows >= _AUTHORS_K else max(1, rows // 10)
        if k > rows:
            raise Unsuitable(f"tcpr's k is {k}, and there are {rows} training rows. Lower k.")
        return replace(self, k=k, base=Resident(training.directions))

    def apply(self, batch: Batch) -> Batch:
        xp = batch.xp
        batch = batch.converted(unit)
        centroid = self._task_centroid(batch.support)
        square = xp.vecdot(centroid, centroid)[..., None]
        to_multiple = centroid.mT / xp.where(square > 0, square, 1.0)

        def remove_projection(x: Array) -> Array:
            return unit(x - (x @ to_multiple) * centroid)

        return batch.converted(remove_projection)

    def _task_centroid(self, support: Array) -> Array:
        """(episodes, 1, D): a weighted sum of the k training rows nearest to the supports' mean.

        A row weighs the root of its cosine, or nothing if that is negative. All the other rows
        weigh nothing too, as one product with them all is quicker than gathering the k.
        """
        assert self.k is not None
        xp = namespace(support)
        base = self.base.beside(support)
        direction = xp.astype(unit(mean_point(support))[:, 0], base.dtype)
        cosines = direction @ base.mT  # (episodes, rows)
        least_counted = xp.clip(kth_largest(cosines, self.k), 0.0, None)
        cosines *= cosines >= least_counted
        weights = xp.sqrt(cosines, out=cosines)
        return xp.astype(weights @ base, support.dtype)[:, None]
