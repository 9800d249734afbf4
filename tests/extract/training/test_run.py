"""`hubless train`, from its flags to features that stage two scores."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import benchmark_forms as forms
import pandas as pd
import pytest
import torch
from safetensors.torch import load_file
from support import HUBLESS, wait_until, write_classes, write_split_folders

from hubless.analyze import evaluate
from hubless.analyze.methods.norms import PAPERS
from hubless.data import load_features
from hubless.extract import embed
from hubless.extract.runfolder import METRICS, STATE, WEIGHTS, exclusive, read_run
from hubless.extract.training.methods import METHODS

COMMON = [
    "val_every=1",
    "val_episodes=100",
    "precision=float32",
    "crop=none",
    "flip=false",
    "jitter=0",
]


AUGMENTED = ["epochs=4", "batches=4", "batch_size=16", "crop=resized", "flip=true", "jitter=0.4"]


def arguments(data, out, *settings, flags=()):
    overrides = [f"--set={setting}" for setting in (*COMMON, *settings)]
    return ["train", "--dataset", str(data), "--out", str(out), "--device=cpu", *flags, *overrides]


def weights(folder):
    return (folder / "weights.safetensors").read_bytes()


def selected(folder):
    return json.loads((folder / "run.json").read_text())["selected"]


@pytest.fixture
def untrained(cli, photos, tmp_path):
    cli(*arguments(photos, tmp_path / "untrained", "epochs=0"))
    features = embed(tmp_path / "untrained", photos, split="val")
    return evaluate(features, split="val", norm="none", shots=2, episodes=100).accuracy[0]


def test_pretraining_learns_and_agrees_with_stage_two(cli, photos, tmp_path, untrained):
    out = tmp_path / "run"
    cli(*arguments(photos, out, "epochs=3", "batch_size=32"))
    metrics = pd.read_csv(out / "metrics.csv")
    kept = metrics.iloc[selected(out)["epoch"] - 1]
    table = evaluate(embed(out, photos), split="val", shots=1, episodes=100)
    assert table.accuracy.tolist() == pytest.approx([kept[f"val_{n}"] for n in PAPERS], abs=0.03)
    assert kept.val_accuracy == metrics.val_cl2n.max() > untrained + 15


def test_a_run_records_the_versions_that_made_it(cli, photos, tmp_path):
    cli(*arguments(photos, tmp_path, "epochs=0"))
    assert {"torch", "python", "hubless"} <= read_run(tmp_path)["versions"].keys()


EPISODIC = [
    (name, norm) for name, method in METHODS.items() if method.episodic for norm in method.norms
]


@pytest.mark.parametrize(("method", "norm"), EPISODIC)
def test_each_method_learns_and_agrees_with_stage_two(
    cli, photos, tmp_path, untrained, method, norm
):
    settings = ["epochs=2", "episodes=20", "queries=3", "lr=0.003", "alpha=0.99"]
    settings.append(f"temperature={1 if method == 'sen' else 8}")
    flags = ["--method", method, "--norm", norm, "--shots", "2"]
    cli(*arguments(photos, out := tmp_path / "run", *settings, flags=flags))
    embed(out, photos, split="val", out=tmp_path / "f.h5")
    table = evaluate(tmp_path / "f.h5", split="val", shots=2, episodes=100).set_index("norm")
    assert table.accuracy["trained"] == pytest.approx(selected(out)["val_accuracy"], abs=0.03)
    assert table.accuracy["trained"] > untrained + 15
    assert (table.method["trained"], table.train_norm["trained"]) == (method, norm)
    head = load_features(tmp_path / "f.h5").head
    if norm == "zn":
        assert head.weight.std() > 0
        assert len(head.weight) == (256 if method == "iept" else 64)
    if method == "imp":
        assert head.sigma != 4


def test_the_number_of_workers_plays_no_part(cli, photos, tmp_path):
    cli(*arguments(photos, tmp_path / "a", *AUGMENTED, "epochs=1", flags=["--workers", "0"]))
    cli(*arguments(photos, tmp_path / "b", *AUGMENTED, "epochs=1", flags=["--workers", "4"]))
    assert weights(tmp_path / "a") == weights(tmp_path / "b")


def test_another_seed_gives_other_weights(cli, photos, tmp_path):
    for seed in "01":
        cli(*arguments(photos, tmp_path / seed, "epochs=0", flags=["--seed", seed]))
    first, second = (load_file(tmp_path / seed / WEIGHTS) for seed in "01")
    assert not torch.equal(first["blocks.0.0.weight"], second["blocks.0.0.weight"])


def test_test_images_play_no_part(cli, tmp_path):
    data = write_split_folders(tmp_path / "data", 16)
    cli(*arguments(data, tmp_path / "a", *AUGMENTED, "epochs=2"))
    write_classes(data / "test", ["kind30"], first=99)
    cli(*arguments(data, tmp_path / "b", *AUGMENTED, "epochs=2"))
    assert weights(tmp_path / "a") == weights(tmp_path / "b")


@pytest.mark.parametrize(
    ("flags", "settings"),
    [
        ("", "epochs=4 batches=12 batch_size=16 crop=resized flip=true jitter=0.4"),
        (
            "--method ring --backbone resnet12",
            "epochs=4 episodes=1 queries=1 val_images=2 val_queries=1 flip=true optimizer=sgd",
        ),
    ],
    ids=["batches", "episodes"],
)
def test_a_killed_run_ends_with_the_same_weights(photos, tmp_path, flags, settings):
    def command(folder):
        return [*HUBLESS, *arguments(photos, folder, *settings.split(), flags=flags.split())]

    whole, killed = tmp_path / "whole", tmp_path / "killed"
    subprocess.run(command(whole), check=True)
    process = subprocess.Popen(command(killed))
    wait_until((killed / STATE).exists)
    process.send_signal(signal.SIGKILL)
    assert process.wait() == -signal.SIGKILL
    resumed = subprocess.run(command(killed), check=True, capture_output=True, text=True)
    assert "Resuming after epoch" in resumed.stderr
    assert weights(whole) == weights(killed)
    assert len(pd.read_csv(killed / METRICS)) == 4


def test_a_full_disk_leaves_the_last_good_checkpoint(cli, photos, tmp_path, monkeypatch):
    write = Path.write_bytes

    def fill_up(path, content):
        if (path.parent / "resume.safetensors").exists():
            write(path, content[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    command = arguments(photos, tmp_path / "a", *AUGMENTED)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        assert "No space left" in cli(*command, status=1).err
    assert not list((tmp_path / "a").glob(".*part*"))
    assert "Resuming after epoch 1" in cli(*command).err
    cli(*arguments(photos, tmp_path / "b", *AUGMENTED))
    assert weights(tmp_path / "a") == weights(tmp_path / "b")


def test_a_folder_has_one_writer(cli, photos, tmp_path):
    with exclusive(tmp_path):
        result = cli(*arguments(photos, tmp_path, "epochs=0"), status=2)
    assert "Another run is writing" in result.err


def test_a_finished_run_is_not_done_again(cli, photos, tmp_path):
    command = arguments(photos, tmp_path, "epochs=0")
    cli(*command)
    assert "already holds this run" in cli(*command).err


def test_a_folder_takes_no_second_run(cli, photos, tmp_path):
    cli(*arguments(photos, tmp_path, "epochs=0"))
    assert "epochs 0, not 2" in cli(*arguments(photos, tmp_path, "epochs=2"), status=2).err


def test_a_loss_that_is_not_finite_ends_the_run(cli, photos, tmp_path):
    result = cli(*arguments(photos, tmp_path, *AUGMENTED, "optimizer=sgd", "lr=1e30"), status=2)
    assert "stopped being finite in epoch 1" in result.err


def test_a_small_class_is_refused_before_any_work(cli, tmp_path):
    data = write_split_folders(tmp_path / "data")
    (data / "val" / "kind25" / "00.png").unlink()
    command = arguments(data, tmp_path / "run", flags=["--method", "protonet", "--shots", "5"])
    assert "need 20 samples of each class, but class 'kind25' has 19" in cli(*command, status=2).err
    assert not (tmp_path / "run").exists()


def test_a_folder_without_splits_keeps_its_training_classes_out_of_the_test(cli, tmp_path):
    data = write_classes(tmp_path / "data", [str(2 + 49 * kind) for kind in range(16)])
    cli(*arguments(data, tmp_path / "run", *AUGMENTED, "epochs=1"))
    recorded = json.loads((tmp_path / "run" / "run.json").read_text())["classes"]
    features = embed(tmp_path / "run", data)
    assert {name: features[name].classes.tolist() for name in features} == recorded


def test_weights_from_another_split_of_cub_are_marked(cli, tmp_path, log):
    for name in ("cub", "cub-closer"):
        forms.cub(tmp_path / name, 2, name)
    settings = ["epochs=0", "val_queries=1"]
    cli(*arguments("cub", tmp_path / "run", *settings, flags=["--data", str(tmp_path / "cub")]))
    features = embed(
        tmp_path / "run", "cub-closer", data=tmp_path / "cub-closer", preprocess="plain"
    )
    assert "trained on cub" in log.text
    assert "008.Rhinoceros_Auklet" in log.text
    assert "expects: resize to 92" in log.text
    assert "trained on cub" in features.provenance["may_have_seen_classes"]


@pytest.fixture
def users_backbone(cli, photos, tmp_path):
    """The name of a user's backbone, which has been trained into the folder `run`."""
    (tmp_path / "net.py").write_text(
        "from torch import nn\n"
        "def small():\n    return nn.Sequential(nn.Conv2d(3, 5, 4, 4), nn.AdaptiveAvgPool2d(1))\n"
    )
    name = f"{tmp_path}/net.py:small"
    cli(*arguments(photos, tmp_path / "run", *AUGMENTED, "epochs=1", flags=["--backbone", name]))
    return name


def test_a_users_backbone_is_trained_and_embeds(users_backbone, photos, tmp_path):
    assert embed(tmp_path / "run", photos, backbone=users_backbone)["val"].features.shape[1] == 5


def test_a_users_backbone_is_only_run_when_named(users_backbone, photos, tmp_path):
    with pytest.raises(ValueError, match="never runs code by itself"):
        embed(tmp_path / "run", photos)


WITH_AN_IDLE_WEIGHT = """
import torch
def small():
    network = torch.nn.Conv2d(3, 5, 8, 8)
    network.mask_token = torch.nn.Parameter(torch.zeros(5))  # which no loss reaches, as DINOv2's
    return network
"""


def test_two_processes_train_like_one(cli, photos, tmp_path):
    """Without batch norm, averaged gradients are the whole batch's, even with unequal shares."""
    code = tmp_path / "net.py"
    code.write_text(WITH_AN_IDLE_WEIGHT)
    settings = [*AUGMENTED, "batch_size=15", "optimizer=sgd"]
    one, two = (
        arguments(photos, tmp_path / n, *settings, flags=["--backbone", f"{code}:small"])
        for n in "ab"
    )
    cli(*one)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    torchrun += ["--local-addr", "127.0.0.1", "--nproc-per-node", "2", "-m", "hubless.pipelines"]
    subprocess.run([*torchrun, *two], check=True, env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})
    a, b = (embed(tmp_path / n, photos, backbone=f"{code}:small")["val"].features for n in "ab")
    torch.testing.assert_close(torch.tensor(a), torch.tensor(b), atol=1e-4, rtol=0)
    assert json.loads((tmp_path / "b" / "run.json").read_text())["processes"] == 2
