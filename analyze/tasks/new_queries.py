"""The protocol of `predict`, whose queries have no answers."""

from dataclasses import replace

import numpy as np

from ...data.features.featureset import Split
from .protocol import Protocol
from .task import Task, joined


class NewQueries(Protocol):
    """One task, with all the examples as its supports. Its rows are theirs, then the queries'."""

    keeps_scores = True
    activity = "Labelling"

    def __init__(self, examples: Split, queries: Split) -> None:
        rows = joined(examples, replace(queries, labels=None))
        support, query = np.split(np.arange(len(rows)), [len(examples)])
        self._task = Task.of_all_classes(support, examples.codes, query, len(examples.classes))
        super().__init__(rows, [(self._task.shape, 1)])

    def draw(self, numbers: range) -> Task:
        return self._task
