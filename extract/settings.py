"""The settings of a training run. `docs/recipes.md` explains each."""

from dataclasses import dataclass, fields
from typing import Literal, NamedTuple

from ..data.errors import InputError, choose, listed


class Method(NamedTuple):
    norms: tuple[str, ...]
    reads: tuple[str, ...]  # the settings that only some methods read
    description: str


METHODS = {
    "pretrain": Method(("none",), (), "classification of the training classes"),
    "protonet": Method(("none", "l2", "cs_l2", "zn"), (), "Prototypical Networks (Snell 2017)"),
    "imp": Method(("none", "zn"), ("alpha",), "Infinite Mixture Prototypes (Allen 2019)"),
    "iept": Method(("none", "zn"), ("per_view",), "IEPT†: ProtoNet on four joined rotations"),
    "sen": Method(("none",), ("epsilon",), "ProtoNet with the SEN dissimilarity (Nguyen 2020)"),
    "ring": Method(("none",), ("ring_weight",), "ProtoNet with Ring loss (Zheng 2018)"),
}


def method_and_norm(method: str, norm: str) -> tuple[str, str]:
    method = choose("method", method, METHODS)
    norm = choose(f"normalization for {method}:", norm, METHODS[method].norms, {"un": "none"})
    return method, norm


_POSITIVE = (
    "lr batch_size episodes ways shots queries val_every val_episodes val_queries temperature "
    "alpha min_area head_lr_factor muon_lr"
)


@dataclass(frozen=True)
class Settings:
    """What pre-training and episodic training share."""

    epochs: int = 90
    optimizer: Literal["sgd", "adam", "muon"] = "adam"
    lr: float = 1e-3
    muon_lr: float = 0.02
    momentum: float = 0.9
    nesterov: bool = False
    weight_decay: float = 0.0
    schedule: Literal["step", "linear"] = "step"
    drops: tuple[int, ...] = ()
    halve_every: int = 0
    precision: Literal["float32", "bfloat16", "auto"] = "float32"
    preprocess: str = "auto"
    val_preprocess: str = ""
    crop: Literal["none", "resized", "pad"] = "none"
    min_area: float = 0.08
    pad: int = 8
    flip: bool = False
    jitter: float = 0.0
    select: Literal["best", "last"] = "best"
    val_every: int = 1
    val_all_after: int = 0
    val_episodes: int = 600
    val_ways: int | Literal["all"] = 5
    val_queries: int = 15
    val_images: int = 0

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            positive = field.name in _POSITIVE.split()
            if isinstance(value, int | float) and not (value > 0 if positive else value >= 0):
                bound = "above 0" if positive else "0 or more"
                raise InputError(f"The setting {field.name} is {value}. Make it {bound}.")
        if max(self.jitter, self.min_area, self.momentum) > 1:
            raise InputError("jitter, min_area and momentum are fractions. Make them 1 or less.")

    def image_sizes(self, full: int) -> list[int]:
        """The side of the training images in each epoch."""
        return [full] * self.epochs

    def work(self, full: int) -> list[float]:
        """What each epoch costs, if one on images of side `full` costs 1."""
        return [(size / full) ** 2 for size in self.image_sizes(full)]


@dataclass(frozen=True)
class Pretraining(Settings):
    batch_size: int = 128
    batches: int = 0
    label_smoothing: float = 0.0
    sizes: tuple[int, ...] = ()
    size_epochs: tuple[int, ...] = ()
    val_norm: Literal["none", "l2", "cl2n", "cs_l2", "zn"] = "l2"
    val_mean_images: int = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.sizes) != len(self.size_epochs) or min(self.sizes, default=16) < 16:
            raise InputError(
                f"sizes is [{listed(self.sizes)}] and size_epochs is [{listed(self.size_epochs)}]. "
                "Give a number of epochs for each size, and sizes of 16 or more."
            )
        if self.batch_size < 2 or self.val_mean_images < 1 or self.label_smoothing > 1:
            raise InputError(
                "Make batch_size at least 2, val_mean_images at least 1, and label_smoothing at "
                "most 1."
            )

    def image_sizes(self, full: int) -> list[int]:
        stages = zip(self.sizes, self.size_epochs, strict=True)
        small = [size for size, epochs in stages for _ in range(epochs)]
        return (small + super().image_sizes(full))[: self.epochs]


@dataclass(frozen=True)
class Episodic(Settings):
    episodes: int = 100
    ways: int = 5
    queries: int = 15
    temperature: float = 32.0
    head_lr_factor: float = 1.0
    alpha: float = 1e-5
    epsilon: float = 1.0
    ring_weight: float = 0.01
    per_view: bool = False


@dataclass(frozen=True)
class Training:
    """One network to train."""

    backbone: str
    method: str
    norm: str
    shots: int | None  # None in pre-training
    seed: int
    settings: Pretraining | Episodic

    def as_json(self) -> dict[str, object]:
        """All that decides the result, and nothing that this method leaves unread."""
        unread = {name for method in METHODS.values() for name in method.reads}
        unread -= set(METHODS[self.method].reads)
        settings = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in vars(self.settings).items()
            if name not in unread
        }
        return vars(self) | {"settings": settings}
