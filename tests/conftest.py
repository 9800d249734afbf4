import os

# Test files run side by side, and OpenMP threads that compete for cores are very slow.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

import logging
import subprocess
import tarfile
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings
from support import HUBLESS, write_split_folders

from hubless.pipelines.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    """The longest files go first, so that the workers end together."""
    real = {item.path for item in items if "real_data" in item.fixturenames}
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(
        key=lambda i: (i.path not in real, i.path not in slow, "pipelines" not in i.path.parts)
    )


@pytest.fixture(scope="session", autouse=True)
def _own_image_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HUBLESS_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("HUBLESS_DATA", raising=False)
        yield


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.INFO, "hubless")
    return caplog


@pytest.fixture
def cli(capsys):
    """Runs a command in this process, and checks its exit status."""

    def run(*arguments, status=0):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert stop.value.code == status, err
        assert "Traceback" not in err
        return SimpleNamespace(out=out, err=err)

    return run


@pytest.fixture(scope="session")
def photos(tmp_path_factory):
    """Split folders of 16 px images that a network can learn in seconds."""
    return write_split_folders(tmp_path_factory.mktemp("data") / "photos")


@pytest.fixture(scope="session")
def real_data():
    if "HUBLESS_TEST_DATA" not in os.environ:
        pytest.skip("HUBLESS_TEST_DATA doesn't name a folder with miniImageNet and the weights")
    return Path(os.environ["HUBLESS_TEST_DATA"])


@pytest.fixture(scope="session")
def unpack(real_data, tmp_path_factory):
    def run(pattern):
        folder = tmp_path_factory.mktemp("real")
        for path in real_data.glob(pattern):
            with tarfile.open(path) as archive:
                archive.extractall(folder, filter="data")
        return folder

    return run


@pytest.fixture(scope="session")
def mini(unpack):
    """The flags that name miniImageNet."""
    return ["--dataset", "mini", "--data", unpack("mini-*.tar.gz") / "mini"]


@pytest.fixture(scope="session")
def feat_features(mini, real_data, tmp_path_factory):
    """All three splits of miniImageNet under FEAT's Conv4-64."""
    path = tmp_path_factory.mktemp("feat") / "feat.h5"
    weights = real_data / "weights/feat-conv4-pretrained.pth"
    command = [*HUBLESS, "extract", *mini, "--weights", weights, "--out", path]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "7 groups of identical images" in done.stderr
    assert "not the standard" not in done.stderr
    return path
