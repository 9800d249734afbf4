from functools import partial

import faiss
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy.stats import skew
from support import blobs, brute_force, normalized

from hubless.analyze import hubness, neighbors
from hubless.analyze.nearest import faiss_routines
from hubless.analyze.results.records import read_record, record_files
from hubless.common import devices as gpu


def awkward(kind):
    """Large enough for several tiles, and for FAISS's own lossy path."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1100, 128)).astype(np.float32)
    return {
        "plain": x,
        "offset": x + 1000,
        "far clusters": x + 1000 * rng.choice([-1, 1], (1100, 1)).astype(np.float32),
        "duplicates": x[rng.integers(0, 60, 1100)],
        "ties": rng.integers(1, 3, (1100, 128)).astype(np.float32),
        "lengths": x * np.exp(3 * rng.normal(size=(1100, 1))).astype(np.float32),
        "tiny": x * np.float32(1e-25),
    }[kind]


KINDS = ["plain", "offset", "far clusters", "duplicates", "ties", "lengths", "tiny"]


def assert_exact(found, points):
    expected = brute_force(points, found.shape[1])
    # Two formulas for one normalization can round a true tie either way.
    ours, theirs = (((points[rows] - points[:, None]) ** 2).sum(-1) for rows in (found, expected))
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)
    assert (found != np.arange(len(found))[:, None]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_neighbours_are_those_of_a_brute_force(kind):
    assert (neighbors(awkward(kind), k=np.int64(5)) == brute_force(awkward(kind), 5)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_normalizations_that_share_one_gram_matrix_are_exact(tmp_path, kind):
    x = awkward(kind)
    hubness(x, k=5, base=x[:50], out=tmp_path)
    records = list(map(read_record, record_files(tmp_path)))
    assert len(records) == 4
    for record in records:
        assert_exact(record.neighbors, normalized(x, record.norm, x[:50].mean(0, np.float64)))


@pytest.mark.parametrize("rows", [401, 1600, 2000])
def test_any_number_of_tiles(rows):
    x = np.random.default_rng(0).normal(size=(rows, 4))
    assert (neighbors(x, k=3) == brute_force(x, 3)).all()


@given(st.integers(2, 30), st.integers(1, 3), st.integers(0, 999), st.data())
def test_ties_go_to_the_lower_row(rows, size, seed, data):
    x = np.random.default_rng(seed).integers(0, 3, (rows, size))
    k = data.draw(st.integers(1, rows - 1))
    assert (neighbors(x, k=k) == brute_force(x, k)).all()


@pytest.mark.parametrize("kind", ["offset", "far clusters", "duplicates"])
def test_the_gpu_route_with_faiss_on_the_cpu_as_its_search(monkeypatch, kind):
    monkeypatch.setattr(faiss_routines, "use_gpu", lambda device: True)
    monkeypatch.setattr(
        faiss_routines, "gpu_search", partial(faiss.knn, metric=faiss.METRIC_INNER_PRODUCT)
    )
    assert (neighbors(awkward(kind), k=5) == brute_force(awkward(kind), 5)).all()


@pytest.mark.gpu
@pytest.mark.skipif(not faiss.get_num_gpus(), reason="FAISS finds no GPU")
@pytest.mark.parametrize("kind", KINDS)
def test_on_a_gpu(kind):
    assert (neighbors(awkward(kind), k=5, device="cuda") == brute_force(awkward(kind), 5)).all()


@pytest.mark.skipif(faiss.get_num_gpus() > 0, reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused():
    with pytest.raises(ValueError, match="finds no GPU"):
        neighbors(np.eye(3), k=1, device="cuda")


@pytest.mark.skipif(not hasattr(faiss, "StandardGpuResources"), reason="FAISS is for the CPU")
def test_a_driver_that_is_too_old_is_named_before_faiss_meets_it(monkeypatch, log):
    monkeypatch.setattr(gpu, "driver_cuda", lambda: (11, 4))
    monkeypatch.setattr(faiss, "get_num_gpus", lambda: pytest.fail("this would abort"))
    assert neighbors([[0], [1], [3]], k=1).ravel().tolist() == [1, 0, 1]
    assert "Update the driver to 525" in log.text
    with pytest.raises(ValueError, match=r"CUDA 11\.4.*--device cpu"):
        neighbors(np.eye(3), k=1, device="cuda")


def test_the_measures_and_the_hubs(tmp_path):
    features, labels = blobs()
    table = hubness(features, labels, norm="zn", k=[1, 5], out=tmp_path)
    z = normalized(features, "zn")
    rows = brute_force(z, 5)
    counts = np.bincount(rows.ravel(), minlength=240)
    assert table.skewness[1] == approx(skew(counts))
    assert table.skewness[0] == approx(skew(np.bincount(rows[:, 0], minlength=240)))
    cosines = normalized(z, "l2") @ z.mean(0) / np.linalg.norm(z.mean(0))
    assert (table.cosine_mean[0], table.cosine_std[0]) == approx(
        (cosines.mean(), cosines.std()), abs=1e-5
    )
    top = pd.read_csv(tmp_path / "hubs.csv").query("k == 5").iloc[0]
    attracted = np.nonzero(rows == counts.argmax())[0]
    assert (top.id, top.occurrence) == (counts.argmax(), counts.max())
    assert top.other_classes == (labels[attracted] != labels[top.id]).sum()
    record = next(r for r in map(read_record, record_files(tmp_path)) if r.k == 5)
    assert record.centres == approx(z.reshape(8, 30, 12).mean(1), abs=1e-5)
    assert (record.subset_neighbors[1] == brute_force(z[record.subset_rows[1]], 5)).all()


def test_samples_are_seeded():
    tables = [hubness(blobs()[0], norm="l2", k=5, samples=100, seed=seed) for seed in (0, 0, 1)]
    assert tables[0].n[0] == 100
    assert tables[0].skewness[0] == tables[1].skewness[0] != tables[2].skewness[0]


def test_duplicates_are_reported_and_bad_input_refused(log):
    x = blobs()[0]
    assert hubness(np.concatenate([x, x[:7]]), norm="none", k=1).duplicates[0] == 7
    assert "7 of 247 rows duplicate" in log.text
    with pytest.raises(ValueError, match="239 others"):
        hubness(x, k=240)
    with pytest.raises(ValueError, match="whole split"):
        hubness(x, norm="cs_l2")
    x[200] = 0
    for search in (hubness, neighbors):
        with pytest.raises(ValueError, match="row 200"):
            search(x, norm="l2")
