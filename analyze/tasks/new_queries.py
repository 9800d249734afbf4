"""The protocol of `predict`, whose queries have no answers."""

import numpy as np

from ...data.features.featureset import Split
from .protocol import Protocol
from .task import Task


class NewQueries(Protocol):
    """One task, with all the examples as its supports. Its rows are theirs, then the queries'.

    `classes` is the number of its ways, of which the last may have only a name.
    """

    keeps_scores = True
    activity = "Labelling"

    def __init__(self, examples: Split, queries: np.ndarray, classes: int) -> None:
        rows = Split(np.concatenate([examples.features, queries]))
        support, query = np.split(np.arange(len(rows)), [len(examples)])
        self._task = Task.of_all_classes(support, examples.codes, query, classes)
        super().__init__(rows, [(self._task.shape, 1)])

    def draw(self, numbers: range) -> Task:
        return self._task
