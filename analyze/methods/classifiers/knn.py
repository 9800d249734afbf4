from dataclasses import dataclass
from typing import Self

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kinds import GramClassifier, Unsuitable


@dataclass(frozen=True)
class Neighbours(GramClassifier):
    """A vote among the k nearest supports."""

    citation = "Cover and Hart 1967"

    k: int = parameter(1, least=1, grid=(1, 3, 5))

    def for_protocol(self, shots: tuple[int, ...], queries: int) -> Self:
        if self.k > max(shots):
            raise Unsuitable(
                f"knn's k is {self.k}, and a class has at most {max(shots)} supports, so most "
                "votes would be ties. Lower k, or ask for more shots."
            )
        return self

    def scores(self, batch: Batch) -> Array:
        xp = batch.xp
        [distances] = batch.reduced(_distances)
        last = xp.sort(distances, axis=-1, stable=False)[..., self.k - 1, None]
        voters = xp.astype(distances <= last, distances.dtype)
        if xp.count_nonzero(voters) > self.k * len(voters) * voters.shape[1]:
            # Of supports as far as the k-th, the first ones vote.
            tied = xp.astype(distances == last, distances.dtype)
            left = self.k - xp.sum(voters - tied, axis=-1, keepdims=True)
            voters = voters - tied * (xp.cumulative_sum(tied, axis=-1) > left)
        return voters @ batch.labels


def _distances(batch: Batch) -> tuple[Array]:
    """(episodes, M, S): ‖q − s‖²/2 less the query's own term, about a support to save digits."""
    xp, origin = batch.xp, batch.support[:, :1]
    centred = batch.support - origin
    own = xp.vecdot(centred, centred) / 2 + xp.vecdot(centred, origin)
    return (own[:, None] - batch.query @ centred.mT,)
