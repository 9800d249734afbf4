"""Runs that are stopped, or lose a worker, end with the tables of one that wasn't."""

import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from support import ROOT, wait_until

pytestmark = pytest.mark.slow

RECIPE = """
extends = "smoke"
shots = 1
pretrain.epochs = 12
evaluate = { splits = "test", norm = ["cl2n", "mine.py:halved"] }
hubness.k = []
rows.protonet.norm = "zn"
"""
TRAINING = "conv4-64/pretrain/train"


def tables(out):
    paths = [out / "accuracy.csv", *out.glob("report/tables/[!.]*")]
    return {path.name: path.read_bytes() for path in paths}


def gone(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                return False
    return True


def wait_for_an_epoch(out):
    wait_until((out / TRAINING / "resume.safetensors").exists)


@pytest.fixture(scope="module")
def start(photos, tmp_path_factory):
    """Starts `run_all.py` from a folder that holds the recipe and the code that it names."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "r.toml").write_text(RECIPE)
    (folder / "mine.py").write_text("def halved(x):\n    return x / 2\n")
    command = [sys.executable, ROOT / "pipelines/run_all.py", "--dataset", photos]
    command += ["--recipe", "r.toml", "--device", "cpu"]

    def start_run(out, *flags):
        return psutil.Popen(
            [*command, "--out", out, *flags],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    return start_run


@pytest.fixture(scope="module")
def uninterrupted(start, tmp_path_factory):
    out = tmp_path_factory.mktemp("uninterrupted")
    assert start(out).wait() == 0
    return tables(out)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_leaves_no_child_and_carries_on(start, tmp_path, uninterrupted, stop):
    process = start(tmp_path)
    wait_for_an_epoch(tmp_path)
    children = process.children(recursive=True)
    process.send_signal(stop)
    assert process.wait() != 0
    assert children
    wait_until(lambda: gone(children), 20)
    assert start(tmp_path).wait() == 0
    assert "Resuming after epoch" in (tmp_path / TRAINING / "log.txt").read_text()
    assert tables(tmp_path) == uninterrupted


@pytest.fixture
def cluster():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as running:
        yield running


def busy_worker(cluster):
    workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
    return next(worker for worker in workers if worker.children())


def test_a_cluster_stops_the_steps_of_a_command_that_is_killed(start, tmp_path, cluster):
    endless = ["--set", "pretrain.epochs=100000"]
    process = start(tmp_path, "--scheduler", cluster.scheduler_address, *endless)
    wait_for_an_epoch(tmp_path)
    children = busy_worker(cluster).children()
    process.kill()
    assert wait_until(lambda: gone(children), 30)


def test_a_cluster_resumes_the_step_of_a_worker_that_dies(start, tmp_path, cluster, uninterrupted):
    process = start(tmp_path, "--scheduler", cluster.scheduler_address)
    wait_for_an_epoch(tmp_path)
    busy_worker(cluster).kill()
    assert process.wait() == 0
    assert "Resuming" in (tmp_path / TRAINING / "log.txt").read_text()
    assert tables(tmp_path) == uninterrupted
