"""Infinite Mixture Prototypes, fully supervised."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ....analyze.methods import equations
from ....analyze.methods.base import parameter
from ....data.features.featureset import Head
from .base import Episode, EpisodicMethod, Figures

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class InfiniteMixture(EpisodicMethod):
    """Infinite Mixture Prototypes: a class may split into clusters, of a learned variance."""

    citation = "Allen et al. 2019"
    norms = ("none", "zn")
    rule = "imp"

    alpha: float = parameter(1e-5, "IMP's concentration: higher makes more clusters.", above=0)

    def learned(self, temperature: float) -> dict[str, float]:
        return {"log_sigma": math.log(temperature / 2)}  # at one shot, σ = T/2 is ProtoNet

    def head(self, head: Head, learned: dict[str, "Tensor"]) -> Head:
        return replace(head, sigma=learned["log_sigma"].exp(), alpha=self.alpha)

    def loss(self, episode: Episode) -> Figures:
        _, exist = equations.imp_clusters(episode.support, episode.head.sigma, self.alpha)
        return super().loss(episode) | {"clusters": exist.sum()}
