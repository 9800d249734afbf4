"""A normalization and a classifier fitted on small data, for the tests of the methods."""

from dataclasses import replace

import numpy as np

from hubless.analyze.methods.fitter import Fitter
from hubless.analyze.methods.method_pair import MethodPair
from hubless.analyze.methods.training_set import TrainingSet
from hubless.analyze.scoring import score_with
from hubless.analyze.tasks.episodes import sample_episodes
from hubless.analyze.tasks.sampling import EpisodeSize
from hubless.analyze.tasks.task import Task, TaskShape
from hubless.data.features.class_text import ClassText


def text_of(split):
    """Names that lie at their classes' means."""
    means = [split.features[split.codes == code].mean(0) for code in range(len(split.classes))]
    return ClassText.make(means, split.classes)


class Fitted:
    """`NORM/CLASSIFIER` on the split `test`, for tasks of these shots and so many queries."""

    def __init__(self, spelling, test, shots, queries, train=None, head=None):
        self.test = test
        self.shots = shots
        self.queries = queries
        mean = None if train is None else train.features.mean(0, float)
        training = TrainingSet("base", mean, lambda: train, head)
        fitter = Fitter(test.features, training, text=text_of(test), classes=test.classes)
        self.pipeline = fitter.pipeline(MethodPair.parse(spelling), TaskShape(shots, queries))

    def scores(self, support, query, shots=None, in_float32=False):
        """(tasks, M, ways), for support rows (tasks, S), way after way, and queries (tasks, M)."""
        task = Task(support, shots or self.shots, query)
        task = replace(task, classes=self.test.codes[task.first_supports])
        return self.pipeline.scores(task, in_float32)

    def batch(self, support, query, in_float32=False):
        """What the classifier is given."""
        return self.pipeline.batch(Task(support, self.shots, query), in_float32)

    def episodes(self, count):
        """The support rows, query rows and answers of seeded, balanced episodes."""
        episodes = self._sample(count)
        task = episodes.tasks()
        is_way = episodes.answers(task)[..., None] == episodes.classes_of_ways(task)[:, None]
        return task.support, task.query, is_way.argmax(-1)

    def quick_predictions(self, count):
        """(count, M): the ways that `evaluate` gives in those episodes, by its fast paths."""
        outcomes = score_with(self.pipeline, self._sample(count), range(count))
        return np.concatenate([outcome.ways for outcome in outcomes])

    def has_estimate(self):
        return self.pipeline.estimate(self._sample(1).tasks()) is not None

    def _sample(self, count):
        ways = len(self.shots)
        size = EpisodeSize(ways, self.shots[0], self.queries // ways)
        return sample_episodes(self.test, size, count, 0)
