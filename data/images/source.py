"""What a reader of one form of a data set hands over, and how its images are decoded."""

import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

Box = tuple[float, float, float, float]  # left, top, right, bottom
Picture = str | bytes | np.ndarray | Image.Image  # a path, a file's bytes, or (H, W, 3) RGB pixels


class Entry(NamedTuple):
    split: str | None  # None when the benchmark's class list decides
    label: str | None
    id: str
    image: Picture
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


def decode(image: Picture, box: Box | None, upright: bool) -> Image.Image:
    """An 8-bit RGB image. `upright` applies the EXIF orientation, which the papers ignore."""
    if isinstance(image, np.ndarray):
        return Image.fromarray(image).convert("RGB")
    if isinstance(image, Image.Image):
        picture = image  # all that follows makes copies
    else:
        content = image if isinstance(image, bytes) else Path(image).read_bytes()
        picture = Image.open(io.BytesIO(content))
    if upright:
        picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        picture = Image.fromarray(_eight_bits(np.asarray(picture)))
    if picture.has_transparency_data:
        # The colour under a transparent pixel is arbitrary; viewers show white.
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    picture = picture.convert("RGB")
    return picture.crop(box) if box else picture


def _eight_bits(grey: np.ndarray) -> np.ndarray:
    """Pillow's conversion clips 16-bit grey at 255, and leaves floats from 0 to 1 black."""
    low, high = grey.min(), grey.max()
    if grey.dtype.kind != "f":
        if not (low >= 0 and high <= 65535):
            raise ValueError(f"integers from {low} to {high}: scale them to 8 or 16 bits")
        return (grey / 257).round().astype(np.uint8)
    # Resampling overshoots a little. Floats up to 255 are cut to integers, as Pillow does.
    if low >= -0.25 and high <= 1.25:
        return (grey * 255).round().clip(0, 255).astype(np.uint8)
    if low >= -0.25 and high < 256 and high >= 16:
        return grey.clip(0, 255).astype(np.uint8)
    raise ValueError(f"floats from {low:.3g} to {high:.3g}: scale them to run from 0 to 1")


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
