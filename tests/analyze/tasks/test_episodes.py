import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare
from support import FIXTURES, blobs

from hubless.analyze import evaluate
from hubless.analyze.methods.pipeline import Pipeline
from hubless.analyze.tasks import sampling
from hubless.analyze.tasks.episodes import sample_episodes
from hubless.analyze.tasks.marked import MarkedSupports
from hubless.analyze.tasks.sampling import (
    SAMPLER_VERSION,
    ClassPool,
    EpisodeSize,
    draw_disjoint_episodes,
    draw_episodes,
)
from hubless.data.features.featureset import encode_labels, make_split


def pool_of(labels):
    return ClassPool(*encode_labels(np.asarray(labels)))


@given(
    st.lists(st.integers(6, 12), min_size=3, max_size=8), st.integers(1, 3), st.integers(0, 2**40)
)
def test_supports_and_queries_never_overlap(sizes, shots, seed):
    labels = np.random.default_rng(seed).permutation(np.repeat(range(len(sizes)), sizes))
    for episode in draw_episodes(pool_of(labels), EpisodeSize(3, shots, 3), 20, seed):
        assert len(set(episode.ravel())) == episode.size
        assert (labels[episode] == labels[episode][:, :1]).all()
        assert len(set(labels[episode][:, 0])) == 3


def test_the_sampler_is_pinned():
    pinned = json.loads((FIXTURES / f"episodes-sampler{SAMPLER_VERSION}.json").read_text())
    drawn = draw_episodes(pool_of(pinned["labels"]), EpisodeSize(3, 1, 2), 4, 7)
    assert drawn.tolist() == pinned["rows"]


def test_a_short_run_is_the_start_of_a_long_one():
    pool = pool_of(np.repeat(range(20), 30))
    short, long = (draw_episodes(pool, EpisodeSize(5, 5, 15), n, 3) for n in (2000, 10_000))
    assert (long[:2000] == short).all()


def test_every_ordered_draw_is_equally_likely():
    rows = draw_episodes(pool_of(np.repeat(range(3), 4)), EpisodeSize(2, 1, 2), 50_000, 0)
    outcomes = np.column_stack([rows[:, 0], rows[:, 1, 0]])
    counts = np.unique(outcomes, axis=0, return_counts=True)[1]
    assert len(counts) == 3 * 24 * 8
    assert chisquare(counts).pvalue > 0.001


def test_labels_are_names_not_positions():
    features, labels = blobs()
    renamed = np.array(["2", "10", "198", "x", "None", "001", "1", "b"])[labels]
    a, b = (evaluate(features, y, norm="l2", episodes=50).accuracy for y in (labels, renamed))
    assert a.equals(b)


def test_disjoint_episodes_share_no_image():
    labels = np.repeat(range(7), 43)
    rows = draw_disjoint_episodes(pool_of(labels), EpisodeSize(5, 1, 4), 0)
    assert len(set(rows.ravel())) == rows.size
    assert (labels[rows] == labels[rows][..., :1]).all()
    assert 8 <= len(rows) <= 11


def test_exported_episodes_read_back(tmp_path):
    path = tmp_path / "episodes.npz"
    first = evaluate(*blobs(), norm="zn", episodes=40, seed=5, export_episodes=path)
    again = evaluate(*blobs(), norm="zn", episodes_from=path)
    assert sorted(again.accuracy) == sorted(first.accuracy)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ([[[31], [1]]], "mixes classes"),
        ([[[0], [31]]], "uses a row twice"),
        ([[[1], [240]]], "239"),
    ],
)
def test_a_faulty_file_of_episodes(tmp_path, query, message):
    np.savez(tmp_path / "episodes.npz", support=[[[0], [30]]], query=query)
    with pytest.raises(ValueError, match=message):
        evaluate(*blobs(), episodes_from=tmp_path / "episodes.npz")


def test_tasks_keep_the_keys_by_which_released_results_are_paired():
    features, labels = blobs(size=80)
    split = make_split(features, labels, support=np.arange(640) % 80 < 2)
    size = EpisodeSize(5, 1, 15)
    protocols = [
        sample_episodes(split, size, 30, 0),
        sample_episodes(split, size, 30, 0, concentration=2.0),
        MarkedSupports(split),
    ]
    assert [protocol.key for protocol in protocols] == [
        "a233de4103541e9550756e0b",
        "c5d1bb7c407efa31024a1577",
        "bf2d4a43d725b25d78983fdc",
    ]


def test_what_each_interval_covers():
    """The papers' interval covers the accuracy on these images; the other, on these classes."""
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(5, 6)) * 0.7

    def images(size):
        labels = np.repeat(range(5), size)
        return centres[labels] + rng.normal(size=(len(labels), 6)), labels

    def run(data, **options):
        return evaluate(*data, norm="none", shots=1, queries=4, **options).iloc[0]

    these = images(60)
    on_these, on_all = (run(data, episodes=100_000).accuracy for data in (these, images(20_000)))
    reseeded = [run(these, episodes=1000, seed=seed) for seed in range(1, 201)]
    redrawn = [run(images(60), episodes=1000, disjoint=True) for _ in range(200)]
    assert 0.91 < np.mean([abs(r.accuracy - on_these) < r.ci95 for r in reseeded]) < 0.99
    assert (
        0.91
        < np.mean([abs(r.disjoint_accuracy - on_all) < r.disjoint_ci95 for r in redrawn])
        < 0.99
    )
    assert np.mean([abs(r.accuracy - on_all) < r.ci95 for r in redrawn]) < 0.7


def test_episodes_too_many_to_hold_are_the_same_episodes(monkeypatch, tmp_path):
    def run(name):
        table = evaluate(*blobs(), norm="l2", episodes=2000, export_episodes=tmp_path / name)
        return table, dict(np.load(tmp_path / name))

    held = run("held.npz")
    monkeypatch.setattr(sampling, "MOST_ROWS_HELD", 0)
    redrawn = run("redrawn.npz")
    assert redrawn[0].equals(held[0])
    np.testing.assert_equal(redrawn[1], held[1])


def test_only_close_calls_are_scored_again_however_many_ways(monkeypatch):
    features = np.random.default_rng(0).standard_normal((2000, 256), np.float32) + 3
    again, scores = [], Pipeline.scores

    def counted(self, task, *more):
        again.append(task.query.size)
        return scores(self, task, *more)

    labels, flags = np.arange(2000) % 100, {"norm": "none", "ways": 100, "shots": 5, "episodes": 2}
    monkeypatch.setattr(Pipeline, "scores", counted)
    fast = evaluate(features, labels, **flags)
    assert 2 * 3 < sum(again) < 2 * 1500 / 2
    monkeypatch.setattr(Pipeline, "estimate", lambda *_: None)
    assert fast.equals(evaluate(features, labels, **flags))
