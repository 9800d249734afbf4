"""Each reduction against its plain form."""

from dataclasses import replace
from functools import partial

import faiss
import numpy as np
import plain_reductions as plain
import pytest
from awkward_rows import SEARCH_KINDS, awkward_search, use_small_parts

from hubless.analyze.methods.reductions import REDUCTIONS
from hubless.analyze.methods.reductions.base import Sets
from hubless.analyze.nearest import exact, faiss_routines
from hubless.analyze.nearest.space import Space
from hubless.analyze.retrieval.reduced import answer

SETTINGS = {"nnn": {"k": 20}}
ALL = [kind().using(SETTINGS.get(name, {})) for name, kind in REDUCTIONS.items()]
WITH_BANK = [reduction for reduction in ALL if reduction.uses_bank]


def converted(function, arrays):
    """`map`, but arrays that were one object still are."""
    results = {id(x): function(x) for x in arrays}
    return [results[id(x)] for x in arrays]


def search(arrays, reductions, k, gpu=False):
    sets = Sets(*converted(partial(Space, "none"), arrays), gpu=gpu)
    return answer(sets, reductions, k, scored=True)


def assert_as_defined(queries, gallery, bank, reductions=ALL, k=7, gpu=False):
    arrays = [queries, gallery, bank]
    doubles = converted(lambda x: x.astype(np.float64), arrays)
    for reduction, found in zip(reductions, search(arrays, reductions, k, gpu), strict=True):
        scores = getattr(plain, reduction.name)(*doubles, **reduction.settings)
        rows = np.argsort(-scores, axis=1, kind="stable")[:, :k]
        assert (found.rows == rows).all(), reduction
        expected = np.take_along_axis(scores, rows, 1)
        if reduction.name in plain.IN_LOGARITHMS:
            expected = np.exp(expected)
        np.testing.assert_allclose(found.scores, expected, rtol=1e-7, atol=1e-12)


@pytest.fixture
def small_parts(monkeypatch):
    use_small_parts(monkeypatch)


@pytest.mark.parametrize("kind", SEARCH_KINDS)
def test_rows_and_scores_are_those_of_a_brute_force(small_parts, kind):
    assert_as_defined(*awkward_search(kind))


@pytest.mark.parametrize("memory", [2**40, 0], ids=["mirrored", "in parts"])
class TestWhereTheQueriesAreTheGallery:
    @pytest.fixture(autouse=True)
    def _free_memory(self, small_parts, monkeypatch, memory):
        monkeypatch.setattr(exact, "free_memory", lambda: memory)

    def test_without_a_bank(self):
        _, gallery, _ = awkward_search("plain")
        assert_as_defined(gallery, gallery, gallery)

    def test_with_a_bank(self):
        _, gallery, bank = awkward_search("plain")
        assert_as_defined(gallery, gallery, bank, WITH_BANK)


def test_the_queries_as_their_own_bank():
    queries, gallery, _ = awkward_search("plain")
    assert_as_defined(queries, gallery, queries, WITH_BANK)


@pytest.mark.parametrize("gpu", [False, True], ids=["cpu", "gpu route"])
def test_queries_that_are_some_gallery_rows_get_the_answers_of_those_rows(
    small_parts, monkeypatch, gpu
):
    on_cpu = partial(faiss.knn, metric=faiss.METRIC_INNER_PRODUCT)
    monkeypatch.setattr(faiss_routines, "gpu_search", on_cpu)
    strangers, rows, bank = awkward_search("offset")
    own = np.arange(240, 0, -3)
    gallery = Space("none", rows, row_keys=np.arange(241))
    mixed = Space("none", np.r_[rows[own], strangers], row_keys=np.r_[own, np.full(150, -1)])
    sets = Sets(mixed, gallery, Space("none", bank), gpu=gpu)
    within = answer(replace(sets, queries=gallery), ALL, 7, scored=True)
    apart = answer(replace(sets, queries=Space("none", strangers)), ALL, 7, scored=True)
    for found, a, b in zip(answer(sets, ALL, 7, scored=True), within, apart, strict=True):
        assert (found.rows == np.r_[a.rows[own], b.rows]).all()
        np.testing.assert_allclose(found.scores, np.r_[a.scores[own], b.scores], rtol=1e-6)


def test_a_gallery_row_learns_nothing_from_itself_in_the_bank():
    queries, rows, _ = awkward_search("plain")
    gallery = Space("none", rows, row_keys=np.arange(241))
    reversed_gallery = gallery.subset(np.arange(241)[::-1])
    sets = Sets(Space("none", queries), gallery, reversed_gallery)
    expected = answer(replace(sets, bank=gallery), WITH_BANK, 7, scored=True)
    for found, same in zip(answer(sets, WITH_BANK, 7, scored=True), expected, strict=True):
        np.testing.assert_allclose(found.scores, same.scores, rtol=1e-9)


@pytest.mark.parametrize("gpu", [False, True], ids=["cpu", "gpu route"])
@pytest.mark.parametrize("kind", SEARCH_KINDS)
def test_under_the_inner_product(small_parts, monkeypatch, kind, gpu):
    on_cpu = partial(faiss.knn, metric=faiss.METRIC_INNER_PRODUCT)
    monkeypatch.setattr(faiss_routines, "gpu_search", on_cpu)
    arrays = awkward_search(kind)
    queries, gallery, bank = (x.astype(np.float64) for x in arrays)
    s, of_bank = ((x[:, None] * gallery).sum(-1) for x in (queries, bank))
    largest_of_bank = np.sort(of_bank.T)
    expected = {
        "none": s,
        "csls": 2 * s - np.sort(s)[:, -10:].mean(1)[:, None] - largest_of_bank[:, -10:].mean(1),
        "nnn": s - 0.75 * largest_of_bank[:, -20:].mean(1),
    }
    reductions = [reduction for reduction in ALL if "dot" in reduction.metrics]
    sets = Sets(*(Space("none", x) for x in arrays), gpu=gpu, metric="dot")
    for reduction, found in zip(reductions, answer(sets, reductions, 7, scored=True), strict=True):
        scores = expected[reduction.name]
        assert (found.rows == np.argsort(-scores, axis=1, kind="stable")[:, :7]).all()
        np.testing.assert_allclose(found.scores, -np.sort(-scores)[:, :7], rtol=1e-7)


def test_the_whole_gallery_in_order():
    queries, gallery, bank = awkward_search("plain")
    assert_as_defined(queries[:1], gallery[:30], bank, k=30)


def test_rows_with_a_radius_of_zero_can_still_be_found(log):
    queries, gallery, _ = awkward_search("plain")
    gallery = np.concatenate([gallery, np.repeat(queries[:1] + 0.01, 6, 0)])
    [found] = search([queries, gallery, queries], [REDUCTIONS["ls"]()], k=6)
    assert found.rows[0].tolist() == list(range(241, 247))
    assert np.isfinite(found.scores).all()
    assert "6 gallery rows have 5 or more copies" in log.text


def test_mutual_proximity_orders_rows_far_below_the_mean_distance():
    """They are some 45 deviations below it, where 1 − score is less than the least float."""
    gallery = Space("none", np.random.default_rng(0).normal(size=(9, 4)))
    ranking = REDUCTIONS["mp"]().ranking(Sets(gallery, gallery, gallery), 1)
    ranking.gallery_moments[:] = [[1], [0.02]]
    first = np.zeros(3, int)
    assert (np.diff(ranking.cost(np.array([0.0, 0.001, 0.01]), first, first)) > 0).all()


@pytest.mark.parametrize("within", [False, True], ids=["queries", "within the gallery"])
def test_the_gpu_route_with_faiss_on_the_cpu_as_its_search(small_parts, monkeypatch, within):
    on_cpu = partial(faiss.knn, metric=faiss.METRIC_INNER_PRODUCT)
    monkeypatch.setattr(faiss_routines, "gpu_search", on_cpu)
    queries, gallery, bank = awkward_search("offset")
    if within:
        queries = bank = gallery
    assert_as_defined(queries, gallery, bank, gpu=True)


@pytest.mark.gpu
@pytest.mark.skipif(not faiss.get_num_gpus(), reason="FAISS finds no GPU")
@pytest.mark.parametrize("kind", SEARCH_KINDS)
def test_on_a_gpu(kind):
    assert_as_defined(*awkward_search(kind), gpu=True)
