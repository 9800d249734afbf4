"""The class names' vectors, within a feature set and in a file of their own."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import FIXTURES, blobs, write_pickle

from hubless.data import load_features, save_features
from hubless.data.features.class_text import ClassText
from hubless.data.features.featureset import FeatureSet
from hubless.data.features.files import load_role
from hubless.data.features.text_files import load_text

NAMES = np.array(["sea or lake", "forest", "river"])
X, CODES = blobs(classes=3, size=4, dimensions=5)
RAW = np.random.default_rng(1).normal(size=(3, 5))
UNIT = RAW / np.linalg.norm(RAW, axis=1, keepdims=True)


def test_saving_and_loading_change_nothing():
    text = ClassText.make(RAW, NAMES, scale=112.5, templates=["a photo of a {}."])
    save_features("f.h5", X, NAMES[CODES], text=text)
    found = load_features("f.h5").text
    np.testing.assert_allclose(found.vectors, UNIT, atol=1e-7)
    assert (found.fingerprint, found.templates) == (text.fingerprint, text.templates)


def test_a_stored_file_of_version_2_opens():
    features = load_features(FIXTURES / "format2" / "features.h5")
    assert features.text.logit_scale == 112.5
    np.testing.assert_allclose(features.text.for_classes(features["test"].classes), UNIT, atol=1e-7)


def test_a_set_may_hold_names_alone():
    save_features("f.h5", FeatureSet({}, method={"a": 1}), text=RAW, class_names=NAMES)
    features = load_role("f.h5", "support")
    assert (features.splits, features.size, features.method) == ({}, 5, {"a": 1})


def test_text_beside_a_lone_train_split_is_no_test_split():
    np.savez("f.npz", train_features=X, train_labels=NAMES[CODES], text=RAW, class_names=NAMES)
    features = load_features("f.npz")
    assert list(features) == ["train"]
    assert features.text.names.tolist() == NAMES.tolist()
    assert features.text.logit_scale == 100


def test_text_can_be_asked_for_as_features():
    np.savez("f.npz", features=X, labels=CODES, text=RAW, class_names=NAMES)
    assert len(load_features("f.npz", key="text")["test"]) == 3


def test_captions_of_the_rows_are_not_class_text():
    np.savez("f.npz", features=X, text=X + 1, class_names=NAMES[CODES])
    assert load_features("f.npz").text is None


def test_classes_match_by_name_or_by_position():
    text = ClassText.make(RAW, NAMES)
    assert text.rows_of(["River", "Sea_or_Lake", "pond"]).tolist() == [2, 0, -1]
    assert text.rows_of([2, 0]).tolist() == [2, 0]
    assert replace(text, names=np.array(["1", "2", "3"])).rows_of([0, 1]).tolist() == [-1, 0]
    with pytest.raises(ValueError, match="no text vector for the classes 3"):
        text.for_classes([1, 2, 3])


def test_each_form_of_a_text_file(tmp_path):
    np.savez("arrays.npz", text=RAW, class_names=NAMES)
    np.savez("other.npz", weights=RAW.T, classnames=NAMES)
    write_pickle(tmp_path / "by_name.pkl", dict(zip(NAMES.tolist(), RAW, strict=True)))
    table = pd.DataFrame(RAW, NAMES).add_prefix("f")
    table.to_csv("table.csv", index_label="class")
    save_features("ours.h5", X, text=RAW, class_names=NAMES)
    for source in ("arrays.npz", "other.npz", "by_name.pkl", "table.csv", "ours.h5", table):
        np.testing.assert_allclose(load_text(source, 5).for_classes(NAMES), UNIT, atol=1e-6)


@pytest.mark.parametrize("classes", [3, 5])
def test_a_matrix_with_a_class_in_each_column(classes):
    rows = X[:classes] / np.linalg.norm(X[:classes], axis=1, keepdims=True)
    np.save("text.npy", rows.T)
    np.testing.assert_allclose(load_text("text.npy", 5).for_classes(range(classes)), rows, 1e-6)


def test_faulty_text_is_refused():
    save_features("plain.h5", X, CODES)
    with pytest.raises(ValueError, match="no text vectors"):
        load_text("plain.h5", 5)
    with pytest.raises(ValueError, match="5 dimensions, and the features 4"):
        load_text(RAW, 4)
    with pytest.raises(ValueError, match="all zeros"):
        load_text(0 * RAW, 5)
