"""Where outputs go: the home folder, places that can't be written, and what a kill leaves."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import blobs

from hubless.analyze import evaluate, fit, predict, report, search
from hubless.common.outputs import check_output
from hubless.common.storage import atomic
from hubless.data import load_features, save_features

X, Y = blobs(classes=5, size=16, dimensions=4)
WRITER = """
import sys, pathlib
from hubless.common.storage import atomic
with atomic(pathlib.Path("out/f.csv")) as part:
    part.write_text("half")
    print(flush=True)
    sys.stdin.read()
"""


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_home_folder_in_every_path(tmp_path, monkeypatch):
    home = tmp_path / "home"
    monkeypatch.setenv("HOME", str(home))
    save_features("~/f.h5", X)
    np.save(home / "y.npy", Y)
    (home / "mine.py").write_text("def same(x): return x")
    labelled = {"labels": "~/y.npy"}
    assert len(load_features("~/f.h5", **labelled)["test"].classes) == 5
    small = {"norm": "~/mine.py:same", "shots": 1, **labelled}
    evaluate(["~/f.h5"], episodes=2, out="~/r", export_episodes=Path("~/e.npz"), **small)
    evaluate("a=~/f.h5", episodes_from="~/e.npz", base="~/f.h5", norm="cl2n", **labelled)
    assert report.tables(["~/r"])
    fit("~/f.h5", out="~/m.h5", **labelled)
    predict(model="~/m.h5", query="~/f.h5", out="~/p.csv")
    search("~/f.h5", "~/f.h5", reduce="none", out="~/s")
    assert {"r", "e.npz", "m.h5", "p.csv", "s"} <= set(os.listdir(home))
    assert not Path("~").exists()


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("file/new/f.csv", "Not a directory"),
        ("file/f.csv", "Not a directory"),
        ("a" * 300 + ".csv", "too long"),
        ("a" * 300 + "/f.csv", "too long"),
        ("pipe", "a pipe"),
    ],
)
def test_a_place_that_cannot_be_written_is_refused(path, cause):
    Path("file").touch()
    os.mkfifo("pipe")
    with pytest.raises(ValueError, match=cause):
        check_output(path, "predictions")


def test_checking_creates_nothing():
    check_output("new/deeper/f.csv", "predictions")
    assert os.listdir() == []


def test_a_part_is_cleared_once_its_command_is_dead():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITER], **pipes) as writer:
        writer.stdout.readline()
        check_output("out/g.csv", "predictions")
        assert len(os.listdir("out")) == 1
        writer.kill()
    with atomic(Path("out/g.csv")) as part:
        part.touch()
    assert os.listdir("out") == ["g.csv"]


def test_a_part_from_another_machine_is_cleared_after_a_day():
    old, fresh = (Path(f".00000000-1-{digit * 32}.part.csv") for digit in "12")
    for path in (old, fresh, Path(".mine.part")):
        path.touch()
    os.utime(old, (0, 0))
    os.utime(".mine.part", (0, 0))
    check_output("f.csv", "predictions")
    assert sorted(os.listdir()) == [fresh.name, ".mine.part"]
