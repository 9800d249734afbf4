"""The frames of a burst don't vouch for each other."""

import numpy as np
import pandas as pd
import pytest

from hubless.analyze import fit, predict
from hubless.analyze.classify.scenes import by_time, joined

CENTRES = 1 + 0.3 * np.random.default_rng(7).normal(size=(8, 64))


def bursts(seed, scenes, frames, classes=range(5)):
    rng = np.random.default_rng(seed)
    labels = np.repeat(classes, scenes)
    places = CENTRES[labels] + rng.normal(size=(len(labels), 64))
    rows = places.repeat(frames, 0) + 0.4 * rng.normal(size=(len(labels) * frames, 64))
    return rows, labels.repeat(frames)


def simulated(frames, groups=None):
    """Over 30 tasks: how often the interval holds the true accuracy, and the false alarms."""
    queries, truth = bursts(99, 60, 1)
    outcomes = []
    for seed in range(30):
        model = fit(*bursts(seed, 4, frames), groups=groups)
        claim, table = model.method["review"]["overall"], predict(model, queries)
        true = 100 * np.mean(table.label == truth)
        outcomes.append([claim["low"] <= true <= claim["high"], table.unknown.mean()])
    return np.mean(outcomes, axis=0)


@pytest.mark.slow
@pytest.mark.parametrize("frames", [1, 3])
def test_the_interval_and_the_false_alarms_hold(frames):
    holds, false_alarms = simulated(frames)
    assert holds > 0.85
    assert 0.02 < false_alarms < 0.08


@pytest.mark.slow
def test_without_scenes_neither_holds():
    holds, false_alarms = simulated(3, groups="none")
    assert holds < 0.1
    assert false_alarms > 0.3


@pytest.mark.parametrize("frames", [1, 3, 10])
def test_scenes_are_found_by_likeness(frames):
    review = fit(*bursts(0, 3, frames)).method["review"]
    assert [c["scenes"] for c in review["classes"]] == [3] * 5
    assert review["duplicated"] == []


def test_unrelated_photos_of_a_plain_class_stay_apart():
    rows, labels = bursts(0, 12, 1)
    plain, varied = CENTRES[0] + 0.5 * (rows[:6] - CENTRES[0]), rows[6:12]
    rows[:12] = np.r_[plain, CENTRES[0] + 0.8 * (varied - CENTRES[0])]
    assert fit(rows, labels).method["review"]["classes"][0]["scenes"] >= 10


def test_a_long_burst_counts_as_one_photo_does():
    rows, labels = bursts(0, 6, 1)
    again = [*range(30), *[0] * 20]
    alone, repeated = (fit(rows[i], labels[i]).method["review"] for i in (range(30), again))
    assert (alone["scenes"], repeated["scenes"]) == (30, 30)
    widths = [review["overall"]["high"] - review["overall"]["low"] for review in (alone, repeated)]
    assert widths[1] == pytest.approx(widths[0], abs=2)


def test_a_pause_or_another_class_ends_a_scene():
    times = np.array([0, 20, 45, 200, 46, np.nan, np.nan])
    found = by_time(times, np.array([0, 0, 0, 0, 1, 1, 1]))
    assert pd.factorize(found)[0].tolist() == [0, 0, 0, 1, 2, 3, 4]


def test_a_clock_that_stands_still_joins_nothing():
    assert len(set(by_time(np.zeros(6), np.arange(6) % 2))) == 6


def test_groupings_are_joined_through_each_other():
    found = joined(np.array(["a", "a", None, None, None]), np.array([0, 1, 1, 2, 3]))
    assert found.tolist() == [0, 0, 0, 1, 2]


def test_a_column_of_groups_is_no_feature_and_may_span_classes(tmp_path):
    rows, labels = bursts(0, 6, 1)
    table = pd.DataFrame(rows).add_prefix("f").assign(label=labels, site=np.arange(30) % 3)
    table.to_csv(tmp_path / "birds.csv", index=False)
    model = fit(tmp_path / "birds.csv", groups="site")
    assert (model.size, model.method["review"]["scenes"]) == (64, 3)
    assert fit(model).method["review"]["scenes"] == 3


@pytest.mark.parametrize("groups", ["site", "folder", "time"])
def test_groups_that_no_example_has_are_refused(groups):
    with pytest.raises(ValueError, match=f"--groups (is )?{groups}"):
        fit(*bursts(0, 3, 1), groups=groups)
