"""What can be checked and planned before there are any features."""

from types import SimpleNamespace

import numpy as np
import pytest

from hubless.analyze.evaluation.checks import check_evaluation
from hubless.analyze.evaluation.options import EvaluateOptions

ALL = ["train", "val", "test"]
SIX_CLASSES = {"test": SimpleNamespace(labels=np.repeat(range(6), 20), support=None)}


def asked(**values):
    return EvaluateOptions.checked(features="not-yet-made.h5", **values)


@pytest.mark.parametrize(
    ("values", "available", "expected"),
    [
        ({"norm": "l2"}, ALL, set()),
        ({}, ALL, {"train"}),
        ({}, ["test"], set()),
        ({"norm": "cl2n"}, ["test"], {"train"}),
        ({"classifier": "plda"}, ["test"], {"train"}),
        ({"classifier": "auto"}, ALL, {"train", "val"}),
        ({"classifier": "auto"}, ["val", "test"], {"val"}),
        ({"classifier": "l2/ridge", "tune": True}, ALL, {"val"}),
        ({"classifier": "l2/ridge", "tune": True}, ["train", "test"], {"train"}),
    ],
)
def test_the_splits_to_embed(values, available, expected):
    assert check_evaluation(asked(**values)).splits(available) == expected


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"ways": 7}, "need 7 classes"),
        ({"shots": 6}, "need 21 samples"),
        ({"dirichlet": 2}, "one class may take all 75 queries"),
        ({"split": "val"}, "no val split"),
        ({"classifier": "knn(k=3)", "shots": 1}, "k is 3"),
        ({"norm": "cs_l2+zn"}, "can't follow `cs_l2`"),
        ({"norm": "trained"}, "only a meta-trained model"),
    ],
)
def test_what_evaluate_would_refuse(values, message):
    with pytest.raises(ValueError, match=message):
        check_evaluation(asked(**values), SIX_CLASSES, has_head=False)


def test_a_default_that_cannot_be_run_is_no_mistake():
    needs = check_evaluation(asked(classifier="centroid"), SIX_CLASSES, has_head=False)
    assert "trained/centroid" in [pair.name for pair in needs.pairs]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"ways": "5,al"}, "ways is 'al'. Give a whole number from 2 to 1,000,000, or `all`"),
        ({"shots": []}, "at least one value"),
        ({"protocol": "episode"}, "Did you mean 'episodes'"),
    ],
)
def test_a_value_out_of_range(values, message):
    with pytest.raises(ValueError, match=message):
        asked(**values)


def test_lists_are_read_alike_from_text_and_from_python():
    from_text = asked(ways="5, ALL", shots="1,5,1", dirichlet="2,none")
    assert from_text == asked(ways=[5, "all"], shots=np.array([1, 5]), dirichlet=[2, None])
