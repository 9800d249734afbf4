"""What a run refuses before it does any work."""

import os
import shutil
from types import SimpleNamespace

import pytest

from hubless.pipelines.execution.jobs import perform
from hubless.pipelines.execution.messages import JobRequest
from hubless.pipelines.planning import preflight


@pytest.fixture
def refusal(cli, photos, tmp_path):
    """Gives the message with which a run is refused, and checks that it wrote nothing."""

    def run(*overrides):
        flags = [word for text in overrides for word in ("--set", text)]
        result = cli("run", "--dataset", photos, "--out", tmp_path / "out", *flags, status=2)
        assert not (tmp_path / "out").exists()
        return result.err

    return run


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ("evaluate.norm=whiten(shrink=1)", "shrinkage"),
        ("evaluate.norm=trained", "only a meta-trained model"),
        ("classifier=nowhere.py:f", "no file nowhere.py"),
        ("evaluate.queries=20", "'kind24' has 20"),
        ("meta.queries=20", "'kind0' has 20"),
        ("dirichlet=0", "dirichlet is 0"),
        ("dirichlet=2", "has 20"),
        ("views=0", "views"),
        ("size=3", "size"),
        ("join=true", "several pre-trained networks"),
        ("hubness.k=2001", "k is 2001"),
        ("hubness.reduce=cslz", "Did you mean 'csls'"),
        ("hubness.norm=trained", "meta-trained"),
        ("hubness.k=120", "119 others"),
        ("hubness.samples=5", "4 others"),
    ],
)
def test_a_mistake_is_refused_before_training(refusal, overrides, message):
    assert message in refusal(*overrides.split())


def test_a_disk_that_is_too_small_is_refused(refusal, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=5_000_000))
    assert "5 MB is free" in refusal()


@pytest.mark.parametrize("name", ["accuracy.csv", "plan.json", "run.json", "step.json"])
def test_the_folder_of_another_command_is_refused(cli, tmp_path, name):
    (tmp_path / name).write_text('{"mine": 1}')
    assert f"holds {name}" in cli("run", "--out", tmp_path, status=2).err
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("command", ["run", "train"])
def test_a_folder_that_cant_be_written_is_refused_before_the_images_are_read(
    cli, tmp_path, command
):
    (tmp_path / "file").touch()
    flags = ["--dataset", "mini", "--data", tmp_path / "none", "--out", tmp_path / "file/out"]
    assert "Can't write to the folder" in cli(command, *flags, status=2).err


def test_a_lone_network_is_left_to_its_own_first_step(plan):
    assert preflight.networks_to_try(list(plan().values())) == []


def test_a_later_network_is_tried_before_the_first_is_trained(plan, photos, tmp_path):
    (tmp_path / "n.py").write_text("import torch\ndef f():\n    return torch.nn.Conv2d(1, 4, 3)\n")
    steps = plan(f"backbone=conv4-64,{tmp_path}/n.py:f")
    job = {
        "spec": {"dataset": str(photos)},
        "networks": preflight.networks_to_try(list(steps.values())),
    }
    with pytest.raises(ValueError, match=r"n\.py:f"):
        perform(JobRequest("try_networks", job, tmp_path))
