"""A few steps of each method give what release 0.1.0 gave. Never rewrite the fixture."""

import json

import pytest
import torch
from safetensors import safe_open
from support import FIXTURES

from hubless.data.images.dataset import DataSpec
from hubless.extract.settings import Episodic, Pretraining, Training
from hubless.extract.training.run import train

RELEASED = FIXTURES / "trainings-0.1.0.json"
NORMS = {"protonet": "none l2 cs_l2 zn", "imp": "none zn", "iept": "none zn"}
CASES = [
    f"{method}/{norm}"
    for method in ("pretrain", "protonet", "imp", "iept", "sen", "ring")
    for norm in NORMS.get(method, "none").split()
]
# SGD, as Adam would amplify the rounding, which differs between CPUs.
BRIEF = {"epochs": 2, "optimizer": "sgd", "lr": 1e-3, "val_episodes": 2, "val_queries": 1}
BRIEF |= {"val_images": 3, "select": "last", "crop": "resized", "flip": True, "jitter": 0.2}


def outcome(case, data, folder):
    method, norm = case.split("/")
    if method == "pretrain":
        shots = None
        settings = Pretraining(**BRIEF, batches=2, batch_size=16, val_mean_images=4)
    else:
        shots, settings = 2, Episodic(**BRIEF, episodes=2, queries=2, alpha=0.99, temperature=8)
    training = Training("conv4-64", method, norm, shots, 0, settings)
    train(training, DataSpec(str(data)), folder, device="cpu", workers=0)
    with safe_open(folder / "weights.safetensors", "pt") as file:
        about = json.loads(file.metadata()["hubless"])
        filters = file.get_tensor("blocks.0.0.weight")
    head = about["head"] or {}
    return {
        "settings": about["training"]["settings"],
        "head": {k: v[:3] if isinstance(v, list) else v for k, v in head.items()},
        "losses": [row["train_loss"] for row in about["training"]["history"]],
        "filters": filters.flatten()[::300].to(torch.float64).tolist(),
    }


@pytest.mark.parametrize("case", CASES)
def test_a_few_steps_give_the_released_weights(case, photos, tmp_path):
    ours, released = outcome(case, photos, tmp_path), json.loads(RELEASED.read_text())[case]
    assert ours["settings"] == released["settings"]
    assert ours["losses"] == pytest.approx(released["losses"], rel=2e-3)
    assert ours["filters"] == pytest.approx(released["filters"], abs=3e-5)
    assert ours["head"].keys() == released["head"].keys()
    for name, value in released["head"].items():
        close = pytest.approx(value, rel=1e-5) if isinstance(value, float | list) else value
        assert ours["head"][name] == close
