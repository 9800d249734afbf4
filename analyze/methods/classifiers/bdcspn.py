from dataclasses import dataclass

from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import lengths, mean_of, softmax, times, total, unit
from ..kinds import Classifier


@dataclass(frozen=True)
class BdCspn(Classifier):
    """Prototypes rectified by the queries that are nearest to them."""

    citation = "Liu et al. 2020, BD-CSPN, as Veilleux et al. 2021 run it"
    transductive = True
    float32_safe = True

    temperature: float = parameter(10.0, above=0, most=1e6, grid=(1, 5, 10, 20, 50))

    def width(self, supports: int, queries: int, size: int) -> int:
        return queries * supports

    def scores(self, batch: Batch) -> Array:
        def closeness(part: Batch) -> tuple[Array]:
            """−‖q − p‖² for the unshifted queries, less the term in q alone."""
            p = rectified(part, shifted_queries(part), self.temperature)
            return (times(2 * p, part.query.mT) - batch.xp.vecdot(p, p)[..., None],)

        return batch.reduced(closeness)[0].mT


def shifted_queries(batch: Batch) -> Array:
    """With the same mean as the supports."""
    return batch.query + (mean_of(batch.support) - mean_of(batch.query))


def rectified(batch: Batch, query: Array, temperature: float) -> Array:
    """(episodes, ways, D). Each support and query joins the class of its highest cosine."""
    xp, directions = batch.xp, temperature * unit(batch.means)
    sums = sizes = 0
    for x in (batch.support, query):
        logits = times(directions, x.mT) / lengths(x).mT
        members = xp.astype(logits == xp.max(logits, axis=1, keepdims=True), x.dtype)
        sums, sizes = sums + times(members * softmax(logits), x), sizes + total(members)
    # The weights don't sum to the number of members, so a prototype is shorter than a mean.
    empty = xp.astype(sizes == 0, query.dtype)
    return (sums + empty * batch.means) / (sizes + empty)
