"""Telling what a checkpoint is, and what the user has to add."""

import json

import pytest
import torch
from safetensors.torch import save_file
from support import Trap

from hubless.common.errors import DamagedFileError
from hubless.extract import create_backbone, embed
from hubless.extract.tensor_files import load_tensors


@pytest.mark.parametrize("given", [{"backbone": "conv4-64"}, {"preprocess": "plain"}])
def test_a_bare_state_dict_needs_its_backbone_and_preprocessing(tmp_path, two, given):
    torch.save(create_backbone("conv4-64").state_dict(), tmp_path / "w.pt")
    with pytest.raises(ValueError, match="--backbone and --preprocess"):
        embed(tmp_path / "w.pt", two, **given)


@pytest.mark.parametrize("save", [torch.save, save_file])
def test_a_checkpoints_format_is_told_without_its_ending(tmp_path, two, save):
    state = {f"module.{key}": t for key, t in create_backbone("conv4-64").state_dict().items()}
    save(state, tmp_path / "weights")
    features = embed(tmp_path / "weights", two, backbone="conv4-64", preprocess="plain")
    assert features["test"].features.shape == (2, 64)


@pytest.mark.parametrize("name", ["weights.safetensors", "weights"])
def test_a_cut_checkpoint_is_called_damaged(checkpoint, two, name):
    checkpoint.with_name(name).write_bytes(checkpoint.read_bytes()[:-100])
    with pytest.raises(DamagedFileError):
        embed(checkpoint.with_name(name), two)


def test_loading_runs_no_code(tmp_path, two):
    torch.save({"params": Trap(tmp_path / "ran")}, tmp_path / "w.pth")
    with pytest.raises(ValueError, match="could run code"):
        embed(tmp_path / "w.pth", two)
    assert not (tmp_path / "ran").exists()


def test_metadata_without_a_checksum_is_still_checked_for_sense(checkpoint, two, tmp_path):
    tensors, metadata = load_tensors(checkpoint)
    metadata["preprocess"]["rdsize"] = metadata["preprocess"].pop("resize")
    save_file(tensors, tmp_path / "old", {"hubless": json.dumps(metadata)})
    with pytest.raises(ValueError, match="old is damaged"):
        embed(tmp_path / "old", two)


def test_a_preprocessing_that_is_not_the_models_own_draws_a_warning(checkpoint, two, log):
    embed(checkpoint, two, preprocess="plain")
    assert "expects: resize to 32, RGB, CIFAR constants" in log.text
