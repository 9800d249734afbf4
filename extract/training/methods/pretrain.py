"""Classification of the training classes, with the additions of EASY (Bendou et al. 2022)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ....analyze.methods.base import parameter
from .base import BatchMethod, Figures, classified

if TYPE_CHECKING:
    from torch import Tensor

    from ..learners import Classifier


@dataclass(frozen=True)
class Pretrain(BatchMethod):
    """Classification of the training classes."""

    citation = "Wang et al. 2019; Bendou et al. 2022"

    rotation: float = parameter(0.0, least=0, most=1)  # the rotation loss's share
    mixup: float = parameter(0.0, least=0)  # a, of the Beta(a, a) that manifold mixup draws from

    def layers(self, classes: int) -> dict[str, int]:
        return super().layers(classes) | ({"turns": 4} if self.rotation else {})

    def loss(self, learner: "Classifier", images: "Tensor", labels: "Tensor") -> Figures:
        figures = self._pass(learner, images, labels)
        if self.mixup:  # a pass of its own, on upright images
            figures["mixup_loss"] = self._mixed_pass(learner, images, labels)
            figures["loss"] = figures["loss"] + figures["mixup_loss"]
        return figures

    def _pass(self, learner: "Classifier", images: "Tensor", labels: "Tensor") -> Figures:
        from ..regularizers import turn_quarters

        if not self.rotation:
            return learner.class_loss(learner.features(images), images, labels)
        images, turns = turn_quarters(images)
        features = learner.features(images)
        figures = learner.class_loss(features, images, labels)
        guessed = classified(learner.turns(features), turns)
        loss = (1 - self.rotation) * figures["loss"] + self.rotation * guessed["loss"]
        return figures | {"loss": loss, "rotation_accuracy": guessed["accuracy"]}

    def _mixed_pass(self, learner: "Classifier", images: "Tensor", labels: "Tensor") -> "Tensor":
        from ..regularizers import draw_mixup, mixing

        stage, share = draw_mixup(learner.backbone, self.mixup)
        with mixing(learner.backbone, stage, share):
            scores = learner.linear(learner.features(images))
        smoothing = learner.settings.label_smoothing
        own, other = (classified(scores, y, smoothing)["loss"] for y in (labels, labels.roll(1)))
        return share * own + (1 - share) * other
