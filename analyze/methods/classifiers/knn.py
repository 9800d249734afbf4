from dataclasses import dataclass
from typing import Self

from ..base import Unsuitable, parameter
from ..batch import Batch, Shots
from ..equations import Array
from ..kinds import GramClassifier
from ..unequal_shots import balanced_parameter, support_weights


@dataclass(frozen=True)
class Knn(GramClassifier):
    """A vote among the k nearest supports."""

    citation = "Cover and Hart 1967"

    k: int = parameter(1, "How many supports vote.", least=1, grid=(1, 3, 5))
    balanced: bool = balanced_parameter()

    def for_protocol(self, shots: Shots, queries: int) -> Self:
        if self.k > max(shots):
            raise Unsuitable(
                f"knn's k is {self.k}, and a class has at most {max(shots)} supports, so most "
                "votes would be ties. Lower k, or ask for more shots."
            )
        return self

    def scores(self, batch: Batch) -> Array:
        xp = batch.xp
        [distances] = batch.in_blocks(_relative_distances)
        kth_distance = xp.sort(distances, axis=-1, stable=False)[..., self.k - 1, None]
        voters = xp.astype(distances <= kth_distance, distances.dtype)
        if xp.count_nonzero(voters) > self.k * len(voters) * batch.query_count:
            # Several supports are as far as the k-th, and only the first of them vote.
            tied = xp.astype(distances == kth_distance, distances.dtype)
            votes_left = self.k - xp.sum(voters - tied, axis=-1, keepdims=True)
            voters = voters - tied * (xp.cumulative_sum(tied, axis=-1) > votes_left)
        weights = batch.constant(support_weights(batch.shots, self.balanced))
        return voters @ (weights[:, None] * batch.labels)


def _relative_distances(batch: Batch) -> tuple[Array]:
    """(episodes, M, S): ‖q − s‖²/2, less a term in q alone.

    The supports are measured from the first of them, so that a shared offset costs no digits.
    """
    xp = batch.xp
    origin = batch.support[:, :1]
    centred = batch.support - origin
    support_terms = xp.vecdot(centred, centred) / 2 + xp.vecdot(centred, origin)
    return (support_terms[:, None] - batch.query @ centred.mT,)
