import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from ....data.features.featureset import row_blocks
from ..base import parameter
from ..batch import Batch
from ..equations import Array
from ..kernels import softmax, times
from ..kinds import Classifier, Unsuitable
from .bdcspn import rectified, shifted_queries


@dataclass(frozen=True)
class LaplacianShot(Classifier):
    """The nearest prototype, with neighbouring queries drawn to the same class."""

    citation = "Ziko et al. 2020, Algorithm 1"
    transductive = True
    float32_safe = True

    lam: float = parameter(0.7, least=0, most=1e6, grid=(0.1, 0.3, 0.5, 0.7, 0.8, 1, 1.2, 1.5))
    knn: int = parameter(3, least=1, most=1000)  # it counts the query itself, so 3 links two
    steps: int = parameter(20, least=0, most=100_000)
    rectify: bool = parameter(True, grid=(True, False))  # the prototypes, as `bdcspn` does

    def for_protocol(self, shots: tuple[int, ...], queries: int) -> Self:
        if self.knn > queries:
            raise Unsuitable(
                f"laplacianshot's knn is {self.knn}, which is more than the number of queries, "
                f"{queries}. Lower knn, or give more queries."
            )
        return self

    def width(self, supports: int, queries: int, size: int) -> int:
        return queries * (supports + 10 * self.knn)

    def scores(self, batch: Batch) -> Array:
        xp = batch.xp
        costs, *neighbours = batch.reduced(self._costs_and_neighbours)
        starts = batch.indices(batch.asked * np.arange(len(costs) * batch.ways))
        starts = xp.reshape(starts, (-1, batch.ways, 1))
        links = [xp.reshape(starts + nearest[:, None], (-1,)) for nearest in neighbours]

        def logits_from(u: Array) -> Array:
            """lam·A·u − c."""
            flat = xp.reshape(u, (-1,))
            votes = sum((xp.take(flat, link) for link in links), xp.zeros_like(flat))
            return self.lam * xp.reshape(votes, u.shape) - costs

        scores, logits = -costs, logits_from(softmax(-costs))
        going, last = xp.ones_like(costs[:, :1, :1], dtype=xp.bool), math.inf
        for done in range(self.steps):
            scores, u = xp.where(going, logits, scores), softmax(logits)
            logits = logits_from(u)
            energy = xp.sum(u * (xp.log(u) - logits), axis=(1, 2), keepdims=True)
            if done >= 2:  # each episode stops on its own
                going &= xp.abs(energy - last) > 1e-6 * xp.abs(last)
            if not xp.any(going):
                break
            last = energy
        return scores.mT

    def _costs_and_neighbours(self, batch: Batch) -> tuple[Array, ...]:
        """‖q − p‖² (episodes, ways, M), then each query's nearest (episodes, M), its second, …"""
        xp = batch.xp
        query = shifted_queries(batch) if self.rectify else batch.query
        prototypes = rectified(batch, query, 10) if self.rectify else batch.means
        squares = xp.vecdot(query, query)[:, None]
        costs = xp.vecdot(prototypes, prototypes)[..., None] - times(2 * prototypes, query.mT)
        costs += squares
        found = []
        for block in row_blocks(batch.asked, batch.asked, 1 << 22):
            closeness = query[:, block] @ query.mT
            closeness -= squares / 2
            episodes, rows = (
                batch.indices(i) for i in np.indices(closeness.shape[:2], sparse=True)
            )
            taken = [rows + block.start]  # itself
            for _ in range(self.knn - 1):
                closeness[episodes, rows, taken[-1]] = -math.inf
                taken.append(xp.argmax(closeness, axis=-1))
            found.append(taken[1:])
        return costs, *(xp.concat(parts, axis=1) for parts in zip(*found, strict=True))
