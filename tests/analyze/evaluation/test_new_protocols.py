"""A new protocol needs only its class and a line in the registry, as two made-up ones show."""

import re
import sys
import tracemalloc
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from pytest import approx  # noqa: PT013
from support import ROOT, blobs

from hubless.analyze import evaluate, predict
from hubless.analyze.evaluation.checks import check_evaluation
from hubless.analyze.evaluation.options import EvaluateOptions
from hubless.analyze.tasks import PROTOCOLS
from hubless.analyze.tasks.protocol import Protocol
from hubless.analyze.tasks.sampling import ClassPool, EpisodeSize, draw_episodes
from hubless.analyze.tasks.task import Task, TaskShape, joined
from hubless.data import save_features
from hubless.data.features.featureset import FeatureSet, make_split


class TwoSplits(Protocol):
    """Supports of every class from the train split, and the whole test split as queries."""

    other_splits = ("train",)
    follows = ("shots", "episodes")

    def __init__(self, train, test, shots, count, seed):
        self.seed = seed
        self.pool = ClassPool(train.classes, train.codes)
        self.size = EpisodeSize(len(train.classes), shots, queries=0)
        self.pool.check(self.size)
        self.query = len(train) + np.arange(len(test))
        shape = TaskShape((shots,) * self.size.ways, len(test))
        super().__init__(joined(train, test), [(shape, count)])

    @classmethod
    def from_options(cls, options, split, others):
        return [
            cls(others["train"], split, k, options.episodes, options.seed) for k in options.shots
        ]

    def draw(self, numbers):
        support = draw_episodes(self.pool, self.size, len(numbers), self.seed, first=numbers.start)
        return Task.of_episodes(support, np.tile(self.query, (len(numbers), 1)))


class Growing(Protocol):
    """Task i has i + 2 ways, of which way j has j + 1 shots and 4 queries."""

    def __init__(self, split):
        super().__init__(split, [(self.draw(range(i, i + 1)).shape, 1) for i in range(5)])

    @classmethod
    def from_options(cls, options, split, others):
        return [cls(split)]

    def draw(self, numbers):
        ways = range(numbers.start + 2)
        support = np.concatenate([30 * way + np.arange(way + 1) for way in ways])
        query = np.concatenate([30 * way + np.arange(20, 24) for way in ways])
        return Task.single(support, support // 30, query)


@pytest.fixture(autouse=True)
def _registered(monkeypatch):
    file = ModuleType("made_up")
    vars(file).update(TwoSplits=TwoSplits, Growing=Growing)
    monkeypatch.setitem(sys.modules, "hubless.analyze.tasks.made_up", file)
    monkeypatch.setitem(PROTOCOLS, "two-splits", "made_up:TwoSplits")
    monkeypatch.setitem(PROTOCOLS, "growing", "made_up:Growing")


def shared_classes(size=30):
    """A train and a test split of the same classes, which first appear in opposite orders."""
    features, labels = blobs(size=size)
    train, test = slice(None, None, 3), slice(None, None, -3)
    splits = {
        "train": make_split(features[train], labels[train]),
        "test": make_split(features[test], labels[test]),
    }
    return FeatureSet(splits)


def share_right(support, query, split, **method):
    table = predict(split.features[support], split.features[query], split.labels[support], **method)
    return 100 * np.mean(table.label == split.labels[query])


@pytest.mark.parametrize("classifier", ["l2/centroid", "l2/ridge", "l2/soft_kmeans"])
def test_supports_and_queries_from_two_splits(classifier):
    features = shared_classes()
    table = evaluate(features, protocol="two-splits", shots=2, episodes=6, classifier=classifier)
    protocol = TwoSplits(features["train"], features["test"], 2, 6, 0)
    tasks = protocol.tasks()
    expected = [
        share_right(support, query, protocol.split, classifier=classifier)
        for support, query in zip(tasks.support, tasks.query, strict=True)
    ]
    assert table.accuracy[0] == approx(np.mean(expected))


def test_memory_does_not_grow_with_the_draws(monkeypatch):
    monkeypatch.setattr("hubless.analyze.tasks.protocol._MOST_ROWS_KEPT", 0)
    features = shared_classes(size=1500)

    def peak(draws):
        tracemalloc.start()
        evaluate(features, protocol="two-splits", norm="l2", shots=2, episodes=draws)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(480) < 1.5 * peak(120)


def test_a_run_checks_a_new_protocol_and_embeds_what_it_reads():
    options = EvaluateOptions.checked(features=None, protocol="two-splits", norm="l2", shots=11)
    assert check_evaluation(options).splits(available=["test"]) == {"train"}
    with pytest.raises(ValueError, match="need 11 samples of each class"):
        check_evaluation(options, shared_classes().splits)


@pytest.mark.parametrize("classifier", ["l2/centroid", "l2/tim(steps=5)"])
def test_ways_and_shots_that_vary_by_task(classifier):
    split = make_split(*blobs())
    features = FeatureSet({"test": split})
    table = evaluate(features, protocol="growing", classifier=classifier)
    tasks = [Growing(split).draw(range(i, i + 1)) for i in range(5)]
    expected = [share_right(t.support[0], t.query[0], split, classifier=classifier) for t in tasks]
    assert table.accuracy[0] == approx(np.mean(expected))


def test_new_protocols_are_printed_stored_and_reported_under_their_names(cli, tmp_path):
    save_features(tmp_path / "f.h5", shared_classes(size=90))
    command = ["evaluate", tmp_path / "f.h5", "--norm", "none,l2", "--out", tmp_path / "out"]
    cli(*command, "--episodes", 3)
    assert "5 growing tasks" in cli(*command, "--protocol", "growing").out
    printed = cli(*command, "--protocol", "two-splits", "--shots", 2, "--episodes", 3).out
    assert "3 two-splits tasks" in printed
    stored = pd.read_csv(tmp_path / "out" / "accuracy.csv").protocol.fillna("")
    assert stored.value_counts().to_dict() == {"": 4, "growing": 2, "two-splits": 2}
    cli("report", tmp_path / "out")
    [page] = (tmp_path / "out").rglob("index.html")
    assert "5 growing tasks" in page.read_text()
    assert "two-splits, 8-way, 2-shot" in page.read_text()


def test_the_protocol_in_the_docs_works(monkeypatch):
    [code] = re.findall(r"```py\n(.*?)```", (ROOT / "docs" / "evaluate.md").read_text(), re.S)
    file = ModuleType("all_rows")
    file.__package__ = "hubless.analyze.tasks"
    exec(code, vars(file))
    monkeypatch.setitem(sys.modules, "hubless.analyze.tasks.all_rows", file)
    monkeypatch.setitem(PROTOCOLS, "all-rows", "all_rows:AllRows")
    features = FeatureSet({s: make_split(*blobs(seed=i)) for i, s in enumerate(("val", "test"))})
    options = {"classifier": "l2/ridge", "tune": True, "shots": 2, "episodes": 20}
    [row] = evaluate(features, protocol="all-rows", **options).itertuples()
    assert (row.protocol, row.ways, row.queries) == ("all-rows", 8, 28)
    assert row.chosen_on == "val, 8-way 2-shot, 15 queries"
    assert row.accuracy == approx(evaluate(features, ways=8, **options).accuracy[0], abs=4)


def test_an_option_that_the_protocol_does_not_follow_is_noted(log):
    evaluate(shared_classes(), protocol="two-splits", norm="l2", shots=1, episodes=2, queries=3)
    assert "--queries can't apply" in log.text


@pytest.mark.parametrize(
    ("query", "cause"), [([20, 50], "drew 1 of TaskShape"), ([0, *range(50, 57)], "among its")]
)
def test_a_slip_in_a_draw_is_caught(query, cause):
    protocol = Growing(make_split(*blobs()))
    support = np.array([0, 30, 31])
    protocol.draw = lambda numbers: Task.single(support, support // 30, np.array(query))
    with pytest.raises(RuntimeError, match=cause):
        protocol.tasks(range(1))


def test_a_protocol_is_named_with_its_own_options(monkeypatch):
    monkeypatch.setattr(Growing, "follows", ("disjoint",))
    table = evaluate(*blobs(), norm="l2", protocol="growing", disjoint=True)
    assert table.protocol[0] == "growing(disjoint=True)"
