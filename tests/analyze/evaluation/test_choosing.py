import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import blobs

from hubless.analyze import evaluate
from hubless.analyze.evaluation import choosing
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.classifiers.plda import Plda
from hubless.data.features.featureset import FeatureSet, Head, make_split

FEW = {"shots": 1, "episodes": 200}


def noisy(seed, classes=8):
    """Noise in three directions hides the classes, so that the parameters matter."""
    features, labels = blobs(classes, seed=seed)
    features[:, :3] += 5 * np.random.default_rng(seed).random((len(labels), 3), np.float32)
    return make_split(features, labels)


def feature_set(**splits):
    mean = splits["train"].features.mean(0, float) if "train" in splits else None
    return FeatureSet(splits, mean)


FULL = feature_set(train=noisy(1, 20), val=noisy(2), test=noisy(3))


@pytest.fixture
def few_classifiers(monkeypatch):
    """Leaves `auto` three classifiers, which is quicker."""
    few = {name: CLASSIFIERS._locations[name] for name in ("centroid", "plda", "ridge", "auto")}
    monkeypatch.setattr(CLASSIFIERS, "_locations", few)


@pytest.mark.parametrize(
    ("asked", "swept", "count"),
    [
        ({"norm": "whiten(shrinkage=[30,0.01,1])"}, None, 3),
        ({"norm": "l2", "classifier": "plda(within=1)"}, "plda(between=[0.1,0.3,1,3,10])", 5),
        ({"norm": "whiten(shrinkage=[9,1])", "classifier": "ridge(alpha=[1,0.01])"}, None, 4),
    ],
)
def test_the_best_on_validation_is_scored_on_test(asked, swept, count):
    tuned = evaluate(FULL, tune=True, episodes=200, **asked)
    sweep = asked | ({"classifier": swept} if swept else {})
    val, test = (evaluate(FULL, split=split, episodes=200, **sweep) for split in ("val", "test"))
    best = val.groupby("shots").accuracy.idxmax()
    assert list(tuned.accuracy) == list(test.accuracy[best])
    assert (list(tuned.candidates), set(tuned.chosen_on)) == ([count] * 2, {"val"})


def test_what_was_chosen_can_be_asked_for():
    [row] = evaluate(FULL, classifier="auto", **FEW).itertuples()
    assert (row.norm, row.classifier, row.transductive) == ("auto", "auto", False)
    assert evaluate(FULL, classifier=row.chosen, **FEW).accuracy[0] == row.accuracy
    assert row.accuracy > evaluate(FULL, **FEW).accuracy.max() + 2


@pytest.mark.usefixtures("few_classifiers")
def test_in_many_dimensions_auto_fits_plda_under_two_normalizations(monkeypatch):
    [everywhere] = evaluate(FULL, classifier="auto", **FEW).accuracy

    fit = Plda.fit
    fitted_on = set()

    def noting_fit(self, training):
        fitted_on.add(training.mean.tobytes())
        return fit(self, training)

    monkeypatch.setattr(Plda, "fit", noting_fit)
    monkeypatch.setattr(choosing, "_MOST_DIMENSIONS_TO_REFIT", 1)
    [sparing] = evaluate(FULL, classifier="auto", **FEW).accuracy
    assert len(fitted_on) == 2
    assert sparing == pytest.approx(everywhere, abs=1)


def test_auto_may_choose_among_transductive_methods_too(monkeypatch):
    few = {name: CLASSIFIERS._locations[name] for name in ("centroid", "plda_em", "auto")}
    monkeypatch.setattr(CLASSIFIERS, "_locations", few)  # those that use Adam would take a minute
    options = {"norm": "whiten(shrinkage=1)", "shots": 1, "episodes": 40}
    asked = "auto,auto(transductive=True)"
    plain, wider = evaluate(FULL, classifier=asked, **options).itertuples()
    assert (plain.transductive, wider.transductive) == (False, True)
    assert wider.candidates > plain.candidates
    assert evaluate(FULL, classifier=wider.chosen, **options).accuracy[0] == wider.accuracy


def test_auto_picks_only_the_open_part():
    [rule] = evaluate(FULL, norm="zn", classifier="auto", **FEW).itertuples()
    [norm] = evaluate(FULL, norm="auto", classifier="ridge(alpha=3)", **FEW).itertuples()
    again = evaluate(FULL, classifier=[f"zn/{rule.chosen}", f"{norm.chosen}/ridge(alpha=3)"], **FEW)
    assert list(again.accuracy) == [rule.accuracy, norm.accuracy]


@pytest.mark.parametrize("splits", [("train", "val"), ("train",)])
@pytest.mark.usefixtures("few_classifiers")
def test_scrambling_the_test_split_changes_no_choice(splits):
    given = {name: FULL[name] for name in splits}
    rng, test = np.random.default_rng(0), FULL["test"]
    scrambled = make_split(rng.normal(size=test.features.shape) ** 2, rng.permutation(test.labels))
    options = {"classifier": "auto,whiten/ridge", "tune": True, **FEW}
    first, second = (evaluate(feature_set(**given, test=s), **options) for s in (test, scrambled))
    assert list(first.chosen) == list(second.chosen)
    assert (first.accuracy > second.accuracy + 10).all()


@pytest.mark.usefixtures("few_classifiers")
def test_a_protocol_chooses_alike_alone_and_among_others():
    among = evaluate(FULL, classifier="auto", shots=[5, 1], episodes=200)
    alone = evaluate(FULL, classifier="auto", **FEW)
    assert list(among.iloc[1][["chosen", "candidates"]]) == [alone.chosen[0], alone.candidates[0]]


def test_held_out_classes_stay_out_of_the_statistics(tmp_path, log):
    code, seen = tmp_path / "mine.py", tmp_path / "seen.txt"
    code.write_text(f"""
def first(x, train_features, train_labels, count=1):
    shared = (x[:, None] == train_features).all(-1).any()
    print(len(set(train_labels)), shared, file=open({str(seen)!r}, "a"))
    return x[:, -count:]
""")
    features = feature_set(train=FULL["train"], test=FULL["test"])
    table = evaluate(features, norm=f"{code}:first(count=[1,9,2])", tune=True, **FEW)
    assert (table.chosen[0], table.chosen_on[0]) == (
        "mine.py:first(count=9)",
        "5 held-out training classes",
    )
    assert list(dict.fromkeys(seen.read_text().splitlines())) == ["15 False", "20 False"]
    assert "5 of the 20 training classes are held out" in log.text


def test_validation_may_come_from_the_base():
    options = {"classifier": "l2/ridge", "tune": True, **FEW}
    table = evaluate(feature_set(test=FULL["test"]), base=replace(FULL, name="mini"), **options)
    assert table.chosen_on[0] == "val of mini"
    assert table.chosen[0] == evaluate(FULL, **options).chosen[0]


def test_with_only_a_test_split_nothing_is_tuned():
    with pytest.raises(ValueError, match="test split can't stand in"):
        evaluate(feature_set(test=FULL["test"]), classifier="l2/ridge", tune=True, **FEW)


def test_validation_with_fewer_classes_and_rows():
    small = FULL["val"].subset(np.flatnonzero(np.arange(240) % 30 < 6)[:18])
    features = feature_set(val=small, test=FULL["test"])
    table = evaluate(features, classifier="auto", **FEW)
    assert table.chosen_on[0] == "val, 3-way 1-shot, 5 queries"


def test_a_choice_is_reused_until_the_validation_split_changes(tmp_path, log):
    options = {"norm": "l2", "classifier": "ridge", "out": tmp_path, **FEW}
    for tune in (False, True, True):
        evaluate(FULL, tune=tune, **options)
    assert log.text.count("reused 1 of 1") == 1
    assert pd.read_csv(tmp_path / "accuracy.csv").chosen.notna().sum() == 1
    evaluate(replace(FULL, splits=FULL.splits | {"val": noisy(4)}), **options)
    assert re.search(r"the validation features .*changed", log.text)
    assert "chosen" not in pd.read_csv(tmp_path / "accuracy.csv")


def test_scoring_where_the_choice_was_made_is_noted(log):
    evaluate(FULL, classifier="l2/ridge", tune=True, split="val", **FEW)
    assert "optimistic" in log.text


def test_a_validation_split_that_copies_the_test_split_is_refused():
    with pytest.raises(ValueError, match="copy of the split that is scored"):
        evaluate(feature_set(val=FULL["test"], test=noisy(3)), classifier="auto", **FEW)


def test_auto_never_swaps_the_classifier_that_was_asked_for():
    features = replace(FULL, head=Head("protonet", "zn", 1, 1.0, weight=np.arange(12) // 3, bias=0))
    options = {"norm": "auto", "shots": 5, "episodes": 200}
    table = evaluate(features, classifier="centroid,knn", **options)
    assert table.chosen[1] != "trained"
    again = evaluate(features, **options | {"norm": table.chosen[1]}, classifier="knn")
    assert again.accuracy[0] == table.accuracy[1]


def test_a_tuned_and_a_fixed_method_cannot_share_a_name():
    with pytest.raises(ValueError, match="Two classifiers are called ridge"):
        evaluate(FULL, classifier="ridge,ridge(alpha=1)", tune=True)


def test_a_sweep_does_not_repeat_a_row():
    assert len(evaluate(FULL, norm="l2", classifier="ridge,ridge(alpha=[1,2])", **FEW)) == 2
