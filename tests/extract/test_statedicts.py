"""A backbone's tensors, as others' training scripts pack them."""

import argparse

import numpy as np
import pytest
import torch

from hubless.extract import create_backbone, embed

BARE = {"backbone": "conv4-64", "preprocess": "cifar"}


@pytest.fixture(scope="module")
def networks():
    return create_backbone("conv4-64"), create_backbone("conv4-64")


def vectors(weights, folder, **options):
    return embed(weights, folder, **options)["test"].features


def under(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


HEAD = {"weight": torch.ones(3, 64), "bias": torch.ones(3)}


FORMS = {
    "any key": lambda a, b: {"net": a, "acc": 0.5, "epoch": torch.tensor(3)},
    "beside an optimizer": lambda a, b: {
        "weights": a,
        "optimizer": {"state": {0: {"exp_avg": torch.ones(3, 3)}}, "param_groups": [{"lr": 1}]},
    },
    "beside its head": lambda a, b: {"trunk": a, "top": HEAD},
    "nested": lambda a, b: {"app": {"modules": {"trunk": a}}},
    "in a tuple": lambda a, b: (a, 12),
    "Lightning": lambda a, b: {
        "state_dict": under("model.features.", a) | under("model.top.", HEAD),
        "hyper_parameters": {"lr": 0.1},
    },
    "SimCLR": lambda a, b: under("module.encoder.", a) | under("module.projector.", HEAD),
    "MoCo": lambda a, b: {
        "arch": "mine",
        "state_dict": under("module.encoder_k.", b) | under("module.encoder_q.", a),
    },
    "DINO": lambda a, b: {
        "student": under("module.backbone.", b),
        "teacher": under("backbone.", a) | under("head.", HEAD),
        "args": argparse.Namespace(lr=1),
    },
    "with its average": lambda a, b: {"model_ema": b, "model": a},
    "averaged": lambda a, b: under("module.", a) | {"n_averaged": torch.tensor(4)},
    "wrapped inside": lambda a, b: {
        n.replace("blocks.", "blocks.module._orig_mod."): t for n, t in a.items()
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_the_backbone_is_found_however_it_was_packed(tmp_path, two, networks, form):
    torch.save(FORMS[form](*(n.state_dict() for n in networks)), tmp_path / "w.pt")
    expected = vectors(networks[0], two, preprocess="cifar")
    np.testing.assert_array_equal(vectors(tmp_path / "w.pt", two, **BARE), expected)


@pytest.fixture(params=["side by side", "in one state dict"])
def rivals(request, tmp_path, networks):
    """A file with two networks, called online and target."""
    online, target = (network.state_dict() for network in networks)
    content = {"online": online, "target": target}
    if request.param == "in one state dict":
        content = under("online.", online) | under("target.", target)
    torch.save(content, tmp_path / "w.pt")
    return tmp_path / "w.pt"


def test_of_two_networks_one_must_be_named(rivals, two):
    with pytest.raises(ValueError, match=r"online, target.*w\.pt:target"):
        embed(rivals, two, **BARE)


def test_a_part_that_is_not_there_is_refused(rivals, two):
    with pytest.raises(ValueError, match="nothing called 'other'"):
        embed(f"{rivals}:other", two, **BARE)


def test_the_part_that_is_named_is_used(rivals, two, networks):
    expected = vectors(networks[1], two, preprocess="cifar")
    np.testing.assert_array_equal(vectors(f"{rivals}:target", two, **BARE), expected)


def test_a_deeper_network_under_a_prefix_is_not_cut_to_fit(tmp_path, two, networks):
    state = networks[0].state_dict() | under("blocks.4.0.", HEAD)
    torch.save(under("backbone.", state), tmp_path / "w.pt")
    with pytest.raises(ValueError, match=r"surplus: blocks\.4\.0\.weight"):
        embed(tmp_path / "w.pt", two, **BARE)
