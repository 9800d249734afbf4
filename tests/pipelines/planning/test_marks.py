"""What a run records of its trainings, for the report to mark."""

import pytest

from hubless.data import load_features
from hubless.extract.embedding import _at_edge
from hubless.extract.model import ImageModel


@pytest.mark.parametrize(
    ("override", "mark"),
    [
        ("pretrain.epochs=3", "trained with epochs=3, where the recipe has 200"),
        ("pretrain.epochs=300", None),
        ("pretrain.lr=0.1", None),
    ],
)
def test_a_training_that_is_set_shorter_than_its_recipe(plan, override, mark):
    assert plan(override)["conv4-64/pretrain/train"].job["cut_short"] == mark


def test_a_training_inherits_the_mark_of_its_start():
    record = {"settings": {}, "started_from": {"settings": {"batches": 3}}}
    assert "cut to 3 batches" in ImageModel(None, "conv4-64", None, training=record).cut_short


@pytest.mark.parametrize(("chosen", "marks"), [(64.0, ["temperature=64"]), (32.0, [])])
def test_a_setting_at_the_edge_of_its_grid(chosen, marks):
    assert _at_edge({"temperature": [16.0, 32.0, 64.0]}, {"temperature": chosen}) == marks


@pytest.mark.slow
def test_the_mark_of_train_reaches_the_features(cli, photos, tmp_path):
    flags = ["--dataset", photos, "--device", "cpu", "--out"]
    cli("train", "--set", "epochs=0", *flags, tmp_path / "run")
    cli("extract", "--weights", tmp_path / "run", "--split", "test", *flags, tmp_path / "f.h5")
    assert "epochs=0" in load_features(tmp_path / "f.h5").provenance["training_cut_short"]
