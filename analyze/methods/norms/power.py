from dataclasses import dataclass

from ..base import Unsuitable, parameter
from ..equations import Array
from ..kinds import SplitNorm


@dataclass(frozen=True)
class PowerTransform(SplitNorm):
    """Tukey's power transform, for features that are never negative."""

    citation = "Hu et al. 2021, Eq. 1"
    followed_by = "cl2n"

    beta: float = parameter(
        0.5, "The power of each component.", above=0, most=10, grid=(0.25, 0.5, 0.75, 1)
    )

    def apply(self, x: Array) -> Array:
        if (least := x.min()) < 0:
            raise Unsuitable(
                f"`power` needs features that are never negative, and one is {least:.3g}. Take "
                "them after a ReLU, and put `power` before any centring, or choose another --norm."
            )
        return (x + 1e-6) ** self.beta
