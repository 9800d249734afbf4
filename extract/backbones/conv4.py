"""The four-block network of Vinyals et al. 2016."""

from torch import Tensor, nn


class Conv4(nn.Module):
    """Four blocks, of which the last is `width` channels wide.

    `pooled` takes each channel's maximum, as FEAT does. SimpleShot flattens the map instead.
    """

    def __init__(self, width: int, pooled: bool) -> None:
        super().__init__()
        self.pooled = pooled
        self.blocks = nn.Sequential(
            _block(3, 64), _block(64, 64), _block(64, 64), _block(64, width)
        )

    def forward(self, images: Tensor) -> Tensor:
        maps = self.blocks(images)
        return maps.amax((2, 3)) if self.pooled else maps.flatten(1)


def _block(inputs: int, outputs: int) -> nn.Sequential:
    # Pooling commutes with the ReLU, and pooling first leaves it a quarter of the work.
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.BatchNorm2d(outputs),
        nn.MaxPool2d(2),
        nn.ReLU(inplace=True),
    )
