"""The links and the commands of the manual's pages. The tutorials have their own tests."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys

import pytest
from manual import blocks, follow
from support import ROOT, write_classes, write_features

GUIDES = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_planned_runs(cli, page, tmp_path, monkeypatch):
    """`bash` blocks need data, so only their `hubless run` lines are tried, as dry runs."""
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
    "page", [p for p in GUIDES if {"sh", "python"} & dict(blocks(p)).keys()], ids=lambda p: p.name
)
def test_the_examples_run(page, photos, tmp_path):
    # What a reader is assumed to have.
    write_features(tmp_path / "features" / "mini.h5")
    write_features(tmp_path / "features" / "cub.h5", seed=1, splits=["test"])
    shutil.copytree(photos, tmp_path / "photos")
    write_classes(tmp_path / "examples", ["a", "b"], 2)
    write_classes(tmp_path, ["new"], 2)
    follow(page, tmp_path)  # which asserts that each block succeeds


def test_the_reference_is_that_of_the_source():
    pages = runpy.run_path(ROOT / "docs" / "write_reference.py")["pages"]()
    for name, text in pages.items():
        stored = (ROOT / "docs" / "reference" / name).read_text(encoding="utf-8")
        assert stored == text, "Run `make docs`."
    assert "| `--val-shots N` or `all` |" in pages["commands.md"]
    assert "| `val_shots` |" in pages["python.md"]
    assert "| `shrinkage` | 5 |" in pages["methods.md"]


def test_the_site_builds_with_no_broken_link(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "-d", tmp_path], cwd=ROOT, check=True)
    assert (tmp_path / "tutorials" / "compare.html").exists()
