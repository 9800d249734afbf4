"""Files written by each released format version must keep opening. Never rewrite these fixtures."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, write_classes

from hubless.analyze import evaluate
from hubless.data import load_features
from hubless.extract import embed

V1 = FIXTURES / "format1"


def test_features_and_episodes():
    features = load_features(V1 / "features.h5")
    assert list(features) == ["train", "val", "test"]
    assert (features.head.method, features.head.norm, len(features.head.weight)) == (
        "protonet",
        "zn",
        5,
    )
    assert features["test"].ids[0] == "test/c10/00.png"
    stored = pd.read_csv(V1 / "results" / "accuracy.csv").accuracy.tolist()
    table = evaluate(features, norm="cl2n,trained", episodes_from=V1 / "episodes.npz")
    assert table.accuracy.tolist() == pytest.approx(stored)


def test_weights(cli, tmp_path):
    write_classes(tmp_path / "test", ["c10"], 4, first=10)
    features = embed(V1 / "run", tmp_path, backbone=f"{V1}/net.py:small")["test"].features
    np.testing.assert_allclose(
        features, load_features(V1 / "features.h5")["test"].features[:4], atol=1e-5
    )
    assert "a finished training" in cli("info", V1 / "run").out


def test_an_unfinished_training_resumes(cli, tmp_path):
    for split, first in {"train": 0, "val": 5}.items():
        write_classes(
            tmp_path / "data" / split, [f"c{first + i}" for i in range(5)], 4, first=first
        )
    shutil.copytree(V1 / "unfinished", tmp_path / "run")
    flags = ["--method", "protonet", "--norm", "zn", "--backbone", f"{V1}/net.py:small"]
    result = cli(
        "train",
        "--dataset",
        tmp_path / "data",
        "--recipe",
        V1 / "recipe.toml",
        *flags,
        "--out",
        tmp_path / "run",
    )
    assert "Resuming after epoch 1" in result.err
    ours, theirs = (
        json.loads((run / "run.json").read_text())["selected"]
        for run in (tmp_path / "run", V1 / "run")
    )
    assert ours == pytest.approx(theirs)


def test_a_recipe_of_a_later_format_is_refused(cli, tmp_path):
    cli("run", "--recipe", V1 / "recipe.toml", "--dry-run", "--device", "cpu")
    (tmp_path / "new.toml").write_text("format_version = 99\n")
    assert "Upgrade hubless" in cli("run", "--recipe", tmp_path / "new.toml", status=2).err
