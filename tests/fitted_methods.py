"""A normalization and a classifier fitted on small data, for the tests of the methods."""

import numpy as np

from hubless.analyze.evaluation.scoring import predictions
from hubless.analyze.methods.parsing import parse_classifiers
from hubless.analyze.methods.pipeline import Fitter
from hubless.analyze.methods.training_set import TrainingSet
from hubless.analyze.tasks.sampling import ClassPool, Protocol, sample_episodes


class Fitted:
    """`NORM/CLASSIFIER` on the split `test`, for tasks of these shots and so many queries."""

    def __init__(self, spelling, test, shots, queries, train=None, head=None):
        self.test = test
        self.shots = shots
        self.queries = queries
        mean = None if train is None else train.features.mean(0, float)
        fitter = Fitter(test.features, TrainingSet("base", mean, lambda: train, head))
        [choice] = parse_classifiers(spelling)
        self.pipeline = fitter.pipeline(choice.norm, choice, shots, queries)

    def scores(self, support, query, shots=None, in_float32=False):
        """(tasks, M, ways), for support rows (tasks, S), way after way, and queries (tasks, M)."""
        return self.pipeline.scores(support, query, shots or self.shots, in_float32)

    def batch(self, support, query, in_float32=False):
        """What the classifier is given."""
        return self.pipeline.batch(support, query, self.shots, in_float32)

    def episodes(self, count):
        """The support rows, query rows and answers of seeded, balanced episodes."""
        support, query, answers = self._sample(count).part()
        return support.reshape(count, -1), query, answers

    def quick_predictions(self, count):
        """(count, M): the ways that `evaluate` gives in those episodes, by its fast paths."""
        found = predictions(self.pipeline, self._sample(count))
        return np.concatenate([ways for _, ways in found])

    def has_estimate(self):
        support, query, _ = self._sample(1).part()
        return self.pipeline.estimate(support, query) is not None

    def _sample(self, count):
        ways = len(self.shots)
        protocol = Protocol(ways, self.shots[0], self.queries // ways)
        return sample_episodes(ClassPool(self.test.classes, self.test.codes), protocol, count, 0)
