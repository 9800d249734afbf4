"""Faults from outside, damaged bookkeeping, and folders that belong to others."""

import errno
import json
import os
import signal
import time
from concurrent.futures import Future

import pytest

from hubless.data.images.dataset import DataSpec
from hubless.pipelines.commands import list_
from hubless.pipelines.execution import cluster
from hubless.pipelines.execution.children import Child
from hubless.pipelines.execution.runner import run_steps
from hubless.pipelines.faults import explain
from hubless.pipelines.planning.one_training import single_training
from hubless.pipelines.planning.steps import Ledger, Step, read_plan, status, write_plan

STEPS = [
    Step("m/train", "train", "a", {}, []),
    Step("m/extract", "extract", "b", {}, ["m/train"]),
    Step("m/evaluate", "evaluate", "c", {}, ["m/extract"]),
]


class Writer:
    """Each step writes its own name."""

    def __init__(self, out, error=None):
        self.out, self.error, self.ran = out, error, []

    def has_room(self, step):
        return True

    def submit(self, step, listen):
        self.ran.append(step.kind)
        (self.out / step.name / "made").write_text(step.name)
        future = Future()
        future.set_result({"error": explain(self.error)} if self.error else {"value": ["made"]})
        return future


def run(out, steps=STEPS):
    ledger, writer = Ledger(out), Writer(out)
    results = ledger.results(steps)
    ledger.arrange(steps)
    assert run_steps(steps, ledger, writer, results) == []
    return writer.ran


def rot(path):
    before = path.stat()
    path.write_bytes(path.read_bytes().upper())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_every_flipped_byte_of_a_record_is_noticed(tmp_path):
    run(tmp_path)
    path = tmp_path / "m/extract/step.json"
    sound = path.read_bytes()
    for position in range(len(sound)):
        path.write_bytes(sound[:position] + bytes([sound[position] ^ 1]) + sound[position + 1 :])
        assert status(path.parent) == "damaged", position


def test_a_damaged_record_costs_its_own_step_and_no_training(tmp_path, log):
    run(tmp_path)
    (tmp_path / "m/train/weights").touch()
    (tmp_path / "m/train/.x.part.h5").touch()
    (tmp_path / "m/train/step.json").write_text("[]")
    assert run(tmp_path) == ["train"]
    assert "step.json is damaged" in log.text
    assert sorted(os.listdir(tmp_path / "m/train")) == ["made", "step.json", "weights"]


def test_an_output_is_checked_before_it_is_read(tmp_path, log):
    run(tmp_path)
    rot(tmp_path / "m/extract/made")
    assert run(tmp_path) == []
    rot(tmp_path / "m/evaluate/made")
    assert run(tmp_path) == ["extract", "evaluate"]
    assert log.text.count("made is damaged") == 2


def test_a_damaged_plan_is_named_and_written_again(tmp_path, log):
    write_plan(tmp_path, {"recipe": "quick"})
    rot(tmp_path / "plan.json")
    with pytest.raises(ValueError, match=r"plan\.json is damaged"):
        read_plan(tmp_path)
    write_plan(tmp_path, {"recipe": "quick"})
    assert read_plan(tmp_path)["recipe"] == "quick"
    assert "Writing it again" in log.text


def test_a_run_within_the_folder_is_left_alone(tmp_path):
    run(tmp_path / "inner")
    write_plan(tmp_path / "inner", {})
    run(tmp_path)
    assert run(tmp_path / "inner") == []


@pytest.mark.parametrize("name", ["accuracy.csv", "plan.json", "run.json", "step.json"])
def test_a_run_refuses_the_folder_of_another_command(cli, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    assert f"holds {name}" in cli("run", "--out", tmp_path, status=2).err
    assert os.listdir(tmp_path) == [name]


def test_a_run_keeps_its_own_inputs_and_train_keeps_out(cli, tmp_path):
    run(tmp_path)
    weights = f"weights={tmp_path}/m/../m/train/made"
    assert "set aside" in cli("run", "--out", tmp_path, "--set", weights, status=2).err
    assert "belongs to a run" in cli("train", "--out", tmp_path / "m/train", status=2).err


@pytest.mark.parametrize(
    ("setting", "message"),
    [("hubness.k=2001", "2,000"), ("hubness.k=120", "119 others"), ("hubness.samples=5", "4 oth")],
)
def test_hubness_is_checked_before_training(cli, photos, tmp_path, setting, message):
    command = ["run", "--dataset", photos, "--recipe", "smoke", "--out", tmp_path / "out"]
    assert message in cli(*command, "--set", setting, status=2).err
    assert not (tmp_path / "out").exists()


def test_a_full_disk_stops_the_whole_run(tmp_path):
    full = Writer(tmp_path, RuntimeError(f"Can't write (errno = 28, {os.strerror(errno.ENOSPC)})"))
    with pytest.raises(OSError, match="Free some disk space"):
        run_steps(STEPS, Ledger(tmp_path), full, {})


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_child_whose_log_is_full_still_answers(tmp_path):
    (tmp_path / "log.txt").symlink_to("/dev/full")
    child = Child()
    outcome = child.run({"kind": "unheard of", "folder": str(tmp_path)}, print)
    child.stop()
    assert "unheard of" in outcome["error"][0]


def _as_import_error():
    try:
        signal.raise_signal(signal.SIGTERM)
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None


def _in_a_destructor():
    type("Handle", (), {"__del__": lambda self: signal.raise_signal(signal.SIGTERM)})()
    time.sleep(60)


def _raise(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize(
    ("fault", "code", "message"),
    [
        (_as_import_error, 143, "Stopped."),
        (_in_a_destructor, 143, "Stopped."),
        (lambda: bytearray(2**62), 1, "Out of memory"),
        (_raise(RuntimeError("CUDA out of memory. Tried\nmore")), 1, "Out of memory"),
        (_raise(OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))), 1, "Free some disk space"),
        (_raise(ModuleNotFoundError(name="torchvision")), 2, "pip install torch torchvision"),
    ],
)
def test_a_fault_ends_any_command_with_one_line(cli, monkeypatch, fault, code, message):
    before = signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(list_, "command", fault)
    (line,) = cli("list", status=code).err.splitlines()
    assert message in line
    assert signal.getsignal(signal.SIGTERM) == before


def test_a_bug_keeps_its_traceback():
    assert explain(KeyError("x")) is None


def test_train_takes_from_the_recipe_what_the_flags_leave_open(tmp_path, log):
    text = 'method = "imp"\nnorm = "zn"\nshots = [3, 4]\nseed = 7\nweights = "w.pth"\n'
    (tmp_path / "r.toml").write_text(text + "[rows.slow]\nmeta.lr = 0.5")

    def planned(**given):
        flags = dict.fromkeys(["backbone", "method", "norm", "shots", "seed"]) | given
        t, weights, _ = single_training(DataSpec(), str(tmp_path / "r.toml"), [], flags, None)
        return t.method, t.norm, t.shots, t.seed, weights

    assert planned() == ("imp", "zn", 3, 7, "w.pth")
    assert "shots 3, 4, this takes 3" in log.text
    assert "not meta.lr of the row slow" in log.text
    assert planned(shots=1, seed=0, norm="none") == ("imp", "none", 1, 0, "w.pth")
    assert planned(method="pretrain") == ("pretrain", "none", None, 7, None)


def test_a_step_on_a_cluster_gets_its_share_of_the_cores(monkeypatch):
    monkeypatch.setattr(cluster, "free_cores", lambda: 8)
    monkeypatch.setattr(os, "cpu_count", lambda: 32)
    for name, value in {"OMP_NUM_THREADS": "1", "MALLOC_TRIM_THRESHOLD_": "65536"}.items():
        monkeypatch.setenv(name, value)
    shares = [cluster.child_variables(*case) for case in [(1, None), (16, None), (1, "3")]]
    assert [share["OMP_NUM_THREADS"] for share in shares] == ["8", "2", "3"]
    assert "MALLOC_TRIM_THRESHOLD_" not in json.dumps(shares)


def test_a_step_is_started_again_only_while_it_gets_further(tmp_path):
    (tmp_path / "resume.safetensors").touch()
    for epoch in range(1, 9):
        os.utime(tmp_path / "resume.safetensors", (epoch, epoch))
        assert not cluster.died_twice(tmp_path, "first")
    starts = ["first", "first", "second"]
    assert [cluster.died_twice(tmp_path, name) for name in starts] == [False, True, False]
