"""The ResNet-12 of FEAT, 64/160/320/640 channels wide. Its layers have FEAT's names."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

RATE = 0.1
RAMP = 40_000  # training steps until DropBlock reaches RATE


class DropBlock(nn.Module):
    """Zero random squares of each channel (Ghiasi et al. 2018)."""

    def __init__(self) -> None:
        super().__init__()
        self.step = 0  # set by the training loop, so that a resumed run carries on the ramp

    def forward(self, maps: Tensor) -> Tensor:
        if not self.training:
            return maps
        batch, channels, height, width = maps.shape
        side = min(5 if height > 4 else 2, height, width)  # 2 suits the maps of 32 px images
        corners = (height - side + 1, width - side + 1)
        rate = RATE * min(1.0, self.step / RAMP)
        # The chance that a square starts at a corner, such that `rate` of the map is dropped.
        gamma = rate * height * width / (side**2 * corners[0] * corners[1])
        hits = (torch.rand(batch, channels, *corners, device=maps.device) < gamma).float()
        # Pooling grows each hit into a square.
        keep = 1 - F.max_pool2d(F.pad(hits, (side - 1,) * 4), side, stride=1)
        return maps * (keep / keep.mean()).to(maps.dtype)


class ResidualBlock(nn.Module):
    """Three convolutions beside a shortcut, then pooling and a regularizer."""

    def __init__(self, inputs: int, width: int, regularizer: nn.Module) -> None:
        super().__init__()
        self.conv1 = _conv(inputs, width, 3)
        self.bn1 = nn.BatchNorm2d(width)
        self.conv2 = _conv(width, width, 3)
        self.bn2 = nn.BatchNorm2d(width)
        self.conv3 = _conv(width, width, 3)
        self.bn3 = nn.BatchNorm2d(width)
        self.downsample = nn.Sequential(_conv(inputs, width, 1), nn.BatchNorm2d(width))
        self.regularizer = regularizer

    def forward(self, maps: Tensor) -> Tensor:
        out = F.leaky_relu_(self.bn1(self.conv1(maps)), 0.1)
        out = F.leaky_relu_(self.bn2(self.conv2(out)), 0.1)
        out = self.bn3(self.conv3(out)) + self.downsample(maps)
        return self.regularizer(F.leaky_relu(F.max_pool2d(out, 2), 0.1))


class ResNet12(nn.Module):
    """Four residual blocks, whose last map is averaged."""

    def __init__(self) -> None:
        super().__init__()
        self.layer1 = nn.Sequential(ResidualBlock(3, 64, nn.Dropout(RATE)))
        self.layer2 = nn.Sequential(ResidualBlock(64, 160, nn.Dropout(RATE)))
        self.layer3 = nn.Sequential(ResidualBlock(160, 320, DropBlock()))
        self.layer4 = nn.Sequential(ResidualBlock(320, 640, DropBlock()))

    def forward(self, images: Tensor) -> Tensor:
        return self.layer4(self.layer3(self.layer2(self.layer1(images)))).mean((2, 3))


def _conv(inputs: int, outputs: int, side: int) -> nn.Conv2d:
    conv = nn.Conv2d(inputs, outputs, side, padding=side // 2, bias=False)
    nn.init.kaiming_normal_(conv.weight, mode="fan_out")
    return conv
