"""FEAT's and SimpleShot's checkpoints, built here to their layouts."""

import argparse
import re

import numpy as np
import pytest
import torch
from PIL import Image

from hubless.extract import create_backbone, embed
from hubless.extract.backbones import BACKBONES
from hubless.extract.preprocessing import PREPROCESSING

PUBLISHED = {
    "conv4-flat": (1600, 113_088),
    "conv4-64": (64, 113_088),
    "conv4-512": (512, 372_480),
    "resnet10": (512, 4_898_112),
    "resnet12": (640, 12_424_320),
    "resnet18": (512, 11_168_832),
    "resnet34": (512, 21_276_992),
    "resnet50": (2048, 23_500_352),
    "wrn28-10": (640, 36_482_880),
    "densenet121": (1024, 6_946_048),
    "mobilenet": (1024, 3_206_976),
}


# A tensor from deep in each network, under the name that its authors' checkpoints give it.
LANDMARKS = {
    "conv4-flat": "module.conv4.1.running_var",
    "conv4-64": "encoder.encoder.3.1.running_var",
    "conv4-512": "encoder.encoder.3.0.bias",
    "resnet10": "module.layer4.0.downsample.1.weight",
    "resnet12": "encoder.layer1.0.downsample.0.weight",
    "resnet18": "module.layer4.1.bn2.bias",
    "resnet34": "module.layer3.5.conv2.weight",
    "resnet50": "module.layer3.5.bn3.weight",
    "wrn28-10": "module.layer1.0.shortcut.0.bias",
    "densenet121": "module.features.denseblock4.denselayer16.norm2.weight",
    "mobilenet": "module.layers.12.bn2.weight",
}


def authors_checkpoint(name, network, classes=64):
    state = network.state_dict()
    if name in ("conv4-64", "conv4-512", "resnet12"):
        state = {"encoder." + key.replace("blocks.", "encoder."): t for key, t in state.items()}
        return {"params": state | {"fc.weight": torch.zeros(classes, 1)}}
    state = {
        "module." + re.sub(r"^blocks\.(\d)", lambda m: f"conv{int(m[1]) + 1}", k): t
        for k, t in state.items()
    }
    arch = {"conv4-flat": "conv4", "wrn28-10": "wideres"}.get(name, name)
    state["module.fc.weight"] = torch.zeros(classes, 1)
    return {"arch": arch, "state_dict": state, "best_prec1": np.float64(0.5)}


@pytest.mark.parametrize("name", BACKBONES)
def test_each_backbone_has_its_published_size_and_loads_its_authors_checkpoint(
    tmp_path, two, log, name
):
    network, entry = create_backbone(name), BACKBONES[name]
    parameters = sum(weight.numel() for weight in network.parameters())
    checkpoint = authors_checkpoint(name, network)
    assert LANDMARKS[name] in (checkpoint.get("params") or checkpoint["state_dict"])
    torch.save(checkpoint, tmp_path / "model.pth.tar", _use_new_zipfile_serialization=False)
    loaded = embed(tmp_path / "model.pth.tar", two)
    features = loaded["test"].features
    assert (features.shape[1], parameters) == PUBLISHED[name] == (entry.size, entry.parameters)
    usual = {"conv4-64": "feat", "conv4-512": "feat", "resnet12": "feat-resnet12"}.get(
        name, "simpleshot"
    )
    assert f"Assuming {name}, trained on mini" in log.text
    assert (features == embed(network, two, preprocess=usual)["test"].features).all()


def test_feats_tiered_weights_get_bgr(tmp_path, two):
    network = create_backbone("conv4-64").eval()
    torch.save(authors_checkpoint("conv4-64", network, classes=351), tmp_path / "w.pth")

    bgr = np.asarray(Image.open(two / "a" / "00.png"))[..., ::-1] / 255
    usual = PREPROCESSING["plain"]
    inputs = torch.tensor((bgr - usual.mean) / usual.std).float().permute(2, 0, 1)[None]
    features = embed(tmp_path / "w.pth", two)["test"].features
    np.testing.assert_allclose(features[:1], network(inputs).detach(), atol=1e-5)


@pytest.fixture
def feats():
    return authors_checkpoint("conv4-64", create_backbone("conv4-64"))


def test_feats_file_of_a_training_in_progress_is_known_too(tmp_path, two, feats):
    torch.save(
        {"state_dict": feats["params"], "args": argparse.Namespace(lr=1)}, tmp_path / "w.pth"
    )
    assert embed(tmp_path / "w.pth", two).provenance["backbone"] == "conv4-64"


def test_a_backbone_of_another_shape_is_refused(tmp_path, two, feats):
    torch.save(feats, tmp_path / "w.pth")
    with pytest.raises(ValueError, match=r"another shape: blocks\.3\.0\.weight"):
        embed(tmp_path / "w.pth", two, backbone="conv4-512")


def test_missing_and_surplus_tensors_are_listed(tmp_path, two, feats):
    del feats["params"]["encoder.encoder.2.1.running_mean"]
    feats["params"]["projector.weight"] = torch.zeros(1)
    torch.save(feats, tmp_path / "w.pth")
    with pytest.raises(
        ValueError, match=r"missing: blocks\.2\.1\.running_mean; surplus: projector"
    ):
        embed(tmp_path / "w.pth", two)
