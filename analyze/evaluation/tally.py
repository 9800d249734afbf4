"""Counting what a method got right, in memory that hardly grows with the number of tasks."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from ..methods.fitter import Fitter
from ..methods.method_pair import MethodPair
from ..scoring import score
from ..tasks.protocol import Protocol

_MOST_CLASSES_IN_A_MATRIX = 2048


@dataclass(frozen=True, eq=False)
class Tally:
    asked: np.ndarray  # (tasks,) the number of each one's queries
    correct: np.ndarray  # (tasks,) and of those that were right
    confusions: np.ndarray  # (pairs, 3): the true class, the predicted class and the count
    top_prototype_share: float  # of all queries, those that went to their task's busiest way
    collapsed_share: float  # of the tasks, those in which all queries wrongly went to one way


def tally(pair: MethodPair, protocol: Protocol, fitter: Fitter) -> Tally:
    """Score the method on all of the protocol's tasks."""
    asked, correct = [], []
    confusions = _Confusions(len(protocol.split.classes))
    to_busiest_way = collapsed = 0
    for outcome in score(pair, protocol, fitter):
        queries = outcome.task.shape.queries
        asked.append(np.full(len(outcome.task), queries))
        correct.append(outcome.correct)
        confusions.add(outcome.answers, outcome.predictions)
        busiest = outcome.way_counts.max(1)
        to_busiest_way += int(busiest.sum())
        if queries > 1:
            collapsed += int(((busiest == queries) & (outcome.correct < queries)).sum())
    all_asked = np.concatenate(asked)
    return Tally(
        asked=all_asked,
        correct=np.concatenate(correct),
        confusions=confusions.table(),
        top_prototype_share=to_busiest_way / int(all_asked.sum()),
        collapsed_share=collapsed / len(protocol),
    )


class _Confusions:
    """How often each class was taken for each: in a matrix, or by pairs if classes are many."""

    def __init__(self, classes: int) -> None:
        self.classes = classes
        fits = classes <= _MOST_CLASSES_IN_A_MATRIX
        self.matrix = np.zeros(classes**2, np.int64) if fits else None
        self.pairs: Counter[int] = Counter()

    def add(self, true: np.ndarray, predicted: np.ndarray) -> None:
        cells = (true * self.classes + predicted).ravel()
        if self.matrix is not None:
            np.add.at(self.matrix, cells, 1)
        else:
            self.pairs.update(cells.tolist())

    def table(self) -> np.ndarray:
        if self.matrix is not None:
            cells = np.flatnonzero(self.matrix)
            counts = self.matrix[cells]
        else:
            cells, counts = np.array(sorted(self.pairs.items())).T
        true, predicted = np.divmod(cells, self.classes)
        return np.column_stack([true, predicted, counts])
