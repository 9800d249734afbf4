import os
import threading

import pytest

from hubless.common.devices import Gpus
from hubless.pipelines.execution import cluster, executors
from hubless.pipelines.execution.children import Child
from hubless.pipelines.execution.messages import JobOutcome, JobRequest
from hubless.pipelines.execution.runner import run_steps
from hubless.pipelines.execution.store import StepStore
from hubless.pipelines.planning.steps import PlannedStep


def test_independent_steps_run_side_by_side_on_one_gpu_each(tmp_path, monkeypatch):
    both_started = threading.Barrier(2, timeout=60)
    seen = {}

    class PretendedChild:
        def __init__(self, environment):
            self.gpus = environment["CUDA_VISIBLE_DEVICES"]

        def run(self, request, listen=None):
            if request.kind == "find_gpus":
                return JobOutcome(Gpus(2))
            seen[request.folder.name] = self.gpus
            if request.processes == 1:
                both_started.wait()
            return JobOutcome([])

        def stop(self):
            pass

    monkeypatch.setattr(executors, "Child", PretendedChild)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    steps = [PlannedStep("pre", "train", "k", {}, [], gpus=4)]
    steps += [PlannedStep(name, "train", name, {}, ["pre"]) for name in "ab"]
    local = executors.LocalExecutor(tmp_path, "auto")
    local.find_gpus()
    assert run_steps(steps, StepStore(tmp_path), local) == []
    assert seen == {"pre": "3,5", "a": "3", "b": "5"}


def test_no_child_holds_a_gpu_when_the_next_opens_it(tmp_path, monkeypatch):
    """In exclusive-process mode, a second process can't open a GPU while the first one lives."""
    holders = set()

    class PretendedChild:
        def __init__(self, environment):
            pass

        def run(self, request, listen=None):
            assert holders <= {self}
            holders.add(self)
            return JobOutcome(Gpus(1) if request.kind == "find_gpus" else [])

        def stop(self):
            holders.discard(self)

    monkeypatch.setattr(executors, "Child", PretendedChild)
    local = executors.LocalExecutor(tmp_path, "cuda")
    local.find_gpus()
    local.ask("try_networks", {}, "cuda")
    steps = [PlannedStep(kind, kind, "k", {}, []) for kind in ("extract", "hubness", "train")]
    assert run_steps(steps, StepStore(tmp_path), local) == []


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_child_whose_log_is_full_still_answers(tmp_path):
    (tmp_path / "log.txt").symlink_to("/dev/full")
    child = Child()
    outcome = child.run(JobRequest("unheard of", {}, tmp_path))
    child.stop()
    assert "unheard of" in outcome.fault.message


def test_a_child_that_was_killed_is_a_fault(tmp_path):
    child = Child()
    child.stop()
    assert "killed by signal 9" in child.run(JobRequest("report", {}, tmp_path)).fault.message


@pytest.mark.parametrize(
    ("steps_here", "asked", "threads"), [(1, None, "8"), (16, None, "2"), (1, "3", "3")]
)
def test_a_step_on_a_cluster_gets_its_share_of_the_cores(monkeypatch, steps_here, asked, threads):
    monkeypatch.setattr(cluster, "free_cores", lambda: 8)
    monkeypatch.setattr(os, "cpu_count", lambda: 32)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.setenv("MALLOC_TRIM_THRESHOLD_", "65536")
    environment = cluster.child_environment(steps_here, asked)
    assert environment["OMP_NUM_THREADS"] == threads
    assert "MALLOC_TRIM_THRESHOLD_" not in environment


def test_a_step_is_started_again_for_as_long_as_it_gets_further(tmp_path):
    (tmp_path / "resume.safetensors").touch()
    for epoch in range(1, 9):
        os.utime(tmp_path / "resume.safetensors", (epoch, epoch))
        assert not cluster.died_twice(tmp_path, "first")


def test_a_step_that_gets_no_further_is_given_up_until_the_next_command(tmp_path):
    starts = ["first", "first", "first", "second"]
    assert [cluster.died_twice(tmp_path, name) for name in starts] == [False, False, True, False]
