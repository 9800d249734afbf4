"""Whole runs, with real child processes."""

import json
import re
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import benchmark_forms
import pandas as pd
import psutil
import pytest
from rich.progress import Progress
from support import ROOT, wait_until, write_classes, write_split_folders

from hubless.extract.backbones import BACKBONES
from hubless.extract.settings import METHODS, Pretraining
from hubless.pipelines.execution import executors, runner
from hubless.pipelines.execution.runner import run_steps
from hubless.pipelines.planning.steps import Ledger, Step

RUN_ALL = [sys.executable, str(ROOT / "pipelines" / "run_all.py")]
SMALL = ["--recipe", "smoke", "--set", "shots=1", "--device", "cpu"]
LONGER = [*SMALL, "--set", "pretrain.epochs=12", "--set", "hubness.k=[]"]


def redone(result):
    return set(re.findall(r"\] (\S+) done in", result.err))


def tables(out):
    return {
        path.name: path.read_bytes()
        for path in [out / "accuracy.csv", *out.glob("report/tables/*")]
    }


def gone(processes):
    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(map(alive, processes))


def test_a_run_does_nothing_twice(cli, tmp_path):
    data, out = write_split_folders(tmp_path / "data"), tmp_path / "out"
    command = ["run", "--dataset", data, "--out", out, *SMALL, "--set", "meta.temperature=1,64"]
    command += ["--set", "meant_for=gpu"]
    first = cli(*command)
    assert "meant for a GPU" in first.err
    assert "--recipe quick" in first.err
    assert len(redone(first)) == 4 + 2 * 5 + 1
    assert "Validation chooses train-temperature=" in first.err
    assert (
        first.out.index("Plan:") < first.out.index("5-way 1-shot") < first.out.index("index.html")
    )
    runs = [json.loads(p.read_text()) for p in sorted(out.glob("*/protonet-1shot/train*/run.json"))]
    scored = pd.read_csv(out / "accuracy.csv")
    assert set(scored.norm) == {"none", "l2", "cl2n", "cs_l2", "zn", "trained"}
    best = max(runs, key=lambda run: run["selected"]["val_accuracy"])["recipe"]["settings"]
    info = cli("info", out / "conv4-64/protonet-1shot/extract").out
    assert re.search(rf"head.temperature +{best['temperature']}", info)
    assert redone(cli(*command)) == set()
    assert "to do" not in cli("info", out).out

    (out / "conv4-64/pretrain/extract/features.h5").write_bytes(b"damaged")
    assert redone(cli(*command)) == {"conv4-64/pretrain/extract"}

    changed = redone(cli(*command, "--set", "evaluate.episodes=50"))
    assert {name.rpartition("/")[2] for name in changed} == {"evaluate", "report"}
    assert redone(cli(*command)) == {"report"}  # the earlier results come back
    assert pd.read_csv(out / "accuracy.csv").equals(scored)

    cli("report", out, "--name", "zn=Our own")
    assert "Our own" in (out / "report" / "index.html").read_text(encoding="utf-8")

    write_classes(data / "test", ["kind30"], first=99)
    todo = re.findall(r"/(\w+) +to do", cli(*command, "--dry-run").out)
    assert set(todo) == {"extract", "evaluate", "hubness"}


def test_a_failed_step_stops_only_its_dependants(cli, photos, tmp_path):
    ruin = ["--set", "meta.optimizer=sgd", "--set", "meta.lr=1e30", "--set", "meta.episodes=4"]
    result = cli("run", "--dataset", photos, "--out", tmp_path, *SMALL, *ruin, status=2)
    log = tmp_path / "conv4-64/protonet-1shot/train/log.txt"
    assert "steps conv4-64/protonet-1shot/train, conv4-64/protonet-zn-1shot/train f" in result.err
    assert str(log) in result.err
    assert "stopped being finite" in log.read_text()
    assert set(pd.read_csv(tmp_path / "accuracy.csv").features) == {"conv4-64/pretrain"}
    assert (tmp_path / "report" / "index.html").exists()


def test_independent_steps_run_side_by_side_on_one_gpu_each(tmp_path, monkeypatch):
    both_started, seen = threading.Barrier(2, timeout=60), {}

    class Pretend:
        def __init__(self, gpus):
            self.gpus = gpus

        def run(self, request, listen):
            if request["kind"] == "count_gpus":
                return {"value": [2, None]}
            seen[Path(request["folder"]).name] = self.gpus
            if request["processes"] == 1:
                both_started.wait()
            return {"value": []}

        def stop(self):
            pass

    monkeypatch.setattr(executors, "Child", Pretend)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    steps = [Step("pre", "train", "k", {}, [], gpus=4)]
    steps += [Step(name, "train", name, {}, ["pre"]) for name in "ab"]
    local = executors.Local(tmp_path, "auto")
    local.find_gpus()
    assert run_steps(steps, Ledger(tmp_path), local, {}) == []
    assert seen == {"pre": ("3", "5"), "a": ("3",), "b": ("5",)}


def test_small_images_count_as_less_work():
    settings = Pretraining(epochs=4, sizes=(21, 42), size_epochs=(2, 1))
    assert settings.work(84) == [1 / 16, 1 / 16, 1 / 4, 1]
    assert Pretraining(epochs=1, sizes=(42,), size_epochs=(3,)).image_sizes(84) == [42]


def test_the_time_left_after_resuming_follows_the_new_work_alone(monkeypatch):
    clock, lines = SimpleNamespace(monotonic=lambda: 0), []
    monkeypatch.setattr(runner, "time", clock)
    monkeypatch.setattr(runner.log, "info", lines.append)
    step = Step("pre", "train", "k", {}, [], cost=5)
    watch = runner._Watch(Progress(disable=True), [step])
    watch.listen(step, {"share": 0.6})
    clock.monotonic = lambda: 600
    watch.listen(step, {"share": 0.7})
    assert lines == ["pre: 70% done; about 30 min left"]


def test_class_sizes_and_disk_space_are_checked_first(cli, photos, tmp_path, monkeypatch):
    command = ["run", "--dataset", photos, "--out", tmp_path / "out", *SMALL]
    assert "'kind24' has 20" in cli(*command, "--set", "evaluate.queries=20", status=2).err
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: shutil._ntuple_diskusage(9, 9, 5_000_000)
    )
    assert "5 MB is free" in cli(*command, status=2).err
    assert not (tmp_path / "out").exists()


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
