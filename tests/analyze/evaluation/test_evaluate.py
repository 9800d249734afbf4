import numpy as np
import pandas as pd
import pytest
import torch
from pytest import approx  # noqa: PT013
from scipy.linalg import fractional_matrix_power
from support import blobs, loop_accuracies, normalized, write_features
from threadpoolctl import threadpool_limits

from hubless.analyze import evaluate
from hubless.analyze.methods.norms import PAPERS
from hubless.analyze.results.intervals import student_interval
from hubless.data import load_features, save_features
from hubless.data.features.featureset import FeatureSet, make_split


@pytest.mark.parametrize("offset", [0, 1000])
@pytest.mark.parametrize("shots", [1, 5])
def test_the_fast_path_equals_a_plain_loop(tmp_path, offset, shots):
    (features, labels), train = blobs(dimensions=40), blobs(dimensions=40, seed=1)[0] + offset
    features, path = features + offset, tmp_path / "episodes.npz"
    table = evaluate(
        features, labels, shots=shots, episodes=300, base=train, baseline="un", export_episodes=path
    )
    rows = [np.load(path)[f"{role}_5way_{shots}shot"] for role in ("support", "query")]
    loops = {n: loop_accuracies(features, *rows, n, train.mean(0, np.float64)) for n in PAPERS}
    assert list(table.norm) == list(PAPERS)
    for row in table.itertuples():
        loop, gaps = loops[row.norm], loops[row.norm] - loops["none"]
        assert (row.accuracy, row.ci95) == approx((loop.mean(), student_interval(loop)))
        assert (row.difference, row.difference_ci95) == approx(
            (gaps.mean(), student_interval(gaps))
        )


@pytest.mark.parametrize("norm", ["none", "cs_l2"])
def test_close_calls_are_settled_in_float64(tmp_path, norm):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(200, 16)) + 1e7 * rng.choice([-1, 1], (200, 1))
    path = tmp_path / "episodes.npz"
    table = evaluate(
        features, np.arange(200) % 8, norm=norm, shots=1, episodes=200, export_episodes=path
    )
    rows = np.load(path)["support_5way_1shot"], np.load(path)["query_5way_1shot"]
    assert table.accuracy[0] == approx(
        loop_accuracies(features, *rows, norm).mean(), abs=0.02 * (norm != "none") + 1e-9
    )


def test_identical_features_score_exactly_chance():
    features, labels = np.tile([1.0, 2, 3], (2000, 1)), np.repeat(range(10), 200)
    table = evaluate(features, labels, norm="none,l2,zn", episodes=100)
    assert table.accuracy.tolist() == approx([20] * 6)


def test_noise_scores_chance():
    features, labels = np.random.default_rng(0).normal(size=(2000, 64)), np.repeat(range(10), 200)
    assert evaluate(features, labels, episodes=1000).accuracy.tolist() == approx([20] * 8, abs=0.7)


def test_a_result_is_the_same_alone_and_on_one_thread():
    features, labels = blobs()
    among = evaluate(features, labels, shots=[5, 1], ways=[3, 5], episodes=3000)
    with threadpool_limits(1):
        alone = evaluate(
            torch.tensor(features), torch.tensor(labels), norm="ZN", shots=1, episodes=3000
        )
    match = among.query("norm == 'zn' and shots == 1 and ways == 5")
    assert (match.accuracy.item(), match.ci95.item()) == (alone.accuracy[0], alone.ci95[0])


def test_one_episode_has_no_interval():
    assert evaluate(*blobs(), episodes=1).ci95.isna().all()


def test_a_class_that_is_too_small_is_named():
    features, labels = (part[:-1] for part in blobs(classes=6, size=20))
    with pytest.raises(ValueError, match=r"need 20 samples.*class '5' has 19"):
        evaluate(features, labels)


def test_all_ways_are_those_that_are_not_dropped(log):
    features, labels = (part[:-1] for part in blobs(classes=6, size=20))
    table = evaluate(features, labels, norm="l2", ways="all", episodes=5, drop_small_classes=True)
    assert table.ways.tolist() == [6, 5]
    assert "5 (19)" in log.text


def test_cl2n_is_no_default_without_training_features(log):
    assert "cl2n" not in set(evaluate(*blobs(), episodes=5).norm)
    assert "left out cl2n" in log.text


@pytest.mark.parametrize(("norm", "value"), [("l2", 0), ("zn", 0.1)])
def test_a_row_that_cannot_be_normalized_is_refused(norm, value):
    features, labels = blobs()
    features = features.astype(np.float64)
    features[17] = value
    with pytest.raises(ValueError, match="can't normalize row 17"):
        evaluate(features, labels, norm=norm, episodes=1)


def test_whiten_follows_its_definition(tmp_path):
    features = load_features(write_features(tmp_path / "f.h5"))

    def by_definition(x, train_features, train_labels):
        unit = normalized(train_features, "l2")
        within = np.concatenate(
            [unit[train_labels == c] - unit[train_labels == c].mean(0) for c in range(8)]
        )
        s = within.T @ within / len(within)
        matrix = fractional_matrix_power(s + 2 * np.trace(s) / 12 * np.eye(12), -0.5)
        return normalized((normalized(x, "l2") - unit.mean(0)) @ matrix, "l2")

    table = evaluate(features, norm=["whiten(shrinkage=2)", by_definition], shots=1, episodes=200)
    assert table.accuracy[0] == approx(table.accuracy[1])
    assert table.shrinkage[0] == 2


def test_own_functions_match_the_built_ins_and_leave_inputs_alone():
    features, labels = blobs()
    before = features.copy()

    def unit(x):
        x /= np.linalg.norm(x, axis=1, keepdims=True)
        return x

    def angle(support, query):
        centres = support.mean(2)
        return query @ (centres / np.linalg.norm(centres, axis=-1, keepdims=True)).swapaxes(1, 2)

    options = {"norm": {"A": "l2", "B": unit}, "classifier": ["cosine", angle]}
    table = evaluate(features, labels, shots=3, episodes=100, **options)
    assert table.accuracy.tolist() == approx([table.accuracy[0]] * 4)
    assert not table.transductive.any()
    assert (features == before).all()


def test_the_order_of_queries_gives_nothing_away():
    def by_position(support, query):
        return np.tile(np.eye(5)[np.arange(query.shape[1]) // 15], (len(query), 1, 1))

    table = evaluate(*blobs(), norm="none", classifier=by_position, shots=1, episodes=300)
    assert table.accuracy[0] == approx(20, abs=1)


def test_an_own_normalization_that_looks_at_other_rows_is_marked():
    assert evaluate(*blobs(), norm=lambda x: x - x.mean(0), shots=1, episodes=3).transductive.all()


def test_an_own_classifier_that_looks_at_other_queries_is_marked():
    def pooled(support, query):
        return (query - query.mean(1, keepdims=True)) @ support.mean(2).swapaxes(1, 2)

    assert evaluate(*blobs(), norm="l2", classifier=pooled, shots=1, episodes=3).transductive.all()


def test_base_from_other_weights_is_refused():
    def model(weights):
        return FeatureSet(
            {"test": make_split(*blobs())}, np.ones(12), provenance={"weights": weights}
        )

    assert len(evaluate(model("a"), base=model("a"), norm="cl2n", episodes=2)) == 2
    with pytest.raises(ValueError, match="other weights"):
        evaluate(model("a"), base=model("b"))


def test_the_single_problem_with_given_supports(tmp_path):
    # Prototypes at 1 and 10. Of a's queries, the one at 6 goes to b.
    features = [[0.0], [2], [10], [1], [2], [6], [9]]
    split = make_split(features, list("aabaaab"), support=[1, 1, 1, 0, 0, 0, 0])
    save_features(tmp_path / "f.h5", FeatureSet({"test": split}))
    [row] = evaluate(tmp_path / "f.h5", norm="none", out=tmp_path).itertuples()
    assert (row.ways, row.episodes, row.accuracy) == (2, 1, 75)
    assert row.class_mean_accuracy == approx(100 * (2 / 3 + 1) / 2)
    assert pd.read_csv(tmp_path / "per_class.csv").accuracy.tolist() == approx([200 / 3, 100])
    [pair] = pd.read_csv(tmp_path / "confusions.csv").to_dict("records")
    assert (pair["class"], pair["taken_for"], pair["count"]) == ("a", "b", 1)


def test_marked_supports_give_way_to_the_protocol_that_is_named():
    features = FeatureSet({"test": make_split(*blobs(), support=np.arange(240) % 30 < 2)})
    table = evaluate(features, norm="l2", protocol="episodes", episodes=5)
    assert table.equals(evaluate(*blobs(), norm="l2", episodes=5))


def test_a_large_task_is_scored_in_parts_with_the_same_outcome(monkeypatch):
    features = FeatureSet({"test": make_split(*blobs(), support=np.arange(240) % 30 < 2)})
    whole = evaluate(features, classifier="l2/ridge,l2/bdcspn")
    monkeypatch.setattr("hubless.analyze.scoring._MOST_AT_ONCE", 200)
    assert evaluate(features, classifier="l2/ridge,l2/bdcspn").equals(whole)


def test_the_most_confused_pair_is_the_twin_classes(tmp_path):
    features, labels = blobs(spread=5)
    features[labels == 6] = features[labels == 2] + 0.01
    evaluate(features, labels, norm="none", shots=5, episodes=300, out=tmp_path)
    top = pd.read_csv(tmp_path / "confusions.csv").iloc[0]
    assert {top["class"], top.taken_for} == {2, 6}
    assert pd.read_csv(tmp_path / "per_class.csv").asked.sum() == 300 * 75


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ways": 9}, "9-way episodes need 9 classes, and there are 8"),
        ({"norm": "cl2n"}, "needs training features.*--base"),
        ({"norm": "znn"}, "Did you mean 'zn'"),
        ({"episodes": 10**9}, "equal to 1000000"),
        ({"shots": 1.5}, "whole number"),
        ({"norm": "trained"}, "no meta-trained head"),
        ({"baseline": "nothing"}, "Unknown baseline"),
        ({"norm": lambda x: x[:3]}, "one finite row for each"),
        ({"classifier": lambda s, q: s}, r"\(episodes, M, ways\)"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(*blobs(), **{"episodes": 5} | options)
