"""Ring loss, which draws all features towards a learned length."""

from dataclasses import dataclass

from ....analyze.methods.base import parameter
from .base import Episode, EpisodicMethod, Figures


@dataclass(frozen=True)
class Ring(EpisodicMethod):
    """ProtoNet with Ring loss: (γ/2)·mean((‖z‖ − R)²)."""

    citation = "Zheng et al. 2018"

    ring_weight: float = parameter(0.01, least=0)  # γ

    def learned(self, temperature: float) -> dict[str, float]:
        return {"radius": 0.0}

    def loss(self, episode: Episode) -> Figures:
        figures = super().loss(episode)
        lengths, radius = episode.features.norm(dim=-1), episode.learned["radius"]
        # R starts at the first episode's mean length. An `if` would make the CPU wait for the GPU.
        radius.data.copy_(lengths.detach().mean().where(radius == 0, radius.data))
        ring = self.ring_weight / 2 * (lengths - radius).square().mean()
        return figures | {"loss": figures["loss"] + ring}
