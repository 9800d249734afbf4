"""Averaging an image's features over fixed flips and crops."""

import torch
from torch import Tensor, nn

from .forward import encode

_CROP = 0.875  # of the side; tighter crops did worse on validation classes
# Steps of the R2 sequence, whose first points cover a square evenly, however many are taken.
_STEPS = (0.7548776662466927, 0.5698402909980532)


def view(images: Tensor, number: int) -> Tensor:
    """View 0 is the whole image and 1 its mirror. Later ones are crops, every other mirrored."""
    if number > 1:
        sides, spans = images.shape[-2:], []
        for side, step in zip(sides, _STEPS, strict=True):
            window = round(_CROP * side)
            start = round((0.5 + (number - 2) * step) % 1 * (side - window))
            spans.append(slice(start, start + window))
        images = nn.functional.interpolate(images[:, :, *spans], sides, mode="bicubic")
    return images.flip(-1) if number % 2 else images


class Averaged(nn.Module):
    def __init__(self, network: nn.Module, views: int, rotations: int) -> None:
        super().__init__()
        self.network, self.views, self.rotations = network, views, rotations
        self.hubless_channels_last = getattr(network, "hubless_channels_last", False)

    def forward(self, images: Tensor) -> Tensor:  # (B, 3, H, W) → (B, D)
        each = [encode(self.network, view(images, n), self.rotations) for n in range(self.views)]
        return torch.stack(each).mean(0)
