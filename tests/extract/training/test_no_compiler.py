"""Training needs no C compiler, as it would if torch sent one of its products to Triton."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from hubless.data.images.dataset import DataSpec
from hubless.extract.settings import Episodic, Training
from hubless.extract.training.run import train


class OuterProducts(TorchDispatchMode):
    """Notes the batched outer products, forward or backward, which CUDA leaves to Triton."""

    def __init__(self):
        super().__init__()
        self.shapes = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        if operation.overloadpacket is torch.ops.aten.bmm and args[0].shape[2] == 1:
            self.shapes.append((args[0].shape, args[1].shape))
        return operation(*args, **kwargs or {})


def test_the_backward_pass_of_a_batched_dot_product_is_noticed():
    x = torch.ones(3, 1, 4, requires_grad=True)
    with OuterProducts() as products:
        (x @ x.mT).sum().backward()
    assert products.shapes


@pytest.mark.parametrize(
    ("method", "norm", "shots"),
    [
        ("protonet", "none", 1),
        ("protonet", "l2", 2),
        ("protonet", "cs_l2", 1),
        ("imp", "none", 1),
        ("imp", "zn", 2),
        ("iept", "zn", 1),
        ("sen", "none", 1),
        ("ring", "none", 1),
    ],
)
def test_episodic_training_has_no_batched_outer_product(method, norm, shots, photos, tmp_path):
    settings = Episodic(
        epochs=1, episodes=1, queries=2, val_episodes=2, val_queries=1, val_images=3
    )
    training = Training("conv4-64", method, norm, shots, 0, settings)
    with OuterProducts() as products:
        train(training, DataSpec(str(photos)), tmp_path, device="cpu", workers=0)
    assert products.shapes == []
