"""`fit` and `predict` on photos."""

import os
import re
import shutil
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from support import encoded, pictures, write_image

from hubless.analyze import fit, predict
from hubless.data import load_features
from hubless.extract import create_backbone, embed

NAMES = ["=wren", "<b>lark", "train", "雀"]
NETWORK = ["--backbone", "conv4-64", "--preprocess", "cifar"]


def tinted(kind, count):
    """A class is a colour, which even an untrained network can tell."""
    colour = np.array([(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0)], np.uint8)[kind]
    return pictures(kind, count) * colour


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind, name in enumerate(NAMES):
        *examples, query = tinted(kind, 4 + kind)
        for number, pixels in enumerate(examples):
            write_image(tmp_path / "birds" / name / f"{number}.png", pixels)
        write_image(tmp_path / "new" / f"{kind}.png", query)
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        for name in ("w.pth", "other.pth"):
            torch.save(create_backbone("conv4-64").state_dict(), name)
    return tmp_path


def test_from_a_folder_to_labels_with_no_flag_but_the_model(cli, project, monkeypatch):
    write_image(project / "birds" / "train" / "stray.png", tinted(0, 9)[8])
    shutil.copy("birds/雀/0.png", "birds/雀/copy.png")
    flags = ["--weights", "w.pth", *NETWORK, "--views", 2, "--groups", "none"]
    said = cli("fit", "birds", *flags, "--out", "m.h5").out
    assert re.search(r"20 examples of 4 classes. Network: \S*w\.pth", said)
    assert re.search(r"Probably mislabelled:\n  train/stray.png: looks like =wren", said)
    assert "雀/0.png, 雀/copy.png: identical" in said
    assert load_features("m.h5")["test"].features.shape == (20, 64)
    (project / "new" / "cut.jpg").write_bytes(encoded(tinted(0, 1)[0], "JPEG")[:300])
    monkeypatch.chdir(project / "new")
    done = cli("predict", "--model", "../m.h5", "--query", ".", "--out", "../p.csv")
    assert "cut.jpg" in done.err
    table = pd.read_csv("../p.csv")
    assert table.label.tolist() == ["'=wren", *NAMES[1:]]
    assert table.nearest[1].startswith("<b>lark/")


def test_the_models_own_weights_are_required(cli, project):
    cli("fit", "birds", "--weights", "w.pth", *NETWORK, "--out", "m.h5")
    command = ["predict", "--model", "m.h5", "--query", "new", "--out", "p.csv"]
    assert "other weights" in cli(*command, "--weights", "other.pth", status=2).err
    assert "other preprocessing" in cli(*command, "--size", 48, status=2).err
    assert "overwrite" in cli(*command, "--html", "w.pth", status=2).err
    os.rename("w.pth", "moved.pth")
    assert re.search(r"w\.pth, which is no longer there.*--weights", cli(*command, status=2).err)
    cli(*command, "--weights", "moved.pth")


def test_python_takes_folders_paths_and_images(project):
    network, paths = create_backbone("conv4-64"), sorted(project.glob("birds/*/*"))
    labels, queries = [path.parent.name for path in paths], sorted(project.glob("new/*"))
    options = {"weights": network, "preprocess": "cifar"}
    expected = predict(fit("birds", **options), "new")
    assert expected.label.tolist() == NAMES
    for examples, new in (
        (paths, iter(queries)),
        (map(Image.open, paths), [Image.open(path) for path in queries]),
        (paths, embed(network, "new", preprocess="cifar")),
    ):
        found = predict(fit(examples, labels, **options), new)
        np.testing.assert_allclose(found.margin, expected.margin, atol=1e-3)
    assert predict(paths, queries[3], labels, **options).label.tolist() == NAMES[3:]


@pytest.mark.parametrize(
    ("folder", "message"),
    [("new", "a folder of its own"), ("empty", "holds no photos")],
)
def test_folders_that_are_no_examples(cli, project, folder, message):
    (project / "empty").mkdir()
    assert message in cli("fit", folder, "--out", "m.h5", status=2).err


def test_an_unreadable_example_stops_fit_unless_it_is_skipped(cli, project):
    (project / "birds" / "train" / "empty.png").touch()
    command = ["fit", "birds", "--weights", "w.pth", *NETWORK, "--out", "m.h5"]
    assert "empty.png" in cli(*command, status=2).err
    cli(*command, "--skip-unreadable")
    assert "train/empty.png" in (project / "m.html").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8(cli, project):
    os.rename("new/0.png", b"new/caf\xe9.png")
    cli("fit", "birds", "--weights", "w.pth", *NETWORK, "--out", "m.h5")
    cli("predict", "--model", "m.h5", "--query", "new", "--out", "p.csv", "--html", "p.html")
    assert pd.read_csv("p.csv").id.iloc[-1].startswith("caf")


@pytest.mark.slow
def test_the_default_network(cli, project):
    done = cli("fit", "birds", "--size", 56, "--out", "m.h5")
    assert "Network: hf:facebook/dinov2-small" in done.out
    assert len(predict("m.h5", "new")) == 4
