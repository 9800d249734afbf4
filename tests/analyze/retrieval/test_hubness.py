"""What `hubness` makes of the neighbours."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import skew
from support import blobs, brute_force, normalized

from hubless.analyze import hubness
from hubless.analyze.results.store import read_record, record_files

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
    assert list(measured.table.skewness) == pytest.approx([skew(first_counts), skew(COUNTS)])


def test_cosines_with_the_mean(measured):
    cosines = normalized(Z, "l2") @ Z.mean(0) / np.linalg.norm(Z.mean(0))
    assert measured.table.cosine_mean[0] == pytest.approx(cosines.mean(), abs=1e-5)
    assert measured.table.cosine_std[0] == pytest.approx(cosines.std(), abs=1e-5)


def test_the_largest_hub_is_listed_first(measured):
    top = pd.read_csv(measured.out / "hubs.csv").query("k == 5").iloc[0]
    attracted, _ = np.nonzero(COUNTS.argmax() == NEIGHBOURS)
    assert (top.id, top.occurrence) == (COUNTS.argmax(), COUNTS.max())
    assert top.other_classes == (LABELS[attracted] != LABELS[top.id]).sum()


def test_the_record_holds_what_the_figures_need(measured):
    record = next(r for r in map(read_record, record_files(measured.out)) if r.k == 5)
    assert record.centres == pytest.approx(Z.reshape(8, 30, 12).mean(1), abs=1e-5)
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
