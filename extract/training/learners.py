"""What is optimized: a backbone, and the parameters that its method declares."""

from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor, nn

from ...analyze.methods.heads import head_normalize, rule_of
from ...common.errors import InputError
from ...data.features.featureset import Head
from ..forward import duplicate, encode
from ..settings import Episodic, Pretraining, Training
from ..tensor_files import State
from .methods.base import BatchMethod, Episode, EpisodicMethod, Figures, classified
from .regularizers import distillation_loss


class Learner(nn.Module):
    """A module whose `forward(images, labels)` gives a method's loss, and other figures to log."""

    def __init__(self, backbone: nn.Module, bfloat16: bool) -> None:
        super().__init__()
        self.backbone = backbone
        self.mixed_precision = bfloat16

    def features(self, images: Tensor, rotations: int = 1) -> Tensor:
        # Only the backbone runs in bfloat16: distances need float32's digits.
        with torch.autocast(images.device.type, torch.bfloat16, enabled=self.mixed_precision):
            return encode(self.backbone, images, rotations)

    def head(self) -> Head | None:
        """What is kept beside the backbone, if anything."""
        return None

    def head_parameters(self) -> list[nn.Parameter]:
        """All parameters but the backbone's."""
        named = self.named_parameters()
        return [weight for name, weight in named if not name.startswith("backbone.")]

    def head_options(self) -> dict[str, float]:
        """The optimizer's options in which those parameters differ from the backbone's."""
        return {}

    def snapshot(self) -> State:
        """A copy of the weights, on the CPU."""
        return {name: tensor.cpu().clone() for name, tensor in self.state_dict().items()}


class BatchLearner(Learner):
    """A backbone under a linear layer over the training classes (SimpleShot, section 2)."""

    # The layers that the method asks for.
    linear: nn.Linear
    turns: nn.Linear

    def __init__(
        self,
        backbone: nn.Module,
        training: Training,
        *,
        feature_size: int,
        classes: int,
        bfloat16: bool = False,
    ) -> None:
        super().__init__(backbone, bfloat16)
        method = training.build_method()
        assert isinstance(method, BatchMethod)
        assert isinstance(training.settings, Pretraining)
        self.method = method
        self.settings = training.settings
        self.label_smoothing = training.settings.label_smoothing
        for name, outputs in method.layers(classes).items():
            self.add_module(name, nn.Linear(feature_size, outputs))
        # The teacher's `scores`. A whole module here would be trained and saved with this one.
        self.teacher: Callable[[Tensor], Tensor] | None = None

    def scores(self, images: Tensor) -> Tensor:
        return self.linear(self.features(images))

    def appoint_teacher(self, weights: State) -> None:
        """From now on, also learn from a frozen copy of this learner that has these weights."""
        self.teacher = None  # or the copy would hold the last teacher too
        teacher = duplicate(self).eval().requires_grad_(False)
        teacher.load_state_dict(weights)
        self.teacher = teacher.scores

    def class_loss(self, features: Tensor, images: Tensor, labels: Tensor) -> Figures:
        """Cross-entropy. With a teacher, the share `distill` goes to agreeing with it."""
        scores = self.linear(features)
        figures = classified(scores, labels, self.label_smoothing)
        if self.teacher is None:
            return figures
        share = self.settings.distill
        gap = distillation_loss(scores, self.teacher(images), self.settings.distill_temperature)
        return figures | {"loss": (1 - share) * figures["loss"] + share * gap, "distill_loss": gap}

    def forward(self, images: Tensor, labels: Tensor) -> Figures:
        return self.method.loss(self, images, labels)


class EpisodeLearner(Learner):
    """A backbone under a few-shot head. A batch is one episode: class by class, supports first."""

    def __init__(
        self, backbone: nn.Module, training: Training, *, feature_size: int, bfloat16: bool = False
    ) -> None:
        super().__init__(backbone, bfloat16)
        method, settings = training.build_method(), training.settings
        assert isinstance(method, EpisodicMethod)
        assert isinstance(settings, Episodic)
        assert training.shots is not None
        self.method = method
        self.settings = settings
        self.bare_head = Head(
            method=training.method,
            norm=training.norm,
            shots=training.shots,
            temperature=settings.temperature,
            views=method.views,
        )
        self.learned = nn.ParameterDict()
        if training.norm == "zn":
            self.learned["weight"] = torch.ones(feature_size * method.views)
            # β cancels in every distance. Learning it would only let Adam amplify rounding noise.
            self.bias = nn.Buffer(torch.zeros(feature_size * method.views))
        for name, value in method.learned(settings.temperature).items():
            self.learned[name] = torch.tensor(float(value))
        if not self._name_implies_rule():
            self.bare_head = replace(self.bare_head, rule=method.rule)

    def _name_implies_rule(self) -> bool:
        """Whether stage two knows how to score this method's head from its name alone."""
        try:
            return rule_of(self.head()) == self.method.rule
        except InputError:
            return False

    def head(self) -> Head:
        head = self.bare_head
        if head.norm == "zn":
            head = replace(head, weight=self.learned["weight"], bias=self.bias)
        return self.method.head(head, dict(self.learned))

    def head_options(self) -> dict[str, float]:
        return {"lr": self.settings.lr * self.settings.head_lr_factor, "weight_decay": 0.0}

    def forward(self, images: Tensor, labels: Tensor) -> Figures:
        head = self.head()
        features = self.features(images, head.views)
        by_class = head_normalize(head, features).unflatten(0, (self.settings.ways, -1))
        support = by_class[:, : head.shots]
        query = by_class[:, head.shots :].flatten(0, 1)
        episode = Episode(
            head=head,
            learned=dict(self.learned),
            features=features,
            support=support,
            query=query,
            targets=torch.arange(len(query), device=labels.device) // self.settings.queries,
        )
        return self.method.loss(episode)
