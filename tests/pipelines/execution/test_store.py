"""What is reused, set aside and made again, with steps that only write their own name."""

import errno
import os
from concurrent.futures import Future
from dataclasses import replace

import pytest

from hubless.pipelines.execution.messages import JobOutcome
from hubless.pipelines.execution.runner import run_steps
from hubless.pipelines.execution.store import StepStore
from hubless.pipelines.faults import Fault, explain
from hubless.pipelines.planning.steps import PlannedStep, read_plan, status, write_plan

TRAIN = PlannedStep("m/train", "train", "a", {}, [])
EXTRACT = PlannedStep("m/extract", "extract", "b", {}, ["m/train"])
EVALUATE = PlannedStep("m/evaluate", "evaluate", "c", {}, ["m/extract"])
STEPS = [TRAIN, EXTRACT, EVALUATE]


class Writer:
    """An executor whose steps write their own name, or fail with the fault given for it."""

    def __init__(self, out, faults=None):
        self.out = out
        self.faults = faults or {}
        self.ran = []

    def has_room(self, step):
        return True

    def submit(self, step, listen):
        self.ran.append(step.kind)
        (self.out / step.name / "made").write_text(step.name)
        future = Future()
        future.set_result(JobOutcome(["made"], self.faults.get(step.name)))
        return future


def run(out, steps=STEPS):
    """The kinds of the steps that had to be run."""
    store = StepStore(out)
    writer = Writer(out)
    store.find_done(steps)
    store.arrange(steps)
    assert run_steps(steps, store, writer) == []
    return writer.ran


def rot(path):
    """Change a file's content, but neither its size nor its time."""
    before = path.stat()
    path.write_bytes(path.read_bytes().upper())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def out(tmp_path):
    """The folder of a finished run."""
    assert run(tmp_path) == ["train", "extract", "evaluate"]
    return tmp_path


def test_a_step_with_another_key_is_set_aside(out):
    assert run(out, [TRAIN, EXTRACT, replace(EVALUATE, key="d")]) == ["evaluate"]
    assert os.listdir(out / "superseded") == ["m-evaluate-c"]


def test_a_step_that_was_set_aside_comes_back(out):
    run(out, [TRAIN, EXTRACT, replace(EVALUATE, key="d")])
    assert run(out) == []
    assert os.listdir(out / "superseded") == ["m-evaluate-d"]


def test_every_flipped_byte_of_a_record_is_noticed(out):
    path = out / "m/extract/step.json"
    sound = path.read_bytes()
    for position in range(len(sound)):
        path.write_bytes(sound[:position] + bytes([sound[position] ^ 1]) + sound[position + 1 :])
        assert status(path.parent) == "damaged", position


def test_a_damaged_record_costs_its_own_step_and_no_training(out, log):
    (out / "m/train/weights").touch()
    (out / "m/train/.x.part.h5").touch()
    (out / "m/train/step.json").write_text("[]")
    assert run(out) == ["train"]
    assert "step.json is damaged" in log.text
    assert sorted(os.listdir(out / "m/train")) == ["made", "step.json", "weights"]


def test_a_large_output_that_no_step_will_read_is_not_hashed(out):
    rot(out / "m/extract/made")
    assert run(out) == []


def test_an_output_is_checked_before_it_is_read(out, log):
    rot(out / "m/extract/made")
    rot(out / "m/evaluate/made")
    assert run(out) == ["extract", "evaluate"]
    assert log.text.count("made is damaged") == 2


def test_a_parent_that_is_made_again_alike_keeps_its_children(out):
    (out / "m/extract/made").unlink()
    assert run(out) == ["extract"]


def test_a_damaged_plan_is_named(tmp_path):
    write_plan(tmp_path, {"recipe": "quick"})
    rot(tmp_path / "plan.json")
    with pytest.raises(ValueError, match=r"plan\.json is damaged"):
        read_plan(tmp_path)


def test_a_damaged_plan_is_written_again(tmp_path, log):
    (tmp_path / "plan.json").write_text("{")
    write_plan(tmp_path, {"recipe": "quick"})
    assert read_plan(tmp_path)["recipe"] == "quick"
    assert "Writing it again" in log.text


def test_a_run_within_the_folder_is_left_alone(tmp_path):
    run(tmp_path / "inner")
    write_plan(tmp_path / "inner", {})
    run(tmp_path)
    assert run(tmp_path / "inner") == []


def test_a_run_refuses_to_set_its_own_input_aside(cli, out):
    weights = f"weights={out}/m/../m/train/made"
    assert "set aside" in cli("run", "--out", out, "--set", weights, status=2).err


def test_train_keeps_out_of_a_run(cli, out):
    assert "belongs to a run" in cli("train", "--out", out / "m/train", status=2).err


def test_a_failure_stops_only_the_steps_that_need_it(tmp_path):
    other = PlannedStep("n/join", "join", "d", {}, [])
    writer = Writer(tmp_path, {"m/train": Fault("It broke.")})
    failures = run_steps([*STEPS, other], StepStore(tmp_path), writer)
    assert [failure.name for failure in failures] == ["m/train"]
    assert writer.ran == ["train", "join"]


def test_a_full_disk_stops_the_whole_run(tmp_path):
    error = RuntimeError(f"Can't write (errno = 28, {os.strerror(errno.ENOSPC)})")
    with pytest.raises(Fault, match="Free some disk space"):
        run_steps(STEPS, StepStore(tmp_path), Writer(tmp_path, {"m/train": explain(error)}))
