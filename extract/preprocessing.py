"""What happens to an image before a network sees it. It travels with the weights."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Protocol

from ..common.errors import choose
from ..data.images.benchmarks import BENCHMARKS
from ..data.images.source import View

_CONSTANTS: dict[str, tuple[tuple[float, ...], tuple[float, ...]]] = {
    "ImageNet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "miniImageNet": (
        (120.39586422 / 255, 115.59361427 / 255, 104.54012653 / 255),
        (70.68188272 / 255, 68.27635443 / 255, 72.54505529 / 255),
    ),
    "CIFAR": (
        (129.37731888 / 255, 124.10583864 / 255, 112.47758569 / 255),
        (68.20947949 / 255, 65.43124043 / 255, 70.45866994 / 255),
    ),
}

SIZES = (16, 2048)  # the least and the most that --size takes
MOST_VIEWS = 100


class Images(Protocol):
    """What a choice of preprocessing may depend on."""

    @property
    def name(self) -> str: ...

    @property
    def side(self) -> int | None: ...


@dataclass(frozen=True)
class Preprocess:
    size: int
    resize: int
    mean: tuple[float, ...] = _CONSTANTS["ImageNet"][0]
    std: tuple[float, ...] = _CONSTANTS["ImageNet"][1]
    bgr: bool = False  # the channels are reversed first; `mean` and `std` apply to the result
    interpolation: str = "bilinear"
    squash: bool = False
    views: int = 1  # the flips and crops over which features are averaged

    @property
    def view(self) -> View:
        return View(self.size, self.resize, self.interpolation, self.squash)

    def as_json(self) -> dict[str, Any]:
        values = asdict(self) | {"mean": list(self.mean), "std": list(self.std)}
        return {key: value for key, value in values.items() if (key, value) != ("views", 1)}

    def at(self, size: int) -> "Preprocess":
        """The same framing at another size."""
        return replace(self, size=size, resize=round(self.resize * size / self.size))

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Preprocess":
        return replace(cls(**values), mean=tuple(values["mean"]), std=tuple(values["std"]))

    def __str__(self) -> str:
        names = {constants: f"{name} constants" for name, constants in _CONSTANTS.items()}
        constants = names.get((self.mean, self.std), f"mean {self.mean}, std {self.std}")
        crop = f", centre crop {self.size}" if self.resize != self.size else ""
        views = f", {self.views} views" if self.views > 1 else ""
        return f"resize to {self.resize}{crop}, {'BGR' if self.bgr else 'RGB'}, {constants}{views}"


PREPROCESSING = {
    "feat": Preprocess(84, 92),
    "feat-resnet12": Preprocess(84, 92, *_CONSTANTS["miniImageNet"]),
    # FEAT feeds tieredImageNet's arrays as they are stored, which is BGR.
    "feat-tiered": Preprocess(84, 84, bgr=True),
    "feat-tiered-resnet12": Preprocess(84, 84, *_CONSTANTS["miniImageNet"], bgr=True),
    "simpleshot": Preprocess(84, 96),  # its "enlarge" setting
    "plain": Preprocess(84, 84),
    "cifar": Preprocess(32, 32, *_CONSTANTS["CIFAR"]),
    "cifar-84": Preprocess(84, 84, *_CONSTANTS["CIFAR"]),
    "imagenet": Preprocess(224, 256),
}


def preprocess_name(name: str) -> str:
    return choose("preprocessing", name, [*PREPROCESSING, "auto"])


def preprocess_for(name: str, dataset: Images) -> Preprocess:
    """`auto` keeps small square images as they are, and treats others as FEAT does."""
    if (name := preprocess_name(name)) != "auto":
        return PREPROCESSING[name]
    if dataset.name in ("fc100", "cifar-fs"):
        return PREPROCESSING["cifar"]
    side = BENCHMARKS[dataset.name].side if dataset.name in BENCHMARKS else dataset.side
    if side and side == dataset.side and side >= 16:  # Conv4 halves an image four times
        return Preprocess(side, side)
    return PREPROCESSING["feat"]
