"""Which files of a folder are feature sets, and what those are called."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from feature_data import X, Y, accuracy, assert_holds
from support import FIXTURES, write_features

from hubless.analyze import evaluate
from hubless.common.outputs import write_output
from hubless.data import load_features, save_features
from hubless.data.features.discovery import find_feature_sets


def names_in(*arguments):
    return [files.name for files in find_feature_sets(arguments)]


@pytest.mark.parametrize("name", ["base.npz", "val_features.npz", "train/model.npz"])
def test_another_split_in_a_folder_is_not_scored_as_test(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    np.savez(tmp_path / name, features=X, labels=Y)
    with pytest.raises(ValueError, match="No feature set has a test split"):
        evaluate(tmp_path)


def test_a_models_size_is_not_taken_for_a_split(tmp_path):
    np.savez(tmp_path / "vit_base_test.npz", features=X, labels=Y)
    write_features(tmp_path / "dino_base.h5")
    assert set(evaluate(tmp_path, episodes=2, jobs=1).features) == {
        "vit_base_test.npz",
        "dino_base.h5",
    }


def test_a_set_is_called_after_the_file_that_was_named_or_else_its_test_file():
    for name in ("a_train", "a_test"):
        np.savez(name, features=X)
    assert names_in("a_train.npz") == ["a_train.npz"]
    assert names_in("a_train.npz", "a_test.npz") == names_in(".") == ["a_test.npz"]


def test_sets_of_one_name_get_their_folders():
    for folder in ("a", "b"):
        save_features(f"{folder}/f.h5", X)
    assert names_in("a/f.h5", "b/f.h5") == ["a/f.h5", "b/f.h5"]


def test_a_path_and_a_name_may_both_have_an_equals_sign():
    save_features("lr=0.1/f.h5", X)
    assert names_in("lr=0.1=lr=0.1/f.h5") == ["lr=0.1"]


def test_weights_are_passed_over():
    torch.save(torch.nn.Sequential(torch.nn.Linear(3, 3)).state_dict(), "feat-best-val.pth")
    torch.save({"features": X, "labels": Y}, "test.pth")
    assert names_in(".") == ["test.pth"]


def test_a_damaged_file_is_found_so_that_it_is_reported():
    Path("f.npz").write_bytes(b"\0" * 100)
    assert names_in(".") == ["f.npz"]


def test_a_table_is_not_passed_over_for_its_header():
    pd.DataFrame({"features": X.tolist(), "split": "test", "label": Y}).to_csv("f.csv", index=False)
    assert_holds(load_features(".")["test"])


def test_results_beside_the_features_are_passed_over():
    pd.DataFrame(X).assign(label=Y).to_csv("f.csv")
    accuracy(".", out=".", export_episodes="episodes.npz")
    assert names_in(".") == ["f.csv"]


def test_any_output_in_the_ledger_is_passed_over():
    save_features("f.h5", X)
    write_output(Path("answers.csv"), "predictions", "id,label,margin\n0,elm,0.5\n")
    assert names_in(".") == ["f.h5"]


def test_a_run_without_a_ledger_holds_only_its_feature_files():
    found = names_in(FIXTURES / "release-0ce9162/run")
    assert {Path(name).name for name in found} == {"features.h5"}


def test_namesakes_given_by_absolute_paths_disclose_no_more_than_tells_them_apart(cli, tmp_path):
    paths = [tmp_path / folder / "f.h5" for folder in ("a/run", "b/run", "c")]
    for path in paths:
        save_features(path, X, Y)
    names = [files.name for files in find_feature_sets(paths)]
    assert names == ["a/run/f.h5", "b/run/f.h5", "c/f.h5"]
    cli("import", *paths, "--join", "--out", "joined.h5")
    assert str(tmp_path).encode() not in Path("joined.h5").read_bytes()
