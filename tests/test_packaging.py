"""Installs outside the checkout. Dependencies are borrowed from this environment."""

import os
import shutil
import subprocess
import sys
import tomllib
import zipfile

import pytest
from support import ROOT

from hubless.common.version import __version__

FOLDERS = ("common", "data", "analyze", "extract", "pipelines")


def test_the_version_is_stated_alike():
    assert tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"] == __version__


def test_no_module_shadows_a_standard_one():
    assert not {path.stem for path in (ROOT / "pipelines").iterdir()} & sys.stdlib_module_names - {
        "__main__"
    }


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    copy = tmp_path_factory.mktemp("source")
    for name in FOLDERS:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in ("init -q", "add .", "commit -qm copy"):
        subprocess.run([*git, *command.split()], check=True)
    return copy


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_copy_runs(source, photos, tmp_path, route):
    requirement = f"git+{source.as_uri()}"
    if route == "wheel":
        subprocess.run(
            [sys.executable, "-m", "build", "--wheel", "-o", tmp_path, source], check=True
        )
        [requirement] = tmp_path.glob("*.whl")
        packed = {
            name for name in zipfile.ZipFile(requirement).namelist() if "dist-info" not in name
        }
        files = (path for name in FOLDERS for path in (source / name).rglob("*") if path.is_file())
        assert packed == {f"hubless/{path.relative_to(source).as_posix()}" for path in files}
    site = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--target", site, requirement],
        check=True,
    )
    assert not any((site / name).exists() for name in FOLDERS)
    options = {
        "cwd": tmp_path,
        "env": os.environ | {"PYTHONPATH": str(site)},
        "check": True,
        "text": True,
    }
    where = "import hubless.pipelines.cli as cli; print(cli.__file__)"
    assert subprocess.run(
        [sys.executable, "-c", where], capture_output=True, **options
    ).stdout.startswith(str(site))
    subprocess.run(
        [
            site / "bin" / "hubless",
            "run",
            "--dataset",
            photos,
            "--recipe",
            "smoke",
            "--set",
            "shots=1",
        ],
        **options,
    )
    assert (tmp_path / "runs" / "photos-smoke" / "report" / "index.html").exists()
