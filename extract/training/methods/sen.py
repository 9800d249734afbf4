"""The SEN dissimilarity, which draws all features towards one length."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from ....analyze.methods import equations
from ....analyze.methods.base import parameter
from ....analyze.methods.heads import head_scores
from ....data.features.featureset import Head
from .base import Episode, EpisodicMethod, Figures, classified

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class SenProtoNet(EpisodicMethod):
    """ProtoNet with the SEN dissimilarity."""

    citation = "Nguyen et al. 2020"
    rule = "sen"

    epsilon: float = parameter(
        1.0, "SEN's ε for a query's own class, and for all in tests.", least=0
    )

    def head(self, head: Head, learned: dict[str, "Tensor"]) -> Head:
        return replace(head, epsilon=self.epsilon)

    def loss(self, episode: Episode) -> Figures:
        support, query, targets = episode.support, episode.query, episode.targets
        epsilon = query.new_full((len(query), len(support)), equations.SEN_OTHER_CLASSES)
        epsilon.scatter_(1, targets[:, None], self.epsilon)
        return classified(head_scores(episode.head, support, query, epsilon), targets)
