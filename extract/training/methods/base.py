"""What a training method declares. It learns either from batches or from episodes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Protocol

from ....analyze.methods.base import Method
from ....analyze.methods.heads import head_scores
from ....data.features.featureset import Head

if TYPE_CHECKING:
    from torch import Tensor, nn

# "loss" is minimized. The rest go to metrics.csv, as means over the epoch.
Figures = dict[str, "Tensor"]


@dataclass(frozen=True)
class TrainingMethod(Method):
    """A way to train a backbone. Its parameters are settings in its section of a recipe."""

    episodic: ClassVar[bool]
    section: ClassVar[str]
    norms: ClassVar[tuple[str, ...]] = ("none",)  # that it can train with
    views: ClassVar[int] = 1  # quarter turns of an image, whose features are joined


class ClassifyingNetwork(Protocol):
    """What a `BatchMethod` computes its loss with: a backbone, and the layers that it asked for."""

    backbone: "nn.Module"
    linear: "nn.Linear"
    turns: "nn.Linear"
    label_smoothing: float

    def features(self, images: "Tensor") -> "Tensor": ...

    def class_loss(self, features: "Tensor", images: "Tensor", labels: "Tensor") -> Figures: ...


@dataclass(frozen=True)
class BatchMethod(TrainingMethod):
    """A method that learns from batches of labelled images. Only the backbone is kept."""

    episodic = False
    section = "pretrain"

    def layers(self, classes: int) -> dict[str, int]:
        """The linear layers on the features, and the outputs of each."""
        return {"linear": classes}

    def loss(self, learner: ClassifyingNetwork, images: "Tensor", labels: "Tensor") -> Figures:
        raise NotImplementedError


class Episode(NamedTuple):
    """What an `EpisodicMethod` computes its loss from."""

    head: Head
    learned: dict[str, "Tensor"]
    features: "Tensor"  # (ways·(shots + queries), D), as the backbone gave them
    support: "Tensor"  # (ways, shots, D), normalized
    query: "Tensor"  # (M, D), normalized
    targets: "Tensor"  # (M,)


@dataclass(frozen=True)
class EpisodicMethod(TrainingMethod):
    """A method that learns from one episode a step. Its head is kept, for stage two."""

    episodic = True
    section = "meta"
    rule: ClassVar[str] = "centroid"  # one of those in analyze/methods/heads.py

    def learned(self, temperature: float) -> dict[str, float]:
        """The numbers that it learns beside the backbone, with their first values."""
        return {}

    def head(self, head: Head, learned: dict[str, "Tensor"]) -> Head:
        """`head`, with whatever else its rule reads."""
        return head

    def loss(self, episode: Episode) -> Figures:
        scores = head_scores(episode.head, episode.support, episode.query)
        return classified(scores, episode.targets)


def classified(scores: "Tensor", targets: "Tensor", smoothing: float = 0.0) -> Figures:
    """Cross-entropy, which is Eq. 4 of Fei et al. with ψ from Eq. 2, and accuracy in percent."""
    from torch.nn.functional import cross_entropy

    return {
        "loss": cross_entropy(scores, targets, label_smoothing=smoothing),
        "accuracy": 100 * (scores.argmax(1) == targets).float().mean(),
    }
