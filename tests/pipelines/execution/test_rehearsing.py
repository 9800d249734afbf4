"""The trial of each kind of step before a long run."""

from concurrent.futures import Future

import pytest
from support import write_features

from hubless.extract.settings import Training
from hubless.pipelines.execution import rehearsing
from hubless.pipelines.execution.messages import JobOutcome
from hubless.pipelines.recipes.reading import SHIPPED

FAILS_BACKWARD = """
import torch
def fail(gradient):
    raise RuntimeError("Failed to find C compiler")
class Net(torch.nn.Conv2d):
    def forward(self, images):
        features = super().forward(images)
        if features.requires_grad and len(images) == 5 * 16:  # an episode, and not a batch
            features.register_hook(fail)
        return features
def net():
    return Net(3, 4, 8, 8)
"""


class Recorder(list):
    def submit(self, step, listen):
        self.append(step)
        done = Future()
        done.set_result(JobOutcome())
        return done


def test_each_kind_of_step_is_tried_once(plan, tmp_path):
    steps, tried = list(plan().values()), Recorder()
    assert rehearsing.is_long(steps)
    rehearsing.rehearse(steps, tried, tmp_path)
    assert [step.kind for step in tried] == ["train", "train", "train", "evaluate", "hubness"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("recipe", SHIPPED)
def test_every_recipes_trials_are_valid_trainings(plan, tmp_path, recipe):
    tried = Recorder()
    rehearsing.rehearse(list(plan(recipe=recipe).values()), tried, tmp_path)
    trainings = [Training.from_json(s.job["training"]) for s in tried if s.kind == "train"]
    assert {training.settings.epochs for training in trainings} == {1}


@pytest.mark.slow
def test_a_fault_of_a_later_step_shows_before_the_first(cli, photos, tmp_path):
    (tmp_path / "net.py").write_text(FAILS_BACKWARD)
    flags = ["--dataset", photos, "--set", f"backbone={tmp_path}/net.py:net", "--device", "cpu"]
    flags += ["--set", "pretrain.epochs=100000"]
    message = cli("run", *flags, "--out", tmp_path / "out", status=1).err
    assert "A trial of the step net.py-net/protonet-1shot/train failed" in message
    assert "C compiler" in message
    assert [path.name for path in tmp_path.glob("out/[!.]*")] == []


@pytest.mark.slow
def test_a_run_goes_on_after_its_trials(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(rehearsing, "_LONG", 0)
    features = write_features(tmp_path / "mine.h5")
    flags = ["--recipe", "smoke", "--set", f"features={features}", "--device", "cpu"]
    flags += ["--set", "evaluate.norm=l2", "--set", "report.papers=[]"]
    assert "Trying one step" in cli("run", *flags, "--out", tmp_path / "out").err
    assert (tmp_path / "out/accuracy.csv").exists()
    assert not (tmp_path / "out/.rehearsal").exists()
