"""The labelled examples, and the scores that a method gives to queries and to the examples."""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...data.features.featureset import Split
from ..methods.base import Unsuitable
from ..methods.fitter import Fitter
from ..methods.method_pair import MethodPair
from ..methods.training_set import TrainingSet
from ..scoring import score
from ..tasks.folds import Folds
from ..tasks.new_queries import NewQueries
from ..tasks.protocol import Protocol
from .likeness import copies

MOST_ALONE = 300  # examples that are left out one by one, as the cost grows with their cube
_FOLDS_BEYOND_THAT = 30
_TRANSDUCTIVE_FOLDS = 5  # as such a method needs several queries at a time


class LeftOut(NamedTuple):
    """The scores of the examples, each from those that weren't left out with it."""

    rows: np.ndarray  # the examples that could be left out, as their class has others
    scores: np.ndarray  # (rows, classes)
    folds: int | None  # None if they were left out one at a time


class Examples:
    """Examples of each class, in any numbers, and the training set that methods may learn from."""

    def __init__(self, split: Split, training: TrainingSet) -> None:
        self.split = split
        self.training = training
        self.fitter = Fitter(split.features, training)
        self._folds: dict[int | None, Folds] = {}

    @cached_property
    def groups(self) -> np.ndarray:
        """A number for each example, which it shares with those that are left out with it."""
        return copies(self.split.features, self.split.codes)

    def folds(self, count: int | None) -> Folds:
        if count not in self._folds:
            self._folds[count] = Folds(self.split, self.groups, count)
        return self._folds[count]

    def scores(self, pair: MethodPair, queries: Split) -> np.ndarray:
        """The scores (queries, classes) of new rows."""
        protocol = NewQueries(self.split, queries)
        # This name tells how the rows are numbered, should a message name any.
        norm = replace(pair.norm, label=f"{pair.norm.name} (supports, then queries)")
        fitter = Fitter(protocol.split.features, self.training)
        return self._scores_by_row(replace(pair, norm=norm), protocol, fitter)[1]

    def left_out(self, pair: MethodPair, folds: int | None = None) -> LeftOut:
        """Cross-validate in that many folds, or by default one by one if the examples are few."""
        if pair.transductive:
            folds = _TRANSDUCTIVE_FOLDS
        elif folds is None and len(self.split) > MOST_ALONE:
            folds = _FOLDS_BEYOND_THAT
        try:
            return self._left_out(pair, folds)
        except Unsuitable:
            sizes = np.bincount(self.split.codes)
            if sizes.min() < sizes.max():
                raise
            # A method that needs classes of one size can still lose one example of each.
            return self._left_out(pair, int(sizes[0]))

    def _left_out(self, pair: MethodPair, folds: int | None) -> LeftOut:
        rows, scores = self._scores_by_row(pair, self.folds(folds), self.fitter)
        return LeftOut(rows, scores, folds)

    def _scores_by_row(
        self, pair: MethodPair, protocol: Protocol, fitter: Fitter
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are queries of the protocol's tasks, in rising order, and their scores."""
        outcomes = list(score(pair, protocol, fitter))
        asked = [outcome.task.query[0] for outcome in outcomes]
        rows = np.sort(np.concatenate(asked)) if asked else np.empty(0, np.int64)
        scores = np.empty((len(rows), len(self.split.classes)))
        for queries, outcome in zip(asked, outcomes, strict=True):
            scores[np.searchsorted(rows, queries)] = outcome.scores
        return rows, scores
