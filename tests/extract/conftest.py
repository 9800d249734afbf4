"""Small inputs that the tests of stage one share."""

import pytest
from support import write_classes

from hubless.extract import create_backbone
from hubless.extract.checkpoints import save_model
from hubless.extract.model import ImageModel
from hubless.extract.preprocessing import PREPROCESSING
from hubless.extract.runfolder import WEIGHTS


@pytest.fixture(scope="session")
def two(tmp_path_factory):
    """A folder of two classes, with one image of 84 px in each."""
    return write_classes(tmp_path_factory.mktemp("two"), ["a", "b"], 1, 84)


@pytest.fixture
def birds(tmp_path):
    """A folder of two classes with three images each, which a test may change."""
    return write_classes(tmp_path / "birds", ["a", "b"], 3)


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    """One of our checkpoints, of an untrained Conv4, beside an empty cache."""
    monkeypatch.setenv("HUBLESS_CACHE", str(tmp_path / "cache"))
    path = tmp_path / "run" / WEIGHTS
    save_model(path, ImageModel(create_backbone("conv4-64"), "conv4-64", PREPROCESSING["cifar"]))
    return path
