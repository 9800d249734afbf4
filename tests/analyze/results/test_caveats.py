"""What limits a number's meaning goes wherever the number goes."""

from dataclasses import replace

import pandas as pd
import pytest
from support import blobs, write_features

from hubless.analyze import evaluate, hubness
from hubless.data import load_features, save_features

FEW = {"shots": 1, "episodes": 30}


def with_provenance(tmp_path, **provenance):
    features = load_features(write_features(tmp_path / "plain.h5"))
    save_features(tmp_path / "f.h5", replace(features, provenance=provenance))
    return tmp_path / "f.h5"


@pytest.mark.parametrize(
    ("provenance", "mark"),
    [
        ({"training_cut_short": "trained for 2 of 100 epochs"}, "training cut short"),
        ({"may_have_seen_classes": "it was trained on all birds"}, "may have seen the classes"),
        ({"backbone": "conv4-64+hf:some/model"}, "may have seen the classes"),
        ({"at_edge": ["temperature=64"]}, "temperature=64 at its grid's edge"),
    ],
)
def test_a_networks_caveat_is_printed_and_stored(provenance, mark, cli, tmp_path):
    path = with_provenance(tmp_path, **provenance)
    printed = cli("evaluate", path, "--norm", "l2", "--episodes", 9, "--out", tmp_path / "out").out
    assert mark in printed
    assert set(pd.read_csv(tmp_path / "out/accuracy.csv").marks) == {mark}


def test_hubness_makes_no_claim_to_be_few_shot(tmp_path):
    path = with_provenance(tmp_path, backbone="hf:some/model")
    assert "marks" not in hubness(path, norm="l2", k=5)


@pytest.mark.parametrize(("values", "at_edge"), [("1,2,12", "columns=12"), ("1,12,13", None)])
def test_a_choice_is_marked_only_at_the_edge_of_its_list(values, at_edge, tmp_path):
    code = tmp_path / "mine.py"
    code.write_text("def first(x, columns=1):\n    return x[:, : columns % 13 + 1]\n")
    save_features(tmp_path / "f.h5", {"val": blobs(seed=1), "test": blobs()})
    table = evaluate(tmp_path / "f.h5", norm=f"{code}:first(columns=[{values}])", tune=True, **FEW)
    assert table.iloc[0].get("at_edge") == at_edge
