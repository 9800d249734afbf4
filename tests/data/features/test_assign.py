"""A file plays the role that it was named in, and what is inferred is said."""

import numpy as np
import pandas as pd
import pytest
from feature_data import OTHER, X, Y, accuracy, assert_holds

from hubless.analyze import evaluate, neighbors, predict
from hubless.data import load_features, save_features
from hubless.data.features.files import load_role
from hubless.data.features.hints import HOMES


@pytest.mark.parametrize("role", HOMES)
@pytest.mark.parametrize("named", ["train", "val", "test", "vit_base"])
def test_a_named_file_plays_its_role_among_any_siblings(role, named):
    for name in ("train", "val", "test", "vit_base", "vit_test"):
        np.savez(name, features=X if name == named else OTHER, labels=Y)
    features = load_role(f"{named}.npz", role)
    assert_holds(features[HOMES[role]])
    if role == "base":
        assert features.train_mean == pytest.approx(X.mean(0, np.float64))
    elif features.train_mean is not None:  # from the sibling, and never from its own rows
        assert features.train_mean == pytest.approx(OTHER.mean(0, np.float64))


@pytest.fixture
def three_files():
    for name, features in {"train": OTHER, "val": X, "test": OTHER * 2}.items():
        np.savez(name, features=features, labels=Y)


def test_scoring_a_file_that_is_named_like_another_split(three_files, log):
    assert accuracy("val.npz", norm="cl2n") == accuracy(X, Y, norm="cl2n", base=OTHER)
    assert "val.npz is scored as you named it" in log.text


def test_another_split_is_looked_for_among_the_siblings(three_files):
    assert accuracy("test.npz", split="val") == accuracy(X, Y)


def test_files_that_are_named_together_are_one_set(three_files):
    assert accuracy(["train.npz", "val.npz", "test.npz"]) == accuracy(OTHER * 2, Y)


def test_a_file_is_not_scored_as_a_split_that_it_isnt_called():
    np.savez("test", features=X, labels=Y)
    with pytest.raises(ValueError, match="no val split"):
        accuracy("test.npz", split="val")


def test_queries_play_any_split():
    np.save("new.npy", X)
    assert np.array_equal(load_role("new.npy", "query", split="val")["val"].features, X)


@pytest.mark.parametrize("given", [str, load_features], ids=["path", "loaded"])
def test_a_stated_train_split_serves_as_the_supports(given):
    save_features("f.h5", X, Y, split="train")
    assert_holds(load_role(given("f.h5"), "support")["test"])


@pytest.mark.parametrize("given", [str, load_features], ids=["path", "loaded"])
def test_a_stated_train_split_is_not_scored_as_test(given):
    save_features("f.h5", X, Y, split="train")
    with pytest.raises(ValueError, match="no test split"):
        evaluate(given("f.h5"))


@pytest.mark.parametrize("path", ["f.h5", "."])
def test_a_key_chooses_the_split_that_is_scored(path):
    save_features("f.h5", {"train": (X, Y), "test": (OTHER, Y)})
    assert accuracy(path, key="train") == accuracy(X, Y)


def test_labelled_training_rows_are_the_supports_of_unlabelled_test_rows():
    np.savez("f", X_train=X, y_train=Y, X_test=OTHER)
    assert_holds(load_role("f.npz", "support")["test"])


@pytest.mark.parametrize("base", ["rows.h5", "mean.npy"])
def test_a_base_is_any_rows_or_their_mean(base):
    save_features("rows.h5", OTHER)
    np.save("mean.npy", OTHER.mean(0, np.float64))
    assert accuracy(X, Y, norm="cl2n", base=base) == accuracy(X, Y, norm="cl2n", base=OTHER)


def test_a_neighbour_that_does_not_fit_is_left_out(log):
    np.savez("test", features=X, labels=Y)
    np.savez("train", features=X[:, :3])
    assert accuracy("test.npz") == accuracy(X, Y)
    assert "train.npz lies beside test.npz, but is left out" in log.text


def test_two_siblings_for_the_train_split_are_asked_about(three_files):
    np.savez("base", features=X)
    with pytest.raises(ValueError, match=r"--base \S*base\.npz"):
        accuracy("test.npz")


def test_the_queries_are_no_sibling():
    np.savez("train", features=OTHER)
    np.savez("test", features=X, labels=Y)
    pd.testing.assert_frame_equal(predict("test.npz", "train.npz"), predict(X, OTHER, Y))
    with pytest.raises(ValueError, match="--base"):
        neighbors("test.npz", query="train.npz", norm="cl2n")


@pytest.mark.parametrize(
    ("option", "flag"),
    [("key", "--key"), ("columns", "--columns"), ("class_split", "--class-split")],
)
def test_a_flag_without_effect_is_noted(log, option, flag):
    np.save("f.npy", X)
    load_features("f.npy", **{option: "mini"})
    assert f"{flag} has no effect on f.npy" in log.text


def test_info_says_what_evaluate_says(cli):
    np.savez("a_test", pool=X, kind=Y, note=np.arange(3))
    np.save("a_train.npy", OTHER)
    np.savez("a_train", pool=OTHER)
    line = (
        "Read train = a_train.npz (by its name) [pool] (120, 12), no labels; "
        "test = a_test.npz [pool] (120, 12), labels [kind]; not used: note (3,)."
    )
    assert cli("evaluate", "a_test.npz", "--episodes", 2).err.count(line) == 1
    assert line in cli("info", "a_test.npz").out
