from dataclasses import dataclass

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import lengths, mean_point, row_sums, softmax, thin_matmul, unit
from ..kinds import Classifier


@dataclass(frozen=True)
class BdCspn(Classifier):
    """Prototypes rectified by the queries that are nearest to them.

    Its plain form is `bdcspn` in tests/plain_transductive.py.
    """

    citation = "Liu et al. 2020, BD-CSPN, as Veilleux et al. 2021 run it"
    # Its prototypes are shortened toward the origin, which must therefore lie amid the classes.
    usual_norm = "l2+cs_l2"
    transductive = True
    assumes_balance = True  # it gives the queries the supports' mean
    float32_safe = True

    temperature: float = parameter(
        10.0,
        "The factor on the cosines that weigh a prototype's members. Higher is sharper.",
        above=0,
        most=1e6,
        grid=(1, 5, 10, 20, 50),
    )

    def numbers_per_episode(self, supports: int, queries: int, dimensions: int) -> int:
        return queries * supports

    def scores(self, batch: Batch) -> Array:
        [scores] = batch.in_blocks(self._block_scores)
        return scores.mT

    def _block_scores(self, batch: Batch) -> tuple[Array]:
        """(episodes, ways, M): −‖q − p‖² for the unshifted queries, less the term in q alone."""
        prototypes = rectified_prototypes(batch, shifted_queries(batch), self.temperature)
        squares = batch.xp.vecdot(prototypes, prototypes)[..., None]
        return (thin_matmul(2 * prototypes, batch.query.mT) - squares,)


def shifted_queries(batch: Batch) -> Array:
    """The queries, moved so that they have the same mean as the supports."""
    return batch.query + (mean_point(batch.support) - mean_point(batch.query))


def rectified_prototypes(batch: Batch, query: Array, temperature: float) -> Array:
    """(episodes, ways, D): the prototypes once each point has joined its class of highest cosine.

    A member is weighed by its confidence, but the sum is divided by the number of members, so a
    prototype is shorter than a mean. A class that no point joins keeps its mean.
    """
    xp = batch.xp
    directions = temperature * unit(batch.means)
    sums = 0
    member_counts = 0
    for points in (batch.support, query):
        logits = thin_matmul(directions, points.mT) / lengths(points).mT
        members = xp.astype(logits == xp.max(logits, axis=1, keepdims=True), points.dtype)
        confidences = softmax(logits)
        sums = sums + thin_matmul(members * confidences, points)
        member_counts = member_counts + row_sums(members)
    empty = xp.astype(member_counts == 0, query.dtype)
    return (sums + empty * batch.means) / (member_counts + empty)
