"""What is optimized: a backbone, and the parameters that its method declares."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import torch
from torch import Tensor, nn

from ...analyze.methods.heads import head_normalize, rule_of
from ...common.errors import InputError
from ...data.features.featureset import Head
from ..forward import encode
from ..settings import Episodic, Pretraining, Training
from .methods.base import BatchMethod, Episode, EpisodicMethod, Figures, classified
from .regularizers import distillation_loss


class Learner(nn.Module):
    """`forward(images, labels)` gives the method's loss, and other figures to log."""

    def __init__(self, backbone: nn.Module, bfloat16: bool) -> None:
        super().__init__()
        self.backbone, self.mixed_precision = backbone, bfloat16

    def features(self, images: Tensor, views: int = 1) -> Tensor:
        # Only the backbone runs in bfloat16: distances need float32's digits.
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.mixed_precision):
            return encode(self.backbone, images, views)

    def head(self) -> Head | None:
        return None


class Classifier(Learner):
    """A linear layer over the training classes (SimpleShot, section 2), and any others."""

    linear: nn.Linear
    turns: nn.Linear

    def __init__(
        self, backbone: nn.Module, bfloat16: bool, size: int, training: Training, classes: int
    ) -> None:
        super().__init__(backbone, bfloat16)
        method, settings = training.entry, training.settings
        assert isinstance(method, BatchMethod)
        assert isinstance(settings, Pretraining)
        self.method, self.settings = method, settings
        for name, outputs in method.layers(classes).items():
            self.add_module(name, nn.Linear(size, outputs))
        # Its `scores`, as a module here would be trained and saved with this one.
        self.teacher: Callable[[Tensor], Tensor] | None = None

    def scores(self, images: Tensor) -> Tensor:
        return self.linear(self.features(images))

    def class_loss(self, features: Tensor, images: Tensor, labels: Tensor) -> Figures:
        """Cross-entropy. With a teacher, the share `distill` goes to agreeing with it."""
        scores, settings = self.linear(features), self.settings
        figures = classified(scores, labels, settings.label_smoothing)
        if self.teacher is None:
            return figures
        gap = distillation_loss(scores, self.teacher(images), settings.distill_temperature)
        loss = (1 - settings.distill) * figures["loss"] + settings.distill * gap
        return figures | {"loss": loss, "distill_loss": gap}

    def forward(self, images: Tensor, labels: Tensor) -> Figures:
        return self.method.loss(self, images, labels)


class MetaLearner(Learner):
    """A batch is one episode: class by class, supports first."""

    def __init__(self, backbone: nn.Module, bfloat16: bool, size: int, training: Training) -> None:
        super().__init__(backbone, bfloat16)
        method, settings = training.entry, training.settings
        assert isinstance(method, EpisodicMethod)
        assert isinstance(settings, Episodic)
        assert training.shots is not None
        self.method, self.settings = method, settings
        self.fixed = Head(
            training.method, training.norm, training.shots, settings.temperature, method.views
        )
        self.learned = nn.ParameterDict()
        if training.norm == "zn":
            self.learned["weight"] = torch.ones(size * method.views)
            # β cancels in every distance. Learning it would only let Adam amplify rounding noise.
            self.bias = nn.Buffer(torch.zeros(size * method.views))
        for name, value in method.learned(settings.temperature).items():
            self.learned[name] = torch.tensor(float(value))
        if not self._name_implies_rule():
            self.fixed = replace(self.fixed, rule=method.rule)

    def _name_implies_rule(self) -> bool:
        with suppress(InputError):
            return rule_of(self.head()) == self.method.rule
        return False

    def head(self) -> Head:
        head = self.fixed
        if head.norm == "zn":
            head = replace(head, weight=self.learned["weight"], bias=self.bias)
        return self.method.head(head, dict(self.learned))

    def forward(self, images: Tensor, labels: Tensor) -> Figures:
        head, ways = self.head(), self.settings.ways
        features = self.features(images, head.views)
        classes = head_normalize(head, features).unflatten(0, (ways, -1))
        support, query = classes[:, : head.shots], classes[:, head.shots :].flatten(0, 1)
        targets = torch.arange(len(query), device=labels.device) // self.settings.queries
        return self.method.loss(
            Episode(head, dict(self.learned), features, support, query, targets)
        )
