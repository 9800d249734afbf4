"""Training batches. Each image has its own random draw, made before any worker sees it."""

import math
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...data.images.split import ImageSplit
from ..devices import constant
from ..forward import standardize
from ..preprocessing import Preprocess
from ..settings import Settings

_ATTEMPTS = 10  # at a crop that fits, as in torchvision
_LUMA = (0.299, 0.587, 0.114)


class Draw(NamedTuple):
    """Uniform numbers in [0, 1), one row for each image."""

    positions: np.ndarray  # (B,) within the split
    shapes: np.ndarray  # (B, attempts, 2) the crop's area and aspect
    corner: np.ndarray  # (B, 2)
    flip: np.ndarray  # (B,)
    colour: np.ndarray  # (B, 3) brightness, contrast and saturation
    order: np.ndarray  # (B, 3) of those three

    @classmethod
    def make(cls, positions: np.ndarray, rng: np.random.Generator) -> "Draw":
        shapes = [(_ATTEMPTS, 2), (2,), (), (3,), (3,)]
        return cls(positions, *(rng.random((len(positions), *shape)) for shape in shapes))

    def part(self, rows: slice) -> "Draw":
        return Draw(*(column[rows] for column in self))


def resized_crops(draw: Draw, width: int, height: int, min_area: float) -> np.ndarray:
    """(B, 4) left, top, width, height: an area in [min_area, 1], an aspect in [3/4, 4/3]."""
    area = width * height * (min_area + (1 - min_area) * draw.shapes[..., 0])
    aspect = np.exp(math.log(4 / 3) * (2 * draw.shapes[..., 1] - 1))
    sides = np.sqrt(np.stack([area * aspect, area / aspect], axis=-1)).round()
    whole = np.array([width, height])
    fits = ((sides >= 1) & (sides <= whole)).all(-1)
    sides = sides[np.arange(len(sides)), fits.argmax(1)]
    corner = np.floor(draw.corner * (whole - sides + 1))
    largest = np.minimum(whole, np.round(whole[::-1] * 4 / 3))  # central, if no attempt fits
    fallback = np.concatenate([(whole - largest) // 2, largest])
    return np.where(fits.any(1, keepdims=True), np.hstack([corner, sides]), fallback)


def _resampling(start: Tensor, extent: Tensor, source: int, size: int) -> Tensor:
    """(B, size, source) weights of Pillow's antialiased bilinear filter along one axis."""
    start, extent = start[:, None, None], extent[:, None, None]
    centres = start + (torch.arange(size, device=start.device)[:, None] + 0.5) * extent / size
    pixels = torch.arange(source, device=start.device) + 0.5
    weights = (1 - (pixels - centres).abs_() / (extent / size).clamp(min=1)).clamp_(min=0)
    weights *= (pixels > start) & (pixels < start + extent)
    # Rows beyond the image's edge have no weight at all, which pads with black.
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-6)


def crop_and_flip(images: Tensor, boxes: Tensor, flips: Tensor, size: int) -> Tensor:
    """(B, H, W, 3) → (B, 3, size, size), as two matrix products for the whole batch."""
    _, height, width, _ = images.shape
    down = _resampling(boxes[:, 1], boxes[:, 3], height, size)
    across = _resampling(boxes[:, 0], boxes[:, 2], width, size)
    across = torch.where(flips[:, None, None], across.flip(1), across)
    rows = (down @ images.flatten(2).float()).view(-1, size, width, 3)
    return (rows.permute(0, 3, 1, 2).flatten(1, 2) @ across.mT).view(-1, 3, size, size)


def jitter(images: Tensor, factors: Tensor, order: Tensor) -> Tensor:
    """Scale brightness, contrast and saturation of (B, 3, H, W), each image in its own order."""
    luma = constant(_LUMA, images.device)[None]
    flat = images.flatten(2)
    for kind in order.T:
        # Each blends with a grey image: black, the mean grey, or each pixel's own grey.
        kind = kind[:, None, None]
        factor = factors[:, :, None].gather(1, kind)
        grey = luma @ flat
        target = grey * (kind == 2) + grey.mean(2, keepdim=True) * (kind == 1)
        flat = torch.addcmul(target * (1 - factor), flat, factor).clamp_(0, 255)
    return flat.view(images.shape)


class Augmenter:
    """`load` readies a batch's arrays on any thread, and `finish` does the rest on the device."""

    def __init__(
        self, split: ImageSplit, settings: Settings, preprocess: Preprocess, device: torch.device
    ) -> None:
        self.split, self.settings = split, settings
        self.preprocess, self.device = preprocess, device
        stored = split.cache.pixels
        self.from_files = settings.crop == "resized" and stored is None
        if settings.crop != "resized":
            self.take = split.view(preprocess.view).take
        elif stored is not None:
            self.take = lambda positions: np.asarray(stored[split.rows[positions]])
        self.resident = None if self.from_files else self._copy_to_gpu()

    def _copy_to_gpu(self) -> Tensor | None:
        """All of the split's pixels, if they take under a third of the GPU's free memory."""
        if self.device.type != "cuda":
            return None
        shape = (len(self.split), *self.take(np.arange(1)).shape[1:])
        if 3 * math.prod(shape) > torch.cuda.mem_get_info(self.device)[0]:
            return None
        pixels = torch.empty(shape, dtype=torch.uint8, device=self.device)
        for block in np.split(np.arange(len(pixels)), range(4096, len(pixels), 4096)):
            pixels[block[0] : block[-1] + 1] = torch.from_numpy(self.take(block))
        return pixels

    def load(self, draw: Draw, size: int) -> dict[str, np.ndarray]:
        """All that `finish` needs, so that it can go to the device in one copy."""
        settings, batch = self.settings, {"positions": draw.positions}
        if self.from_files:
            rows = range(len(draw.positions))
            batch["pixels"] = np.stack([self._cut(draw.part(slice(i, i + 1)), size) for i in rows])
        elif self.resident is None:
            batch["pixels"] = self.take(draw.positions)
        _, height, width, _ = (batch["pixels"] if self.resident is None else self.resident).shape
        if settings.crop == "none" and not (settings.flip or settings.jitter) and size == width:
            return batch
        boxes = np.tile([0.0, 0.0, width, height], (len(draw.positions), 1))
        if settings.crop == "pad":
            boxes[:, :2] = np.floor(draw.corner * (2 * settings.pad + 1)) - settings.pad
        elif settings.crop == "resized" and not self.from_files:
            boxes = resized_crops(draw, width, height, settings.min_area)
        batch |= {"boxes": boxes.astype(np.float32), "flips": (draw.flip < 0.5) & settings.flip}
        if settings.jitter:
            factors = 1 + settings.jitter * (2 * draw.colour - 1)
            batch |= {"factors": factors.astype(np.float32), "order": draw.order.argsort(1)}
        return batch

    def _cut(self, draw: Draw, size: int) -> np.ndarray:
        """A random crop of the original file, as in the papers."""
        picture = self.split.cache.open(self.split.rows[draw.positions[0]])
        left, top, width, height = resized_crops(draw, *picture.size, self.settings.min_area)[0]
        picture = picture.crop((left, top, left + width, top + height))
        return np.asarray(picture.resize((size, size), Image.Resampling.BILINEAR))

    def finish(self, batch: dict[str, Tensor], size: int) -> Tensor:
        images = batch["pixels"] if self.resident is None else self.resident[batch["positions"]]
        if "boxes" not in batch:
            return standardize(images, self.preprocess)
        planes = crop_and_flip(images, batch["boxes"], batch["flips"], size)
        if "factors" in batch:
            planes = jitter(planes, batch["factors"], batch["order"])
        return standardize(planes.permute(0, 2, 3, 1), self.preprocess)
