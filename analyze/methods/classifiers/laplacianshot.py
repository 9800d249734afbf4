import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ....data.features.featureset import row_blocks
from ..base import Unsuitable, parameter
from ..batch import Batch, Shots
from ..equations import Array
from ..kernels import row_sums, softmax, thin_matmul
from ..kinds import Classifier
from ..spread import BySpread
from ..unequal_shots import balanced_parameter, mean_errors
from .bdcspn import rectified_prototypes, shifted_queries

_LAM = BySpread(0.7, least=0.5, most=2)
_RECTIFYING_TEMPERATURE = 10
_ENERGY_TOLERANCE = 1e-6  # relative
_LEAST_STEPS = 3


@dataclass(frozen=True)
class LaplacianShot(Classifier):
    """The nearest prototype, with neighbouring queries drawn to the same class.

    The soft labels are updated as u ← softmax(lam·A·u − c), where A links each query to its nearest
    and c is its squared distance to each prototype. Its plain form is `laplacianshot` in
    tests/plain_transductive.py.
    """

    citation = "Ziko et al. 2020, Algorithm 1"
    transductive = True
    float32_safe = True

    lam: float | None = parameter(
        None,
        "The weight of the neighbours' labels beside the distance to a prototype.",
        least=0,
        most=1e6,
        grid=(0.1, 0.3, 0.5, None, 0.8, 1, 1.2, 1.5),
        unset=str(_LAM),
    )
    knn: int = parameter(
        3, "The size of a query's neighbourhood, which counts the query itself.", least=1, most=1000
    )
    steps: int = parameter(20, "The most updates of the labels.", least=0, most=100_000)
    rectify: bool = parameter(
        False,
        "Whether to start from bdcspn's queries and prototypes, as the authors do. That assumes "
        "balanced queries.",
        grid=(True, False),
    )
    balanced: bool = balanced_parameter()

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "assumes_balance", self.rectify)

    def for_protocol(self, shots: Shots, queries: int) -> Self:
        if self.knn > queries:
            raise Unsuitable(
                f"laplacianshot's knn is {self.knn}, which is more than the number of queries, "
                f"{queries}. Lower knn, or give more queries."
            )
        return self

    def numbers_per_episode(self, supports: int, queries: int, dimensions: int) -> int:
        return queries * (supports + 10 * self.knn)

    def scores(self, batch: Batch) -> Array:
        xp = batch.xp
        costs, *neighbours = batch.in_blocks(self._costs_and_neighbours)
        graph = _NeighbourGraph(batch, neighbours)

        lam = _LAM.usual if self.lam is None else self.lam
        scores = -costs
        logits = lam * graph.votes(softmax(scores)) - costs
        moving = xp.ones_like(costs[:, :1, :1], dtype=xp.bool)  # each episode stops on its own
        last_energy = math.inf
        for step in range(1, self.steps + 1):
            scores = xp.where(moving, logits, scores)
            soft_labels = softmax(logits)
            logits = lam * graph.votes(soft_labels) - costs
            energy = soft_labels * (xp.log(soft_labels) - logits)
            energy = xp.sum(energy, axis=(1, 2), keepdims=True)
            if step >= _LEAST_STEPS:
                moving &= xp.abs(energy - last_energy) > _ENERGY_TOLERANCE * xp.abs(last_energy)
            if not xp.any(moving):
                break
            last_energy = energy
        return scores.mT

    def _costs_and_neighbours(self, batch: Batch) -> tuple[Array, ...]:
        """The costs ‖q − p‖² (episodes, ways, M), followed by the arrays of `_nearest_queries`."""
        xp = batch.xp
        if self.rectify:
            query = shifted_queries(batch)
            prototypes = rectified_prototypes(batch, query, _RECTIFYING_TEMPERATURE)
        else:
            query = batch.query
            prototypes = batch.means
        squares = xp.vecdot(query, query)[:, None]
        costs = xp.vecdot(prototypes, prototypes)[..., None] - thin_matmul(2 * prototypes, query.mT)
        costs += squares
        if self.balanced and not self.rectify:  # rectified prototypes hold the queries too
            costs -= row_sums(mean_errors(batch))
        if self.lam is None:
            costs *= _LAM.factor(batch)
        return costs, *_nearest_queries(batch, query, squares, self.knn - 1)


def _nearest_queries(batch: Batch, query: Array, squares: Array, count: int) -> list[Array]:
    """`count` arrays (episodes, M): each query's nearest other query, its second, and so on.

    So few are wanted that taking the best again and again is quicker than a sort.
    """
    xp = batch.xp
    blocks = []
    for block in row_blocks(batch.query_count, batch.query_count, 1 << 22):
        closeness = query[:, block] @ query.mT
        closeness -= squares / 2
        episodes, rows = map(batch.indices, np.indices(closeness.shape[:2], sparse=True))
        taken = rows + block.start  # at first, the query itself
        nearest = []
        for _ in range(count):
            closeness[episodes, rows, taken] = -math.inf
            taken = xp.argmax(closeness, axis=-1)
            nearest.append(taken)
        blocks.append(nearest)
    return [xp.concat(parts, axis=1) for parts in zip(*blocks, strict=True)]


class _NeighbourGraph:
    """The matrix A, held as positions in the flattened soft labels, which are quick to gather."""

    def __init__(self, batch: Batch, neighbours: Sequence[Array]) -> None:
        xp = self.xp = batch.xp
        self.positions = []
        for nearest in neighbours:
            row_starts = batch.indices(batch.query_count * np.arange(len(nearest) * batch.ways))
            row_starts = xp.reshape(row_starts, (-1, batch.ways, 1))
            self.positions.append(xp.reshape(row_starts + nearest[:, None], (-1,)))

    def votes(self, soft_labels: Array) -> Array:
        """A·u (episodes, ways, M): the sum of the soft labels of each query's neighbours."""
        xp = self.xp
        flat = xp.reshape(soft_labels, (-1,))
        votes = xp.zeros_like(flat)
        for positions in self.positions:
            votes += xp.take(flat, positions)
        return xp.reshape(votes, soft_labels.shape)
