from dataclasses import dataclass, replace
from typing import Self

from ..base import parameter
from ..batch import Shots, typical_shots
from .tim_gd import TimByAdam, TimLoss


@dataclass(frozen=True)
class AlphaTim(TimByAdam):
    """TIM-GD with α-entropies, which tolerate classes of unequal size."""

    citation = "Veilleux et al. 2021, α-TIM"
    stages = (("alpha",), ("temperature",))

    alpha: float | None = parameter(
        None,
        "The order of the entropies. 1 is Shannon's, and higher tolerates more imbalance.",
        least=1,
        most=100,
        grid=(2, 3, 5, 7, 10),
        unset="2 at one shot, 7 from five, else 5",
    )

    def for_protocol(self, shots: Shots, queries: int) -> Self:
        if self.alpha is not None:
            return self
        if typical_shots(shots) == 1:
            return replace(self, alpha=2)
        return replace(self, alpha=5 if typical_shots(shots) < 5 else 7)

    @property
    def loss(self) -> TimLoss:
        assert self.alpha is not None
        return TimLoss(ce=1, marginal=1, conditional=1, alpha=self.alpha)
