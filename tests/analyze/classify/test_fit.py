"""`fit`, and `predict` with and without its model, on features."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from support import FIXTURES, blobs

from hubless.analyze import fit, predict
from hubless.analyze.classify import examples
from hubless.analyze.classify.calibration import fit_temperature, probabilities
from hubless.analyze.methods.batch import Batch
from hubless.analyze.methods.classifiers.whitened_cosine import WhitenedCosine
from hubless.data import load_features, save_features

SIZES = (2, 3, 6, 12)


def sample(sizes=SIZES, seed=0, spread=0.7, dimensions=40):
    """Classes c0, c1, … about fixed centres."""
    centres = np.random.default_rng(7).normal(size=(20, dimensions)) * spread + 1
    codes = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(codes), dimensions))
    return (centres[codes] + noise).astype(np.float32), np.char.add("c", codes.astype(str))


def unit(x):
    return x / np.linalg.norm(x, axis=-1, keepdims=True)


@pytest.mark.parametrize("dimensions", [6, 40])
def test_the_whitened_cosine_is_a_cosine_in_the_whitened_space(dimensions):
    (x, y), (q, _) = (sample(seed=seed, dimensions=dimensions) for seed in (0, 1))
    x, q, codes = x.astype(float), q.astype(float), np.unique(y, return_inverse=True)[1]
    found = WhitenedCosine().scores(Batch(x[None], q[None], SIZES))[0]
    means = np.array([unit(x)[codes == c].mean(0) for c in range(4)])
    between, mean = (means @ means.T)[~np.eye(4, dtype=bool)].mean(), unit(x).mean(0)
    origin = np.clip(between / (mean @ mean), 0, 1) * (1 - 0.2 * np.sqrt(1 - mean @ mean)) * mean
    x, q = unit(unit(x) - origin), unit(unit(q) - origin)
    means = np.array([x[codes == c].mean(0) for c in range(4)])
    scatter = (x - means[codes]).T @ (x - means[codes])
    scatter += 2 * np.trace(scatter) / (len(x) - 4) * np.eye(dimensions)
    root = np.linalg.cholesky(np.linalg.inv(scatter))
    np.testing.assert_allclose(found, unit(q @ root) @ unit(means @ root).T, atol=1e-10)


def test_predict_with_unequal_supports():
    table = predict(
        [[0.0], [2], [10], [20]], [[2.0], [16]], list("aabc"), classifier="none/centroid"
    )
    assert table[["id", "label", "runner_up", "margin"]].to_dict("list") == {
        "id": [0, 1],
        "label": ["a", "c"],
        "runner_up": ["b", "b"],
        "margin": [64 - 1, 36 - 16],
    }


def test_supports_give_the_table_that_a_model_of_them_does():
    (x, y), q = sample(), sample(seed=1)[0]
    table = predict(x, q, y)
    assert " ".join(table) == "id label runner_up margin probability nearest unknown novelty"
    pd.testing.assert_frame_equal(table, predict(fit(x, y), q))


def test_the_default_is_fairer_to_small_classes_than_the_centroid():
    (x, y), (q, truth) = sample((2, 2, 20, 20), spread=0.4), sample([100] * 4, 1, 0.4)
    ours, centroid = predict(x, q, y), predict(x, q, y, classifier="zn/centroid")
    assert (ours.label == truth).mean() > (centroid.label == truth).mean() + 0.04


@pytest.mark.parametrize("classifier", ["whitened_cosine", "cs_l2/ridge(balanced=True)"])
def test_leave_one_out_is_what_predict_says_of_each_example_without_it(classifier):
    x, y = sample(spread=0.3)
    right = [
        predict(np.delete(x, i, 0), x[[i]], np.delete(y, i), classifier=classifier).label[0] == y[i]
        for i in range(len(x))
    ]
    review = fit(x, y, classifier=classifier).method["review"]
    interval = binomtest(sum(right), len(x)).proportion_ci(method="wilson")
    assert 0 < sum(right) < len(x)
    assert list(review["overall"].values()) == pytest.approx(
        100 * np.array([np.mean(right), *interval]), abs=0.01
    )
    each = pd.Series(right).groupby(y).mean() * 100
    assert [c["estimate"]["accuracy"] for c in review["classes"]] == pytest.approx(each.tolist())
    assert review["class_mean"]["accuracy"] == pytest.approx(each.mean())
    assert "runs low" in review["notes"][0]


def test_copies_do_not_vouch_for_each_other():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(40, 64)), np.arange(40) % 4
    review = fit(np.r_[x, x + 0.01 * rng.normal(size=x.shape)], np.r_[y, y]).method["review"]
    assert review["overall"]["accuracy"] < 45
    assert len(review["duplicated"]) == 40
    assert {"row": 0, "reason": "nearly identical", "beside": [40]} in review["duplicated"]


@pytest.mark.parametrize("kind", ["mislabelled", "duplicated", "hubs"])
def test_clean_examples_are_not_blamed(kind):
    assert fit(*sample([12] * 5, dimensions=100)).method["review"][kind] == []


def test_planted_faults_are_found():
    x, y = sample([12] * 5, dimensions=100)
    y[3] = "c4"
    x[20] = x[55]
    x[40] = x.mean(0)
    review = fit(x, y).method["review"]
    assert 3 in [doubt["row"] for doubt in review["mislabelled"]]
    assert review["duplicated"] == [
        {"row": 20, "reason": "identical, in different classes", "beside": [55]}
    ]
    assert [doubt["row"] for doubt in review["hubs"]] == [40]


def test_the_temperature_of_true_logits_is_found():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(4000, 3))
    codes = (2.5 * scores + rng.gumbel(size=scores.shape)).argmax(1)
    assert fit_temperature(1e6 * scores, codes, np.ones(4000)) == pytest.approx(2.5e-6, rel=0.06)


def test_four_right_answers_are_no_ground_for_certainty():
    sure = np.array([[0, -np.inf]] * 4)
    chances = probabilities(sure, fit_temperature(sure, np.zeros(4, int), np.ones(4)))
    assert chances[0, 0] == pytest.approx(0.95, abs=1e-3)


def test_probability_and_false_alarms_hold_on_new_rows():
    (x, y), (q, truth) = sample([25] * 4, spread=0.5), sample([300] * 8, 1, 0.5)
    model, own = fit(x, y), truth < "c4"
    table = predict(model, q, false_alarms=0.2)
    right = (table.label == truth)[own].mean()
    assert table.probability[own].mean() == pytest.approx(right, abs=0.08)  # two standard errors
    assert table.unknown[own].mean() == pytest.approx(0.2, abs=0.08)
    assert table.unknown[~own].mean() > 0.5
    assert not predict(model, q, false_alarms=0).unknown.any()
    assert table.nearest.tolist() == (unit(q) @ unit(x).T).argmax(1).tolist()


def test_a_rate_that_the_examples_cannot_vouch_for_is_corrected(log):
    predict(fit(*sample((3, 3, 3))), sample(seed=1)[0])
    assert "About 10 % of your classes' photos" in log.text
    assert "the least that 9 examples allow" in log.text


@pytest.mark.parametrize("method", ["whitened_cosine", "cl2n/plda", "whiten(shrinkage=1)/knn"])
def test_a_model_needs_nothing_but_its_file(tmp_path, method):
    (x, y), q = sample(), sample(seed=1)[0]
    rows, names = sample([10] * 12, 2)
    base = None if "/" not in method else (rows, np.char.add("other ", names))
    model = fit(x, y, classifier=method, base=base, out=tmp_path / "m.h5")
    for stored in ({"model": tmp_path / "m.h5"}, {"support": load_features(tmp_path / "m.h5")}):
        pd.testing.assert_frame_equal(predict(query=q, **stored), predict(model, q))
    expected = predict(x, q, y, classifier=method, base=base)
    pd.testing.assert_frame_equal(predict(model, q)[list(expected)], expected)


def test_a_model_of_format_1_gives_its_answers():
    table = predict(FIXTURES / "model1" / "model.h5", [[1, 2, 3, 9], [8, 2, 1, 1], [1, 9, 9, 1]])
    expected = pd.read_csv(FIXTURES / "model1" / "labels.csv")
    pd.testing.assert_frame_equal(table[list(expected)], expected)


@pytest.mark.parametrize("prefix", ["", "whitened-"])
def test_a_released_model_gives_its_answers(prefix):
    folder = FIXTURES / "release-0ce9162"
    table = predict(model=folder / f"{prefix}model.h5", query=folder / "queries.h5")
    expected = pd.read_csv(folder / f"{prefix}labels.csv")
    pd.testing.assert_frame_equal(
        table.astype({"id": int, "nearest": int})[list(expected)], expected
    )


def test_another_classifier_gets_its_own_normalization_and_calibration():
    (x, y), q = sample(), sample(seed=1)[0]
    expected = predict(fit(x, y, classifier="ridge"), q)
    pd.testing.assert_frame_equal(predict(fit(x, y), q, classifier="ridge"), expected)


def test_columns_are_matched_by_name(tmp_path):
    (x, y), q = sample(dimensions=4), sample(seed=1, dimensions=4)[0]
    names = ["mass", "width", "hue", "gloss"]
    fit(pd.DataFrame(x, columns=names), y, out=tmp_path / "m.h5")
    turned = pd.DataFrame(q, columns=names)[names[::-1]]
    np.testing.assert_allclose(
        predict(tmp_path / "m.h5", turned).margin, predict(fit(x, y), q).margin
    )


def test_a_model_never_runs_code_by_itself(tmp_path):
    (x, y), code = sample([4] * 3), tmp_path / "mine.py"
    code.write_text("def dot(support, query):\n    return query @ support.mean(2).mT\n")
    model = fit(x, y, classifier=f"{code}:dot", out=tmp_path / "m.h5")
    assert model.method["review"]["folds"] == 4  # it takes only classes of one size
    with pytest.raises(ValueError, match="pass it again as --classifier"):
        predict(tmp_path / "m.h5", x)
    again = predict(tmp_path / "m.h5", x, classifier=f"{code}:dot")
    pd.testing.assert_frame_equal(again, predict(model, x))


def test_a_model_that_names_code_as_a_built_in_is_refused():
    x, y = sample()
    model = fit(x, y)
    named = model.method | {"classifier": "mine.py:dot"}
    with pytest.raises(ValueError, match="names code"):
        predict(replace(model, method=named), x)


def test_a_users_classifier_cannot_read_labels_off_the_order():
    def by_position(support, query):
        return np.eye(2)[np.arange(query.shape[1]) * 2 // query.shape[1]][None]

    (x, y), (q, truth) = sample((2, 2)), sample((100, 100), 1)
    assert (predict(x, q, y, classifier=by_position).label == truth).mean() < 0.6


def told_by_length():
    """Two classes that the default, which sees only directions, can't tell apart."""
    y = np.arange(24) % 2
    return (1 + 0.05 * np.random.default_rng(0).normal(size=(24, 5))) * (1 + y[:, None]), y


def test_auto_finds_a_classifier_that_beats_the_default():
    review = fit(*told_by_length(), classifier="auto").method["review"]
    assert review["overall"]["accuracy"] == 100
    assert "may run high" in " ".join(review["notes"])


def test_predict_chooses_a_normalization_on_its_supports(log):
    x, y = told_by_length()
    assert predict(x, 1.01 * x, y, norm="auto", classifier="centroid").label.tolist() == y.tolist()
    assert "Chose none/centroid" in log.text


def test_a_list_is_settled_on_the_examples():
    chosen = fit(*sample(), classifier="l2/ridge(alpha=[1e9,1],balanced=False)").method[
        "classifier"
    ]
    assert chosen.startswith("ridge(alpha=1,")


def test_nothing_can_be_chosen_on_one_example_of_each_class():
    with pytest.raises(ValueError, match="no class has two"):
        fit(*sample((1, 1, 1)), classifier="auto")


def test_a_class_of_one_example_is_not_tested():
    review = fit(*sample((1, 4, 4))).method["review"]
    assert [c["tested"] for c in review["classes"]] == [0, 4, 4]


def test_one_example_of_each_class_gives_no_probabilities(log):
    table = predict(fit(*sample((1, 1))), sample(seed=1)[0])
    assert table[["probability", "unknown"]].isna().all(axis=None)
    assert "no class has two examples" in log.text


def test_many_examples_are_left_out_in_folds(monkeypatch):
    monkeypatch.setattr(examples, "MOST_ALONE", 40)
    review = fit(*sample([20] * 3)).method["review"]
    assert (review["folds"], sum(c["tested"] for c in review["classes"])) == (30, 60)


def test_queries_that_repeat_supports_are_reported(log):
    (x, y), q = sample(), sample(seed=1)[0]
    predict(x, q, y)
    assert "identical" not in log.text
    predict(x, np.r_[q[:2], x[5:6], x[7:8] * (1 + 1e-7)], y)
    assert "2 of the 4 queries are identical to an example" in log.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"false_alarms": 5}, "such as 0.05"),
        ({"classifier": "centroid,cosine"}, "one norm and one classifier"),
        ({"classifier": "l2/cosine", "norm": "zn"}, "Leave out --norm"),
        ({"model": "m.h5"}, "either --model or --support"),
    ],
)
def test_mistakes(options, message):
    x, y = blobs(size=3)
    with pytest.raises(ValueError, match=message):
        predict(x, x, y, **options)


def test_idle_arguments_are_noted(log):
    x, y = sample()
    predict(x, x, y, views=2, base=x, classifier="zn/centroid", tune=True)
    for words in ("no use for --views", "--base has no", "--tune has no"):
        assert words in log.text


@pytest.mark.parametrize(
    ("function", "inputs", "outputs"),
    [
        (fit, ["known.h5"], {"out": "sub/../known.h5"}),
        (fit, ["known.h5"], {"out": "a.html"}),
        (predict, ["m.h5", "new.csv"], {"out": "./new.csv"}),
        (predict, ["m.h5", "new.csv"], {"out": "m.h5"}),
        (predict, ["m.h5", "new.csv"], {"html": "m.html"}),
        (predict, ["m.h5", "new.csv"], {"html": "m.h5"}),
    ],
)
def test_no_output_replaces_an_input_or_another_commands_work(
    tmp_path, monkeypatch, function, inputs, outputs
):
    monkeypatch.chdir(tmp_path)
    x, y = sample()
    save_features("known.h5", x, y)
    pd.DataFrame(x).add_prefix("f").to_csv("new.csv", index=False)
    fit("known.h5", out="m.h5")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(ValueError, match=r"would (overwrite|both)"):
        function(*inputs, **outputs)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_users_page_in_the_way_of_the_review_is_kept(tmp_path):
    (tmp_path / "m.html").write_text("<p>Notes")
    for _ in range(2):
        fit(*sample(), out=tmp_path / "m.h5")
    assert [path.read_text() for path in (tmp_path / "superseded").iterdir()] == ["<p>Notes"]


def test_the_queries_never_supply_the_training_mean(tmp_path):
    (x, y), q = sample(), sample(seed=1)[0]
    np.savez(tmp_path / "test.npz", features=x, labels=y)
    np.savez(tmp_path / "train.npz", features=q)
    found = predict(tmp_path / "test.npz", tmp_path / "train.npz", classifier="centroid")
    assert len(predict(x, [tmp_path / "train.npz"], y)) == len(q)
    np.testing.assert_allclose(found.margin, predict(x, q, y, classifier="centroid").margin)


def test_a_transductive_method_is_calibrated_in_folds_and_states_its_assumption(log):
    (x, y), (q, truth) = sample([5] * 4), sample([10] * 4, 1)
    model = fit(x, y, classifier="l2/tim(steps=10)")
    assert model.method["review"]["folds"] == 5
    log.clear()
    assert (predict(model, q).label == truth).mean() > 0.8
    assert "tim assumes that the queries hold about as many of each class" in log.text
