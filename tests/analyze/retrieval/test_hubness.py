"""What `hubness` makes of the neighbours."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from named_classes import named_classes
from pytest import approx  # noqa: PT013
from scipy.spatial.distance import cdist
from scipy.stats import skew
from search_data import first
from support import blobs, brute_force, normalized

from hubless.analyze import hubness, neighbors, report, search
from hubless.analyze.methods.parsing import parse_norm
from hubless.analyze.nearest import occurrence
from hubless.analyze.results.store import read_record, record_files
from hubless.analyze.retrieval.checks import applies_to_whole_split
from hubless.data import save_features

FEATURES, LABELS = blobs()
Z = normalized(FEATURES, "zn")
NEIGHBOURS = brute_force(Z, 5)
COUNTS = np.bincount(NEIGHBOURS.ravel(), minlength=240)


@pytest.fixture(scope="module")
def measured(tmp_path_factory):
    out = tmp_path_factory.mktemp("hubness")
    return SimpleNamespace(out=out, table=hubness(FEATURES, LABELS, norm="zn", k=[1, 5], out=out))


def test_skewness_at_each_k(measured):
    first_counts = np.bincount(NEIGHBOURS[:, 0], minlength=240)
    assert list(measured.table.skewness) == approx([skew(first_counts), skew(COUNTS)])


def test_cosines_with_the_mean(measured):
    cosines = normalized(Z, "l2") @ Z.mean(0) / np.linalg.norm(Z.mean(0))
    assert measured.table.cosine_mean[0] == approx(cosines.mean(), abs=1e-5)
    assert measured.table.cosine_std[0] == approx(cosines.std(), abs=1e-5)


def test_the_largest_hub_is_listed_first(measured):
    top = pd.read_csv(measured.out / "hubs.csv").query("k == 5").iloc[0]
    attracted, _ = np.nonzero(COUNTS.argmax() == NEIGHBOURS)
    assert (top.id, top.occurrence) == (COUNTS.argmax(), COUNTS.max())
    assert top.other_classes == (LABELS[attracted] != LABELS[top.id]).sum()


def test_the_record_holds_what_the_figures_need(measured):
    record = next(r for r in map(read_record, record_files(measured.out)) if r.k == 5)
    assert record.centres == approx(Z.reshape(8, 30, 12).mean(1), abs=1e-5)
    assert (record.subset_neighbors[1] == brute_force(Z[record.subset_rows[1]], 5)).all()


def test_samples_are_seeded():
    tables = [hubness(FEATURES, norm="l2", k=5, samples=100, seed=seed) for seed in (0, 0, 1)]
    assert tables[0].n[0] == 100
    assert tables[0].skewness[0] == tables[1].skewness[0] != tables[2].skewness[0]


def test_duplicates_are_reported(log):
    assert hubness(np.concatenate([FEATURES, FEATURES[:7]]), norm="none", k=1).duplicates[0] == 7
    assert "7 of 247 rows duplicate" in log.text


def test_more_neighbours_than_other_rows_are_refused():
    with pytest.raises(ValueError, match="239 others"):
        hubness(FEATURES, k=240)


def test_a_normalization_within_episodes_is_refused():
    with pytest.raises(ValueError, match="whole split"):
        hubness(FEATURES, norm="cs_l2")


def test_a_row_that_cannot_be_normalized_is_named():
    features = FEATURES.copy()
    features[200] = 0
    with pytest.raises(ValueError, match="row 200"):
        hubness(features, norm="l2")


def test_hubness_for_queries(tmp_path):
    x, labels = blobs()
    gallery, queries = (x[::3], labels[::3]), (x[1::2], labels[1::2])
    hubness(gallery, norm="l2", k=5, out=tmp_path)
    table = hubness(gallery, query=queries, base=x, k=[1, 5], out=tmp_path)
    assert len(table) == 8
    for row in table.to_dict("records"):
        g, q = (normalized(a, row["norm"], x.mean(0, np.float64)) for a in (x[::3], x[1::2]))
        rows = first(cdist(q, g), row["k"])
        counts = np.bincount(rows.ravel(), minlength=80)
        expected = occurrence.summary(counts, row["k"]) | {"n": 80, "queries": 120}
        assert {key: row[key] for key in expected} == approx(expected)
    assert len(pd.read_csv(tmp_path / "hubness.csv")) == 9
    top = pd.read_csv(tmp_path / "hubs.csv").query("k == 5 and norm == 'zn'").iloc[0]
    others = labels[1::2][(rows == counts.argmax()).any(1)] != labels[::3][counts.argmax()]
    assert (top.id, top.occurrence, top.other_classes) == (
        counts.argmax(),
        counts.max(),
        others.sum(),
    )


def test_a_reduction_within_one_set():
    x = np.random.default_rng(0).normal(size=(300, 50))
    table = hubness(x, norm="none", k=5, reduce="none,nicdm")
    assert table.skewness[0] == hubness(x, norm="none", k=5).skewness[0] > 2 * table.skewness[1]


def test_a_row_of_zeros_is_named_and_left_out_of_the_cosines(log):
    x = blobs()[0]
    x[17], x[18] = 0, 1e-6 * x[18]
    cosines = 1 - cdist(np.delete(x, 17, 0), x.mean(0, float)[None], "cosine")
    table = hubness(x, norm="none", k=5)
    assert (table.cosine_mean[0], table.cosine_std[0]) == approx(
        (cosines.mean(), cosines.std()), 1e-4
    )
    assert "row 17 is all zeros" in log.text


def test_hubness_is_a_search_without_queries():
    measures = ["k", "n", "queries", "skewness", "gini", "antihub_occurrence"]
    options = {"norm": "zn", "k": 5, "reduce": "none,csls"}
    pd.testing.assert_frame_equal(
        hubness(FEATURES, **options)[measures], search(FEATURES, **options)[measures]
    )


def test_the_plain_result_is_one_row_with_or_without_a_reduction_beside_it(tmp_path):
    hubness(FEATURES, norm="l2", k=5, out=tmp_path)
    table = hubness(FEATURES, norm="l2", k=5, reduce="none,nicdm", out=tmp_path)
    assert list(pd.read_csv(tmp_path / "hubness.csv").reduce) == ["none", "nicdm"]
    assert list(report.tables(tmp_path)["search-hubness"].Skewness) == approx(table.skewness)


def test_all_reductions_may_be_asked_for_in_a_list():
    table = hubness(FEATURES, norm="l2", k=5, reduce=["all"])
    assert {"none", "csls", "mp"} <= set(table.reduce)


def test_a_trained_norm_is_refused_before_the_features_exist_if_there_will_be_no_head():
    with pytest.raises(ValueError, match="Only a meta-trained model"):
        applies_to_whole_split(parse_norm("trained"), head_norm=None)


def test_the_command_draws_its_figures(cli, tmp_path):
    save_features(tmp_path / "a.h5", FEATURES, LABELS)
    cli("hubness", tmp_path / "a.h5", "--norm", "zn", "--out", tmp_path / "out")
    drawn = {path.stem for path in tmp_path.glob("out/figures/*.png")}
    assert drawn == {"k-occurrence-a-h5-test", "knn-matrix-a-h5-test"}


def test_the_class_names_that_attract_other_classes_images(tmp_path, cli):
    """Two of five larks and one of five owls lie nearest to the wren's name."""
    nearest_names = [0] * 5 + [1, 1, 1, 0, 0] + [2, 2, 2, 2, 0]
    x = 7 * np.eye(4)[nearest_names] + np.random.default_rng(0).normal(0, 0.1, (15, 4))
    labels = np.repeat(["wren", "lark", "owl"], 5)
    text, names = np.eye(4)[::-1], ["absent", "owl", "lark", "wren"]
    np.savez(tmp_path / "a.npz", features=x, labels=labels, text=text, class_names=names)
    shown = cli("hubness", tmp_path / "a.npz", "--out", tmp_path / "out").out
    assert ["a.npz", "wren", "lark", "5", "8", "3"] in map(str.split, shown.splitlines())
    assert set(hubness(tmp_path / "a.npz").attracting_names) == {"wren (3)"}
    assert pd.read_csv(tmp_path / "out" / "name_hubs.csv").other_classes.tolist() == [3, 0, 0]
    assert report.tables(tmp_path / "out")["name-hubs"]["Attracts"].tolist() == [8, 3, 4]


def test_training_labels_of_the_scored_classes_are_refused():
    features = named_classes()
    with pytest.raises(ValueError, match="reads the training labels"):
        hubness(features, norm="whiten")
    with pytest.raises(ValueError, match="reads the training labels"):
        search(features, norm="whiten", truth="labels")
    assert neighbors(features, k=3, norm="whiten").shape == (95, 3)  # which scores no class
