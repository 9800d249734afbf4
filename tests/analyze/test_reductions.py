"""Each reduction against its definition, written out over the whole matrix in float64."""

from functools import partial

import faiss
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import log_ndtr, logsumexp
from support import normalized

from hubless.analyze.methods import equations
from hubless.analyze.methods.reductions import REDUCTIONS
from hubless.analyze.methods.reductions.base import Sets
from hubless.analyze.nearest import exact as nearest
from hubless.analyze.nearest import faiss_routines, pairs, sweep
from hubless.analyze.nearest.space import Space, Sphere
from hubless.analyze.retrieval.reduced import answer

SETTINGS = {"nnn": {"k": 20}}
ALL = [kind().using(SETTINGS.get(name, {})) for name, kind in REDUCTIONS.items()]


def distances(a, b):
    d = cdist(a, b)
    if a is b:
        np.fill_diagonal(d, np.inf)
    return d


def cosines(a, b):
    s = 1 - cdist(a, b, "cosine")
    if a is b:
        np.fill_diagonal(s, -np.inf)
    return s


def defined(reduction, q, g, b):
    """(queries, n) scores; for `ls` and `mp`, their logarithms."""
    name, p = reduction.name, reduction.settings
    k, beta = p.get("k"), p.get("beta")
    if reduction.on_cosines:
        s, bank = cosines(q, g), cosines(b, g)
        if beta is None:
            r_q, r_g = (np.sort(m, 1)[:, -k:].mean(1) for m in (s, bank.T))
            return 2 * s - r_q[:, None] - r_g if name == "csls" else s - p["alpha"] * r_g
        inverted = beta * s - logsumexp(beta * bank, axis=0)
        if name == "softmax":
            return inverted
        active = np.argsort(-bank, axis=1, kind="stable")[:, :k]
        return np.where(np.isin(s.argmax(1), active)[:, None], inverted, s)
    d, own = distances(q, g), distances(g, g)
    if name == "none":
        return -d
    if name == "mp":
        (mu_q, sigma_q), (mu_g, sigma_g) = (
            (m.mean(1).data, m.std(1).data)
            for m in map(np.ma.masked_invalid, map(np.sort, (d, own)))
        )
        return log_ndtr((mu_q[:, None] - d) / sigma_q[:, None]) + log_ndtr((mu_g - d) / sigma_g)
    if name == "dissim":
        c_q, c_g = (g[np.argsort(m, axis=1, kind="stable")[:, :k]].mean(1) for m in (d, own))
        return ((q - c_q) ** 2).sum(1)[:, None] + ((g - c_g) ** 2).sum(1) - d**2
    near = [np.sort(m, 1)[:, :k] for m in (d, own)]
    if name == "ls":
        return -(d**2) / np.outer(near[0][:, -1], near[1][:, -1])
    return -d / np.sqrt(np.outer(near[0].mean(1), near[1].mean(1)))


def search(q, g, b, reductions=ALL, k=7, gpu=False):
    spaces = {id(x): Space("none", x) for x in (q, g, b)}
    return answer(Sets(*(spaces[id(x)] for x in (q, g, b)), gpu), reductions, k, scored=True)


def assert_as_defined(q, g, b, reductions=ALL, **options):
    doubles = {id(x): x.astype(np.float64) for x in (q, g, b)}
    for reduction, found in zip(reductions, search(q, g, b, reductions, **options), strict=True):
        scores = defined(reduction, *(doubles[id(x)] for x in (q, g, b)))
        rows = np.argsort(-scores, axis=1, kind="stable")[:, : found.rows.shape[1]]
        assert (found.rows == rows).all(), reduction
        expected = np.take_along_axis(scores, rows, 1)
        expected = np.exp(expected) if reduction.name in ("ls", "mp") else expected
        np.testing.assert_allclose(found.scores, expected, rtol=1e-7, atol=1e-12)


@pytest.fixture
def small_parts(monkeypatch):
    """So that a few hundred rows make many tiles, tasks and sweeps."""
    monkeypatch.setattr(sweep, "_TILE", 70)
    monkeypatch.setattr(sweep, "_MIRRORED_TILE", 50)
    monkeypatch.setattr(sweep, "_TILES_IN_A_JOB", 2)
    monkeypatch.setattr(nearest, "_WORKING_MEMORY", 100_000)
    monkeypatch.setattr(pairs, "TILE", 120)


def sets(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(591, 24)).astype(np.float32)
    x = {
        "plain": x,
        "offset": x + 100,
        "far clusters": x + 100 * rng.choice([-1, 1], (591, 1)).astype(np.float32),
        "lengths": x * np.exp(2 * rng.normal(size=(591, 1))).astype(np.float32),
        "tiny": x * np.float32(1e-20),
        "other scale": np.concatenate([x[:241], 300 * (x[241:] + 1)]),
        "copies": np.concatenate([x[:80], x[:80], x[:81], x[241:]]),
    }[kind]
    return x[241:391], x[:241], x[391:]


KINDS = ["plain", "offset", "far clusters", "lengths", "tiny", "other scale", "copies"]


@pytest.mark.parametrize("kind", KINDS)
def test_rows_and_scores_are_those_of_a_brute_force(small_parts, kind):
    assert_as_defined(*sets(kind))


@pytest.mark.parametrize("memory", [2**40, 0], ids=["mirrored", "in parts"])
def test_within_one_set(small_parts, monkeypatch, memory):
    monkeypatch.setattr(nearest, "free_memory", lambda: memory)
    _, g, b = sets("plain")
    assert_as_defined(g, g, g)
    assert_as_defined(g, g, b, [r for r in ALL if r.uses_bank])


def test_the_queries_as_their_own_bank():
    q, g, _ = sets("plain")
    assert_as_defined(q, g, q, [r for r in ALL if r.uses_bank])


def test_the_whole_gallery_in_order():
    q, g, b = sets("plain")
    assert_as_defined(q[:1], g[:30], b, k=30)


@given(st.integers(1, 12), st.integers(1, 40), st.integers(0, 999), st.data())
def test_ties_go_to_the_lower_row_under_any_correction(asked, n, seed, data):
    rng = np.random.default_rng(seed)
    q, g = rng.integers(0, 3, (asked, 2)).astype(float), rng.integers(0, 3, (n, 2)).astype(float)
    weight, bias, k = 1 + g[:, 0], -g[:, 1], data.draw(st.integers(1, n))
    ranking = nearest.Ranking(Space("q", q), Space("g", g), k, weight, bias)
    costs = cdist(q, g, "sqeuclidean") * weight + bias
    assert (nearest.best([ranking])[0].rows == np.argsort(costs, kind="stable")[:, :k]).all()


def test_corrected_rankings_of_several_spheres_share_their_products(small_parts):
    q, g, _ = sets("offset")
    rng = np.random.default_rng(0)
    weight, bias, biased = (
        rng.uniform(1, 2, 241),
        1e-3 * rng.normal(size=241),
        rng.random(150) < 0.5,
    )
    norms = {"l2": (equations.l2, Sphere()), "zn": (equations.zn, Sphere(own_mean=True))}
    rankings = [
        nearest.Ranking(*(Space(name, x).then(*how) for x in (q, g)), 7, weight, bias, biased)
        for name, how in norms.items()
    ]
    for name, found in zip(norms, nearest.best(rankings), strict=True):
        costs = cdist(normalized(q, name), normalized(g, name), "sqeuclidean") * weight
        assert (found.rows == np.argsort(costs + np.outer(biased, bias))[:, :7]).all()


def test_rows_with_a_radius_of_zero_can_still_be_found(log):
    q, g, _ = sets("plain")
    g = np.concatenate([g, np.repeat(q[:1] + 0.01, 6, 0)])
    [found] = search(q, g, q, [REDUCTIONS["ls"]()], k=6)
    assert found.rows[0].tolist() == list(range(241, 247))
    assert np.isfinite(found.scores).all()
    assert "6 gallery rows have 5 or more copies" in log.text


def test_mutual_proximity_orders_rows_far_below_the_mean_distance():
    """Some 45 deviations below it, where 1 − MP is less than the least float."""
    g = np.random.default_rng(0).normal(size=(9, 4))
    ranking = REDUCTIONS["mp"]().ranking(Sets(*[Space("none", g)] * 3), 1)
    ranking.gallery_moments[:] = [[1], [0.02]]
    first = np.zeros(3, int)
    assert (np.diff(ranking.cost(np.array([0.0, 0.001, 0.01]), first, first)) > 0).all()


def test_the_gpu_route_with_faiss_on_the_cpu_as_its_search(small_parts, monkeypatch):
    on_cpu = partial(faiss.knn, metric=faiss.METRIC_INNER_PRODUCT)
    monkeypatch.setattr(faiss_routines, "gpu_search", on_cpu)
    q, g, b = sets("offset")
    assert_as_defined(q, g, b, gpu=True)
    assert_as_defined(g, g, g, gpu=True)


@pytest.mark.gpu
@pytest.mark.skipif(not faiss.get_num_gpus(), reason="FAISS finds no GPU")
@pytest.mark.parametrize("kind", KINDS)
def test_on_a_gpu(kind):
    assert_as_defined(*sets(kind), gpu=True)
