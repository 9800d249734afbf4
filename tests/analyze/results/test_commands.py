"""A results folder keeps its commands, so that a co-author can run them again."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import blobs, write_features

from hubless.analyze import evaluate, hubness
from hubless.analyze.results.commands import read_commands
from hubless.common.version import __version__

FEW = {"shots": 1, "episodes": 20}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The current folder, with features, and elsewhere a function that has a helper."""
    write_features(tmp_path / "project/f.h5")
    (tmp_path / "my code").mkdir()
    (tmp_path / "my code/helper.py").write_text("COLUMNS = 3\n")
    mine = "import helper\n\ndef first(x, more=0):\n    return x[:, : helper.COLUMNS + more]\n"
    (tmp_path / "my code/mine.py").write_text(mine)
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def lines(folder):
    return [command.line for command in read_commands(Path(folder))]


def test_a_call_with_files_is_kept_as_a_command(project):
    evaluate(project / "f.h5", norm=["zn", "l2"], shots=[1, 2], episodes=20, out=project / "out")
    hubness("f.h5", k=5, dataset_name={"f.h5": "my birds"}, out="out")
    first, second = read_commands(Path("out"))
    assert first.line == "hubless evaluate f.h5 --norm zn,l2 --shots 1,2 --episodes 20 --out out"
    assert "--dataset-name 'f.h5=my birds'" in second.line
    assert first.version == __version__


def test_a_co_author_gets_the_same_numbers_without_the_original_code(cli, project, tmp_path):
    norm = f"l2,Ours={tmp_path}/my code/mine.py:first(more=[0,1,2])"
    cli("evaluate", project / "f.h5", "--norm", norm, "--tune", "--episodes", 20, "--out", "out")
    expected = pd.read_csv("out/accuracy.csv")
    shutil.rmtree(tmp_path / "my code")
    theirs = shutil.copytree(project, tmp_path / "theirs", ignore=shutil.ignore_patterns("records"))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = ["sh", "out/rerun/commands.sh"]
    subprocess.run(script, cwd=theirs, env=os.environ | {"PATH": path}, check=True)
    found = pd.read_csv(theirs / "out/accuracy.csv")
    assert found[["norm", "accuracy"]].equals(expected[["norm", "accuracy"]])


def test_no_file_of_the_folder_holds_an_absolute_path(cli, project, tmp_path):
    base = write_features(tmp_path / "elsewhere/base.h5", seed=1)
    rules = f"l2+{tmp_path}/my code/mine.py:first(more=[0,1,2])/centroid,cl2n/cosine"
    out = tmp_path / "results"
    evaluate(f"A={project}/f.h5", classifier=rules, base=base, tune=True, out=out, **FEW)
    cli("report", out)
    texts = [p for p in out.rglob("*") if p.is_file() and p.suffix not in (".png", ".pdf", ".npz")]
    assert [path for path in texts if str(tmp_path) in path.read_text()] == []


def test_a_call_with_arrays_and_a_function_keeps_the_functions_file(tmp_path):
    evaluate(*blobs(), norm={"halved": lambda x: x / 2}, out=tmp_path, **FEW)
    [command] = read_commands(tmp_path)
    assert command.line.startswith("evaluate(features=<ndarray of shape (240, 12)>, labels=")
    assert Path(__file__).read_bytes() in [
        (tmp_path / copy).read_bytes() for copy in command.copies
    ]
    assert f"# {command.line}" in (tmp_path / "rerun/commands.sh").read_text()


def test_the_script_leaves_out_a_command_whose_results_were_superseded(project):
    for norm in ("A=l2", "A=zn", "A=zn"):
        evaluate("f.h5", norm=norm, out="out", **FEW)
    assert len(lines("out")) == 2
    script = Path("out/rerun/commands.sh").read_text()
    assert (script.count("A=l2"), script.count("A=zn")) == (0, 1)


def test_the_script_ends_with_the_latest_report(cli, project):
    evaluate("f.h5", norm="l2", out="out", **FEW)
    cli("report", "out")
    cli("report", "out", "--name", "l2=Unit length")
    evaluate("f.h5", norm="zn", out="out", **FEW)
    script = Path("out/rerun/commands.sh").read_text()
    assert script.count("hubless report") == 1
    assert script.endswith("hubless report out --name 'l2=Unit length'\n")


def test_a_damaged_command_stops_nothing(project, log):
    evaluate("f.h5", norm="l2", out="out", **FEW)
    [path] = Path("out/rerun/commands").iterdir()
    path.write_text("{")
    evaluate("f.h5", norm="zn", out="out", **FEW)
    assert len(lines("out")) == 1
    assert "A command is left out" in log.text
