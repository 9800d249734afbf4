import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ..base import parameter
from ..batch import Batch, Shots, typical_shots
from ..equations import Array
from .nohub import NoHub, exp_and_sum


@dataclass(frozen=True)
class NoHubS(NoHub):
    """noHub that also joins the supports of a class, and parts those of different classes.

    Its plain form, by autograd, is `nohub` with an `epsilon` in tests/plain_transductive.py.
    """

    citation = "Trosten et al. 2023, noHub-S"
    stages = (*NoHub.stages, ("epsilon",))

    alpha: float | None = parameter(
        None,
        "The weight of local similarity in the loss. Uniformity has the rest.",
        least=0,
        most=1,
        grid=(0.1, 0.2, 0.3, 0.5),
        unset="0.3 at one shot, else 0.2",
    )
    steps: int = parameter(150, "The number of Adam's steps.", least=0, most=100_000)
    epsilon: float = parameter(
        8.0,
        "The factor on the cosines between supports of different classes, which parts them.",
        above=0,
        most=1000,
        grid=(5, 8, 12),
    )

    def for_protocol(self, shots: Shots, queries: int) -> Self:
        super().for_protocol(shots, queries)
        if self.alpha is not None:
            return self
        return replace(self, alpha=0.3 if typical_shots(shots) == 1 else 0.2)

    def _dissimilarities(self, batch: Batch, x: Array) -> Array:
        """Two supports are as near as can be within a class, and as far as can be otherwise."""
        dissimilarities = super()._dissimilarities(batch, x)
        same_class = batch.labels @ batch.labels.mT
        dissimilarities[_support_pairs(batch)] = 1 - 2 * same_class
        return dissimilarities

    def _repulsion(self, batch: Batch, cosines: Array) -> tuple[Array, Array]:
        """Two supports don't repel within a class. Otherwise their cosine counts ε times."""
        pairs = _support_pairs(batch)
        same_class = batch.labels @ batch.labels.mT > 0
        exponents = cosines
        exponents *= self.kappa
        exponents[pairs] = batch.xp.where(same_class, -math.inf, self.epsilon * exponents[pairs])
        terms, normalizer = exp_and_sum(exponents, largest=self.kappa * max(1, self.epsilon))
        terms[pairs] *= self.epsilon  # by the chain rule
        return terms, normalizer


def _support_pairs(batch: Batch) -> tuple[slice, ...]:
    """The part of an (episodes, n, n) matrix that pairs two supports."""
    return np.s_[:, : batch.support_count, : batch.support_count]
