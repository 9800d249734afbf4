import argparse
import json
import re

import numpy as np
import pytest
import safetensors.torch
import torch
from support import write_classes

from hubless.extract import create_backbone, embed
from hubless.extract.checkpoints import save_model
from hubless.extract.model import ImageModel
from hubless.extract.preprocessing import PREPROCESSING
from hubless.extract.tensor_files import load_tensors, save_tensors

BARE = {"backbone": "conv4-64", "preprocess": "cifar"}


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("two"), ["a", "b"], 1)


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


@pytest.mark.parametrize("flat", [False, True])
def test_of_two_networks_one_must_be_named(tmp_path, two, networks, flat):
    a, b = (network.state_dict() for network in networks)
    content = under("online.", a) | under("target.", b) if flat else {"online": a, "target": b}
    torch.save(content, path := tmp_path / "w.pt")
    with pytest.raises(ValueError, match=r"online, target.*w\.pt:target"):
        embed(path, two, **BARE)
    with pytest.raises(ValueError, match="nothing called 'other'"):
        embed(f"{path}:other", two, **BARE)
    expected = vectors(networks[1], two, preprocess="cifar")
    np.testing.assert_array_equal(vectors(f"{path}:target", two, **BARE), expected)


def test_a_deeper_network_under_a_prefix_is_not_cut_to_fit(tmp_path, two, networks):
    state = networks[0].state_dict() | under("blocks.4.0.", HEAD)
    torch.save(under("backbone.", state), tmp_path / "w.pt")
    with pytest.raises(ValueError, match=r"surplus: blocks\.4\.0\.weight"):
        embed(tmp_path / "w.pt", two, **BARE)


def test_no_flipped_bit_in_the_header_changes_what_is_read(tmp_path):
    tensors = {"a": torch.arange(4.0), "b": torch.tensor(3), "c": torch.ones(2).bfloat16()}
    about = {"preprocess": {"mean": [0.485, 0.456]}, "head": {"temperature": 64.0}}
    save_tensors(path := tmp_path / "w.safetensors", tensors, about)
    content, refused = path.read_bytes(), 0
    for position in range(len(content)):
        damaged = bytearray(content)
        damaged[position] ^= 1
        path.write_bytes(damaged)
        try:
            found, metadata = load_tensors(path)
        except ValueError as error:
            refused += "damaged" in str(error)
            continue
        torch.testing.assert_close(found, tensors)
        assert not metadata or about.items() <= metadata.items()
    assert refused > len(content) - 30  # all but the letters of two names, and padding


def test_metadata_without_a_checksum_is_still_checked_for_sense(tmp_path, two, networks):
    path = tmp_path / "w.safetensors"
    save_model(path, ImageModel(networks[0], "conv4-64", PREPROCESSING["cifar"]))
    tensors, about = load_tensors(path)
    about["preprocess"]["rdsize"] = about["preprocess"].pop("resize")
    safetensors.torch.save_file(tensors, tmp_path / "old", {"hubless": json.dumps(about)})
    with pytest.raises(ValueError, match="old is damaged"):
        embed(tmp_path / "old", two)


def test_the_output_replaces_no_weights_and_the_generator_is_untouched(tmp_path, two, networks):
    path = tmp_path / "run" / "weights.safetensors"
    save_model(path, ImageModel(networks[0], "conv4-64", PREPROCESSING["cifar"]))
    before, state = path.read_bytes(), torch.get_rng_state()
    for images in (two, [two / "a" / "00.png"]):
        with pytest.raises(ValueError, match=re.escape("would overwrite the input")):
            embed(path.parent, images, out=path.parent / ".." / "run" / path.name)
        embed(path.parent, images)
    assert path.read_bytes() == before
    assert torch.equal(state, torch.get_rng_state())
