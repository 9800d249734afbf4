import argparse
import re

import numpy as np
import pytest
import torch
from support import Trap, write_classes
from torch import nn

from hubless.extract import create_backbone, embed
from hubless.extract.backbones import BACKBONES
from hubless.extract.backbones.resnet12 import RAMP, DropBlock
from hubless.extract.forward import frozen, place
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


@pytest.fixture(scope="module")
def two(tmp_path_factory):
    return write_classes(tmp_path_factory.mktemp("two"), ["a", "b"], 1, 84)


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


def test_feats_tiered_weights_get_bgr(tmp_path, two):
    network = create_backbone("conv4-64").eval()
    torch.save(authors_checkpoint("conv4-64", network, classes=351), tmp_path / "w.pth")
    from PIL import Image

    bgr = np.asarray(Image.open(two / "a" / "00.png"))[..., ::-1] / 255
    usual = PREPROCESSING["plain"]
    inputs = torch.tensor((bgr - usual.mean) / usual.std).float().permute(2, 0, 1)[None]
    features = embed(tmp_path / "w.pth", two)["test"].features
    np.testing.assert_allclose(features[:1], network(inputs).detach(), atol=1e-5)


def test_nothing_is_left_unfilled(tmp_path, two):
    checkpoint, path = (
        authors_checkpoint("conv4-64", create_backbone("conv4-64")),
        tmp_path / "w.pth",
    )
    torch.save({"state_dict": checkpoint["params"], "args": argparse.Namespace(lr=1)}, path)
    assert embed(path, two).provenance["backbone"] == "conv4-64"
    with pytest.raises(ValueError, match="another shape: blocks.3.0.weight"):  # noqa: RUF043
        embed(path, two, backbone="conv4-512")
    del checkpoint["params"]["encoder.encoder.2.1.running_mean"]
    checkpoint["params"]["projector.weight"] = torch.zeros(1)
    torch.save(checkpoint, path)
    with pytest.raises(
        ValueError, match=r"missing: blocks\.2\.1\.running_mean; surplus: projector"
    ):
        embed(path, two)


def test_a_bare_state_dict_needs_its_backbone_and_preprocessing(tmp_path, two):
    state = {f"module.{key}": t for key, t in create_backbone("conv4-64").state_dict().items()}
    torch.save(state, tmp_path / "w.pt")
    with pytest.raises(ValueError, match="--backbone and --preprocess"):
        embed(tmp_path / "w.pt", two, backbone="conv4-64")
    features = embed(tmp_path / "w.pt", two, backbone="conv4-64", preprocess="plain")
    assert features["test"].features.shape == (2, 64)


def test_loading_runs_no_code(tmp_path, two):
    torch.save({"params": Trap(tmp_path / "ran")}, tmp_path / "w.pth")
    with pytest.raises(ValueError, match="could run code"):
        embed(tmp_path / "w.pth", two)
    assert not (tmp_path / "ran").exists()


def test_a_users_module_may_call_view(two):
    class Mine(nn.Conv2d):
        def forward(self, images):
            return super().forward(images).view(len(images), -1)

    assert embed(Mine(3, 2, 42, 42), two, preprocess="plain")["test"].features.shape == (2, 8)


def test_dropblock_drops_whole_squares_at_its_rate():
    torch.manual_seed(0)
    layer, maps = DropBlock(), torch.ones(64, 64, 10, 10)
    assert (layer(maps) == 1).all()
    layer.step = RAMP
    dropped = (out := layer(maps)) == 0
    assert float(dropped.float().mean()) == pytest.approx(0.1, abs=0.015)
    assert float(out.mean()) == pytest.approx(1, abs=1e-4)
    assert dropped.sum((2, 3))[dropped.any((2, 3))].min() == 25


@pytest.mark.slow
def test_timm_with_its_own_preprocessing(two, log):
    import timm
    from PIL import Image

    features = embed("timm:resnet18.a1_in1k", two)["test"].features
    model = timm.create_model("resnet18.a1_in1k", pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    theirs = model(transform(Image.open(two / "a" / "00.png"))[None]).detach()
    np.testing.assert_allclose(features[:1], theirs, atol=1e-4)
    assert "may include the test classes" in log.text
