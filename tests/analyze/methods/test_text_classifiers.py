"""The classifiers that read class names, against their formulas written out plainly."""

from dataclasses import replace

import numpy as np
import pytest
from named_classes import NAMES, named_classes, unit
from scipy.special import softmax

from hubless.analyze.methods.base import Unsuitable
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.fitter import Fitter
from hubless.analyze.methods.method_pair import MethodPair
from hubless.analyze.methods.training_set import TrainingSet
from hubless.analyze.tasks.task import Task

FEATURES = named_classes(train=60)
ROWS = FEATURES["train"].features
CODES = np.array([NAMES.tolist().index(name) for name in FEATURES["train"].labels])
BY_CLASS = np.argsort(CODES, kind="stable").reshape(6, 60)
QUERY = BY_CLASS[:, 20:].ravel()
FEW, MANY = (1, 2, 3, 4, 2, 5), (9, 12, 7, 10, 20, 8)  # fewer supports than dimensions, and more


def task_of(shots):
    support = np.concatenate([rows[:count] for rows, count in zip(BY_CLASS, shots, strict=True)])
    return Task.of_all_classes(support, CODES[support], QUERY, 6)


def pipeline(spelling, task, text=FEATURES.text):
    fitter = Fitter(ROWS, TrainingSet("none"), text=text, classes=NAMES)
    return fitter.pipeline(MethodPair.parse(spelling), task.shape)


def scores(spelling, shots, text=FEATURES.text):
    task = task_of(shots)
    return pipeline(spelling, task, text).scores(task)[0]


def accuracy(spelling, shots, text=FEATURES.text):
    return np.mean(scores(spelling, shots, text).argmax(1) == CODES[QUERY])


def zero_shot(x, y, t, q):
    return 100 * q @ t.T


def tip_adapter(x, y, t, q):
    return 100 * q @ t.T + 3 * np.exp(-2 * (1 - q @ x.T)) @ y


def gda(x, y, t, q):
    means = y.T @ x / y.sum(0)[:, None]
    scatter = (x - y @ means).T @ (x - y @ means)
    size = len(scatter)
    precision = size * np.linalg.inv(scatter + np.trace(scatter) / (len(x) - 1) * np.eye(size))
    biases = -np.diag(means @ precision @ means.T) / 2 - np.log(len(t))
    return 100 * q @ t.T + 0.5 * (q @ precision @ means.T + biases)


def proker(x, y, t, q):
    system = np.eye(len(x)) + np.exp(-2 * (1 - x @ x.T)) / 0.3
    return q @ t.T + np.exp(-2 * (1 - q @ x.T)) @ np.linalg.inv(system) @ (y - x @ t.T)


def lp_plus_plus(x, y, t, q):
    z = x @ t.T
    w, b = y.T @ x, np.zeros(len(t))
    a = np.full(len(t), 250 * np.mean((z * y).sum(0) / y.sum(0)))
    rate = 4 * len(x) / np.linalg.eigvalsh(x.T @ x).max()
    a_rate = len(x) / (4 * (z**2).sum(0).max())
    v_w = v_b = g = 0
    for step in range(1, 36):
        errors = (softmax(x @ w.T + b + a * z, axis=1) - y) / len(x)
        v_w = 0.9 * v_w + errors.T @ x
        v_b = 0.9 * v_b + errors.sum(0)
        w, b = w - rate * v_w, b - rate * v_b
        g = g + (errors * z).sum(0)
        if step % 10 == 0:
            a = a - a_rate * g
    return q @ w.T + b + a * (q @ t.T)


@pytest.mark.parametrize("shots", [FEW, MANY])
@pytest.mark.parametrize(
    ("spelling", "formula"),
    [
        ("zero_shot", zero_shot),
        ("tip_adapter(alpha=3,beta=2)", tip_adapter),
        ("gda(alpha=0.5)", gda),
        ("proker(beta=2,lam=0.3)", proker),
        ("lp_plus_plus(steps=35)", lp_plus_plus),
    ],
)
def test_the_published_formulas(spelling, formula, shots):
    [support] = task_of(shots).support
    rows, text = unit(ROWS.astype(float)), FEATURES.text.vectors.astype(float)
    expected = formula(rows[support], np.eye(6)[CODES[support]], text, rows[QUERY])
    assert np.allclose(scores(spelling, shots), expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", ["tip_adapter", "gda", "proker", "lp_plus_plus"])
def test_settings_scored_together_equal_each_alone(name):
    pairs = MethodPair.parse(name).variants("classifier", 0)[-16:]
    variants = [pair.classifier.methods[0] for pair in pairs]
    task = task_of(FEW)
    batch = pipeline(name, task).batch(task)
    together = list(CLASSIFIERS[name].learn_each(variants, batch)(batch.query))
    assert np.allclose(together, [variant.scores(batch) for variant in variants])


def test_the_models_own_scale_is_used():
    scaled = scores("zero_shot", FEW, replace(FEATURES.text, scale=50))
    assert np.allclose(2 * scaled, scores("zero_shot", FEW))


def test_gda_is_zero_shot_at_one_shot():
    assert np.allclose(scores("gda(alpha=1)", (1,) * 6) + np.log(6), scores("zero_shot", FEW))


def test_proker_takes_the_authors_values_for_the_shots():
    assert np.allclose(scores("proker", (8,) * 6), scores("proker(beta=1.66,lam=0.07)", (8,) * 6))


@pytest.mark.parametrize("name", ["tip_adapter", "text_prior"])
def test_a_large_class_does_not_take_the_queries(name):
    given = scores(name, (20, 2, 2, 2, 2, 2)).argmax(1)
    assert np.mean(given == 0) < 0.3


def test_text_prior_beats_the_names_and_the_supports_alone():
    alone = max(accuracy(name, (2,) * 6) for name in ("zero_shot", "l2+cs_l2/centroid"))
    assert accuracy("text_prior", (2,) * 6) > alone


def test_text_prior_sees_through_wrong_names():
    wrong = replace(FEATURES.text, names=np.roll(NAMES, 1))
    assert accuracy("text_prior", (4,) * 6, wrong) > accuracy("l2+cs_l2/centroid", (4,) * 6) - 0.08


def test_text_prior_without_supports_is_zero_shot():
    assert np.allclose(scores("text_prior", (0,) * 6), scores("zero_shot", (0,) * 6))


@pytest.mark.parametrize("shots", [(1, 0, 0, 0, 0, 0), (9, 0, 0, 0, 0, 0), (4, 0, 4, 0, 8, 0)])
def test_classes_with_examples_do_not_swallow_those_without(shots):
    assert accuracy("text_prior", shots) > accuracy("zero_shot", shots) - 0.02


def test_an_example_that_the_names_get_wrong_is_then_labelled_rightly():
    is_wrong = scores("zero_shot", FEW).argmax(1) != CODES[QUERY]
    rows = QUERY[is_wrong][:1]
    task = Task.of_all_classes(rows, CODES[rows], rows, 6)
    assert pipeline("text_prior", task).scores(task).argmax() == CODES[rows[0]]


def test_blocks_of_queries_share_what_was_learned_and_other_supports_do_not(monkeypatch):
    kind, calls = CLASSIFIERS["text_prior"], []
    learn = kind.learn
    monkeypatch.setattr(kind, "learn", lambda *given: calls.append(1) or learn(*given))
    task = task_of(FEW)
    fitted = pipeline("text_prior", task)
    for block in np.split(task.query, 2, axis=1):
        fitted.scores(replace(task, query=block))
    assert len(calls) == 1
    fitted.scores(replace(task, support=task.support[:, ::-1]))
    assert len(calls) == 2


@pytest.mark.parametrize(
    ("spelling", "shots", "text", "cause"),
    [
        ("zn/zero_shot", FEW, FEATURES.text, "would move the images away"),
        ("zero_shot", FEW, None, "pass --text FILE"),
        ("gda", FEW, replace(FEATURES.text, names=np.array([*NAMES[:5], "pine"])), "classes box"),
        ("proker", (0, 1, 1, 1, 1, 1), FEATURES.text, "needs an example of every class"),
    ],
)
def test_refusals(spelling, shots, text, cause):
    with pytest.raises(Unsuitable, match=cause):
        scores(spelling, shots, text)
