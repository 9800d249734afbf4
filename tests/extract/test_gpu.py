"""The GPU's code paths: always on a stand-in, and on a real GPU where there is one."""

import json
import os
import subprocess
import sys
from contextlib import nullcontext

import numpy as np
import pytest
import standin
import torch
from safetensors.torch import load_file
from standin import stand_in

from hubless.common.torch_state import full_float32
from hubless.data.images.dataset import DataSpec
from hubless.extract import create_backbone, embed
from hubless.extract.devices import upload
from hubless.extract.settings import Episodic, Pretraining, Training
from hubless.extract.training.methods import METHODS
from hubless.extract.training.optimizers import Optimizers
from hubless.extract.training.run import train

GPUS = torch.cuda.device_count() if torch.cuda.is_available() else 0
REAL = [pytest.mark.gpu, pytest.mark.skipif(not GPUS, reason="torch finds no GPU")]
BRIEF = {"epochs": 1, "val_episodes": 2, "val_queries": 1, "val_images": 3, "select": "last"}
AUGMENTED = {"crop": "resized", "flip": True, "jitter": 0.2}
EASY = {"rotation": 0.5, "mixup": 2.0, "schedule": "cosine", "cycles": 2, "generations": 2}
EVERY = [(name, norm) for name, method in METHODS.items() for norm in method.norms]
STEPS = 3


@pytest.fixture(params=["stand-in", pytest.param("real", marks=REAL)])
def gpu(request):
    return stand_in if request.param == "stand-in" else nullcontext


def training(method="pretrain", norm="none", backbone="conv4-64", **changes):
    if METHODS[method].episodic:
        settings = Episodic(**BRIEF | {"episodes": STEPS, "queries": 1, "alpha": 0.99} | changes)
        return Training(backbone, method, norm, 2, 0, settings)
    sizes = {"batches": STEPS, "batch_size": 8, "val_mean_images": 4}
    return Training(backbone, method, norm, None, 0, Pretraining(**BRIEF | sizes | changes))


def trained(what, photos, folder, device="cuda", **options):
    train(what, DataSpec(str(photos)), folder, device=device, workers=1, **options)
    return load_file(folder / "weights.safetensors")


def transfers_of_steps(what, photos, folder, monkeypatch, **options):
    """What crossed between each optimizer step and the next, in the last epoch."""
    marks, step = [], Optimizers.step

    def marked(self, factor):
        step(self, factor)
        marks.append(len(device.transfers))

    monkeypatch.setattr(Optimizers, "step", marked)
    with stand_in(**options) as device:
        trained(what, photos, folder)
    return [device.transfers[marks[i - 1] : marks[i]] for i in range(1 - STEPS, 0)]


def test_the_stand_in_objects_where_cuda_does():
    with stand_in() as device:
        there = torch.ones(3, device="cuda")
        assert (2 * there[1:]).device.type == "cuda"
        with pytest.raises(RuntimeError, match="same device"):
            there + torch.ones(3)
        with pytest.raises(RuntimeError, match="same device"):
            torch.ones(3)[there.long()]
        with pytest.raises(TypeError, match="numpy"):
            there.numpy()
        assert not device.transfers
        there.new_tensor([1.0]), there[np.arange(2)], torch.ones(1).to("cuda", non_blocking=True)
        bool(there[0] == 0), there[there > 0], there.cpu().numpy()
        assert device.transfers == ["blocking upload"] * 3 + ["download"] * 3


def test_arrays_of_any_type_arrive_whole(gpu):
    arrays = {
        "odd": np.arange(15, dtype=np.uint8).reshape(1, 5, 3),
        "strided": np.arange(10)[1::2],
        "flags": np.array([True, False, True]),
        "boxes": np.linspace(0, 1, 6, dtype=np.float32).reshape(3, 2).T,
    }
    with gpu():
        for name, tensor in upload(arrays, torch.device("cuda", 0)).items():
            assert tensor.is_cuda
            np.testing.assert_array_equal(tensor.cpu().numpy(), arrays[name], strict=True)


@pytest.mark.parametrize(("method", "norm"), EVERY)
def test_an_episode_or_a_batch_is_one_upload(method, norm, photos, tmp_path, monkeypatch):
    what = training(method, norm)
    assert transfers_of_steps(what, photos, tmp_path, monkeypatch) == [["upload"]] * (STEPS - 1)


@pytest.mark.parametrize("free_memory", [0, 1 << 34], ids=["streamed", "resident"])
def test_augmentation_and_easy_add_no_transfer(free_memory, photos, tmp_path, monkeypatch):
    what = training(**AUGMENTED, **EASY, optimizer="muon")
    found = transfers_of_steps(what, photos, tmp_path, monkeypatch, free_memory=free_memory)
    assert found == [["upload"]] * (STEPS - 1)


@pytest.mark.parametrize(
    ("method", "norm"), [pytest.param(*pair, marks=REAL) for pair in EVERY], ids=str
)
def test_cuda_itself_sees_no_wait_in_a_step(method, norm, photos, tmp_path, monkeypatch):
    modes, step = iter(["error"] * (STEPS - 1) + ["default"]), Optimizers.step

    def watched(self, factor):
        step(self, factor)
        torch.cuda.set_sync_debug_mode(next(modes))

    monkeypatch.setattr(Optimizers, "step", watched)
    try:
        trained(training(method, norm, **AUGMENTED), photos, tmp_path)
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.slow
def test_dropblock_adds_no_transfer(photos, tmp_path, monkeypatch):
    what = training(backbone="resnet12", optimizer="sgd", mixup=2.0)
    assert transfers_of_steps(what, photos, tmp_path, monkeypatch) == [["upload"]] * (STEPS - 1)


@pytest.mark.slow
@pytest.mark.parametrize(("method", "norm"), EVERY)
def test_each_method_trains_as_on_a_cpu(gpu, method, norm, photos, tmp_path):
    what = training(method, norm, **AUGMENTED, optimizer="sgd", lr=1e-4)
    with gpu(), full_float32(torch.device("cuda")):
        ours = trained(what, photos, tmp_path / "gpu")
    tolerance = 1e-6 if gpu is stand_in else 2e-3
    expected = trained(what, photos, tmp_path / "cpu", "cpu")
    torch.testing.assert_close(ours, expected, atol=tolerance, rtol=tolerance)
    assert json.loads((tmp_path / "gpu" / "run.json").read_text())["device"] != "cpu"


@pytest.mark.parametrize(
    "changes", [EASY | {"optimizer": "muon", "precision": "auto"}, {"method": "ring"}], ids=str
)
def test_a_deterministic_run_resumes_to_the_same_weights(gpu, changes, photos, tmp_path, log):
    what = training(**AUGMENTED, **changes, epochs=2, deterministic=True)

    def stop_near_the_end(share):
        if share >= 1 - 1 / what.settings.total_epochs:
            raise KeyboardInterrupt

    with gpu():
        whole = trained(what, photos, tmp_path / "a")
        with pytest.raises(KeyboardInterrupt):
            trained(what, photos, tmp_path / "b", report=stop_near_the_end)
        resumed = trained(what, photos, tmp_path / "b")
    assert f"Resuming after epoch {what.settings.total_epochs - 1}" in log.text
    torch.testing.assert_close(resumed, whole, atol=0, rtol=0)


@pytest.mark.parametrize("deterministic", [False, True])
def test_cudnn_times_its_kernels_unless_the_run_must_repeat(deterministic, photos, tmp_path):
    seen = []
    with stand_in():
        what = training(deterministic=deterministic)
        trained(
            what, photos, tmp_path, report=lambda _: seen.append(torch.backends.cudnn.benchmark)
        )
    assert set(seen) == {not deterministic}
    assert not torch.backends.cudnn.benchmark


def test_embedding_gives_the_cpus_features(gpu, photos):
    network, images = create_backbone("conv4-64"), torch.randn(40, 3, 16, 16)

    def both(device):
        folder = embed(network, photos, split="val", preprocess="auto", views=3, device=device)
        return folder["val"].features, embed(network, images, device=device, batch_size=2)

    with gpu():
        ours = both("cuda")
        assert not next(network.parameters()).is_cuda
    for found, expected in zip(ours, both("cpu"), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.slow
def test_two_processes_train_like_one(gpu, cli, photos, tmp_path):
    """Without batch norm, averaged gradients are the whole batch's, and so is the teacher."""
    if gpu is not stand_in and GPUS < 2:
        pytest.skip("torch finds only one GPU")
    code = tmp_path / "net.py"
    code.write_text("from torch import nn\ndef small():\n    return nn.Conv2d(3, 5, 8, 8)\n")
    settings = "epochs=2 generations=2 batches=3 batch_size=15 optimizer=sgd precision=float32"
    command = ["train", "--dataset", str(photos), "--backbone", f"{code}:small"]
    command += [f"--set={setting}" for setting in [*settings.split(), "val_episodes=2"]]
    command += ["--set=select=last"]
    cli(*command, "--device", "cpu", "--out", tmp_path / "one")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone"]
    torchrun += ["--local-addr", "127.0.0.1", "--nproc-per-node", "2"]
    torchrun += [standin.__file__] if gpu is stand_in else ["-m", "hubless.pipelines"]
    subprocess.run(
        [*torchrun, *command, "--device", "cuda", "--out", tmp_path / "two"],
        check=True,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )
    one, two = (load_file(tmp_path / name / "weights.safetensors") for name in ("one", "two"))
    torch.testing.assert_close(two, one, atol=1e-5 if gpu is stand_in else 2e-3, rtol=0)
    assert json.loads((tmp_path / "two" / "run.json").read_text())["processes"] == 2
