"""Training labels, text and shots: who is given them, and who is refused."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from named_classes import NAMES, named_classes, unit
from support import blobs

from hubless.analyze import evaluate
from hubless.analyze.evaluation.checks import check_evaluation
from hubless.analyze.evaluation.options import EvaluateOptions
from hubless.data.features.featureset import FeatureSet, make_split

FEATURES = named_classes(test=20, val=20)
FEW = {"shots": 2, "queries": 5, "episodes": 6}
REFUSAL = "reads the training labels"


def by_labels(x, train_features, train_labels):
    return x


def asks_for_labels(support, query, train_labels):
    return query @ support.mean(2).mT


@pytest.mark.parametrize(
    "method",
    [
        {"classifier": "plda"},
        {"norm": "whiten"},
        {"norm": by_labels},
        {"norm": "l2", "classifier": asks_for_labels},
    ],
)
def test_training_labels_of_the_scored_classes_are_refused(method):
    with pytest.raises(ValueError, match=REFUSAL):
        evaluate(FEATURES, **method, **FEW)


def test_a_runs_check_refuses_them_too():
    with pytest.raises(ValueError, match=REFUSAL):
        check_evaluation(EvaluateOptions.checked(features=None, norm="whiten"), FEATURES.splits)


def test_one_shared_name_in_another_case_is_enough():
    rows, codes = blobs(classes=3, dimensions=32)
    with pytest.raises(ValueError, match="scored classes elm among"):
        evaluate(FEATURES, norm="whiten", base=(rows, np.array(["Elm", "a", "b"])[codes]), **FEW)


def numbered_splits():
    rows, labels = blobs()
    return {
        "train": make_split(rows[1::2], labels[1::2]),
        "test": make_split(rows[::2], labels[::2]),
    }


def test_numbers_are_names_in_a_set_that_hubless_embedded():
    with pytest.raises(ValueError, match=REFUSAL):
        evaluate(FeatureSet(numbered_splits(), provenance={"weights": "0"}), norm="whiten", **FEW)


def test_numbers_are_names_in_a_parquet_data_set(tmp_path):
    for name, split in numbered_splits().items():
        table = pd.DataFrame({"embedding": list(split.features), "label": split.labels})
        table.to_parquet(tmp_path / f"{name}.parquet")
    with pytest.raises(ValueError, match=REFUSAL):
        evaluate(tmp_path, norm="whiten", **FEW)


def test_other_numbers_count_as_labels_used_if_the_rows_agree(log):
    splits = numbered_splits()
    others = FeatureSet(splits | {"train": make_split(*blobs(seed=1))})
    assert "val_labels" not in evaluate(others, norm="whiten", **FEW)
    assert "isn't few-shot" not in log.text
    table = evaluate(FeatureSet(splits), norm="l2,whiten", **FEW)
    assert table.val_labels.fillna(0).tolist() == [0, len(splits["train"])]
    assert "isn't few-shot" in log.text


def test_auto_passes_over_them_and_counts_the_validation_labels():
    [row] = evaluate(FEATURES, norm="auto", classifier="cosine", **FEW).itertuples()
    assert "whiten" not in row.chosen
    assert row.val_labels == 120


def test_a_function_gets_the_normalized_training_rows():
    rows, labels = blobs(dimensions=32)

    def check(support, query, train_features, train_labels):
        assert np.allclose(train_features, unit(rows), atol=1e-6)
        assert (train_labels == labels).all()
        train_features[:] = 0
        return query @ support.mean(2).mT

    assert len(evaluate(FEATURES, norm="l2", classifier=check, base=(rows, labels), **FEW)) == 1


def test_a_function_gets_the_text_of_each_episodes_ways():
    def by_name(support, query, text, logit_scale):
        return logit_scale * query @ text.mT

    table = evaluate(FEATURES, classifier=[by_name, "zero_shot"], **FEW)
    assert (len(table), table.accuracy.nunique(), table.transductive.any()) == (2, 1, False)


def test_a_function_that_asks_for_the_shots_takes_unequal_ones():
    def nearest(support, query, shots):
        means = support.sum(2) / shots[:, None]
        return -((query[:, :, None] - means[:, None]) ** 2).sum(-1)

    options = {"protocol": "meta-dataset", "episodes": 4, "norm": "l2"}
    table = evaluate(FEATURES, classifier=[nearest, "centroid"], **options)
    assert (len(table), table.accuracy.nunique()) == (2, 1)


def test_other_text_replaces_the_files_and_its_stored_result(tmp_path):
    options = {"classifier": "zero_shot", "out": tmp_path, **FEW}
    own = evaluate(FEATURES, **options).accuracy[0]
    wrong = dict(zip(np.roll(NAMES, 1), FEATURES.text.vectors, strict=True))
    assert evaluate(FEATURES, text=wrong, **options).accuracy[0] < own - 20


def test_auto_chooses_the_names_where_they_help():
    options = {"classifier": "auto", "norm": "none", **FEW, "shots": 1}
    with_text = evaluate(FEATURES, **options)
    assert with_text.candidates[0] > evaluate(replace(FEATURES, text=None), **options).candidates[0]
    assert with_text.chosen[0].startswith(("text_prior", "proker", "tip_adapter"))


def test_gda_says_that_it_is_zero_shot(log):
    evaluate(FEATURES, classifier="gda", **FEW | {"shots": 1})
    assert "`gda` is zero-shot" in log.text


def test_a_collapse_is_marked():
    def constant(support, query):
        return np.zeros((*query.shape[:2], support.shape[1]))

    assert evaluate(FEATURES, norm="l2", classifier=constant, **FEW).marks[0] == "collapsed"


def test_rows_come_in_the_order_of_the_classifiers():
    table = evaluate(FEATURES, classifier="gda,centroid,zero_shot", **FEW)
    assert table.classifier.unique().tolist() == ["gda", "centroid", "zero_shot"]
