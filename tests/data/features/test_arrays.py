"""Which of a file's named arrays are the features and the labels."""

import re
import shlex

import numpy as np
import pytest
from feature_data import NAMES, OTHER, X, Y, accuracy, assert_holds, pickled

from hubless.analyze import evaluate, neighbors
from hubless.data import load_features
from hubless.data.features.files import load_role
from hubless.data.features.hints import Hints


@pytest.mark.parametrize(
    "content",
    [
        {"arr_0": OTHER[:60], "arr_1": Y[:60] + 6, "arr_2": X, "arr_3": Y},
        {"features": OTHER, "embeddings": X, "labels": Y},
        {"vit_base": OTHER, "vit_large": X, "labels": Y},
        {"X": OTHER, "y": Y, "X_val": X, "y_val": Y},
        {"X": OTHER[:60], "y": Y[:60], "Xt": X, "yt": Y},
        {"features": OTHER[:60], "labels": Y[:60], "eval_features": X, "eval_labels": Y},
        {"pool": X, "camera": Y % 2, "person": Y},
        {"features": X, "pred_labels": Y % 2, "gt": Y},
        {"a/features": OTHER, "a/labels": Y % 2, "b/features": X, "b/labels": Y},
    ],
    ids=",".join,
)
def test_two_readings_are_shown_and_the_last_flag_offered_decides(content):
    np.savez("f", **content)
    with pytest.raises(ValueError, match="more than one way") as error:
        evaluate("f.npz")
    _, last = re.findall(r"--key (.*)", str(error.value))
    assert_holds(load_role("f.npz", "scored", Hints(key=shlex.split(last)[0]))["test"])


def test_labels_that_may_be_another_matrixs_are_asked_about():
    np.savez("f", OTHER, X, Y + 6, Y)
    with pytest.raises(ValueError, match="--key arr_1,labels=arr_3"):
        load_features("f.npz", key="arr_1")
    assert_holds(load_features("f.npz", key="arr_1,labels=arr_3")["test"])


def test_keys_for_the_roles_in_one_file():
    np.savez("f", old=OTHER, new=X, kinds=Y)
    found = accuracy("f.npz", key="new,labels=kinds,base=old", base="f.npz", norm="cl2n")
    assert found == accuracy(X, Y, base=OTHER, norm="cl2n")


def test_arrays_that_are_named_for_their_roles():
    np.savez("f", support_x=X[::2], support_y=Y[::2], query_x=X[1::2])
    assert_holds(load_role("f.npz", "support")["test"], X[::2], Y[::2])
    assert np.array_equal(load_role("f.npz", "query")["test"].features, X[1::2])


def test_prototypes_and_queries_are_no_second_reading():
    more = {
        "centres": X[:6],
        "kinds": NAMES[::20],
        "query_features": X[8:20],
        "query_labels": Y[:12],
    }
    path = pickled({"features": X, "labels": Y} | more)
    assert neighbors(path, 1, query=path)[:, 0].tolist() == list(range(8, 20))


def test_a_misspelt_key_is_refused_with_what_the_file_holds():
    np.savez("f", old=OTHER, new=X)
    with pytest.raises(ValueError, match=r"--key names 'nwe', but it holds old \(120, 12\)"):
        load_features("f.npz", key="nwe")


@pytest.mark.parametrize("key", ["a", "test_a"])
def test_a_key_holds_for_every_split(key):
    np.savez("f", train_a=OTHER, train_b=X, test_a=X, test_b=OTHER, test_labels=Y)
    features = load_features("f.npz", key=key)
    assert_holds(features["test"])
    assert np.array_equal(features["train"].features, OTHER)


def test_a_key_turns_a_bare_array():
    np.save("f.npy", X.T)
    assert np.array_equal(load_features("f.npy", key=".T")["test"].features, X)


@pytest.mark.parametrize(
    "content",
    [
        list(zip(np.split(X, 10), np.split(Y, 10), strict=True)),
        {"x": np.split(X, 10), "y": np.split(Y, 10)},
        {"x": np.array_split(X, 11), "y": np.array_split(Y, 11)},
    ],
    ids=["pairs", "even", "uneven"],
)
def test_batches_are_not_taken_for_feature_maps(content):
    with pytest.raises(ValueError, match=r"in batches.*Concatenate"):
        load_role(pickled(content), "gallery")


def test_two_matrices_of_one_shape_may_be_classes_or_layers():
    np.savez("f", image=X, text=OTHER)
    with pytest.raises(ValueError, match=r"is a class: --key '\*'"):
        load_features("f.npz")
    assert np.array_equal(load_features("f.npz", key="text")["test"].features, OTHER)


def test_two_lists_of_vectors_are_classes():
    path = pickled({"elm": list(X[20:40]), "fir": list(X[40:60])})
    assert_holds(load_features(path)["test"], X[20:60], NAMES[20:60])


def test_a_key_called_train_may_be_a_class():
    np.savez("f", bus=X[:9], car=X[9:20], train=X[20:])
    with pytest.raises(ValueError, match=r"is a class: --key '\*'"):
        load_features("f.npz")
    assert load_features("f.npz", key="*")["test"].classes.tolist() == ["bus", "car", "train"]


@pytest.mark.parametrize(
    ("features", "warning"),
    [
        (np.c_[np.arange(120), X], "first feature of features counts the rows"),
        (np.c_[X, Y + 7], "last feature of features repeats the labels"),
    ],
)
def test_bookkeeping_at_the_end_of_an_array_is_pointed_out(log, features, warning):
    load_role(features, "scored", labels=NAMES)
    assert warning in log.text
