"""A classifier that is named with nothing else stays near the cosine classifier."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pytest
from fitted_methods import text_of
from support import blobs

from hubless.analyze.methods.base import Needs
from hubless.analyze.methods.classifiers import CLASSIFIERS
from hubless.analyze.methods.fitter import Fitter
from hubless.analyze.methods.kinds import Classifier
from hubless.analyze.methods.method_pair import MethodPair
from hubless.analyze.methods.parsing import parse_classifiers, parse_norm
from hubless.analyze.methods.training_set import TrainingSet
from hubless.analyze.methods.usual_norms import usual_norm
from hubless.analyze.tasks.task import Task
from hubless.data.features.featureset import make_split

NAMES = [name for name, kind in CLASSIFIERS.items() if issubclass(kind, Classifier)]
CLASS_SIZE = 60
TASKS = 4
MOST_LOSS = 0.15  # the cosine classifier gets about 96 %, one neighbour 84 to 98, and a collapse 20


class Situation(NamedTuple):
    shots: tuple[int, ...] = (5,) * 5
    queries: tuple[int, ...] = (8,) * 5
    scale: float = 1.0
    shift: float = 0.0
    base_shift: float | None = 0.0  # from the scored features; None if there are no training rows
    norm: str | None = None


UNEQUAL = (2, 20, 3, 10, 5)
SITUATIONS = {
    "ordinary": Situation(),
    "unequal shots": Situation(UNEQUAL),
    "one large class": Situation((3, 3, 40, 3, 3)),
    "lopsided queries": Situation(queries=(2, 32, 2, 2, 2)),
    "queries of one class": Situation(queries=(0, 40, 0, 0, 0)),
    "small": Situation(UNEQUAL, scale=1e-3),
    "large": Situation(UNEQUAL, scale=1e3),
    "shifted far": Situation(UNEQUAL, shift=30),
    "signed": Situation(UNEQUAL, shift=-2),
    "no training features": Situation(UNEQUAL, base_shift=None),
    "a base of another domain": Situation(UNEQUAL, base_shift=3),
}


@cache
def fitter_in(situation):
    def split(classes, seed, shift):
        features, labels = blobs(classes, CLASS_SIZE, dimensions=32, seed=seed, spread=0.85)
        return make_split(situation.scale * (features + np.float32(shift)), labels)

    test = split(5 * TASKS, 0, situation.shift)
    training = TrainingSet("base")
    if situation.base_shift is not None:
        train = split(40, 1, situation.shift + situation.base_shift)
        training = TrainingSet("base", train.features.mean(0, float), lambda: train)
    return Fitter(test.features, training, text=text_of(test), classes=test.classes)


def scores(name, situation):
    """The scores in a few tasks, each of five classes of its own."""
    rows = np.arange(TASKS * 5 * CLASS_SIZE).reshape(TASKS, 5, CLASS_SIZE)
    support = np.hstack([rows[:, way, :count] for way, count in enumerate(situation.shots)])
    from_the_end = rows[..., ::-1]
    query = np.hstack([from_the_end[:, way, :count] for way, count in enumerate(situation.queries)])
    task = Task(support, situation.shots, query, classes=rows[..., 0] // CLASS_SIZE)

    fitter = fitter_in(situation)
    [classifier] = parse_classifiers(name)
    norm = parse_norm(situation.norm) if situation.norm else usual_norm(classifier, fitter)
    return fitter.pipeline(MethodPair(norm, classifier), task.shape).scores(task)


def accuracy(name, situation):
    return (scores(name, situation).argmax(-1) == np.repeat(range(5), situation.queries)).mean()


def breaks_an_assumption(method, situation):
    if method.assumes_balance and len(set(situation.queries)) > 1:
        return True
    if Needs.TEXT in method.needs:
        return situation.shift != 0  # names and images are compared about the model's own origin
    return Needs.LABELS in method.needs and situation.base_shift is None


@pytest.mark.parametrize(
    ("name", "title"),
    [
        (name, title)
        for name in NAMES
        for title, situation in SITUATIONS.items()
        if not breaks_an_assumption(CLASSIFIERS[name](), situation)
    ],
)
def test_it_stays_near_the_cosine_classifier(name, title):
    situation = SITUATIONS[title]
    assert accuracy(name, situation) > accuracy("cosine", situation) - MOST_LOSS


@pytest.mark.parametrize("scale", [1e-3, 1e3])
@pytest.mark.parametrize(
    "name", ["soft_kmeans", "laplacianshot", "tim", "tim_gd", "alpha_tim", "paddle"]
)
def test_a_default_temperature_follows_the_scale_of_raw_features(name, scale):
    situation = Situation(scale=scale, norm="none")
    assert accuracy(name, situation) > accuracy("cosine", situation) - 0.02


@pytest.mark.parametrize("name", [n for n in NAMES if "balanced" in CLASSIFIERS[n].parameters()])
def test_weighing_the_classes_equally_changes_nothing_at_equal_shots(name):
    steps = ",steps=5" if "steps" in CLASSIFIERS[name].parameters() else ""
    balanced, plain = (
        scores(f"{name}(balanced={value}{steps})", Situation()) for value in (True, False)
    )
    assert (balanced == plain).all()
