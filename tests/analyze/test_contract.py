"""What every registered normalization and classifier must do."""

import dataclasses
import pickle
import subprocess
import sys

import numpy as np
import pytest
from support import blobs

from hubless.analyze.evaluation.scoring import predictions
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.kinds import Classifier, Step
from hubless.analyze.methods.norms import NORMS
from hubless.analyze.methods.parsing import choices, parse_classifiers
from hubless.analyze.methods.pipeline import Fitter
from hubless.analyze.methods.reductions import REDUCTIONS
from hubless.analyze.methods.training_set import TrainingSet
from hubless.analyze.tasks.sampling import ClassPool, Protocol, sample_episodes
from hubless.data.features.featureset import Head, make_split
from hubless.extract.training.methods import METHODS

REGISTRIES = [NORMS, CLASSIFIERS, REDUCTIONS, METHODS]
ENTRIES = [pytest.param(r, name, id=f"{r.what} {name}") for r in REGISTRIES for name in r]
STEPS = [
    pytest.param(kind, name, id=name)
    for name, kind in [*NORMS.items(), *CLASSIFIERS.items()]
    if issubclass(kind, Step)
]


@pytest.mark.parametrize(("registry", "name"), ENTRIES)
def test_an_entry_is_a_frozen_checked_value(registry, name):
    kind = registry[name]
    method = kind()
    assert method.name == name
    assert kind.summary().endswith(".")
    assert kind.citation or name in ("auto", "none", "pretrain"), "Give it a `citation`."
    assert method == pickle.loads(pickle.dumps(method))
    assert hash(method) == hash(kind())
    assert choices(str(method).upper(), registry)[0].methods == (method,)
    for key, declared in kind.parameters().items():
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(method, key, declared.default)
        for wrong in ("1", float("nan"), float("inf"), -1e200):
            with pytest.raises(ValueError, match=f"{name}'s {key}"):
                method.using({key: wrong})
        assert len({method.using({key: value}) for value in declared.grid}) == len(declared.grid)
    assert {key for stage in kind.stages for key in stage} <= set(kind.parameters())


def test_the_registries_import_no_method():
    program = """
import sys
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.norms import NORMS
assert "plda" in CLASSIFIERS and "whiten" in list(NORMS)
assert not [name for name in sys.modules if name.endswith(("plda", "whiten"))]
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def fitted(kind, name, shots, queries):
    """The entry with its usual partner, and few steps where it iterates."""
    name += "(steps=5)" * ("steps" in kind.parameters())
    text = f"{kind.usual_norm}/{name}" if issubclass(kind, Classifier) else f"{name}/centroid"
    [choice] = parse_classifiers(text)
    test, train = make_split(*blobs(size=40)), make_split(*blobs(classes=12, seed=1))
    head = Head("imp", "l2", 3, 1.0, sigma=0.1, alpha=0.1) if len(set(shots)) == 1 else None
    head = head or Head("sen", "none", 3, 1.0, epsilon=1.0)
    training = TrainingSet("base", train.features.mean(0, float), lambda: train, head)
    return test, Fitter(test.features, training).pipeline(choice.norm, choice, shots, queries)


@pytest.mark.parametrize(("kind", "name"), STEPS)
def test_scores_follow_the_rows_and_nothing_else(kind, name):
    shots = (3,) * 5
    test, pipeline = fitted(kind, name, shots, 50)
    episodes = sample_episodes(ClassPool(test.classes, test.codes), Protocol(5, 3, 10), 12, 0)
    (support, query, answers), before = episodes.part(), test.features.copy()

    def scores(support, query):
        return pipeline.scores(support.reshape(len(support), -1), query, shots)

    def same(a, b):
        return np.allclose(a, b, rtol=0, atol=1e-3 * np.ptp(b, axis=-1).mean())

    whole = scores(support, query)
    assert whole.shape == (12, 50, 5)
    assert (whole.argmax(-1) == answers).mean() > 0.25
    assert same(scores(support[4:5], query[4:5]), whole[4:5])
    assert same(scores(support, query[:, ::-1]), whole[:, ::-1])
    assert same(scores(support[:, ::-1, ::-1], query), whole[..., ::-1])
    # Other queries in place of the second half matter exactly if it is declared transductive.
    others = np.hstack([query[:, :25], query[::-1, 25:]])
    assert same(scores(support, others)[:, :25], whole[:, :25]) != kind.transductive
    quick = np.concatenate([ways for _, ways in predictions(pipeline, episodes)])
    assert (quick == whole.argmax(-1)).mean() > 0.995
    assert (test.features == before).all()


@pytest.mark.parametrize(("kind", "name"), STEPS)
def test_unequal_shots(kind, name):
    shots = (1, 2, 5, 9)
    test, pipeline = fitted(kind, name, shots, 80)
    support = np.concatenate([40 * way + np.arange(count) for way, count in enumerate(shots)])[::-1]
    query = np.flatnonzero((np.arange(160) % 40) >= 20)
    scores = pipeline.problem_scores(support, test.codes[support], query)
    assert scores.shape == (80, 4)
    assert (scores.argmax(1) == test.codes[query]).mean() >= 0.25
