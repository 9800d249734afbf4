"""Averaging an image's features over fixed flips and crops."""

import torch
from torch import Tensor, nn

from .forward import encode

_CROP = 0.875  # of the side; tighter crops did worse on validation classes
# Steps of the R2 sequence, whose first points cover a square evenly, however many are taken.
_STEP_DOWN, _STEP_ACROSS = 0.7548776662466927, 0.5698402909980532


def fixed_view(images: Tensor, number: int) -> Tensor:
    """View 0 is the whole image and 1 its mirror. Later ones are crops, every other mirrored."""
    if number > 1:
        height, width = images.shape[-2:]
        rows = _window(height, (number - 2) * _STEP_DOWN)
        columns = _window(width, (number - 2) * _STEP_ACROSS)
        crops = images[:, :, rows, columns]
        images = nn.functional.interpolate(crops, (height, width), mode="bicubic")
    return images.flip(-1) if number % 2 else images


def _window(side: int, shift: float) -> slice:
    """A crop along one axis, moved from the centre by `shift` of its range, and wrapping round."""
    length = round(_CROP * side)
    start = round((0.5 + shift) % 1 * (side - length))
    return slice(start, start + length)


class ViewAverage(nn.Module):
    """A network whose features are the mean of another's over the first few views."""

    def __init__(self, network: nn.Module, views: int, rotations: int = 1) -> None:
        super().__init__()
        self.network = network
        self.views = views
        self.rotations = rotations
        self.hubless_channels_last = getattr(network, "hubless_channels_last", False)

    def forward(self, images: Tensor) -> Tensor:  # (B, 3, H, W) → (B, D)
        features = [
            encode(self.network, fixed_view(images, number), self.rotations)
            for number in range(self.views)
        ]
        return torch.stack(features).mean(0)
