"""What each method optimizes: a backbone, the method's own parameters, and a loss."""

import math
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ...analyze.methods import equations
from ...data.features.featureset import Head
from ..forward import encode
from ..settings import Episodic, Training


def episode_loss(scores: Tensor, targets: Tensor) -> Tensor:
    """Eq. 4 of Fei et al.: the mean of −log ψ_y over the queries, with ψ from Eq. 2."""
    return F.cross_entropy(scores, targets)


def ring_loss(features: Tensor, radius: Tensor, weight: float) -> Tensor:
    """(γ/2)·mean((‖z‖ − R)²) (Zheng et al. 2018)."""
    return weight / 2 * (features.norm(dim=-1) - radius).square().mean()


class Learner(nn.Module):
    """`forward(images, labels)` gives the loss, and other figures to log."""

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
    """A linear layer over the training classes (SimpleShot, section 2)."""

    def __init__(
        self, backbone: nn.Module, bfloat16: bool, size: int, classes: int, smoothing: float
    ) -> None:
        super().__init__(backbone, bfloat16)
        self.linear, self.smoothing = nn.Linear(size, classes), smoothing

    def forward(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        scores = self.linear(self.features(images))
        loss = F.cross_entropy(scores, labels, label_smoothing=self.smoothing)
        return {"loss": loss, "accuracy": _accuracy(scores, labels)}


class MetaLearner(Learner):
    """ProtoNet and its relatives. A batch is one episode: class by class, supports first."""

    def __init__(self, backbone: nn.Module, bfloat16: bool, size: int, training: Training) -> None:
        super().__init__(backbone, bfloat16)
        settings, method = training.settings, training.method
        assert isinstance(settings, Episodic)
        assert training.shots is not None
        self.settings = settings
        self.fixed = Head(
            method,
            training.norm,
            training.shots,
            settings.temperature,
            views=4 if method == "iept" else 1,
            per_view=method == "iept" and settings.per_view,
            alpha=settings.alpha if method == "imp" else None,
            epsilon=settings.epsilon if method == "sen" else None,
        )
        self.learned = nn.ParameterDict()
        if training.norm == "zn":
            self.learned["weight"] = torch.ones(size * self.fixed.views)
            # β cancels in every distance. Learning it would only let Adam amplify rounding noise.
            self.bias = nn.Buffer(torch.zeros(size * self.fixed.views))
        if method == "imp":  # at one shot, σ = T/2 is ProtoNet with temperature T
            self.learned["log_sigma"] = torch.tensor(math.log(settings.temperature / 2))
        if method == "ring":
            self.learned["radius"] = torch.tensor(0.0)  # taken from the first episode

    def head(self) -> Head:
        head = self.fixed
        if head.norm == "zn":
            head = replace(head, weight=self.learned["weight"], bias=self.bias)
        if head.method == "imp":
            head = replace(head, sigma=self.learned["log_sigma"].exp())
        return head

    def forward(self, images: Tensor, labels: Tensor) -> dict[str, Tensor]:
        head, ways = self.head(), self.settings.ways
        features = self.features(images, head.views)
        episode = equations.head_normalize(head, features).unflatten(0, (ways, -1))
        support, query = episode[:, : head.shots], episode[:, head.shots :].flatten(0, 1)
        targets = torch.arange(ways, device=labels.device).repeat_interleave(self.settings.queries)
        epsilon = None
        if head.method == "sen":
            own = F.one_hot(targets, ways).bool()
            epsilon = torch.where(own, self.settings.epsilon, equations.SEN_OTHER_CLASSES)
        scores = equations.head_scores(head, support, query, epsilon)
        figures = {"loss": episode_loss(scores, targets), "accuracy": _accuracy(scores, targets)}
        if head.method == "ring":
            radius = self.learned["radius"]
            if radius == 0:
                radius.data.copy_(features.detach().norm(dim=-1).mean())
            figures["loss"] += ring_loss(features, radius, self.settings.ring_weight)
        if head.method == "imp":
            _, exist = equations.imp_clusters(support, head.sigma, self.settings.alpha)
            figures["clusters"] = exist.sum()
        return figures


def _accuracy(scores: Tensor, labels: Tensor) -> Tensor:
    return 100 * (scores.argmax(1) == labels).float().mean()
