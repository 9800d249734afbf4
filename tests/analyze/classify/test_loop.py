"""From names or a few examples, through suggestions and corrections, to a better model."""

import numpy as np
import pandas as pd
import pytest

from hubless.analyze import fit, predict
from hubless.analyze.classify import examples
from hubless.data import load_features

NAMES = np.array(["wren", "robin", "lark", "owl", "tit", "jay"])
CENTRES = np.random.default_rng(7).normal(size=(6, 64))


def birds(sizes, seed=0, spread=0.8):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(codes), 64))
    return (0.5 + spread * CENTRES[codes] + noise).astype("f4"), NAMES[codes]


def text(count):
    return dict(zip(NAMES[:count].tolist(), 0.5 + CENTRES, strict=False))


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_names_alone_make_a_model():
    fit(text=text(3), out="names.h5")
    rows, truth = birds([10] * 3)
    table = predict("names.h5", rows)
    assert table.label.tolist() == truth.tolist()
    assert table[["probability", "nearest", "unknown"]].isna().all(axis=None)


def test_classes_with_only_a_name_stand_beside_those_with_examples():
    rows, truth = birds([10] * 3)
    np.save("new.npy", rows)
    model = fit([fit(text=text(3)), "new.npy"], {0: "wren", 1: "Wren", 2: "wren"}, out="m.h5")
    assert model.method["classifier"].startswith("text_prior")
    table = predict("m.h5", birds([10] * 3, seed=1)[0])
    assert table.label.tolist() == truth.tolist()
    assert table.unknown.isna().tolist() == (truth != "wren").tolist()


def test_an_edited_table_of_predictions_is_added_once_however_often_it_is_given():
    fit(*birds([3] * 3), out="m.h5")
    np.save("new.npy", birds([4] * 4, seed=1)[0])
    table = predict("m.h5", "new.npy")
    table.loc[12:, "label"] = "owl"
    table.loc[0, "label"] = None
    table.to_csv("edited.csv", index=False)
    fit(["m.h5", "new.npy"], "edited.csv", out="m2.h5")
    table.loc[1, "label"] = "lark"
    added = fit(["m2.h5", "new.npy"], table)["test"]
    assert added.labels[9:].tolist() == table.label[1:].tolist()
    assert len(set(added.ids)) == len(added) == len(load_features("m2.h5")["test"]) == 24


def test_labels_for_a_model_alone_change_only_the_examples_that_they_name():
    rows, labels = birds([3] * 2)
    assert fit(fit(rows, labels), {0: "robin"})["test"].labels.tolist() == ["robin", *labels[1:]]


def test_features_of_another_size_are_not_added():
    np.save("new.npy", np.ones((2, 5)))
    with pytest.raises(ValueError, match="has 5 dimensions"):
        fit([fit(*birds([3] * 2)), "new.npy"], {0: "wren", 1: "robin"})


def test_without_a_model_the_suggestions_cover_every_kind():
    rows, truth = birds([60, 30, 10, 5, 5], spread=2)
    table = predict(query=rows, suggest=5)
    assert sorted(truth[table.suggested]) == sorted(NAMES[:5])
    assert table.label.isna().all()


def test_suggestions_go_to_what_the_model_lacks_and_never_to_its_examples():
    known, labels = birds([4, 4], spread=2)
    rows, truth = birds([30, 30, 10], seed=1, spread=2)
    table = predict(known, np.r_[known, rows], labels, suggest=1)
    assert truth[table.suggested[8:]].tolist() == ["lark"]
    table = predict(known, np.r_[known, rows], labels, suggest=100)
    assert table.suggested.tolist() == [False] * 8 + [True] * 70


def test_strangers_are_the_most_novel_and_their_misses_are_foretold(log):
    rows, truth = birds([100] * 6, seed=9, spread=0.5)
    foretold, missed = [], []
    for seed in range(6):  # each class is a stranger twice, as some are far easier than others
        known, labels = birds([15] * 6, seed, spread=0.5)
        strangers = np.roll(NAMES, seed)[:2]
        is_kept = ~np.isin(labels, strangers)
        model = fit(known[is_kept], labels[is_kept])
        table = predict(model, rows)
        foretold.append(np.mean(np.array(model.method["stranger_ranks"]) >= 0.05))
        missed.append(1 - table.unknown[np.isin(truth, strangers)].mean())
        assert table.novelty[table.unknown].min() > table.novelty[~table.unknown].max()
    assert np.mean(missed) == pytest.approx(np.mean(foretold), abs=0.15)
    assert f"similar class, {5 * round(20 * foretold[-1])} % or more" in log.text


def test_one_class_against_everything_else():
    model = fit(*birds([30]), out="wren.h5")
    rows, truth = birds([100, 50, 50], seed=1)
    table = predict("wren.h5", rows, truth=truth)
    assert table.unknown[truth == "wren"].mean() < 0.15
    assert table.attrs["score"]["strangers_caught"] > 90
    assert model.method["review"]["overall"] is None
    assert table.probability.isna().all()


def test_one_class_against_a_class_of_all_others():
    rows, labels = birds([8, 2, 2, 2, 2, 2])
    queries, truth = birds([50, 10, 10, 10, 10, 10], seed=1)
    table = predict(rows, queries, np.where(labels == "wren", "wren", "other"))
    assert np.mean((table.label == "wren") == (truth == "wren")) > 0.95


def test_the_truth_scores_only_what_it_covers_and_the_model_has_not_seen():
    known, labels = birds([4] * 2, spread=2)
    rows, _ = birds([3, 3, 2], seed=1, spread=2)
    truth = {0: "wren", 1: "wren", 2: "robin", 3: "Robin", 6: "lark", 8: "wren"}
    score = predict(known, np.r_[rows, known[:1]], labels, truth=truth).attrs["score"]
    assert (score["photos"], score["strangers"], score["examples"]) == (4, 1, 1)
    assert score["overall"]["accuracy"] == 75
    assert [c["taken_for"] for c in score["classes"]] == [[], [("wren", 1)]]


@pytest.mark.parametrize("classifier", ["whitened_cosine", "cs_l2/ridge", "l2/soft_kmeans"])
def test_blocks_of_queries_change_no_answer(monkeypatch, classifier):
    model, rows = fit(*birds([4] * 3), classifier=classifier), birds([9] * 3, seed=1)[0]
    whole = predict(model, rows)
    monkeypatch.setattr(examples, "_SCORES_AT_ONCE", 64 * 10)
    pd.testing.assert_frame_equal(predict(model, rows), whole)
