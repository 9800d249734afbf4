"""Labels from outside the features' file, and the marks of rows that have none."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from feature_data import IDS, NAMES, OTHER, X, Y, accuracy, assert_holds, pickled

from hubless.analyze import evaluate, search
from hubless.data import load_features, save_features
from hubless.data.features.files import load_role


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(NAMES),
        "\n".join(["tree", *NAMES]),
        pd.Series(NAMES).to_csv(),
        "\n".join(f"{row}.jpg {name}" for row, name in enumerate(NAMES)),
        json.dumps(NAMES.tolist()),
        str(NAMES.tolist()),
    ],
    ids=["lines", "unknown header", "series", "pairs", "json", "printed"],
)
def test_labels_files(text):
    np.save("f.npy", X)
    Path("kinds.txt").write_text(text)
    assert_holds(load_features("f.npy", labels="kinds.txt")["test"], X, NAMES)


@pytest.mark.parametrize("vectors", [X, X[:, None]], ids=["plain", "with a batch axis"])
@pytest.mark.parametrize("form", ["csv", "parquet"])
def test_labels_are_matched_by_id(vectors, form):
    table = pd.DataFrame({"file": IDS, "label": NAMES})[::-1]
    getattr(table, f"to_{form}")(f"kinds.{form}", index=False)
    path = pickled(dict(zip(IDS, vectors, strict=True)))
    assert_holds(load_features(path, labels=f"kinds.{form}")["test"], X, NAMES)


def test_the_users_labels_replace_a_files_own():
    save_features("f.h5", {"train": (OTHER[:9], Y[:9]), "test": (X, Y)})
    np.save("names.npy", NAMES)
    features = load_features("f.h5", labels="names.npy")
    assert_holds(features["test"], X, NAMES)
    assert_holds(features["train"], OTHER[:9], Y[:9])


def test_the_users_labels_for_our_file_are_checked():
    save_features("f.h5", X, Y)
    Path("kinds.txt").write_text("\n".join([*NAMES[:-1], "NaN"]))
    with pytest.raises(ValueError, match="labels of rows 119 are missing"):
        load_features("f.h5", labels="kinds.txt")


@pytest.mark.parametrize("labels", [np.r_[Y[:7], Y], Y], ids=["every row", "the test split"])
def test_the_users_labels_for_a_table_of_several_splits(labels):
    table = pd.DataFrame(np.r_[OTHER[:7], X]).assign(split=["train"] * 7 + ["test"] * 120)
    table.to_csv("f.csv", index=False)
    np.save("kinds.npy", labels)
    assert_holds(load_features("f.csv", labels="kinds.npy")["test"])


@pytest.mark.parametrize(
    ("features", "labels"),
    [
        ("Xtest", "ytest"),
        ("test_X", "test_y"),
        ("testfeat", "testlabels"),
        ("test_data", "test_labels"),
        ("test_f", "test_l"),
    ],
)
def test_labels_beside_an_array(features, labels):
    np.save(features, X)
    np.save(labels, Y)
    assert_holds(load_features(".")["test"])


def test_two_files_of_labels_that_disagree():
    np.save("Xtest.npy", X)
    np.save("ytest.npy", Y)
    np.savetxt("ytest.txt", Y % 2, "%d")
    with pytest.raises(ValueError, match=r"--labels ytest\.npy"):
        load_features("Xtest.npy")


@pytest.mark.parametrize("kind", [int, float, str])
def test_rows_labelled_minus_one_are_not_scored(log, kind):
    labels = np.r_[[-1] * 30, Y].astype(kind)
    assert accuracy(np.r_[OTHER[:30], X], labels) == accuracy(X, Y)
    assert "30 test rows of features are labelled -1" in log.text


def test_queries_labelled_minus_one_stay():
    assert len(load_role(X, "query", labels=Y - 1)["test"]) == 120


def test_distractors_labelled_minus_one_are_searched():
    marked = np.where(np.arange(120) < 4, -1, Y)
    [row] = search(X, X[:8], truth="labels", labels=marked, query_labels=marked[:8]).iloc
    assert (row["scored"], row["n"]) == (4, 120)


@pytest.mark.parametrize("kind", [int, float, str])
@pytest.mark.parametrize("classes", [[-1, 1], [-2, -1, 0]])
def test_minus_one_is_a_class_among_signed_labels(kind, classes):
    signed = np.resize(classes, 120).astype(kind)
    assert len(load_role(X, "support", labels=signed)["test"].classes) == len(classes)


@pytest.mark.parametrize("gap", [None, np.nan, pd.NA, "", "NaN", "<NA>", "NA"])
def test_a_missing_label_is_no_class(gap):
    with pytest.raises(ValueError, match="labels of rows 119 are missing"):
        evaluate(X, [*Y[:-1].astype(str).tolist(), gap])


def test_queries_can_do_without_faulty_labels():
    assert load_role(X, "query", labels=[*NAMES[:-1], None])["test"].labels is None


@pytest.mark.parametrize(
    ("labels", "warning"),
    [
        (["Elm.", *NAMES[1:]], "'Elm.' and 'elm' are two classes"),
        (np.where(Y, Y, -100), "-100 is taken as a class"),
    ],
)
def test_doubtful_labels_are_pointed_out(log, labels, warning):
    load_role(X, "scored", labels=labels)
    assert warning in log.text


def test_a_series_in_another_order_is_refused():
    with pytest.raises(ValueError, match="another order"):
        load_role(pd.DataFrame(X)[::-1], "scored", labels=pd.Series(Y))


def test_labels_among_the_features_are_not_scored():
    with pytest.raises(ValueError, match="last feature of features is its labels"):
        evaluate(np.c_[X, Y], Y)
