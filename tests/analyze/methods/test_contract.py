"""What every registered method must do."""

import dataclasses
import pickle
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from fitted_methods import Fitted
from support import blobs

from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.kinds import Classifier, Step
from hubless.analyze.methods.norms import NORMS
from hubless.analyze.methods.parsing import choices
from hubless.analyze.methods.reductions import REDUCTIONS
from hubless.data.features.featureset import Head, make_split
from hubless.extract.training.methods import METHODS

REGISTRIES = [NORMS, CLASSIFIERS, REDUCTIONS, METHODS]
ENTRIES = [pytest.param(r, name, id=f"{r.what} {name}") for r in REGISTRIES for name in r]
STEPS = {name: kind for name, kind in {**NORMS, **CLASSIFIERS}.items() if issubclass(kind, Step)}

# Classes that overlap, so that scores are sensitive to what a method reads.
OVERLAPPING = {"dimensions": 12, "spread": 0.6}
# Classes so far apart that any method should find them. A constant answer gets 25 % at most.
SEPARATE = {"dimensions": 64, "spread": 1.0}
LEAST_ACCURACY = 0.8


@pytest.mark.parametrize(("registry", "name"), ENTRIES)
class TestEachEntry:
    def test_it_describes_itself(self, registry, name):
        kind = registry[name]
        assert kind().name == name
        assert kind.summary().endswith(".")
        assert kind.citation or name in ("auto", "none", "pretrain"), "Give it a `citation`."

    def test_it_is_a_frozen_value(self, registry, name):
        method = registry[name]()
        assert method == pickle.loads(pickle.dumps(method))
        assert hash(method) == hash(registry[name]())
        for key, declared in method.parameters().items():
            with pytest.raises(dataclasses.FrozenInstanceError):
                setattr(method, key, declared.default)

    def test_its_spelling_is_read_back(self, registry, name):
        method = registry[name]()
        assert choices(str(method).upper(), registry)[0].methods == (method,)

    def test_it_refuses_wrong_values(self, registry, name):
        method = registry[name]()
        for key in method.parameters():
            for wrong in ("1", float("nan"), float("inf"), -1e200):
                with pytest.raises(ValueError, match=f"{name}'s {key}"):
                    method.using({key: wrong})

    def test_its_grids_can_be_tuned(self, registry, name):
        method = registry[name]()
        for key, declared in method.parameters().items():
            candidates = {method.using({key: value}) for value in declared.grid}
            assert len(candidates) == len(declared.grid)
        assert {key for stage in method.stages for key in stage} <= set(method.parameters())


def test_the_registries_import_no_method():
    program = """
import sys
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.norms import NORMS
assert "plda" in CLASSIFIERS and "whiten" in list(NORMS)
assert not [name for name in sys.modules if name.endswith(("plda", "whiten"))]
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def fit(name, shots, queries, classes):
    """The step with its usual partner, and with few steps if it iterates."""
    kind = STEPS[name]
    if "steps" in kind.parameters():
        name += "(steps=5)"
    spelling = f"{kind.usual_norm}/{name}" if issubclass(kind, Classifier) else f"{name}/centroid"
    if len(set(shots)) == 1:
        head = Head("imp", "l2", 3, 1.0, sigma=0.1, alpha=0.1)
    else:
        head = Head("sen", "none", 3, 1.0, epsilon=1.0)
    test = make_split(*blobs(size=40, **classes))
    train = make_split(*blobs(classes=12, seed=1, **classes))
    return Fitted(spelling, test, shots, queries, train=train, head=head)


class ScoredEpisodes(NamedTuple):
    name: str
    fitted: Fitted
    support: np.ndarray
    query: np.ndarray
    scores: np.ndarray


@pytest.fixture(scope="module", params=STEPS)
def scored(request):
    """Twelve episodes of 5 ways, 3 shots and 50 queries under one step."""
    fitted = fit(request.param, (3,) * 5, 50, OVERLAPPING)
    support, query, _ = fitted.episodes(12)
    return ScoredEpisodes(request.param, fitted, support, query, fitted.scores(support, query))


def same(scores, expected):
    return np.allclose(scores, expected, rtol=0, atol=1e-3 * np.ptp(expected, axis=-1).mean())


def test_there_is_a_score_for_each_query_and_way(scored):
    assert scored.scores.shape == (12, 50, 5)


def test_scores_do_not_depend_on_other_episodes(scored):
    alone = scored.fitted.scores(scored.support[4:5], scored.query[4:5])
    assert same(alone, scored.scores[4:5])


def test_scores_do_not_depend_on_the_order_of_the_queries(scored):
    reversed_queries = scored.fitted.scores(scored.support, scored.query[:, ::-1])
    assert same(reversed_queries, scored.scores[:, ::-1])


def test_scores_do_not_depend_on_the_order_of_the_ways_and_supports(scored):
    reversed_ways = scored.fitted.scores(scored.support[:, ::-1], scored.query)
    assert same(reversed_ways, scored.scores[..., ::-1])


def test_scores_depend_on_other_queries_only_if_declared_transductive(scored):
    with_others = np.hstack([scored.query[:, :25], scored.query[::-1, 25:]])
    first_half = scored.fitted.scores(scored.support, with_others)[:, :25]
    unchanged = same(first_half, scored.scores[:, :25])
    assert unchanged != STEPS[scored.name].transductive


def test_the_fast_paths_give_the_same_answers(scored):
    assert (scored.fitted.quick_predictions(12) == scored.scores.argmax(-1)).mean() > 0.995


def test_the_features_are_left_as_they_were(scored):
    scored.fitted.quick_predictions(12)
    assert (scored.fitted.test.features == blobs(size=40, **OVERLAPPING)[0]).all()


@pytest.mark.parametrize("name", STEPS)
def test_separate_classes_are_found(name):
    fitted = fit(name, (3,) * 5, 50, SEPARATE)
    support, query, answers = fitted.episodes(12)
    assert (fitted.scores(support, query).argmax(-1) == answers).mean() > LEAST_ACCURACY


@pytest.mark.parametrize("name", STEPS)
def test_separate_classes_are_found_from_unequal_shots(name):
    shots = (1, 2, 5, 9)
    fitted = fit(name, shots, 80, SEPARATE)
    support = np.concatenate([40 * way + np.arange(count) for way, count in enumerate(shots)])
    query = np.flatnonzero(np.arange(160) % 40 >= 20)
    [scores] = fitted.scores(support[None], query[None])
    assert (scores.argmax(1) == fitted.test.codes[query]).mean() > LEAST_ACCURACY
