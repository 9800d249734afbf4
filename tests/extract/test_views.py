"""Features averaged over flips and crops."""

import numpy as np
import torch
from torch import nn

from hubless.extract import create_backbone, embed


def test_two_views_are_the_image_and_its_mirror():
    network, images = create_backbone("conv4-64").eval(), torch.randn(3, 3, 16, 24)
    both = (network(images) + network(images.flip(-1))).detach() / 2
    np.testing.assert_allclose(embed(network, images, views=2), both, atol=1e-5)


def test_every_view_of_a_constant_image_is_that_image():
    np.testing.assert_allclose(embed(nn.Flatten(), torch.ones(1, 3, 16, 16), views=7), 1, atol=1e-5)


def test_views_are_recorded_where_there_are_several(checkpoint, birds):
    one, six = (embed(checkpoint, birds, views=count) for count in (1, 6))
    assert "views" not in one.provenance["preprocess"]
    assert six.provenance["preprocess"]["views"] == 6
    assert not np.allclose(one["test"].features, six["test"].features)
