"""The fast path from images to features gives what the network itself does."""

import numpy as np
import pytest
import torch
from torch import nn

from hubless.extract import create_backbone, embed
from hubless.extract.forward import frozen, place


@pytest.mark.parametrize("name", ["conv4-64", "resnet12", "mobilenet"])
def test_an_embedding_is_the_networks_own_whatever_the_batch(name):
    network, images = create_backbone(name), torch.randn(6, 3, 32, 32)
    network(torch.randn(8, 3, 32, 32) * 3)  # so that the running statistics aren't the defaults
    before = {key: tensor.clone() for key, tensor in network.state_dict().items()}
    one, many = (embed(network, images, batch_size=size) for size in (1, 64))
    assert network.training
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)
    for features in (one, many):
        np.testing.assert_allclose(features, network.eval()(images).detach(), atol=1e-4)


@pytest.mark.parametrize("ready", [place, frozen])
def test_vanishing_weights_become_zero_and_small_ones_stay(ready):
    layer = torch.nn.Linear(5, 1, bias=False)
    layer.weight.data = torch.tensor([[1e-42, -1e-30, 1e-15, -1e-8, -2]])
    weight = ready(layer, torch.device("cpu")).weight
    assert torch.equal(weight, torch.tensor([[0, 0, 1e-15, -1e-8, -2]]))


def test_a_users_module_may_call_view(two):
    class Mine(nn.Conv2d):
        def forward(self, images):
            return super().forward(images).view(len(images), -1)

    assert embed(Mine(3, 2, 42, 42), two, preprocess="plain")["test"].features.shape == (2, 8)
