"""DropBlock, which only ResNet-12 has."""

import pytest
import torch

from hubless.extract.backbones.resnet12 import RAMP, DropBlock


def test_dropblock_drops_nothing_at_first():
    assert (DropBlock()(torch.ones(64, 64, 10, 10)) == 1).all()


def test_dropblock_drops_whole_squares_at_its_rate():
    torch.manual_seed(0)
    layer = DropBlock()
    layer.step = RAMP
    maps = layer(torch.ones(64, 64, 10, 10))
    dropped = maps == 0
    assert float(dropped.float().mean()) == pytest.approx(0.1, abs=0.015)
    assert float(maps.mean()) == pytest.approx(1, abs=1e-4)
    assert dropped.sum((2, 3))[dropped.any((2, 3))].min() == 25
