"""The exact search against a float64 brute force."""

from functools import partial

import faiss
import numpy as np
import pytest
from awkward_rows import KINDS, awkward_rows, awkward_search, use_small_parts
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from support import brute_force, normalized

from hubless.analyze import neighbors
from hubless.analyze.methods import equations
from hubless.analyze.nearest import faiss_routines
from hubless.analyze.nearest.exact import best, nearest
from hubless.analyze.nearest.ranking import Ranking
from hubless.analyze.nearest.space import Space, Sphere


def under(norm, x, mean=0.0):
    """The rows under a normalization that is a sphere."""
    raw = Space(norm, x)
    return {
        "none": raw,
        "l2": raw.then(equations.l2, Sphere()),
        "cl2n": raw.then(partial(equations.cl2n, train_mean=mean), Sphere(mean)),
        "zn": raw.then(equations.zn, Sphere(own_mean=True)),
    }[norm]


@pytest.mark.parametrize("kind", KINDS)
def test_neighbours_are_those_of_a_brute_force(kind):
    x = awkward_rows(kind)
    assert (neighbors(x, k=np.int64(5)) == brute_force(x, 5)).all()


@pytest.mark.parametrize("rows", [401, 1600, 2000])
def test_any_number_of_tiles(rows):
    x = np.random.default_rng(0).normal(size=(rows, 4))
    assert (neighbors(x, k=3) == brute_force(x, 3)).all()


@pytest.mark.parametrize("kind", KINDS)
def test_normalizations_that_share_their_products_are_exact(kind):
    x = awkward_rows(kind)
    mean = x[:50].mean(0, np.float64)
    norms = ["none", "l2", "cl2n", "zn"]
    all_found = nearest([under(norm, x, mean) for norm in norms], k=5)
    for norm, found in zip(norms, all_found, strict=True):
        points = normalized(x, norm, mean)
        # Distances are compared, since two formulas can round a true tie either way.
        ours = ((points[found] - points[:, None]) ** 2).sum(-1)
        expected = ((points[brute_force(points, 5)] - points[:, None]) ** 2).sum(-1)
        np.testing.assert_allclose(ours, expected, rtol=1e-9)
        assert (found != np.arange(len(x))[:, None]).all()


def test_corrected_rankings_that_share_their_products_are_exact(monkeypatch):
    use_small_parts(monkeypatch)
    queries, gallery, _ = awkward_search("offset")
    rng = np.random.default_rng(0)
    weight = rng.uniform(1, 2, len(gallery))
    bias = 1e-3 * rng.normal(size=len(gallery))
    biased = rng.random(len(queries)) < 0.5
    norms = ["l2", "zn"]
    correction = {"weight": weight, "bias": bias, "biased": biased}
    rankings = [Ranking(under(n, queries), under(n, gallery), 7, **correction) for n in norms]
    for norm, found in zip(norms, best(rankings), strict=True):
        squared = cdist(normalized(queries, norm), normalized(gallery, norm), "sqeuclidean")
        costs = squared * weight + np.outer(biased, bias)
        assert (found.rows == np.argsort(costs)[:, :7]).all()


@given(st.integers(2, 30), st.integers(1, 3), st.integers(0, 999), st.data())
def test_ties_go_to_the_lower_row(rows, dimensions, seed, data):
    x = np.random.default_rng(seed).integers(0, 3, (rows, dimensions))
    k = data.draw(st.integers(1, rows - 1))
    assert (neighbors(x, k=k) == brute_force(x, k)).all()


@given(st.integers(1, 12), st.integers(1, 40), st.integers(0, 999), st.data())
def test_ties_go_to_the_lower_row_under_any_correction(query_count, rows, seed, data):
    rng = np.random.default_rng(seed)
    queries = rng.integers(0, 3, (query_count, 2)).astype(float)
    gallery = rng.integers(0, 3, (rows, 2)).astype(float)
    weight = 1 + gallery[:, 0]
    bias = -gallery[:, 1]
    k = data.draw(st.integers(1, rows))
    ranking = Ranking(Space("none", queries), Space("none", gallery), k, weight=weight, bias=bias)
    costs = cdist(queries, gallery, "sqeuclidean") * weight + bias
    assert (best([ranking])[0].rows == np.argsort(costs, kind="stable")[:, :k]).all()


@given(st.integers(2, 40), st.sampled_from([1e-12, 1, 1e9]), st.integers(0, 999), st.data())
def test_ties_of_the_inner_product_go_to_the_lower_row(rows, query_scale, seed, data):
    """The rows are sparse and of any length, so that many products are exactly 0."""
    rng = np.random.default_rng(seed)
    gallery = rng.normal(size=(rows, 5)) * (rng.random((rows, 5)) < 0.3)
    queries = query_scale * rng.normal(size=(8, 5)) * (rng.random((8, 5)) < 0.3)
    k = data.draw(st.integers(1, rows))
    [found] = best([Ranking(Space("none", queries), Space("none", gallery), k, "dot")])
    products = (queries[:, None] * gallery).sum(-1)
    assert (found.rows == np.argsort(-products, kind="stable")[:, :k]).all()


@pytest.mark.parametrize("kind", KINDS)
def test_inner_products_within_one_set(kind):
    x = awkward_rows(kind)[:500]
    space = Space("none", x)
    products = np.stack([(x.astype(np.float64) * row).sum(1) for row in x])
    np.fill_diagonal(products, -np.inf)
    [found] = best([Ranking(space, space, 5, "dot")])
    assert (found.rows == np.argsort(-products, kind="stable")[:, :5]).all()


def test_more_neighbours_than_other_rows_are_refused():
    with pytest.raises(ValueError, match="each of the 3 points has 2 others"):
        neighbors(np.eye(3), k=3)


def test_a_row_that_cannot_be_normalized_is_named():
    x = awkward_rows("plain")
    x[200] = 0
    with pytest.raises(ValueError, match="row 200"):
        neighbors(x, norm="l2")


@pytest.mark.parametrize("kind", ["offset", "far clusters", "duplicates"])
def test_the_gpu_route_with_faiss_on_the_cpu_as_its_search(monkeypatch, kind):
    on_cpu = partial(faiss.knn, metric=faiss.METRIC_INNER_PRODUCT)
    monkeypatch.setattr(faiss_routines, "gpu_search", on_cpu)
    x = awkward_rows(kind)
    [found] = nearest([Space("none", x)], k=5, gpu=True)
    assert (found == brute_force(x, 5)).all()


@pytest.mark.gpu
@pytest.mark.skipif(not faiss.get_num_gpus(), reason="FAISS finds no GPU")
@pytest.mark.parametrize("kind", KINDS)
def test_on_a_gpu(kind):
    x = awkward_rows(kind)
    assert (neighbors(x, k=5, device="cuda") == brute_force(x, 5)).all()


@pytest.mark.skipif(faiss.get_num_gpus() > 0, reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused():
    with pytest.raises(ValueError, match="finds no GPU"):
        neighbors(np.eye(3), k=1, device="cuda")
