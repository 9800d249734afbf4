"""Ring loss, which draws all features towards a learned length."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ....analyze.methods.base import parameter
from .base import Episode, EpisodicMethod, Figures

if TYPE_CHECKING:
    from torch import Tensor


def ring_loss(features: "Tensor", radius: "Tensor", weight: float) -> "Tensor":
    """The Ring loss, (γ/2)·mean((‖z‖ − R)²)."""
    return weight / 2 * (features.norm(dim=-1) - radius).square().mean()


@dataclass(frozen=True)
class Ring(EpisodicMethod):
    """ProtoNet with Ring loss."""

    citation = "Zheng et al. 2018"

    ring_weight: float = parameter(0.01, "The Ring loss's weight, γ.", least=0)

    def learned(self, temperature: float) -> dict[str, float]:
        return {"radius": 0.0}

    def loss(self, episode: Episode) -> Figures:
        figures = super().loss(episode)
        features, radius = episode.features, episode.learned["radius"]
        # R starts at the first episode's mean length. An `if` would make the CPU wait for the GPU.
        mean_length = features.detach().norm(dim=-1).mean()
        radius.data.copy_(mean_length.where(radius == 0, radius.data))
        return figures | {"loss": figures["loss"] + ring_loss(features, radius, self.ring_weight)}
