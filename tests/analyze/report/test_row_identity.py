"""In a report, no result is dropped, averaged, ranked or paired with one that it shouldn't be."""

import json
import shutil
from dataclasses import asdict

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from support import blobs

from hubless.analyze import evaluate, hubness
from hubless.analyze.report import tables
from hubless.analyze.report.findings import findings
from hubless.analyze.report.options import TablesOptions
from hubless.analyze.report.results import Results
from hubless.analyze.report.tabulation.catalogue import all_tables
from hubless.analyze.results.store import read_record, record_files
from hubless.data.features.featureset import FeatureSet, make_split

FEW = {"shots": 1, "episodes": 30, "jobs": 1}


def features(name="f", seed=0, train=1, ids=None, classes=None, **provenance):
    rows, labels = blobs(seed=seed)
    labels = labels if classes is None else np.array([f"{classes}{label}" for label in labels])
    test = make_split(rows, labels, ids and [f"{ids}/{i}.jpg" for i in range(len(rows))])
    splits = {"train": make_split(*blobs(seed=train)), "val": make_split(*blobs(seed=9))}
    mean = splits["train"].features.mean(0)
    return FeatureSet(splits | {"test": test}, mean, None, provenance, name)


def caption(folders, **layout):
    options = TablesOptions(folders=folders, **layout)
    table = all_tables(Results.load(options, options.repeats), options, papers=())[0]
    return " ".join([table.caption, *table.notes, *table.advice])


def said(folders):
    return " ".join(
        finding.text for finding in findings(Results.load(TablesOptions(folders=folders)))
    )


def to_format_1(folder):
    """Store the accuracies as the first release did: by names, without what those stood for."""
    for path in record_files(folder):
        record = read_record(path)
        fields = asdict(record.tasks) | {
            "format_version": 1,
            "kind": "accuracy",
            "features": record.features,
            "split": record.split,
            "content": record.identity.content,
            "labelling": record.labelling,
            "provenance": record.provenance,
            "norm": record.norm,
            "norm_kind": record.built_in_norm,
            "shrinkage": None,
            "base": record.base,
            "classifier": record.classifier,
            "transductive": record.transductive,
            "episodes_key": record.tasks.key,
            "top_prototype_share": record.top_prototype_share,
        }
        with np.load(path) as file:
            arrays = dict(file)
        np.savez(path, **arrays | {"fields": np.frombuffer(json.dumps(fields).encode(), np.uint8)})


def first(count):
    return lambda x: x[:, :count]


def nearest_in(count):
    def rule(support, query):
        gaps = query[:, :, None] - support.mean(2)[:, None]
        return -(gaps[..., :count] ** 2).sum(-1)

    return rule


def centre_queries(support, query):
    means = support.mean(2)
    return (query - query.mean(1, keepdims=True)) @ (means - means.mean(1, keepdims=True)).mT


VERSIONS = {
    "norm": lambda n: {"features": features(), "norm": {"ours": first(n)}},
    "classifier": lambda n: {
        "features": features(),
        "norm": "l2",
        "classifier": {"ours": nearest_in(n)},
    },
    "train": lambda n: {"features": features(train=n), "norm": "cl2n"},
    "base": lambda n: {"features": features(), "norm": "cl2n", "base": blobs(seed=n)[0] * n},
    "label": lambda n: {"features": features(), "norm": f"Ours=power(beta={n / 10})"},
    "test": lambda n: {"features": features(seed=n), "norm": "l2"},
}


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("change", VERSIONS)
def test_each_version_of_a_result_keeps_one_row(change, released, tmp_path):
    expected = []
    for n in (2, 9):
        table = evaluate(**VERSIONS[change](n), episodes=30, out=tmp_path / str(n))
        expected.append(table.accuracy.tolist())
        if released:
            to_format_1(tmp_path / str(n))
    shown = tables([tmp_path / "2", tmp_path / "9"])["accuracy"][["1-shot", "5-shot"]]
    assert np.array(sorted(shown.to_numpy().tolist())) == approx(np.array(sorted(expected)))


def test_versions_at_other_shots_share_no_row_in_any_table(tmp_path):
    for shots in (1, 5):
        options = FEW | {"shots": shots, "out": tmp_path / str(shots)}
        evaluate(features(train=shots), norm="cl2n", **options)
    found = tables([tmp_path / "1", tmp_path / "5"])
    for name in ("accuracy", "zn-table4", "simpleshot-table1"):
        assert found[name][["1-shot", "5-shot"]].count(axis=1).tolist() == [1, 1], name


def test_a_copy_of_a_result_counts_once(tmp_path):
    evaluate(features(), norm="cl2n", **FEW, out=tmp_path / "a")
    evaluate(features(), norm="cl2n", **FEW, out=tmp_path / "b", disjoint=True)
    shutil.copytree(tmp_path / "a", tmp_path / "c")
    to_format_1(tmp_path / "c")
    table = tables([tmp_path / name for name in "abc"])["accuracy"]
    assert (table.norm.tolist(), "1-shot runs" in table) == (["CL2N"], False)


def test_a_copy_of_a_run_is_no_repeat(tmp_path):
    runs = evaluate(
        [features("a"), features("b"), features("c", 1)], norm="l2", **FEW, out=tmp_path
    )
    row = tables(tmp_path, repeats={"all": "*"})["accuracy"].iloc[0]
    assert (row["1-shot runs"], row["1-shot"]) == (2, approx(runs.accuracy[1:].mean()))
    assert "same features: b" in caption(tmp_path, repeats={"all": "*"})


def test_other_episodes_of_one_size_are_both_shown(tmp_path):
    expected = []
    for seed in (1, 2):
        path = tmp_path / f"{seed}.npz"
        evaluate(features(), norm="l2", **FEW, seed=seed, export_episodes=path)
        table = evaluate(features(), norm="l2", episodes_from=path, out=tmp_path / "out")
        expected.append(table.accuracy[0])
        hubness(features(), norm="l2", k=5, samples=100, seed=seed, out=tmp_path / "out")
    found = tables(tmp_path / "out")
    shown = found["accuracy"].filter(regex=r"^episodes|, episodes \w+$").iloc[0]
    assert sorted(shown) == approx(sorted(expected))
    assert len(found["hubness"].filter(like="sample of seed").columns) == 2


def test_two_methods_cannot_be_given_one_name(tmp_path):
    evaluate(features(), norm=["l2", "zn", "ZN=cl2n"], **FEW, out=tmp_path)
    assert sorted(tables(tmp_path)["accuracy"].norm) == ["L2", "ZN", "zn"]
    with pytest.raises(ValueError, match="differ in norm"):
        tables(tmp_path, name={"l2": "Ours", "zn": "Ours"})


@pytest.mark.parametrize(
    ("a", "b", "names", "together"),
    [
        ({"ids": "birds"}, {"ids": "cars"}, {}, False),
        ({"classes": "bird"}, {"classes": "car"}, {}, False),
        ({}, {}, {"a": "birds", "b": "cars"}, False),
        ({"dataset": "mini", "images": {"test": "1"}}, {}, {"b": "cars"}, False),
        ({"ids": "x", "images": {"test": "1"}}, {"ids": "x", "images": {"test": "2"}}, {}, False),
        ({"ids": "birds"}, {"ids": "birds"}, {}, True),
        ({}, {}, {"a": "birds", "b": "Birds"}, True),
        ({"ids": "birds"}, {}, {}, "by labels"),
    ],
)
def test_only_one_data_set_is_ranked_and_paired(a, b, names, together, tmp_path):
    sets = [features("a", 0, **a), features("b", 1, **b)]
    evaluate(sets, norm="l2,zn", **FEW, dataset_name=names, out=tmp_path)
    hubness(sets, norm="l2", k=5, out=tmp_path)  # without the names
    found = tables(tmp_path, baseline="a:l2")
    table = found["accuracy"]
    assert (table["1-shot mark"] == "best").sum() == (1 if together else 2)
    assert table["Δ 1-shot"].count() == (3 if together else 1)
    assert table["1-shot"].count() == len(table) == 4
    assert ("block" in found["hubness"]) == (not together)
    assert ("only because their labels" in caption(tmp_path)) == (together == "by labels")


def test_a_bare_file_joins_neither_of_two_data_sets(tmp_path):
    sets = [features("a", ids="birds"), features("b", 1, ids="cars"), features("c", 2)]
    evaluate([*sets, features("d", 3)], norm="l2", **FEW, out=tmp_path)
    blocks = tables(tmp_path)["accuracy"].groupby("block").features.sum()
    assert sorted(blocks) == ["a", "b", "cd"]


def test_a_model_without_test_results_is_still_shown(tmp_path):
    for name, split in [("a", "test"), ("a", "val"), ("b", "val")]:
        evaluate(features(name), norm="l2", **FEW, split=split, out=tmp_path)
    table = tables(tmp_path)["accuracy"]
    assert (table.features.tolist(), table.block.tolist()) == (["a", "b"], ["test", "val"])
    assert "Not shown: 1 results on the val split" in caption(tmp_path)


def test_a_baseline_that_fits_several_rows_says_which_served(tmp_path):
    runs = evaluate(features(), norm="none,zn", classifier="centroid,cosine", **FEW, out=tmp_path)
    none, none_cosine, zn, zn_cosine = runs.accuracy
    table = tables(tmp_path, baseline="UN")["accuracy"][1:]
    assert table["Δ 1-shot"].tolist() == approx(
        [none_cosine - none, zn - none, zn_cosine - none_cosine]
    )
    assert table["Δ from"].tolist() == ["None + centroid", "None + centroid", "None + cosine"]


def test_a_transductive_row_is_marked_everywhere_and_ranked_apart(tmp_path):
    rules = ["centroid", "cosine", centre_queries]
    runs = evaluate(features(), norm="none", classifier=rules, **FEW, out=tmp_path)
    assert runs.transductive[runs.accuracy.idxmax()]
    found = tables(tmp_path)
    table = found["accuracy"].set_index("classifier")
    assert table.block.tolist() == ["inductive", "inductive", "transductive"]
    assert table.transductive_part["centre_queries"] == "classifier"
    assert "best" in table["1-shot mark"][:2].tolist()
    assert "the classifier centre_queries" in caption(tmp_path)
    assert "centre_queries (transductive)" in said(tmp_path)
    assert (
        "centre_queries (transductive), 1-shot"
        in tables(tmp_path, columns="classifier")["accuracy"]
    )
    assert not any("centre_queries" in name for name in found["beyond-papers"].Method)


def test_findings_name_the_version_with_the_least_hubness(tmp_path):
    for out, train in [("a", 1), ("b", 2)]:
        hubness(features(train=train), norm="cl2n", k=5, out=tmp_path / out)
    folders = [tmp_path / "a", tmp_path / "b"]
    skewness = tables(folders)["hubness"].set_index("norm")["k=5"]
    assert f"{skewness.min():.3f}, under {skewness.idxmin()}" in said(folders)


def test_joined_networks_are_no_repeat_of_their_members(tmp_path):
    def run(name, seed, **more):
        return features(name, seed + len(more), training={"seed": seed, "settings": {}}, **more)

    sets = [run("m-joined", 0, joined=[{}, {}]), run("m-seed0", 0), run("m-seed2", 2)]
    evaluate(sets, norm="l2", **FEW, out=tmp_path)
    runs = tables(tmp_path)["accuracy"].set_index("features")["1-shot runs"]
    assert runs.fillna(1).to_dict() == {"m": 2, "m-joined": 1}
