"""Episodes whose classes have unequal shares of the queries, and flat episode files."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from support import FIXTURES, blobs

from hubless.analyze import evaluate
from hubless.analyze.tasks.dirichlet import largest_remainders
from hubless.analyze.tasks.episodes import sample_episodes
from hubless.analyze.tasks.sampling import EpisodeSize
from hubless.analyze.tasks.task import occurrences
from hubless.data.features.featureset import Split

SPLIT = Split(np.zeros((800, 1)), np.arange(800) % 8)
FEATURES = blobs(size=80)


def test_largest_remainders():
    shares = np.array([30.3, 20.45, 10.4, 8.35, 5.5]) / 75
    assert largest_remainders(shares, 75).tolist() == [30, 21, 10, 8, 6]


def test_the_shares_are_those_of_veilleux_et_al():
    episodes = sample_episodes(SPLIT, EpisodeSize(5, 2, 15), 8000, 0, concentration=2.0)
    task = episodes.tasks()
    matches = episodes.answers(task)[..., None] == episodes.classes_of_ways(task)[:, None]
    answers = matches.argmax(-1)
    counts = occurrences(answers, 5)
    assert (counts.max(1).mean(), counts.min(1).mean()) == approx((28.6, 5.3), abs=0.25)
    assert (counts == 0).any(1).mean() == approx(0.009, abs=0.004)
    assert counts.mean(0) == approx([15] * 5, abs=0.4)
    assert (matches.sum(-1) == 1).all()
    assert (np.diff(np.sort(np.hstack([task.support, task.query]))) > 0).all()
    # Neither a position nor a neighbour says more of a label than the shares do.
    assert occurrences(answers.T, 5) / 8000 == approx(np.full((75, 5), 0.2), abs=0.02)
    alike = [(answers[:, gap:] == answers[:, :-gap]).mean() for gap in (1, 37)]
    assert alike[0] == approx(alike[1], abs=0.005)


@pytest.mark.parametrize("concentration", [None, 0.05, 2.0])
def test_a_short_run_is_the_start_of_a_longer_one_however_it_is_batched(concentration):
    def draw(count):
        return sample_episodes(SPLIT, EpisodeSize(5, 1, 15), count, 3, concentration=concentration)

    short, long = draw(40).tasks(range(7, 40)), draw(700).tasks()
    assert (short.support == long.support[7:40]).all()
    assert (short.query == long.query[7:40]).all()


def test_a_seed_gives_the_episodes_of_the_stored_file(tmp_path):
    options = {"norm": "l2", "ways": 3, "shots": 2, "queries": 4, "episodes": 5, "dirichlet": 2}
    drawn = evaluate(*FEATURES, export_episodes=tmp_path / "e.npz", **options)
    stored = FIXTURES / "format2" / "episodes.npz"
    ours, theirs = np.load(tmp_path / "e.npz"), np.load(stored)
    assert {k: v.tolist() for k, v in ours.items()} == {k: v.tolist() for k, v in theirs.items()}
    read = evaluate(*FEATURES, norm="l2", episodes_from=stored)
    assert read.drop(columns="seed").equals(drawn.drop(columns="seed"))


def test_accuracy_is_the_share_of_an_episodes_queries(tmp_path):
    (x, labels), path = FEATURES, tmp_path / "e.npz"
    options = {"norm": "none", "shots": 1, "episodes": 50, "out": tmp_path / "out"}
    table = evaluate(x, labels, dirichlet="balanced,1", export_episodes=path, **options)
    support, query = (np.load(path)[f"{p}_5way_1shot_dirichlet1"] for p in ("support", "query"))
    nearest = ((x[query][:, :, None] - x[support[..., 0]][:, None]) ** 2).sum(-1).argmin(-1)
    right = np.take_along_axis(labels[support[..., 0]], nearest, 1) == labels[query]
    assert table.accuracy[1] == approx(100 * right.mean())
    assert table.accuracy[0] == evaluate(x, labels, **options).accuracy[0]
    for name in ("accuracy", "per_class", "confusions"):
        assert set(pd.read_csv(tmp_path / "out" / f"{name}.csv").dirichlet.fillna(0)) == {0, 1}


@pytest.mark.parametrize(
    ("query", "message"),
    [([[1, 81, 160]], "none of its ways"), ([[1, 81, 80]], "a row twice"), ([1, 81], "shape")],
)
def test_a_faulty_flat_file(tmp_path, query, message):
    np.savez(tmp_path / "e.npz", support=[[[0], [80]]], query=query)
    with pytest.raises(ValueError, match=message):
        evaluate(*FEATURES, episodes_from=tmp_path / "e.npz")


def test_a_flat_file_whose_queries_do_not_divide_by_the_ways(cli, tmp_path):
    np.savez(tmp_path / "f.npz", features=[[0.0], [1], [2], [9], [8]], labels=[0, 0, 1, 1, 1])
    np.savez(tmp_path / "e.npz", support=[[[0], [3]]], query=[[4, 1, 2]])
    flags = ["--norm", "none", "--episodes-from", tmp_path / "e.npz", "--out", tmp_path / "out"]
    assert "66.67" in cli("evaluate", tmp_path / "f.npz", *flags).out
    cli("report", tmp_path / "out")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dirichlet": 0}, "from 0.05"),
        ({"dirichlet": True}, "from 0.05"),
        ({"dirichlet": 2, "shots": 6}, "each needs 81 samples, but class '0' has 80"),
        ({"dirichlet": 2, "disjoint": True}, "balanced episodes"),
        ({"dirichlet": 2, "episodes_from": "e.npz"}, "fixes the ways"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(ValueError, match=message):
        evaluate(*FEATURES, **options)
