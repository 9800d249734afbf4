"""Whole runs, with real child processes."""

import json
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace

import benchmark_forms
import numpy as np
import pandas as pd
import psutil
import pytest
from support import FIXTURES, HUBLESS, ROOT, wait_until, write_classes, write_features

from hubless.analyze import evaluate
from hubless.data import load_features
from hubless.extract import embed
from hubless.extract.backbones import BACKBONES
from hubless.extract.training.methods import METHODS

RUN_ALL = [sys.executable, str(ROOT / "pipelines" / "run_all.py")]
SMALL = ["--recipe", "smoke", "--set", "shots=1", "--device", "cpu"]
LONGER = [*SMALL, "--set", "pretrain.epochs=12", "--set", "hubness.k=[]"]

TINY = f"""
extends = "smoke"
meant_for = "gpu"
backbone = "{FIXTURES}/format1/net.py:small"
shots = 1
pretrain = {{ batch_size = 8, val_queries = 2, optimizer = "sgd" }}
meta = {{ queries = 2, val_queries = 2, temperature = [1, 64] }}
evaluate = {{ queries = 2, episodes = 20, splits = "test", norm = ["cl2n", "zn"] }}
hubness.k = 2
rows.protonet = {{ norm = "zn", hubness.k = [] }}
"""
PRETRAINED = "net.py-small/pretrain"
PROTONET = "net.py-small/protonet-zn-1shot"


def redone(result):
    return set(re.findall(r"\] (\S+) done in", result.err))


def to_do(result):
    return set(re.findall(r"(\S+) +to do ", result.out))


def tables(out):
    paths = [out / "accuracy.csv", *out.glob("report/tables/*")]
    return {path.name: path.read_bytes() for path in paths}


def gone(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def tiny_command(folder, out):
    flags = ["--dataset", folder / "data", "--recipe", folder / "tiny.toml", "--device", "cpu"]
    return ["run", *flags, "--out", out]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """The folder and the output of one tiny run, which has every kind of step but `join`."""
    folder = tmp_path_factory.mktemp("first")
    for split, kind in {"train": 0, "val": 5, "test": 10}.items():
        write_classes(folder / "data" / split, [f"c{kind + i}" for i in range(5)], 4, first=kind)
    (folder / "tiny.toml").write_text(TINY)
    command = [*HUBLESS, *tiny_command(folder, folder / "out")]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return SimpleNamespace(folder=folder, out=done.stdout, err=done.stderr)


@pytest.fixture
def out(first, tmp_path):
    """A copy of that run's `--out`."""
    return shutil.copytree(first.folder / "out", tmp_path / "out")


@pytest.fixture
def again(cli, first, out):
    """Repeats the run's command on the copy, with more flags."""
    return lambda *flags, status=0: cli(*tiny_command(first.folder, out), *flags, status=status)


def test_a_run_does_every_step_of_its_plan(first):
    assert len(to_do(first)) == 8
    assert redone(first) == {*to_do(first), "report"}


def test_a_run_prints_its_plan_its_results_and_where_they_are(first):
    positions = [first.out.index(text) for text in ("Plan:", "5-way 1-shot", "index.html")]
    assert positions == sorted(positions)


def test_a_run_gathers_its_results(out):
    table = pd.read_csv(out / "accuracy.csv")
    rows = {(PRETRAINED, "cl2n"), (PRETRAINED, "zn"), (PROTONET, "trained")}
    assert set(zip(table.features, table.norm, strict=True)) == rows


def test_a_recipe_for_a_gpu_warns_on_a_cpu(first):
    assert re.search("meant for a GPU.*--recipe quick", first.err)


def test_the_epochs_are_in_the_log_and_not_on_the_terminal(first, out):
    assert "Epoch 1 of 1: loss" in (out / PRETRAINED / "train/log.txt").read_text()
    assert "Epoch 1 of 1: loss" not in first.err


def test_validation_chooses_among_the_candidates(cli, first, out):
    runs = [json.loads(path.read_text()) for path in sorted(out.glob(f"{PROTONET}/*/run.json"))]
    best = max(runs, key=lambda run: run["selected"]["val_accuracy"])
    temperature = best["recipe"]["settings"]["temperature"]
    assert f"Validation chooses train-temperature={temperature:g} " in first.err
    info = cli("info", out / PROTONET / "extract").out
    assert re.search(rf"head.temperature +{temperature}", info)


def test_a_run_does_nothing_twice(again):
    assert redone(again()) == set()


def test_info_shows_a_finished_run_as_done(cli, out):
    assert cli("info", out).out.count(" done") == 8


def test_damaged_features_are_made_again_and_nothing_else(again, out):
    (out / PRETRAINED / "extract/features.h5").write_bytes(b"damaged")
    assert redone(again()) == {f"{PRETRAINED}/extract"}


def test_a_changed_setting_leaves_only_its_own_steps_to_do(again):
    plan = again("--set", "evaluate.episodes=50", "--dry-run")
    assert to_do(plan) == {f"{PRETRAINED}/evaluate", f"{PROTONET}/evaluate"}


def test_earlier_results_come_back_when_a_change_is_undone(again, out):
    before = tables(out)
    again("--set", "evaluate.episodes=50", "--set", "hubness.k=[]", "--only", "*/pretrain/train")
    assert not (out / "accuracy.csv").exists()
    assert redone(again()) == set()
    assert tables(out) == before


def test_new_test_images_leave_the_trainings_done(again, first, tmp_path):
    data = shutil.copytree(first.folder / "data", tmp_path / "data")
    write_classes(data / "test", ["c10"], 4, first=99)
    kinds = {name.rpartition("/")[2] for name in to_do(again("--dataset", data, "--dry-run"))}
    assert kinds == {"extract", "evaluate", "hubness"}


def test_report_may_write_the_report_of_a_run_again(cli, out):
    cli("report", out, "--name", "zn=Our own")
    assert "Our own" in (out / "report" / "index.html").read_text(encoding="utf-8")


def test_failed_steps_are_named_with_a_log_and_the_others_are_reported(again, out):
    ruin = ["meta.optimizer=sgd", "meta.lr=1e30", "meta.episodes=4", "norm=none", "hubness.k=[]"]
    shutil.rmtree(out / "report")
    result = again(*(word for text in ruin for word in ("--set", text)), status=2)
    failed = [f"net.py-small/protonet-1shot/train-temperature={value}" for value in (1, 64)]
    assert f"the steps {', '.join(failed)} failed" in result.err
    assert str(out / failed[0] / "log.txt") in result.err
    assert "stopped being finite" in (out / failed[0] / "log.txt").read_text()
    assert set(pd.read_csv(out / "accuracy.csv").features) == {PRETRAINED}
    assert (out / "report" / "index.html").exists()


@pytest.mark.slow
def test_published_weights_stand_in_for_pretraining(cli, photos, tmp_path):
    import torch

    from hubless.extract import create_backbone

    def publish():
        state = create_backbone("conv4-64").state_dict()
        torch.save(
            {"params": {k.replace("blocks", "encoder"): t for k, t in state.items()}},
            tmp_path / "w.pth",
        )

    publish()
    command = [
        "run",
        "--dataset",
        photos,
        "--out",
        tmp_path / "out",
        "--set",
        f"weights={tmp_path}/w.pth",
    ]
    result = cli(*command, "--only", "conv4-64/pretrain/evaluate", "--device", "cpu")
    assert redone(result) == {"conv4-64/pretrain/extract", "conv4-64/pretrain/evaluate", "report"}
    assert "meant for a GPU" not in result.err  # nothing is trained
    publish()
    assert " done " not in cli(*command, "--dry-run").out


@pytest.fixture(scope="module")
def serial(photos, tmp_path_factory):
    out = tmp_path_factory.mktemp("serial")
    subprocess.run([*RUN_ALL, "--dataset", photos, "--out", out, *LONGER], check=True, cwd=out)
    return tables(out)


def training_is_under_way(out):
    return (out / "conv4-64/pretrain/train/resume.safetensors").exists


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_child_and_carries_on(cli, photos, tmp_path, serial, stop):
    arguments = ["--dataset", photos, "--out", tmp_path, *LONGER]
    process = psutil.Popen(
        [*RUN_ALL, *arguments], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    wait_until(training_is_under_way(tmp_path))
    children = process.children(recursive=True)
    process.send_signal(stop)
    assert process.wait() != 0
    assert children
    wait_until(lambda: gone(children), 20)
    assert "Resuming after epoch" in cli("run", *arguments).err
    assert tables(tmp_path) == serial


@pytest.mark.slow
def test_a_dask_cluster_that_loses_its_client_and_then_a_worker(photos, tmp_path, serial):
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster:
        workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
        command = [*RUN_ALL, "--dataset", photos, "--out", tmp_path, *LONGER]
        command += ["--scheduler", cluster.scheduler_address]

        process = subprocess.Popen([*command, "--set", "pretrain.epochs=100000"])
        wait_until(training_is_under_way(tmp_path))
        children = [child for worker in workers for child in worker.children()]
        process.kill()
        assert children
        wait_until(lambda: gone(children), 30)
        shutil.rmtree(tmp_path / "conv4-64")

        process = subprocess.Popen(command)
        wait_until(training_is_under_way(tmp_path))
        next(worker for worker in workers if worker.children()).kill()
        assert process.wait() == 0
    assert "Resuming" in (tmp_path / "conv4-64/pretrain/train/log.txt").read_text()
    assert tables(tmp_path) == serial


@pytest.mark.slow
def test_a_recipe_gives_pretraining_several_processes(cli, photos, tmp_path):
    cli(
        "run",
        "--dataset",
        photos,
        "--out",
        tmp_path,
        *SMALL,
        "--set",
        "gpus=2",
        "--only",
        "*/pretrain/train",
    )
    assert json.loads((tmp_path / "conv4-64/pretrain/train/run.json").read_text())["processes"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", benchmark_forms.WRITERS)
def test_each_benchmark_from_its_usual_form_to_the_report(cli, tmp_path, name):
    benchmark_forms.WRITERS[name](tmp_path / "data")
    fewer = [] if name == "tiered" else ["--set", "shots=1", "--set", "rows.protonet.norm=zn"]
    cli(
        "run",
        "--dataset",
        name,
        "--data",
        tmp_path / "data",
        "--recipe",
        "smoke",
        "--out",
        tmp_path / "out",
        *fewer,
    )
    assert f"Not the standard {name}" in (tmp_path / "out/report/index.html").read_text()
    assert (tmp_path / "out/report/figures/hubs-conv4-64-pretrain.pdf").exists()
    assert (tmp_path / "out/report/tables/simpleshot-table5.tex").exists() == (name == "inat")


@pytest.mark.slow
def test_every_backbone_and_method_runs_through_a_recipe(cli, tmp_path):
    for split, first in {"train": 0, "val": 5, "test": 10}.items():
        write_classes(tmp_path / "data" / split, [f"c{first + i}" for i in range(5)], 3, 32, first)
    (tmp_path / "all.toml").write_text(f"""
        extends = "smoke"
        shots = 1
        pretrain = {{ batches = 1, batch_size = 4, val_queries = 2, optimizer = "sgd" }}
        meta = {{ queries = 2, val_queries = 2 }}
        evaluate = {{ queries = 2, norm = "l2", splits = "test" }}
        hubness.k = []
        rows.pretrain.backbone = {list(BACKBONES)}
        rows.protonet = {{ method = {list(METHODS)[1:]}, norm = "none" }}
    """)
    cli(
        "run",
        "--dataset",
        tmp_path / "data",
        "--recipe",
        tmp_path / "all.toml",
        "--out",
        tmp_path / "out",
    )
    table = pd.read_csv(tmp_path / "out" / "accuracy.csv")
    assert (set(table.backbone), set(table.method)) == (set(BACKBONES), set(METHODS))


@pytest.mark.slow
def test_a_recipe_gives_the_numbers_of_evaluate(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = write_features(tmp_path / "mine.h5", size=90)
    (tmp_path / "m.py").write_text("def f(x, alpha=1):\n    return x**alpha\n")
    options = {"norm": "whiten(shrinkage=[1,5]),Ours=m.py:f(alpha=2)", "dirichlet": "balanced,2"}
    options |= {"tune": True, "episodes": 50}
    settings = [f"evaluate.{key}={value}" for key, value in options.items()]
    settings += ["features=mine.h5", "shots=1", "splits=test"]
    command = ["run", *(word for text in settings for word in ("--set", text))]
    assert "Left out the row protonet" in cli(*command).err
    [stored] = tmp_path.glob("runs/mine*-standard/accuracy.csv")
    auto = evaluate(path, classifier="auto", shots=1, episodes=50, dirichlet="balanced,2")
    wanted = pd.concat([evaluate(path, shots=1, **options), auto])
    assert sorted(pd.read_csv(stored).accuracy) == pytest.approx(sorted(wanted.accuracy))
    assert "done in" not in cli(*command).err


@pytest.mark.slow
def test_best_runs_to_its_report(cli, photos, tmp_path):
    net = f"{FIXTURES}/format1/net.py:small"
    settings = f"backbone={net} seed=0,1 shots=1 views=2 evaluate.episodes=20 hubness.k=[] mixup=0"
    settings += " pretrain.epochs=1 pretrain.val_episodes=5 batches=2"
    flags = [word for text in settings.split() for word in ("--set", text)]
    cli("run", "--dataset", photos, "--recipe", "best", "--out", tmp_path, *flags)
    table = pd.read_csv(tmp_path / "accuracy.csv")
    names = [f"net.py-small/pretrain{end}" for end in ("", "-seed1", "-joined")]
    assert set(table[table.classifier == "auto"].features) == set(names)
    *parts, joined = (load_features(next((tmp_path / n).glob("*/features.h5"))) for n in names)
    assert joined["test"].features.shape[1] == 2 * parts[0]["test"].features.shape[1]
    direct = embed(tmp_path / names[1] / "train", photos, backbone=net, views=2, split="test")
    np.testing.assert_allclose(parts[1]["test"].features, direct["test"].features, atol=1e-5)
