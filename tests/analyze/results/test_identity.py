"""Results that are superseded, kept apart or paired."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import blobs

from hubless.analyze import evaluate, hubness
from hubless.common.usercode import function_fingerprint
from hubless.data import save_features
from hubless.data.features.featureset import FeatureSet, make_split

FEW = {"shots": 1, "episodes": 30}


def rows(out, name="accuracy"):
    return pd.read_csv(out / f"{name}.csv")


def test_a_changed_train_split_takes_out_all_that_read_it(tmp_path):
    path, out = tmp_path / "f.h5", tmp_path / "out"
    save_features(path, {"train": blobs(seed=1), "test": blobs()})
    evaluate(path, norm="l2,whiten,power+cl2n", classifier="centroid,plda", out=out, **FEW)
    hubness(path, norm="zn,cl2n", k=1, out=out)
    save_features(path, {"train": blobs(seed=2), "test": blobs()})
    evaluate(path, norm="zn", out=out, **FEW)
    assert list(rows(out).norm + "/" + rows(out).classifier) == ["l2/centroid", "zn/centroid"]
    assert list(rows(out, "hubness").norm) == ["zn"]
    assert len(list(out.glob("records/superseded/*"))) == 6


@pytest.mark.parametrize(
    ("part", "first", "second"),
    [
        ("norm", "l2", "zn"),
        ("norm", lambda x: x[:, :2], lambda x: x[:, :3]),
        ("classifier", "ridge", "ridge(alpha=2)"),
    ],
)
def test_a_name_has_one_meaning_in_a_folder(tmp_path, part, first, second):
    for shots, meaning in [(1, first), (2, first)]:
        evaluate(
            *blobs(), **{"norm": "l2", part: {"A": meaning}}, shots=shots, episodes=9, out=tmp_path
        )
    assert list(rows(tmp_path).shots) == [1, 2]
    evaluate(*blobs(), **{"norm": "l2", part: {"A": second}}, shots=3, episodes=9, out=tmp_path)
    assert list(rows(tmp_path).shots) == [3]


def test_a_functions_fingerprint_follows_what_it_computes():
    def scaled(factor, notes):
        def function(x):
            notes.append(x)
            return x * factor

        return function

    class Scaler:
        def __init__(self, factor):
            self.factor = factor

        def __call__(self, x):
            return x * self.factor

    makers = [lambda n: scaled(n, []), lambda n: functools.partial(np.multiply, n), Scaler]
    makers += [lambda n: scaled(np.full(2, n), []), lambda n: Scaler(n).__call__]
    makers += [lambda n: scaled([1, n], []), lambda n: scaled({"k": n}, [])]
    for make in makers:
        a, again, b = (function_fingerprint(make(n)) for n in (2, 2, 3))
        assert a == again != b
    assert function_fingerprint(scaled(2, [np.ones(1)])) == function_fingerprint(scaled(2, []))


def test_two_bases_and_two_shrinkages_keep_their_own_rows(tmp_path):
    for name, shrinkage in [("a", 1), ("a", 2), ("b", 2)]:
        base = FeatureSet({"train": make_split(*blobs(seed=ord(name)))}, np.ones(12), name=name)
        evaluate(*blobs(), norm=f"whiten(shrinkage={shrinkage})", base=base, out=tmp_path, **FEW)
    for name in ("accuracy", "per_class", "confusions"):
        assert len(rows(tmp_path, name).groupby(["norm", "base", "shrinkage"])) == 3


def test_no_row_is_its_own_baseline_but_the_baseline():
    options = {"norm": "none,l2", "classifier": "centroid,ridge,zn/knn", **FEW}
    table = evaluate(*blobs(), baseline="L2N", **options)
    assert list(table.compared_with) == ["l2/centroid", "l2/ridge", *["l2/centroid"] * 3]
    assert list(table.difference) == pytest.approx(
        table.accuracy.values - table.accuracy[[2, 3, 2, 2, 2]].values
    )
    assert set(evaluate(*blobs(), baseline="l2/ridge(alpha=1)", **options).compared_with) == {
        "l2/ridge"
    }


@pytest.mark.parametrize(
    ("other", "names", "paired", "noted"),
    [
        ({}, None, True, True),
        ({"labels": np.repeat(range(8), 30)}, None, True, True),
        ({"ids": np.arange(240).astype(str)}, None, True, False),
        ({"ids": np.arange(1, 241).astype(str)}, None, False, False),
        ({"labels": np.repeat(list("stuvwxyz"), 30)}, None, False, False),
        ({}, {"a": "birds", "b": "Birds"}, True, False),
        ({}, "a=birds,b=cars", False, False),
    ],
)
def test_only_the_same_images_are_paired(log, other, names, paired, noted):
    split = make_split(*blobs())
    if other:
        split = replace(
            split, labels=np.repeat(list("abcdefgh"), 30), ids=np.arange(240).astype(str)
        )
    second = replace(split, **{"features": blobs(seed=1)[0], "ids": None} | other)
    sets = [FeatureSet({"test": s}, name=name) for s, name in ((split, "a"), (second, "b"))]
    table = evaluate(sets, norm="l2", baseline="a", dataset_name=names, **FEW)
    assert table.difference.notna()[1] == paired
    assert ("paired only because" in log.text) == noted
    assert ("have no difference" in log.text) != paired


def test_a_dataset_name_must_name_a_feature_set():
    with pytest.raises(ValueError, match="--dataset-name: 'nothing'"):
        evaluate(*blobs(), dataset_name="nothing=birds")


def test_an_own_classifier_cannot_read_labels_from_the_order_of_a_file():
    def by_position(support, query):
        return np.eye(8)[np.arange(query.shape[1]) * 8 // query.shape[1]][None]

    split = make_split(*blobs(), support=np.arange(240) % 30 < 2)
    table = evaluate(FeatureSet({"test": split}), norm="none", classifier=by_position)
    assert table.accuracy[0] < 25
    assert table.transductive_part[0] == "classifier"


def test_repeated_rows_are_reported(log):
    features, labels = blobs()
    features[5] = features[3, ::-1]
    evaluate(features, labels, norm="none", **FEW)
    assert "repeat" not in log.text
    features[[40, 41]] = features[3]
    evaluate(features, labels, norm="none", **FEW)
    assert "2 of 240 rows repeat an earlier one (rows 40, 41)" in log.text


def test_an_edit_takes_out_the_rest_of_a_functions_sweep(tmp_path):
    code, out = tmp_path / "mine.py", tmp_path / "out"
    for body, values, left in [("x**a", "[1,2]", 2), ("x**a", "3", 3), ("(x + 1)**a", "[1,4]", 2)]:
        code.write_text(f"def f(x, a=1):\n    return {body}\n")
        evaluate(*blobs(), norm=f"{code}:f(a={values})", out=out, **FEW)
        assert len(rows(out)) == left


def test_hard_scores_do_not_hide_a_transductive_classifier():
    def nudged(support, query):
        means = (
            support.mean(2) + 0.02 * query[:, :5] * (support.shape[2] == 1) * query.shape[1] / 75
        )
        return np.eye(5)[((query[:, :, None] - means[:, None]) ** 2).sum(-1).argmin(-1)]

    table = evaluate(*blobs(), norm="none", classifier=nudged, shots=[5, 1], episodes=100)
    assert table.transductive.all()


def test_the_csv_has_the_differences_that_were_returned(tmp_path):
    options = {"norm": "zn,l2", "classifier": "ridge,centroid", "baseline": "l2", "out": tmp_path}
    tables = [evaluate(*blobs(), **options, **FEW), rows(tmp_path)]
    ours, stored = (t.set_index(["norm", "classifier"]).difference.to_dict() for t in tables)
    assert ours == pytest.approx(stored, abs=1e-6)
    assert ours["l2", "centroid"] == 0


def test_two_sets_of_episodes_of_one_shape_are_both_shown(cli, tmp_path):
    np.savez(tmp_path / "f.npz", features=[[0.0], [1], [2], [9]], labels=[0, 0, 1, 1])
    sets = {"support_a": [[[0], [3]]], "support_b": [[[0], [2]]]}
    np.savez(tmp_path / "e.npz", **sets, query_a=[[[1], [2]]], query_b=[[[1], [3]]])
    flags = ["--norm", "none", "--episodes-from", tmp_path / "e.npz", "--queries", 3]
    result = cli("evaluate", tmp_path / "f.npz", *flags, "--out", tmp_path / "out")
    assert result.out.splitlines()[4].split()[-2:] == ["50.00", "100.00"]
    assert "--queries can't apply" in result.err
    assert rows(tmp_path / "out").episode_set.nunique() == 2
