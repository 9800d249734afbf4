"""SimpleShot's three normalizations: UN, L2N and CL2N."""

from dataclasses import dataclass, replace
from typing import Self

from ...nearest.space import Space, Sphere
from .. import equations
from ..base import Needs, learned
from ..equations import Array
from ..kinds import SplitNorm
from ..training_set import TrainingSet


class Unnormalized(SplitNorm):
    """The raw features."""

    citation = "Wang et al. 2019, UN"

    def over(self, space: Space) -> Space:
        return space


class L2(SplitNorm):
    """Unit length."""

    citation = "Wang et al. 2019, L2N"
    sphere = Sphere()

    def apply(self, x: Array) -> Array:
        return equations.l2(x)


@dataclass(frozen=True)
class CentredL2(SplitNorm):
    """Centred on the training mean, then unit length."""

    citation = "Wang et al. 2019, CL2N"
    needs = Needs.MEAN

    mean: Array = learned()

    def fit(self, training: TrainingSet) -> Self:
        return replace(self, mean=training.mean)

    def apply(self, x: Array) -> Array:
        return equations.cl2n(x, self.mean)

    @property
    def sphere(self) -> Sphere:
        return Sphere(self.mean)
