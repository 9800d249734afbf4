"""Training batches. Each image has its own random draw, made before any worker sees it."""

import math
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ...data.images.pixels import Pixels
from ...data.images.split import ImageSplit
from ..devices import constant
from ..forward import standardize
from ..preprocessing import Preprocess
from ..settings import Settings

_ATTEMPTS = 10  # at a crop that fits, as in torchvision
_IMAGES_PER_COPY = 4096  # to a GPU that can hold them all
_LUMA = (0.299, 0.587, 0.114)
_CONTRAST, _SATURATION = 1, 2  # among the changes of colour, after brightness


class BatchDraw(NamedTuple):
    """All that is random about a batch: uniform numbers in [0, 1), with a row for each image."""

    positions: np.ndarray  # (B,) within the split
    shapes: np.ndarray  # (B, attempts, 2) the crop's area and aspect
    corner: np.ndarray  # (B, 2)
    flip: np.ndarray  # (B,)
    colour: np.ndarray  # (B, 3) brightness, contrast and saturation
    order: np.ndarray  # (B, 3) of those three

    @classmethod
    def make(cls, positions: np.ndarray, rng: np.random.Generator) -> "BatchDraw":
        count = len(positions)
        return cls(
            positions=positions,
            shapes=rng.random((count, _ATTEMPTS, 2)),
            corner=rng.random((count, 2)),
            flip=rng.random(count),
            colour=rng.random((count, 3)),
            order=rng.random((count, 3)),
        )

    def part(self, rows: slice) -> "BatchDraw":
        return BatchDraw(*(column[rows] for column in self))


def resized_crops(draw: BatchDraw, width: int, height: int, min_area: float) -> np.ndarray:
    """Random boxes, (B, 4) as left, top, width and height.

    Each is the first attempt that fits the image, with a share of its area from `min_area` to 1
    and an aspect from 3/4 to 4/3.
    """
    area = width * height * (min_area + (1 - min_area) * draw.shapes[..., 0])
    aspect = np.exp(math.log(4 / 3) * (2 * draw.shapes[..., 1] - 1))
    attempts = np.sqrt(np.stack([area * aspect, area / aspect], axis=-1)).round()
    whole = np.array([width, height])
    fits = ((attempts >= 1) & (attempts <= whole)).all(-1)
    sides = attempts[np.arange(len(attempts)), fits.argmax(1)]
    corner = np.floor(draw.corner * (whole - sides + 1))
    # If no attempt fits, the box is the largest central one within those aspects.
    largest = np.minimum(whole, np.round(whole[::-1] * 4 / 3))
    fallback = np.concatenate([(whole - largest) // 2, largest])
    return np.where(fits.any(1, keepdims=True), np.hstack([corner, sides]), fallback)


def _resampling(start: Tensor, extent: Tensor, source: int, size: int) -> Tensor:
    """The weights (B, size, source) of Pillow's antialiased bilinear filter along one axis."""
    start, extent = start[:, None, None], extent[:, None, None]
    centres = start + (torch.arange(size, device=start.device)[:, None] + 0.5) * extent / size
    pixels = torch.arange(source, device=start.device) + 0.5
    reach = (extent / size).clamp(min=1)  # shrinking widens the triangle, which antialiases
    weights = (1 - (pixels - centres).abs_() / reach).clamp_(min=0)
    weights *= (pixels > start) & (pixels < start + extent)
    # Rows beyond the image's edge have no weight at all, which pads with black.
    return weights / weights.sum(-1, keepdim=True).clamp(min=1e-6)


def crop_and_flip(images: Tensor, boxes: Tensor, flips: Tensor, size: int) -> Tensor:
    """Cut and resize (B, H, W, 3) to (B, 3, size, size), in two matrix products for the batch."""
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
    for kinds in order.T:
        # Each change blends with a grey image: black, the mean grey, or each pixel's own grey.
        # The images of a batch are at different changes, so masks select among the three.
        kind = kinds[:, None, None]
        factor = factors[:, :, None].gather(1, kind)
        grey = luma @ flat
        target = grey * (kind == _SATURATION) + grey.mean(2, keepdim=True) * (kind == _CONTRAST)
        flat = torch.addcmul(target * (1 - factor), flat, factor).clamp_(0, 255)
    return flat.view(images.shape)


class Augmenter:
    """Makes a training's batches. `load` runs on any thread, and `finish` on the device."""

    def __init__(
        self, split: ImageSplit, settings: Settings, preprocess: Preprocess, device: torch.device
    ) -> None:
        self.split = split
        self.settings = settings
        self.preprocess = preprocess
        self.uncropped = _uncropped_pixels(split, settings, preprocess)
        self.on_gpu = None if self.uncropped is None else _copy_to_gpu(self.uncropped, device)

    def load(self, draw: BatchDraw, size: int) -> dict[str, np.ndarray]:
        """All that `finish` needs, so that it can go to the device in one copy."""
        settings = self.settings
        batch = {"positions": draw.positions}
        if self.uncropped is None:
            draws = [draw.part(slice(i, i + 1)) for i in range(len(draw.positions))]
            batch["pixels"] = np.stack([self._crop_of_file(one, size) for one in draws])
        elif self.on_gpu is None:
            batch["pixels"] = self.uncropped.take(draw.positions)
        _, height, width, _ = (batch["pixels"] if self.on_gpu is None else self.on_gpu).shape
        if settings.crop == "none" and not (settings.flip or settings.jitter) and size == width:
            return batch
        batch["boxes"] = self._boxes(draw, width, height).astype(np.float32)
        batch["flips"] = (draw.flip < 0.5) & settings.flip
        if settings.jitter:
            batch["factors"] = (1 + settings.jitter * (2 * draw.colour - 1)).astype(np.float32)
            batch["order"] = draw.order.argsort(1)
        return batch

    def finish(self, batch: dict[str, Tensor], size: int) -> Tensor:
        """The network's input, (B, 3, size, size), from what `load` gave once it is uploaded."""
        images = batch["pixels"] if self.on_gpu is None else self.on_gpu[batch["positions"]]
        if "boxes" not in batch:
            return standardize(images, self.preprocess)
        planes = crop_and_flip(images, batch["boxes"], batch["flips"], size)
        if "factors" in batch:
            planes = jitter(planes, batch["factors"], batch["order"])
        return standardize(planes.permute(0, 2, 3, 1), self.preprocess)

    def _boxes(self, draw: BatchDraw, width: int, height: int) -> np.ndarray:
        """What `finish` has still to cut from each image, as left, top, width and height."""
        settings = self.settings
        if settings.crop == "resized" and self.uncropped is not None:
            return resized_crops(draw, width, height, settings.min_area)
        boxes = np.tile([0.0, 0.0, width, height], (len(draw.positions), 1))
        if settings.crop == "pad":
            boxes[:, :2] = np.floor(draw.corner * (2 * settings.pad + 1)) - settings.pad
        return boxes

    def _crop_of_file(self, draw: BatchDraw, size: int) -> np.ndarray:
        """A random crop of one image's original file, as in the papers."""
        picture = self.split.cache.open(self.split.rows[draw.positions[0]])
        [(left, top, width, height)] = resized_crops(draw, *picture.size, self.settings.min_area)
        picture = picture.crop((left, top, left + width, top + height))
        return np.asarray(picture.resize((size, size), Image.Resampling.BILINEAR))


def _uncropped_pixels(
    split: ImageSplit, settings: Settings, preprocess: Preprocess
) -> Pixels | None:
    """The images of one size that batches are cut from. None if each is cut from its own file."""
    if settings.crop != "resized":
        return split.view(preprocess.view)
    stored = split.cache.pixels
    if stored is None:
        return None
    return Pixels(len(split), lambda positions: stored[split.rows[positions]])


def _copy_to_gpu(pixels: Pixels, device: torch.device) -> Tensor | None:
    """All of the images, if there is a GPU and they take under a third of its free memory."""
    if device.type != "cuda":
        return None
    shape = (pixels.count, *pixels.take(np.arange(1)).shape[1:])
    free_memory, _ = torch.cuda.mem_get_info(device)
    if 3 * math.prod(shape) > free_memory:
        return None
    on_gpu = torch.empty(shape, dtype=torch.uint8, device=device)
    for start in range(0, pixels.count, _IMAGES_PER_COPY):
        stop = min(start + _IMAGES_PER_COPY, pixels.count)
        on_gpu[start:stop] = torch.from_numpy(pixels.take(np.arange(start, stop)))
    return on_gpu
