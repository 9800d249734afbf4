"""Damage, foreign files and lack of room, before and during a training."""

import json
import shutil
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file, save_file

from hubless.common import resources
from hubless.data.images.dataset import DataSpec
from hubless.extract.runfolder import METRICS, RUN, STATE, WEIGHTS, read_run
from hubless.extract.settings import Episodic, Pretraining, Training
from hubless.extract.training.optimizers import Optimizers
from hubless.extract.training.run import train

BRIEF = {"epochs": 2, "val_episodes": 2, "val_queries": 1, "val_images": 2}


SETTINGS = Pretraining(**BRIEF, batches=1, batch_size=4, val_mean_images=2)


USUAL = Training("conv4-64", "pretrain", "none", None, 0, SETTINGS)


def stop_halfway(share):
    if share:
        raise KeyboardInterrupt


@pytest.fixture(scope="module")
def run(photos):
    def go(folder, training=USUAL, report=lambda share: None, **changes):
        training = replace(training, settings=training.settings.model_copy(update=changes))
        train(training, DataSpec(str(photos)), folder, device="cpu", workers=0, report=report)
        return (folder / WEIGHTS).read_bytes()

    return go


@pytest.fixture(scope="module")
def originals(run, tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    run(root / "finished")
    with pytest.raises(KeyboardInterrupt):
        run(root / "unfinished", report=stop_halfway)
    return root


def flip(path, where):
    """One bit, in a file's last number or just after some text."""
    content = bytearray(path.read_bytes())
    if where == "cut":
        del content[len(content) // 2 :]
    else:
        content[-2 if where == "end" else content.index(where.encode()) + len(where)] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("stage", "name", "where", "outcome"),
    [
        ("unfinished", STATE, "end", "Training starts again"),
        ("unfinished", STATE, r"best_epoch\": ", "Training starts again"),
        ("unfinished", STATE, "cut", "Training starts again"),
        ("unfinished", RUN, '"epochs": ', "Resuming after epoch 1"),
        ("finished", RUN, '"epoch": ', "already holds this run"),
        ("finished", RUN, "cut", "already holds this run"),
        ("finished", WEIGHTS, "end", "Training starts again"),
    ],
)
def test_a_damaged_file_is_rebuilt(run, originals, tmp_path, log, stage, name, where, outcome):
    folder = shutil.copytree(originals / stage, tmp_path / "run")
    flip(folder / name, where)
    assert run(folder) == (originals / "finished" / WEIGHTS).read_bytes()
    assert read_run(folder) == read_run(originals / "finished")
    assert f"{name} is damaged" in log.text
    assert outcome in log.text
    assert (folder / f"{name}.damaged").exists()


@pytest.mark.parametrize("stage", ["finished", "unfinished"])
def test_a_run_is_known_without_its_description(run, originals, tmp_path, stage):
    folder = shutil.copytree(originals / stage, tmp_path / "run")
    (folder / RUN).unlink()
    with pytest.raises(ValueError, match=r"another run, with rotation 0\.0, not 0\.5"):
        run(folder, rotation=0.5)


def test_a_later_setting_is_compared_when_it_returns_to_its_default(run, tmp_path):
    run(tmp_path, epochs=0, mixup=2.0)
    with pytest.raises(ValueError, match=r"mixup 2\.0, not 0\.0"):
        run(tmp_path, epochs=0)


def test_a_description_may_be_reformatted(originals, tmp_path):
    text = (originals / "finished" / RUN).read_text()
    (tmp_path / RUN).write_text(json.dumps(json.loads(text), sort_keys=True), encoding="utf-8-sig")
    assert read_run(tmp_path) == read_run(originals / "finished")


def test_a_state_of_a_later_format_is_left_alone(run, originals, tmp_path):
    folder = shutil.copytree(originals / "unfinished", tmp_path / "run")
    save_file(load_file(folder / STATE), tmp_path / STATE, {"hubless": '{"format_version": 99}'})
    (tmp_path / STATE).replace(folder / STATE)
    with pytest.raises(ValueError, match="Upgrade hubless"):
        run(folder)
    assert (folder / STATE).exists()


@pytest.mark.parametrize("name", [METRICS, RUN, WEIGHTS])
def test_someone_elses_file_is_not_replaced(run, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(ValueError, match="Choose another --out"):
        run(tmp_path)
    assert (tmp_path / name).read_text() == "{}"


@pytest.mark.parametrize(
    ("layers", "changes", "cause"),
    [
        ("nn.Conv2d(3, 2, 17)", {}, "can't take images of 16 px"),
        ("nn.Conv2d(3, 2, 8, 8)", {"sizes": (24,), "size_epochs": (1,)}, "8 at 16 px, 18 at 24 px"),
        (
            "nn.Sequential(nn.Flatten(), nn.Linear(768, 2))",
            {"val_preprocess": "cifar"},
            "can't take images of 32 px",
        ),
    ],
)
def test_a_backbone_is_tried_at_every_size_first(run, tmp_path, layers, changes, cause):
    (tmp_path / "net.py").write_text(f"from torch import nn\ndef net():\n    return {layers}\n")
    training = replace(USUAL, backbone=f"{tmp_path}/net.py:net")
    with pytest.raises(ValueError, match=cause):
        run(tmp_path / "run", training, report=pytest.fail, **changes)


def test_a_backbone_without_weights_is_refused(run, tmp_path):
    (tmp_path / "net.py").write_text("from torch import nn\ndef net():\n    return nn.Flatten()\n")
    training = Training(f"{tmp_path}/net.py:net", "protonet", "none", 1, 0, Episodic(**BRIEF))
    with pytest.raises(ValueError, match="no weights to train"):
        run(tmp_path / "run", training)


def test_a_disk_without_room_for_the_state_is_refused_first(run, originals, tmp_path, monkeypatch):
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=1_000_000)
    monkeypatch.setattr(resources.shutil, "disk_usage", lambda _: nearly_full)
    with pytest.raises(ValueError, match="MB of disk space"):
        run(tmp_path, report=pytest.fail)


def test_running_out_of_memory_keeps_the_finished_epochs(run, originals, tmp_path, monkeypatch):
    folder = shutil.copytree(originals / "unfinished", tmp_path / "run")
    with monkeypatch.context() as patch:
        patch.setattr(Optimizers, "step", lambda *_: torch.empty(1 << 60, dtype=torch.uint8))
        with pytest.raises(MemoryError, match=r"Memory ran out\. .* lower batch_size"):
            run(folder)
    assert run(folder) == (originals / "finished" / WEIGHTS).read_bytes()
