"""What happens to an image before a network sees it. It travels with the weights."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple, Protocol

from ..common.errors import choose
from ..data.images.benchmarks import BENCHMARKS
from ..data.images.pixels import View

Channels = tuple[float, ...]


class Constants(NamedTuple):
    """The mean and the deviation of each channel, for pixels from 0 to 1."""

    mean: Channels
    std: Channels


_IMAGENET = Constants((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
_MINI = Constants(
    (120.39586422 / 255, 115.59361427 / 255, 104.54012653 / 255),
    (70.68188272 / 255, 68.27635443 / 255, 72.54505529 / 255),
)
_CIFAR = Constants(
    (129.37731888 / 255, 124.10583864 / 255, 112.47758569 / 255),
    (68.20947949 / 255, 65.43124043 / 255, 70.45866994 / 255),
)
_CONSTANTS_NAMES = {_IMAGENET: "ImageNet", _MINI: "miniImageNet", _CIFAR: "CIFAR"}
_SMALLEST_SIDE = 16  # Conv4 halves an image four times


class ImageCollection(Protocol):
    """A data set or some photos, as far as the choice of preprocessing depends on them."""

    @property
    def name(self) -> str: ...

    @property
    def side(self) -> int | None: ...


@dataclass(frozen=True)
class Preprocess:
    """A resize, a centre crop and a standardization of the channels."""

    size: int  # the side of the crop
    resize: int  # what the shorter side is scaled to first
    mean: Channels = _IMAGENET.mean
    std: Channels = _IMAGENET.std
    bgr: bool = False  # the channels are reversed first; `mean` and `std` apply to the result
    interpolation: str = "bilinear"
    squash: bool = False  # scale both sides to `resize`
    views: int = 1  # the flips and crops over which features are averaged
    rounds_down: bool = False  # as `View` has it

    @property
    def view(self) -> View:
        return View(self.size, self.resize, self.interpolation, self.squash, self.rounds_down)

    def as_json(self) -> dict[str, Any]:
        values = asdict(self) | {"mean": list(self.mean), "std": list(self.std)}
        if self.views == 1:
            del values["views"]
        if not self.rounds_down:
            del values["rounds_down"]
        return values

    def whole(self) -> "Preprocess":
        """The same, but with all of the image squashed into the square."""
        return replace(self, resize=self.size, squash=True, rounds_down=False)

    def at(self, size: int) -> "Preprocess":
        """The same framing at another size."""
        return replace(self, size=size, resize=round(self.resize * size / self.size))

    @classmethod
    def from_json(cls, values: dict[str, Any]) -> "Preprocess":
        return replace(cls(**values), mean=tuple(values["mean"]), std=tuple(values["std"]))

    def __str__(self) -> str:
        steps = [f"{'squash' if self.squash else 'resize'} to {self.resize}"]
        if self.resize != self.size:
            steps.append(f"centre crop {self.size}")
        steps.append("BGR" if self.bgr else "RGB")
        name = _CONSTANTS_NAMES.get(Constants(self.mean, self.std))
        steps.append(f"{name} constants" if name else f"mean {self.mean}, std {self.std}")
        if self.views > 1:
            steps.append(f"{self.views} views")
        return ", ".join(steps)


PREPROCESSING = {
    "feat": Preprocess(84, 92),
    "feat-resnet12": Preprocess(84, 92, *_MINI),
    # FEAT feeds tieredImageNet's arrays as they are stored, which is BGR.
    "feat-tiered": Preprocess(84, 84, bgr=True),
    "feat-tiered-resnet12": Preprocess(84, 84, *_MINI, bgr=True),
    "simpleshot": Preprocess(84, 96),  # its "enlarge" setting
    "plain": Preprocess(84, 84),
    "cifar": Preprocess(32, 32, *_CIFAR),
    "cifar-84": Preprocess(84, 84, *_CIFAR),
    "imagenet": Preprocess(224, 256),
}


def preprocess_name(name: str) -> str:
    return choose("preprocessing", name, [*PREPROCESSING, "auto"])


def preprocess_for(name: str, images: ImageCollection) -> Preprocess:
    """The preprocessing of this name. `auto` keeps small squares, and treats the rest as FEAT."""
    name = preprocess_name(name)
    if name != "auto":
        return PREPROCESSING[name]
    if images.name in ("fc100", "cifar-fs"):
        return PREPROCESSING["cifar"]
    side = images.side
    is_odd_copy = images.name in BENCHMARKS and side != BENCHMARKS[images.name].side
    if side and side >= _SMALLEST_SIDE and not is_odd_copy:
        return Preprocess(side, side)
    return PREPROCESSING["feat"]
