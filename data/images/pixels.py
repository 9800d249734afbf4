"""Images of one size, as a network takes them."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...common.progress import track
from ...common.resources import free_cores, prefetch


class View(NamedTuple):
    """The evaluation view: scale the shorter side to `resize`, then cut out the centre."""

    size: int
    resize: int
    interpolation: str = "bilinear"
    squash: bool = False  # scale both sides to `resize`
    rounds_down: bool = False  # an odd margin is halved as transformers does, not as torchvision

    @property
    def key(self) -> tuple[object, ...]:
        """What names its file in the image cache."""
        return self if self.rounds_down else self[:-1]

    def of(self, picture: Image.Image) -> np.ndarray:
        """The view's (size, size, 3) pixels."""
        sides = (1, 1) if self.squash else picture.size
        width, height = (int(self.resize * side / min(sides)) for side in sides)
        picture = picture.resize((width, height), Image.Resampling[self.interpolation.upper()])
        rounded = math.floor if self.rounds_down else round
        left = rounded((width - self.size) / 2)
        top = rounded((height - self.size) / 2)
        return np.asarray(picture.crop((left, top, left + self.size, top + self.size)))


@dataclass(frozen=True)
class Pixels:
    """Images of one size, read on demand."""

    count: int
    take: Callable[[np.ndarray], np.ndarray]  # positions → a new uint8 (n, H, W, 3) array
    largest_block: int | None = None  # for images so slow to read that every core should share

    def subset(self, positions: np.ndarray) -> "Pixels":
        return replace(self, count=len(positions), take=lambda some: self.take(positions[some]))

    def blocks(self, size: int, description: str) -> Iterator[np.ndarray]:
        """All images in order, up to `size` at a time, read ahead on threads under a bar."""
        size = min(size, self.largest_block or size)
        blocks = np.split(np.arange(self.count), range(size, self.count, size))
        return track(prefetch(self.take, blocks, free_cores()), description, len(blocks))
