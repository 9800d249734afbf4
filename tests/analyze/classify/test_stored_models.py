"""A stored model gives the answers that it gave when it was made."""

import pandas as pd
import pytest
from support import FIXTURES

from hubless.analyze import fit, predict
from hubless.data import load_features

QUERIES = FIXTURES / "model1" / "queries.npy"


def assert_gives(table, path):
    expected = pd.read_csv(path)
    pd.testing.assert_frame_equal(table[list(expected)], expected, check_dtype=False)


@pytest.mark.parametrize("name", ["logistic", "plda"])
def test_format_1_still_weighs_classes_by_size_and_reads_a_base_of_the_same_classes(name):
    folder = FIXTURES / "model1"
    assert_gives(predict(folder / f"{name}.h5", QUERIES), folder / f"{name}.csv")


def test_format_2():
    folder = FIXTURES / "model2"
    assert_gives(predict(folder / "model.h5", QUERIES, false_alarms=0.3), folder / "labels.csv")


def test_a_model_of_format_1_can_be_added_to():
    old = FIXTURES / "model1" / "logistic.h5"
    new = fit([old, QUERIES], {0: "c0", 5: "fresh"})
    assert len(new["test"]) == len(load_features(old)["test"]) + 2
    assert new.method["classifier"].endswith("balanced=False)")
