"""What `evaluate` notices of a user's classifier, and of the rows."""

import numpy as np
from support import blobs

from hubless.analyze import evaluate
from hubless.data.features.featureset import FeatureSet, make_split

FEW = {"shots": 1, "episodes": 30}


def test_an_own_classifier_cannot_read_labels_from_the_order_of_a_file():
    def by_position(support, query):
        return np.eye(8)[np.arange(query.shape[1]) * 8 // query.shape[1]][None]

    split = make_split(*blobs(), support=np.arange(240) % 30 < 2)
    table = evaluate(FeatureSet({"test": split}), norm="none", classifier=by_position)
    assert table.accuracy[0] < 25
    assert table.transductive_part[0] == "classifier"


def test_hard_scores_do_not_hide_a_transductive_classifier():
    def nudged(support, query):
        means = (
            support.mean(2) + 0.02 * query[:, :5] * (support.shape[2] == 1) * query.shape[1] / 75
        )
        return np.eye(5)[((query[:, :, None] - means[:, None]) ** 2).sum(-1).argmin(-1)]

    table = evaluate(*blobs(), norm="none", classifier=nudged, shots=[5, 1], episodes=100)
    assert table.transductive.all()


def test_repeated_rows_are_reported(log):
    features, labels = blobs()
    features[5] = features[3, ::-1]
    evaluate(features, labels, norm="none", **FEW)
    assert "repeat" not in log.text
    features[[40, 41]] = features[3]
    evaluate(features, labels, norm="none", **FEW)
    assert "2 of 240 rows repeat an earlier one (rows 40, 41)" in log.text
