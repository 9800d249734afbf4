"""What `evaluate` runs when it is given a classifier and no normalization."""

import pytest
from support import blobs

from hubless.analyze import evaluate
from hubless.analyze.methods.norms import PAPERS

X, LABELS = blobs()
BASE = blobs(seed=1)


def rows(classifier, features=X, **options):
    table = evaluate(features, LABELS, classifier=classifier, shots=2, episodes=4, **options)
    return list(table.norm + "/" + table.classifier)


def test_a_classifier_runs_once_and_centroid_under_the_papers_five():
    expected = ["l2/logistic", *(f"{norm}/centroid" for norm in PAPERS), "cl2n/cosine"]
    assert rows("logistic,centroid,cosine", base=BASE) == expected


def test_the_supports_mean_stands_in_for_the_training_mean():
    assert rows("cosine") == ["l2+cs_l2/cosine"]


def test_the_power_transform_is_left_out_for_one_negative_value():
    signed = X.copy()
    signed[-1, -1] = -0.1
    assert rows("ptmap") == ["power+l2/ptmap"]
    assert rows("ptmap", signed) == ["l2/ptmap"]


def test_a_named_normalization_is_kept():
    assert rows("logistic,zn/cosine", norm="none") == ["none/logistic", "zn/cosine"]


def test_a_classifier_that_needs_training_features_is_the_one_that_is_blamed():
    with pytest.raises(ValueError, match="`plda` needs training features"):
        rows("plda")


def test_a_baseline_may_be_the_usual_normalization():
    table = evaluate(X, LABELS, classifier="logistic,cosine", baseline="l2", shots=2, episodes=4)
    assert set(table.compared_with) == {"l2/logistic"}
