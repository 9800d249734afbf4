"""The settings of a training run. `docs/recipes.md` explains each."""

import math
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Literal, TypeVar

from ..common.errors import InputError, choose, listed
from .training.methods import METHODS
from .training.methods.base import TrainingMethod

T = TypeVar("T", bound=type)


def method_and_norm(method: str, norm: str) -> tuple[str, str]:
    if "(" in method:
        raise InputError(
            f"A training method's parameters are settings, so {method} isn't a name. Give the name "
            "alone, and each parameter as --set KEY=VALUE or in the recipe."
        )
    method = choose("method", method, METHODS)
    norm = choose(f"normalization for {method}:", norm, METHODS[method].norms, {"un": "none"})
    return method, norm


def _with_parameters(cls: T) -> T:
    """Add the parameters of the section's methods as fields, so that recipes can set them."""
    for method in METHODS.values():
        if method.section == vars(cls)["section"]:
            for name, declared in method.parameters().items():
                if getattr(cls, name, declared.default) != declared.default:
                    raise TypeError(f"{method.__name__}'s {name} is another setting's name.")
                cls.__annotations__[name] = declared.type
                setattr(cls, name, declared.default)
    return cls


_POSITIVE = (
    "lr batch_size episodes ways shots queries val_every val_episodes val_queries temperature "
    "min_area head_lr_factor muon_lr cycles cycle_decay generations distill_temperature"
)


@dataclass(frozen=True)
class Settings:
    """What pre-training and episodic training share."""

    section: ClassVar[str]  # of a recipe

    epochs: int = 90
    optimizer: Literal["sgd", "adam", "muon"] = "adam"
    lr: float = 1e-3
    muon_lr: float = 0.02
    momentum: float = 0.9
    nesterov: bool = False
    weight_decay: float = 0.0
    schedule: Literal["step", "linear", "cosine"] = "step"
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
    cycles: int = 1
    cycle_decay: float = 0.9
    deterministic: bool = False

    def __post_init__(self) -> None:
        declared = {
            name: parameter
            for method in METHODS.values()
            if method.section == self.section
            for name, parameter in method.parameters().items()
        }
        for field in fields(self):
            value = getattr(self, field.name)
            positive = field.name in _POSITIVE.split()
            if field.name in declared:
                declared[field.name].checked(f"The setting {field.name}", value)
            elif isinstance(value, int | float) and not (
                (value > 0 if positive else value >= 0) and value < math.inf
            ):
                bound = "above 0" if positive else "of 0 or more"
                raise InputError(f"The setting {field.name} is {value}. Give a number {bound}.")
        if max(self.jitter, self.min_area, self.momentum) > 1:
            raise InputError("jitter, min_area and momentum are fractions. Make them 1 or less.")
        self._only_with("cycles", self.schedule == "cosine", "schedule = cosine")
        self._only_with("cycle_decay", self.cycles > 1, "cycles above 1")

    def _only_with(self, name: str, holds: bool, condition: str) -> None:
        if not holds and getattr(self, name) != (default := getattr(type(self), name)):
            raise InputError(
                f"The setting {name} has no effect without {condition}. Set that too, or set "
                f"{name} to {default}."
            )

    @property
    def total_epochs(self) -> int:
        return self.epochs

    def cycle(self, epoch: int) -> tuple[int, range]:
        """The number of `epoch`'s cycle, and its epochs, all from 0 and within one generation."""
        cycles = min(self.cycles, self.epochs)
        number = epoch * cycles // self.epochs
        return number, range(*(math.ceil(n * self.epochs / cycles) for n in (number, number + 1)))

    def image_sizes(self, full: int) -> list[int]:
        """The side of the training images in each epoch."""
        return [full] * self.epochs

    def work(self, full: int) -> list[float]:
        """What each epoch costs, if one on images of side `full` costs 1."""
        return [(size / full) ** 2 for size in self.image_sizes(full)]


@dataclass(frozen=True)
@_with_parameters
class Pretraining(Settings):
    section = "pretrain"

    batch_size: int = 128
    batches: int = 0
    label_smoothing: float = 0.0
    sizes: tuple[int, ...] = ()
    size_epochs: tuple[int, ...] = ()
    val_norm: Literal["none", "l2", "cl2n", "cs_l2", "zn"] = "l2"
    val_mean_images: int = 2000
    generations: int = 1
    distill: float = 0.5
    distill_temperature: float = 4.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.sizes) != len(self.size_epochs) or min(self.sizes, default=16) < 16:
            raise InputError(
                f"sizes is [{listed(self.sizes)}] and size_epochs is [{listed(self.size_epochs)}]. "
                "Give a number of epochs for each size, and sizes of 16 or more."
            )
        if self.batch_size < 2 or self.val_mean_images < 1:
            raise InputError("Make batch_size at least 2, and val_mean_images at least 1.")
        if max(self.label_smoothing, self.distill) > 1:
            raise InputError("label_smoothing and distill are fractions. Make them 1 or less.")
        for name in ("distill", "distill_temperature"):
            self._only_with(name, self.generations > 1, "generations above 1")

    @property
    def total_epochs(self) -> int:
        return self.epochs * self.generations

    def image_sizes(self, full: int) -> list[int]:
        stages = zip(self.sizes, self.size_epochs, strict=True)
        small = [size for size, epochs in stages for _ in range(epochs)]
        return (small + super().image_sizes(full))[: self.epochs] * self.generations


@dataclass(frozen=True)
@_with_parameters
class Episodic(Settings):
    section = "meta"

    episodes: int = 100
    ways: int = 5
    queries: int = 15
    temperature: float = 32.0
    head_lr_factor: float = 1.0


@dataclass(frozen=True)
class Training:
    """One network to train."""

    backbone: str
    method: str
    norm: str
    shots: int | None  # None in pre-training
    seed: int
    settings: Pretraining | Episodic

    @classmethod
    def from_json(cls, described: dict[str, Any]) -> "Training":
        """Settings that are left out take their defaults."""
        values: dict[str, Any] = {
            k: tuple(v) if isinstance(v, list) else v for k, v in described["settings"].items()
        }
        kind = Episodic if METHODS.find(described["method"]).episodic else Pretraining
        arguments: dict[str, Any] = described | {"settings": kind(**values)}
        return cls(**arguments)

    @property
    def entry(self) -> TrainingMethod:
        """The method as a value, with its parameters."""
        kind = METHODS[self.method]
        return kind(**{name: getattr(self.settings, name) for name in kind.parameters()})

    def as_json(self) -> dict[str, Any]:
        """All that decides the result, and nothing that this method leaves unread."""
        rivals = [method for method in METHODS.values() if method.section == self.settings.section]
        unread = {name for method in rivals for name in method.parameters()}
        unread -= set(METHODS[self.method].parameters())
        settings = {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in vars(self.settings).items()
            if name not in unread
        }
        return vars(self) | {"settings": settings}
