"""The settings of a training. Each is also a key in its section of a recipe."""

import math
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self, TypeVar

from pydantic import ConfigDict, Field, NonNegativeInt, create_model, model_validator

from ..common.errors import InputError, choose, listed
from ..common.options import Options, option
from . import upgrade
from .training.methods import METHODS
from .training.methods.base import TrainingMethod


class Settings(Options):
    """What pre-training and episodic training share.

    A default is frozen once it is released, because stored keys leave it out (see
    `Training.stamp`). A recipe sets any better value. The order of the fields names the folders of
    a recipe's candidates, so it is frozen too.
    """

    model_config = ConfigDict(allow_inf_nan=False)
    section: ClassVar[str]  # of a recipe

    epochs: int = option(90, "The number of epochs. 0 keeps the initial weights.", ge=0)
    optimizer: Literal["sgd", "adam", "muon"] = option("adam", "Adam's weight decay is coupled.")
    lr: float = option(1e-3, "The initial learning rate.", gt=0)
    muon_lr: float = option(0.02, "Muon's rate for the filters. AdamW takes the rest.", gt=0)
    momentum: float = option(0.9, "The momentum of SGD and Muon.", ge=0, le=1)
    nesterov: bool = option(False, "Give SGD Nesterov's momentum.")
    weight_decay: float = option(0.0, "The weight decay.", ge=0)
    schedule: Literal["step", "linear", "cosine"] = option("step", "How the learning rate falls.")
    drops: tuple[int, ...] = option((), "The epochs, from 0, at which `step` divides it by 10.")
    halve_every: int = option(0, "The number of epochs after which `step` halves it.", ge=0)
    precision: Literal["float32", "bfloat16", "auto"] = option(
        "float32", "The backbone's arithmetic. auto is bfloat16 where the hardware has it."
    )
    preprocess: str = option("auto", "How images are prepared: see `hubless list preprocessing`.")
    val_preprocess: str = option("", "How validation images are prepared, if that differs.")
    crop: Literal["none", "resized", "pad"] = option("none", "The kind of random crop.")
    min_area: float = option(0.08, "The least share of the image in a resized crop.", gt=0, le=1)
    pad: int = option(8, "The black pixels on each side that `pad` crops from.", ge=0)
    flip: bool = option(False, "Mirror half of the images.")
    jitter: float = option(0.0, "Vary brightness, contrast and saturation this much.", ge=0, le=1)
    select: Literal["best", "last"] = option("best", "Which epoch is kept.")
    val_every: int = option(1, "The number of epochs between validations.", ge=1)
    val_all_after: int = option(0, "Validate after every epoch past this one.", ge=0)
    val_episodes: int = option(600, "The number of validation episodes.", ge=1)
    val_ways: NonNegativeInt | Literal["all"] = option(5, "The classes of a validation episode.")
    val_queries: int = option(15, "The queries of each class in a validation episode.", ge=1)
    val_images: int = option(0, "Validate on only this many images of each class.", ge=0)
    cycles: int = option(1, "The number of cosine cycles within the epochs.", ge=1)
    cycle_decay: float = option(0.9, "Each cycle's rate, as a multiple of the last one's.", gt=0)
    deterministic: bool = option(False, "On a GPU, use repeatable kernels, not the fastest.")

    @model_validator(mode="after")
    def _check_cycles(self) -> Self:
        if self.schedule != "cosine":
            self._refuse_changed("cycles", without="schedule = cosine")
        if self.cycles == 1:
            self._refuse_changed("cycle_decay", without="cycles above 1")
        return self

    def _refuse_changed(self, name: str, without: str) -> None:
        if self.is_changed(name):
            raise InputError(
                f"The setting {name} has no effect without {without}. Set that too, or set "
                f"{name} to {type(self).model_fields[name].default}."
            )

    def is_changed(self, name: str) -> bool:
        """Whether a setting differs from its default."""
        return bool(getattr(self, name) != type(self).model_fields[name].default)

    @property
    def total_epochs(self) -> int:
        """The epochs of all generations together."""
        return self.epochs

    def cycle(self, epoch: int) -> tuple[int, range]:
        """The number of `epoch`'s cycle, and its epochs, all from 0 and within one generation."""
        cycles = min(self.cycles, self.epochs)
        number = epoch * cycles // self.epochs
        start = math.ceil(number * self.epochs / cycles)
        stop = math.ceil((number + 1) * self.epochs / cycles)
        return number, range(start, stop)

    def image_sizes(self, full: int) -> list[int]:
        """The side of the training images in each epoch."""
        return [full] * self.epochs

    def work(self, full: int) -> list[float]:
        """What each epoch costs, if one on images of side `full` costs 1."""
        return [(size / full) ** 2 for size in self.image_sizes(full)]


SomeSettings = TypeVar("SomeSettings", bound=Settings)


def _methods_of(section: str) -> list[type[TrainingMethod]]:
    return [method for method in METHODS.values() if method.section == section]


def _with_method_parameters(kind: type[SomeSettings]) -> type[SomeSettings]:
    """Add the parameters of the section's methods as settings, so that recipes can set them."""
    fields: dict[str, Any] = {}
    for method in _methods_of(kind.section):
        for name, declared in method.parameters().items():
            if name in kind.model_fields or name in fields:
                raise TypeError(f"{method.__name__}'s {name} is another setting's name.")
            fields[name] = (declared.annotation, option(declared.default, declared.help))
    return create_model(
        kind.__name__, __base__=kind, __module__=__name__, __doc__=kind.__doc__, **fields
    )


@_with_method_parameters
class Pretraining(Settings):
    """The settings of a method that learns from batches."""

    section: ClassVar[str] = "pretrain"

    batch_size: int = option(128, "The number of images in a batch.", ge=2)
    batches: int = option(0, "Cut each epoch short after this many batches.", ge=0)
    label_smoothing: float = option(0.0, "The cross-entropy's label smoothing.", ge=0, le=1)
    sizes: tuple[Annotated[int, Field(ge=16)], ...] = option(
        (), "Smaller sides for the images of the first epochs."
    )
    size_epochs: tuple[int, ...] = option((), "The number of epochs at each of those sizes.")
    val_norm: Literal["none", "l2", "cl2n", "cs_l2", "zn"] = option(
        "l2", "The normalization under which 1-shot accuracy selects the epoch."
    )
    val_mean_images: int = option(2000, "The training images behind cl2n's mean.", ge=1)
    generations: int = option(1, "Train this many times, taught by the best network so far.", ge=1)
    distill: float = option(0.5, "The teacher's share of the class loss.", ge=0, le=1)
    distill_temperature: float = option(4.0, "The temperature of the teacher's softmax.", gt=0)

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        if len(self.sizes) != len(self.size_epochs):
            raise InputError(
                f"sizes is [{listed(self.sizes)}] and size_epochs is [{listed(self.size_epochs)}]. "
                "Give a number of epochs for each size."
            )
        return self

    @model_validator(mode="after")
    def _check_distillation(self) -> Self:
        if self.generations == 1:
            self._refuse_changed("distill", without="generations above 1")
            self._refuse_changed("distill_temperature", without="generations above 1")
        return self

    @property
    def total_epochs(self) -> int:
        return self.epochs * self.generations

    def image_sizes(self, full: int) -> list[int]:
        sizes = []
        for size, epochs in zip(self.sizes, self.size_epochs, strict=True):
            sizes += [size] * epochs
        sizes += [full] * self.epochs
        return sizes[: self.epochs] * self.generations


@_with_method_parameters
class Episodic(Settings):
    """The settings of a method that learns from episodes."""

    section: ClassVar[str] = "meta"

    episodes: int = option(100, "The number of episodes in an epoch.", ge=1)
    ways: int = option(5, "The number of classes in an episode.", ge=1)
    queries: int = option(15, "The number of queries of each class.", ge=1)
    temperature: float = option(32.0, "What the squared distances are divided by.", gt=0)
    head_lr_factor: float = option(1.0, "The head's rate, as a multiple of the backbone's.", gt=0)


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
        """The inverse of `as_json` and of `stamp`. Settings left out take their defaults."""
        kind = Episodic if METHODS.find(described["method"]).episodic else Pretraining
        arguments: dict[str, Any] = described | {"settings": kind.checked(**described["settings"])}
        return cls(**arguments)

    @property
    def episodic(self) -> bool:
        return METHODS[self.method].episodic

    @property
    def rotations(self) -> int:
        """The number of quarter turns of an image whose features are joined."""
        return METHODS[self.method].views

    def build_method(self) -> TrainingMethod:
        """The method, with its parameters taken from the settings."""
        kind = METHODS[self.method]
        return kind(**{name: getattr(self.settings, name) for name in kind.parameters()})

    def as_json(self) -> dict[str, Any]:
        """All that decides the result, and no parameter of another method."""
        methods = _methods_of(self.settings.section)
        unread = {name for method in methods for name in method.parameters()}
        unread -= set(METHODS[self.method].parameters())
        settings = self.settings.model_dump(mode="json", exclude=unread)
        return vars(self) | {"settings": settings}

    def stamp(self) -> dict[str, Any]:
        """The training as keys and stored files name it.

        It is `as_json` without the later settings that are at their defaults, so adding a setting
        leaves every stored training valid.
        """
        described = self.as_json()
        always = upgrade.first_settings(self.settings.section)
        settings = {
            name: value
            for name, value in described["settings"].items()
            if name in always or self.settings.is_changed(name)
        }
        return described | {"settings": settings}


def method_and_norm(method: str, norm: str) -> tuple[str, str]:
    """The registry's spellings of a training method, and of a normalization that it can use."""
    if "(" in method:
        raise InputError(
            f"A training method's parameters are settings, so {method} isn't a name. Give the name "
            "alone, and each parameter as --set KEY=VALUE or in the recipe."
        )
    method = choose("method", method, METHODS)
    norm = choose(f"normalization for {method}:", norm, METHODS[method].norms, {"un": "none"})
    return method, norm
