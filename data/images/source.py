"""What the reader of one form of a data set hands over."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

Box = tuple[float, float, float, float]  # left, top, right, bottom
Picture = str | bytes | np.ndarray | Image.Image  # a path, a file's bytes, or (H, W, 3) RGB pixels


class Entry(NamedTuple):
    """One image that is not yet decoded, with what its source says of it."""

    split: str | None  # None when the benchmark's class list decides
    label: str | None
    id: str
    image: Picture
    box: Box | None = None  # the part of the image that counts
    support: bool | None = None  # meta-iNat fixes which images are supports

    @property
    def path(self) -> str | None:
        """The image's file, if it has one of its own."""
        return self.image if isinstance(self.image, str) else None


@dataclass(frozen=True)
class Source:
    """The images of a data set, as they lie on disk."""

    form: str
    files: list[str]  # all that `entries` reads; if none has changed, the cache holds
    entries: Callable[[], Iterator[Entry]]
    side: int | None = None  # squash every image to this size
    rotations: bool = False  # each quarter turn of a class is a class of its own
    settings: str = ""  # anything else that the entries depend on
