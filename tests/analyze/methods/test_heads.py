"""The heads of meta-trained models."""

import numpy as np
import pytest
from support import blobs

from hubless.analyze import evaluate
from hubless.analyze.methods.heads import head_normalize
from hubless.data.features.featureset import FeatureSet, Head, make_split


def features_with(head):
    return FeatureSet({"test": make_split(*blobs())}, head=head)


def test_zn_acts_on_each_view_and_then_applies_its_affine():
    head = Head(
        "iept", "zn", 1, 1.0, views=2, per_view=True, weight=np.arange(1, 5), bias=np.ones(4)
    )
    normalized = head_normalize(head, np.array([0.0, 2, 30, 10]))
    assert normalized == pytest.approx([0, 3, 4, -3], abs=1e-4)


def test_l2_gives_vectors_the_length_of_zn():
    normalized = head_normalize(Head("protonet", "l2", 1, 1.0), np.array([0.0, 0, 3, 4]))
    assert normalized == pytest.approx([0, 0, 1.2, 1.6])


@pytest.mark.parametrize(
    ("head", "message"),
    [
        (Head("matching", "none", 1, 1.0), "method 'matching'"),
        (Head("protonet", "layer", 1, 1.0), "normalization 'layer'"),
        (Head("imp", "none", 1, 1.0), "lacks sigma, alpha"),
    ],
)
def test_a_head_that_cannot_be_scored_is_refused(head, message):
    with pytest.raises(ValueError, match=message):
        evaluate(features_with(head), norm="trained", episodes=2)


def test_an_unknown_head_hinders_no_other_normalization():
    table = evaluate(features_with(Head("matching", "layer", 1, 1.0)), norm="l2", episodes=2)
    assert len(table) == 2
