"""`evaluate --protocol train-test`, and the labels that its tuning may use."""

import itertools
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from named_classes import NAMES, named_classes, unit
from pytest import approx  # noqa: PT013
from sklearn.metrics import balanced_accuracy_score, f1_score
from support import blobs

from hubless.analyze import evaluate
from hubless.analyze.evaluation.checks import check_evaluation
from hubless.analyze.evaluation.options import EvaluateOptions
from hubless.analyze.tasks.held_out import FurtherLabels
from hubless.analyze.tasks.train_test import TrainTest
from hubless.data import save_features
from hubless.data.features.featureset import FeatureSet, make_split

FEATURES = named_classes()
TRAIN, TEST = FEATURES["train"], FEATURES["test"]


def run(features=FEATURES, **options):
    return evaluate(features, **{"protocol": "train-test", "shots": 2, "episodes": 4} | options)


def draws(shots=2, count=4):
    options = EvaluateOptions.checked(features=None, shots=shots, episodes=count)
    return TrainTest.from_options(options, TEST, {"train": TRAIN})[0]


def with_rows(name, rows):
    changed = replace(FEATURES[name], features=rows.astype(np.float32))
    return replace(FEATURES, splits=FEATURES.splits | {name: changed})


def test_the_three_measures_are_scikit_learns():
    expected = []
    for support in draws().supports_of(range(4)):
        gaps = TEST.features[:, None] - TRAIN.features[support].mean(1)
        given = TRAIN.labels[support[:, 0]][(gaps**2).sum(-1).argmin(1)]
        class_mean = balanced_accuracy_score(TEST.labels, given)
        macro_f1 = f1_score(TEST.labels, given, average="macro")
        expected.append([np.mean(given == TEST.labels), class_mean, macro_f1])
    [found] = run(norm="none")[["accuracy", "class_mean_accuracy", "macro_f1"]].to_numpy()
    assert found == approx(100 * np.mean(expected, axis=0))


def test_the_defaults_are_100_draws_of_the_usual_shots_that_fit():
    table = evaluate(named_classes(train=5), protocol="train-test", norm="l2")
    assert (table.shots.tolist(), set(table.episodes)) == ([1, 2, 4], {100})


def test_a_short_run_is_the_start_of_a_longer_one():
    assert (draws(count=2).supports_of(range(2)) == draws(count=9).supports_of(range(2))).all()


def test_only_the_drawn_supports_are_read():
    rows = TRAIN.features.copy()
    undrawn = np.setdiff1d(np.arange(len(rows)), draws(4, 1).supports_of(range(1)))
    rows[undrawn] = np.random.default_rng(0).normal(size=rows[undrawn].shape)
    options = {"shots": 4, "episodes": 1, "classifier": "centroid,ridge,proker,auto", "tune": True}
    assert run(with_rows("train", rows), **options).equals(run(**options))


def test_training_statistics_come_only_from_base():
    assert "cl2n" not in set(run().norm)
    with pytest.raises(ValueError, match="Give --base"):
        run(norm="cl2n")
    assert run(classifier="cl2n/plda", base=blobs(dimensions=32)).accuracy[0] > 30
    with pytest.raises(ValueError, match="reads the training labels"):
        run(classifier="cl2n/plda", base=(TRAIN.features, TRAIN.labels))


def test_a_function_gets_the_queries_shuffled():
    firsts = set()

    def nearest(support, query):
        firsts.update(query[:, 0, 0])
        return query @ support.mean(2).mT

    run(norm="l2", classifier=nearest)
    assert len(firsts) > 1


def test_memory_does_not_grow_with_the_draws():
    features = named_classes(test=2000)

    def peak(count):
        tracemalloc.start()
        run(features, classifier="zero_shot", episodes=count)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(120) < 1.5 * peak(30)


def test_small_classes_can_be_dropped_with_their_test_rows():
    features = named_classes(train=(9, 9, 9, 9, 9, 1))
    with pytest.raises(ValueError, match="class 'box' has 1"):
        run(features)
    [row] = run(features, norm="l2", drop_small_classes=True).itertuples()
    assert (row.ways, row.labels) == (5, 10)
    assert row.accuracy * 90 * 4 / 100 == approx(round(row.accuracy * 90 * 4 / 100))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"ways": 5}, "takes every class"),
        ({"split": "train"}, "those are the rows that would be scored"),
        ({"classifier": "gda", "tune": True, "val_shots": 23}, "class '...' has 22"),
        ({"val_shots": "some"}, "or `all`"),
    ],
)
def test_refusals(options, cause):
    with pytest.raises(ValueError, match=cause):
        run(**options)


def test_splits_of_different_classes_are_refused():
    with pytest.raises(ValueError, match="has none of"):
        run(FeatureSet({"train": make_split(*blobs(dimensions=32)), "test": TEST}))


def test_episodes_point_to_this_protocol(tmp_path, log):
    save_features(tmp_path / "f.h5", FEATURES)
    evaluate(tmp_path / "f.h5", norm="l2", shots=1, queries=2, episodes=2)
    assert "--protocol train-test" in log.text


def test_a_run_checks_it_from_the_labels_alone():
    asked = {"features": None, "protocol": "train-test", "classifier": "gda", "tune": True}
    available = ["train", "val", "test"]
    assert check_evaluation(EvaluateOptions.checked(**asked)).splits(available) == {"train"}
    with pytest.raises(ValueError, match="too few rows for --val-shots 9"):
        check_evaluation(EvaluateOptions.checked(**asked, val_shots=9), FEATURES.splits)


class TestTuning:
    def test_too_few_supports_keep_the_defaults(self):
        [row] = run(classifier="proker", tune=True).itertuples()
        assert (row.candidates, row.labels) == (1, 12)
        assert row.accuracy == run(classifier="proker").accuracy[0]

    def test_cross_validation_drops_a_bad_first_value(self):
        wrong = dict(zip(np.roll(NAMES, 1), FEATURES.text.vectors, strict=True))
        spelling = "tip_adapter(beta=5,alpha=[0,500])"
        [row] = run(classifier=spelling, shots=8, tune=True, text=wrong).itertuples()
        assert row.chosen == "tip_adapter(beta=5,alpha=500)"
        assert (row.chosen_on, row.labels) == ("the supports", 48)

    def test_auto_starts_from_text_prior_where_there_is_text(self):
        assert "text_prior" in run(classifier="auto").chosen[0]
        assert "whitened_cosine" in run(replace(FEATURES, text=None), classifier="auto").chosen[0]

    @pytest.mark.parametrize(
        ("val", "val_shots", "where"),
        [(0, 3, "18 train rows"), (0, "all", "132 train rows"), (5, "all", "30 val rows")],
    )
    def test_further_labels_are_counted(self, val, val_shots, where):
        features = named_classes(val=val)
        [row] = run(features, classifier="gda", tune=True, val_shots=val_shots).itertuples()
        assert (row.chosen_on, row.labels) == (where, 12 + int(where.split()[0]))

    def test_further_labels_are_of_each_class_and_never_supports(self):
        further = FurtherLabels(draws(), None, 3).of_draw(1, seed=0)
        assert np.bincount(further.codes).tolist() == [3] * 6
        assert not set(further.ids) & set(TRAIN.ids[draws().supports_of(range(1, 2))].ravel())

    def test_each_draw_takes_the_first_best_setting(self):
        betas, alphas = [1, 5, 20], [0.5, 5, 50]
        further, text = FurtherLabels(draws(), None, "all"), FEATURES.text

        def accuracy(support, rows, beta, alpha):
            names, x = TRAIN.labels[support[:, 0]], unit(rows.features)
            cosines = np.einsum("md,wsd->mws", x, unit(TRAIN.features[support]))
            votes = np.exp(beta * (cosines - 1)).sum(-1)
            scores = 100 * x @ text.for_classes(names).T + alpha * votes
            return np.mean(names[scores.argmax(1)] == rows.labels)

        expected = []
        for number, support in enumerate(draws().supports_of(range(4))):
            settings = list(itertools.product(betas, alphas))
            marks = [accuracy(support, further.of_draw(number, 0), *each) for each in settings]
            expected.append(accuracy(support, TEST, *settings[np.argmax(marks)]))
        spelling = f"tip_adapter(beta={betas},alpha={alphas})"
        table = run(classifier=spelling, tune=True, val_shots="all")
        assert table.accuracy[0] == approx(100 * np.mean(expected))

    def test_the_test_split_has_no_say(self):
        options = {"classifier": "auto", "val_shots": 4, "episodes": 1}
        assert run(with_rows("test", -TEST.features), **options).chosen.equals(
            run(**options).chosen
        )

    def test_a_val_split_that_is_the_test_split_is_not_used(self):
        features = replace(FEATURES, splits=FEATURES.splits | {"val": replace(TEST)})
        table = run(features, classifier="gda", tune=True, val_shots=2)
        assert table.chosen_on[0] == "12 train rows"

    def test_a_folder_keeps_each_number_of_labels(self, tmp_path):
        for val_shots in (None, 2, "all"):
            run(classifier="gda", tune=True, val_shots=val_shots, out=tmp_path)
        assert len(list(tmp_path.glob("records/*.npz"))) == 3

    def test_val_shots_without_tuning_is_noted(self, log):
        run(val_shots=2)
        assert "--val-shots has no effect" in log.text
