"""Our own feature file."""

import doctest
import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from feature_data import X, Y
from support import write_features

from hubless.data import load_features, save_features


def test_long_ids_and_any_names_survive():
    ids = [f"é/{row:0100}.jpg" for row in range(1000)]  # over an attribute's 64 KB
    labels = ["猫", "None"] * 500
    save_features("f.h5", np.ones((1000, 2)), labels, ids=ids)
    test = load_features("f.h5")["test"]
    assert test.labels.tolist() == labels
    assert test.ids.tolist() == ids


def test_the_file_gets_the_usual_permissions():
    save_features("f.h5", X, Y)
    Path("plain").touch()
    assert Path("f.h5").stat().st_mode == Path("plain").stat().st_mode


def test_writing_over_a_file_that_is_open(tmp_path):
    path = write_features(tmp_path / "f.h5")
    with h5py.File(path) as reader:
        save_features(path, X, Y)
        assert len(reader["test/features"][:]) == 240
    assert os.listdir(tmp_path) == ["f.h5"]


def test_a_flipped_byte_is_noticed(tmp_path):
    save_features(path := tmp_path / "f.h5", X, Y)
    content = bytearray(path.read_bytes())
    content[content.index(X[3].tobytes())] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match="damaged"):
        load_features(path)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("unwritten", "never fully written"),
        ("virtual", "other files"),
        ("link", "links to another file"),
        ("huge", r"needs 2\.2 TB of memory, and .* is free"),
        ("future", "format version 99"),
    ],
)
def test_hdf5_that_would_read_as_zeros_or_not_fit(tmp_path, fault, message):
    with h5py.File(tmp_path / "f.h5", "w") as file:
        test = file.create_group("test")
        if fault == "virtual":
            test.create_virtual_dataset("features", h5py.VirtualLayout((9, 2), "f4"))
        elif fault == "link":
            test["features"] = h5py.ExternalLink("other.h5", "x")
        else:
            test.create_dataset(
                "features", (2**30 if fault == "huge" else 9, 512), "f4", chunks=True
            )
        file.attrs["format_version"] = 99 if fault == "future" else 1
    with pytest.raises(ValueError, match=message):
        load_features(tmp_path / "f.h5")


@pytest.mark.parametrize("function", [load_features, save_features])
def test_the_example_in_the_docstring(function):
    names = {"np": np, "load_features": load_features, "save_features": save_features}
    [example] = doctest.DocTestFinder().find(function, globs=names)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > 0
    assert failed == 0


def test_the_training_classes_are_known_without_their_rows():
    save_features("f.h5", {"train": (X[:3], ["oak", "elm", "oak"]), "test": (X, Y)})
    features = load_features("f.h5", split="test")
    assert (list(features), features.train_classes) == (["test"], {"oak", "elm"})
