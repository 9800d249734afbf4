"""Classification of the training classes, with the additions of EASY (Bendou et al. 2022)."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ....analyze.methods.base import parameter
from .base import BatchMethod, ClassifyingNetwork, Figures, classified

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Pretrain(BatchMethod):
    """Classification of the training classes."""

    citation = "Wang et al. 2019; Bendou et al. 2022"

    rotation: float = parameter(0.0, "The rotation loss's share of the loss.", least=0, most=1)
    mixup: float = parameter(
        0.0, "The a of the Beta(a, a) that manifold mixup draws from.", least=0
    )

    def layers(self, classes: int) -> dict[str, int]:
        layers = super().layers(classes)
        if self.rotation:
            layers["turns"] = 4
        return layers

    def loss(self, learner: ClassifyingNetwork, images: "Tensor", labels: "Tensor") -> Figures:
        figures = self._main_pass(learner, images, labels)
        if self.mixup:  # a pass of its own, on upright images
            figures["mixup_loss"] = self._mixed_pass(learner, images, labels)
            figures["loss"] = figures["loss"] + figures["mixup_loss"]
        return figures

    def _main_pass(
        self, learner: ClassifyingNetwork, images: "Tensor", labels: "Tensor"
    ) -> Figures:
        from ..regularizers import turn_quarters

        if not self.rotation:
            return learner.class_loss(learner.features(images), images, labels)
        images, turns = turn_quarters(images)
        features = learner.features(images)
        figures = learner.class_loss(features, images, labels)
        guessed = classified(learner.turns(features), turns)
        loss = (1 - self.rotation) * figures["loss"] + self.rotation * guessed["loss"]
        return figures | {"loss": loss, "rotation_accuracy": guessed["accuracy"]}

    def _mixed_pass(
        self, learner: ClassifyingNetwork, images: "Tensor", labels: "Tensor"
    ) -> "Tensor":
        from ..regularizers import draw_mixup, mixing

        stage, share = draw_mixup(learner.backbone, self.mixup)
        with mixing(learner.backbone, stage, share):
            scores = learner.linear(learner.features(images))
        own = classified(scores, labels, learner.label_smoothing)["loss"]
        partners = classified(scores, labels.roll(1), learner.label_smoothing)["loss"]
        return share * own + (1 - share) * partners
