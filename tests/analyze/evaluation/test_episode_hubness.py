"""Hubness within episodes, which stored results carry."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support import blobs

from hubless.analyze import evaluate
from hubless.analyze.evaluation import episode_hubness
from hubless.analyze.nearest import occurrence
from hubless.analyze.tasks.sampling import ClassPool, EpisodeSize, draw_episodes
from hubless.data.features.featureset import FeatureSet, make_split

MEASURES = ["skewness", "hub_occurrence", "antihub_occurrence", "robin_hood"]


def features():
    train, test = (make_split(*blobs(seed=seed)) for seed in (0, 1))
    return FeatureSet({"train": train, "test": test}, train.features.mean(0, float))


def test_it_is_the_mean_over_episodes_whatever_the_classifier(tmp_path):
    found = features()
    options = {"norm": "cl2n", "classifier": "centroid,plda", "shots": 2, "episodes": 20}
    table = evaluate(found, out=tmp_path, **options)
    test, summaries = found["test"], []
    for rows in draw_episodes(ClassPool(test.classes, test.codes), EpisodeSize(5, 2, 15), 20, 0):
        x = test.features[rows.ravel()] - found.train_mean
        neighbors = cdist(x, x, "cosine").argsort()[:, 1:6]
        summaries.append(occurrence.summary(occurrence.k_occurrence(neighbors), 5))
    for name in MEASURES:
        values = [summary[name] for summary in summaries]
        assert table[f"episode_{name}"].tolist() == pytest.approx([np.mean(values)] * 2, abs=2e-3)
        assert table[f"episode_{name}_ci95"][0] == pytest.approx(
            2.093 * np.std(values, ddof=1) / 20**0.5, abs=2e-3
        )
    assert "episode_skewness" not in evaluate(found, **options)


def test_nohub_has_less_of_it(tmp_path):
    table = evaluate(features(), norm="none,nohub", shots=1, episodes=10, out=tmp_path)
    raw, spread = table.set_index("norm").episode_hub_occurrence[["none", "nohub"]]
    assert spread < raw / 2


def test_all_that_tie_are_counted():
    corners = np.vstack([np.eye(4), -np.eye(4)])  # each has six others equally near
    counts = episode_hubness.k_occurrences(corners[None])
    assert counts.tolist() == [[6] * 8]
    assert not len(episode_hubness.measures(counts)["skewness"])


def test_how_many_episodes(tmp_path):
    options = {"norm": "l2", "shots": 1, "queries": 1, "episodes": 400, "out": tmp_path}
    assert evaluate(features(), **options).episode_episodes[0] == episode_hubness.EPISODES
    assert "episode_episodes" not in evaluate(features(), ways=3, **options)


def test_a_large_episode_is_counted_whole():
    points = np.random.default_rng(0).standard_normal((1100, 8))
    expected = occurrence.k_occurrence(cdist(points, points).argsort()[:, 1:6])
    assert (episode_hubness.k_occurrences(points[None]) == expected).all()
