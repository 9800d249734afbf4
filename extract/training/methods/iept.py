"""IEPT as the ZN paper trains it, without attention or auxiliary losses."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ....analyze.methods.base import parameter
from ....data.features.featureset import Head
from .base import EpisodicMethod

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Iept(EpisodicMethod):
    """IEPT†: ProtoNet on the joined features of four rotations."""

    citation = "Zhang et al. 2021; Fei et al. 2021"
    norms = ("none", "zn")
    views = 4

    per_view: bool = parameter(False, "Apply ZN to each rotation, and not to the joined vector.")

    def head(self, head: Head, learned: dict[str, "Tensor"]) -> Head:
        return replace(head, per_view=self.per_view)
