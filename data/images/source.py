"""What a reader of one form of a data set hands over, and how its images are decoded."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

Box = tuple[float, float, float, float]  # left, top, right, bottom


class Entry(NamedTuple):
    split: str | None  # None when the benchmark's class list decides
    label: str | None
    id: str
    image: str | bytes | np.ndarray  # a path, a file's bytes, or (H, W, 3) RGB pixels
    box: Box | None = None
    support: bool | None = None  # meta-iNat fixes which images are supports


@dataclass(frozen=True)
class Source:
    form: str
    files: list[str]  # all that `entries` reads; if none has changed, the cache holds
    entries: Callable[[], Iterator[Entry]]
    side: int | None = None  # squash every image to this size
    rotations: bool = False  # each quarter turn of a class is a class of its own
    settings: str = ""  # anything else that the entries depend on


def decode(image: str | bytes | np.ndarray, box: Box | None, upright: bool) -> Image.Image:
    """An 8-bit RGB image. `upright` applies the EXIF orientation, which the papers ignore."""
    if isinstance(image, np.ndarray):
        return Image.fromarray(image).convert("RGB")
    content = image if isinstance(image, bytes) else Path(image).read_bytes()
    picture: Image.Image = Image.open(io.BytesIO(content))
    if upright:
        picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I"):
        # Pillow's conversion clips 16-bit grey at 255 where it should scale.
        picture = Image.fromarray((np.asarray(picture) / 257).round().clip(0, 255).astype("u1"))
    if picture.has_transparency_data:
        # The colour under a transparent pixel is arbitrary; viewers show white.
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    picture = picture.convert("RGB")
    return picture.crop(box) if box else picture


class View(NamedTuple):
    """The evaluation view: scale the shorter side to `resize`, then cut out the centre."""

    size: int
    resize: int
    interpolation: str = "bilinear"
    squash: bool = False  # scale both sides to `resize`

    def of(self, picture: Image.Image) -> np.ndarray:
        # The roundings are those of torchvision's Resize and CenterCrop.
        sides = (1, 1) if self.squash else picture.size
        width, height = (int(self.resize * side / min(sides)) for side in sides)
        picture = picture.resize((width, height), Image.Resampling[self.interpolation.upper()])
        left, top = round((width - self.size) / 2), round((height - self.size) / 2)
        return np.asarray(picture.crop((left, top, left + self.size, top + self.size)))
