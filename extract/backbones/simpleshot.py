"""SimpleShot's deep networks: the ImageNet ones, with less down-sampling at the start.

Layers have the names that they have in SimpleShot's checkpoints.
"""

from collections import OrderedDict

import torch.nn.functional as F
from torch import Tensor, nn
from torchvision.models import DenseNet, ResNet
from torchvision.models.resnet import BasicBlock, Bottleneck


def _conv3(inputs: int, outputs: int, stride: int = 1, groups: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, groups=groups, bias=False)


def _named(**layers: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(layers))


def resnet(*depths: int, block: type[nn.Module] = BasicBlock) -> nn.Module:
    """torchvision's ResNet with `depths` blocks in its stages, and a stem that keeps the size."""
    network = ResNet(block, list(depths))
    network.conv1 = _conv3(3, 64)
    network.maxpool = network.fc = nn.Identity()
    nn.init.kaiming_normal_(network.conv1.weight, mode="fan_out")
    return network


def resnet50() -> nn.Module:
    return resnet(3, 4, 6, 3, block=Bottleneck)


def densenet121() -> nn.Module:
    network = DenseNet(32, (6, 12, 24, 16), 64)
    stem = network.features
    stem.conv0 = _conv3(3, 64)
    stem.norm0 = stem.relu0 = stem.pool0 = network.classifier = nn.Identity()
    nn.init.kaiming_normal_(stem.conv0.weight)
    return network


def mobilenet() -> nn.Module:
    widths = [32, 64, 128, 128, 256, 256, *[512] * 6, 1024, 1024]
    strides = [1, 2, 1, 2, 1, 2, 1, 1, 1, 1, 1, 2, 1]
    blocks = [
        _named(
            conv1=_conv3(inputs, inputs, stride, groups=inputs),
            bn1=nn.BatchNorm2d(inputs),
            relu1=nn.ReLU(inplace=True),
            conv2=nn.Conv2d(inputs, outputs, 1, bias=False),
            bn2=nn.BatchNorm2d(outputs),
            relu2=nn.ReLU(inplace=True),
        )
        for inputs, outputs, stride in zip(widths[:-1], widths[1:], strides, strict=True)
    ]
    return _named(
        conv1=_conv3(3, 32),
        bn1=nn.BatchNorm2d(32),
        relu=nn.ReLU(inplace=True),
        layers=nn.Sequential(*blocks),
        pool=nn.AdaptiveAvgPool2d(1),
        flatten=nn.Flatten(),
    )


class WideBlock(nn.Module):
    """A pre-activation block. Unusually, its convolutions have biases, and the second strides."""

    def __init__(self, inputs: int, width: int, stride: int = 1) -> None:
        super().__init__()
        self.bn1 = nn.BatchNorm2d(inputs)
        self.conv1 = nn.Conv2d(inputs, width, 3, padding=1)
        self.bn2 = nn.BatchNorm2d(width)
        self.conv2 = nn.Conv2d(width, width, 3, stride, padding=1)
        projection = [nn.Conv2d(inputs, width, 1, stride)] if inputs != width else []
        self.shortcut = nn.Sequential(*projection)

    def forward(self, maps: Tensor) -> Tensor:
        out = self.conv1(F.relu_(self.bn1(maps)))
        return self.conv2(F.relu_(self.bn2(out))) + self.shortcut(maps)


def _wide_stage(inputs: int, width: int, stride: int) -> nn.Sequential:
    first = WideBlock(inputs, width, stride)
    return nn.Sequential(first, *(WideBlock(width, width) for _ in range(3)))


class WideResNet(nn.Module):
    """WRN-28-10 (Zagoruyko and Komodakis 2016)."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 16, 3, padding=1)
        self.layer1 = _wide_stage(16, 160, stride=1)
        self.layer2 = _wide_stage(160, 320, stride=2)
        self.layer3 = _wide_stage(320, 640, stride=2)
        self.bn1 = nn.BatchNorm2d(640, momentum=0.9)  # SimpleShot's value, in torch's sense
        for layer in self.modules():
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out")

    def forward(self, images: Tensor) -> Tensor:
        maps = self.layer3(self.layer2(self.layer1(self.conv1(images))))
        return F.relu_(self.bn1(maps)).mean((2, 3))
