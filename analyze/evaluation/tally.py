"""Counting what a method got right, in memory that hardly grows with the number of tasks."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..scoring import Outcome
from ..tasks.protocol import Protocol
from ..tasks.task import occurrences

_MOST_CLASSES_IN_A_MATRIX = 2048


@dataclass(frozen=True, eq=False)
class Tally:
    asked: np.ndarray  # (tasks,) the number of each one's queries
    correct: np.ndarray  # (tasks,) and of those that were right
    class_mean: np.ndarray  # (tasks,) in percent, if the protocol asks for it; otherwise empty
    macro_f1: np.ndarray  # likewise
    confusions: np.ndarray  # (pairs, 3): the true class, the predicted class and the count
    top_prototype_share: float  # of all queries, those that went to their task's busiest way
    collapsed_share: float  # of the tasks, those in which all queries wrongly went to one way


def tally(outcomes: Iterable[Outcome], protocol: Protocol) -> Tally:
    """Count a method's outcomes on all of the protocol's tasks."""
    asked, correct = [], []
    by_class = [np.empty((2, 0))]
    confusions = _Confusions(len(protocol.split.classes))
    to_busiest_way = collapsed = 0
    for outcome in outcomes:
        if protocol.by_class:
            by_class.append(_class_mean_and_f1(outcome))
        queries = outcome.task.shape.queries
        asked.append(np.full(len(outcome.task), queries))
        correct.append(outcome.correct)
        confusions.add(outcome.answers, outcome.predictions)
        busiest = outcome.way_counts.max(1)
        to_busiest_way += int(busiest.sum())
        # With one query of each class, a single slip would look like a collapse.
        if queries > outcome.task.shape.ways:
            collapsed += int(((busiest == queries) & (outcome.correct < queries)).sum())
    all_asked = np.concatenate(asked)
    class_mean, macro_f1 = np.hstack(by_class)
    return Tally(
        class_mean=class_mean,
        macro_f1=macro_f1,
        asked=all_asked,
        correct=np.concatenate(correct),
        confusions=confusions.table(),
        top_prototype_share=to_busiest_way / int(all_asked.sum()),
        collapsed_share=collapsed / len(protocol),
    )


def _class_mean_and_f1(outcome: Outcome) -> np.ndarray:
    """(2, tasks) in percent, as scikit-learn's balanced accuracy and macro-F1.

    The first is over the classes that have queries, and the second also over those given any.
    """
    classes = len(outcome.protocol.split.classes)
    answers, predictions = outcome.answers, outcome.predictions
    asked, given = occurrences(answers, classes), occurrences(predictions, classes)
    right = occurrences(np.where(answers == predictions, answers, classes), classes + 1)[:, :-1]
    with np.errstate(invalid="ignore"):
        return 100 * np.nanmean([right / asked, 2 * right / (asked + given)], axis=-1)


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
