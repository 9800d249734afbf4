"""The commands that the pages show.

In a page, `sh` and `python` blocks run in order in one folder, and a block that starts with a
file's name as a comment is written to that file. `bash` blocks need data or a cluster, so only
their `hubless run` lines are tried, as dry runs.
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, write_classes, write_features

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_and_planned_runs(cli, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
    for language, code in blocks(page):
        if language == "bash":
            assert subprocess.run(["bash", "-n"], input=code, text=True).returncode == 0
            lines = code.replace("\\\n", " ")
            for rest in re.findall(
                r"^(?:hubless run|python pipelines/run_all.py) (.*?)[ &]*$", lines, re.M
            ):
                if "weights=" not in rest and "features=" not in rest:
                    flags = shlex.split(re.sub(r"--data \S+", "", rest), comments=True)
                    cli("run", *flags, "--dry-run", "--device", "cpu")


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if {"sh", "python"} & dict(blocks(p)).keys()], ids=lambda p: p.name
)
def test_the_examples_run(page, photos, tmp_path):
    # What a reader is assumed to have.
    write_features(tmp_path / "features" / "mini.h5")
    write_features(tmp_path / "features" / "cub.h5", seed=1, splits=["test"])
    shutil.copytree(photos, tmp_path / "photos")
    write_classes(tmp_path / "examples", ["a", "b"], 2)
    write_classes(tmp_path, ["new"], 2)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for language, code in blocks(page):
        if name := re.match(r"# (\w+\.(py|toml))\n", code):
            (tmp_path / name[1]).write_text(code)
        elif language in ("sh", "python"):
            command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
            assert (
                subprocess.run(command, cwd=tmp_path, env=os.environ | {"PATH": path}).returncode
                == 0
            ), code
