"""The protocol of cross-validation, by which `fit` tests a method on its own examples."""

import numpy as np

from ...data.features.featureset import Split
from .protocol import Protocol
from .task import Task, TaskShape


class Folds(Protocol):
    """A task for each fold, whose examples are labelled from all the others.

    Examples with the same number in `groups` are left out together, as each would vouch for the
    others. Without a `count` of folds, every group is one. Each task has all classes as its ways,
    so a class that lies wholly in one fold is never left out. `classes` is their number, where
    further ones have only a name.
    """

    keeps_scores = True
    activity = "Leaving examples out"

    def __init__(
        self, examples: Split, groups: np.ndarray, count: int | None = None, classes: int = 0
    ) -> None:
        codes = examples.codes
        fold_of = groups if count is None else _dealt(groups, codes, count)
        sizes = np.bincount(codes, minlength=classes)
        self._left_out = []  # the rows of each task's queries
        shapes = []
        for fold in np.unique(fold_of):
            rows = np.flatnonzero(fold_of == fold)
            in_fold = np.bincount(codes[rows], minlength=len(sizes))
            has_others = in_fold < sizes
            queries = rows[has_others[codes[rows]]]
            if len(queries):
                shots = np.where(has_others, sizes - in_fold, sizes)
                self._left_out.append(queries)
                shapes.append(TaskShape(tuple(shots.tolist()), len(queries)))
        self._classes = len(sizes)
        super().__init__(examples, [(shape, 1) for shape in shapes])

    def draw(self, numbers: range) -> Task:
        [number] = numbers
        query = self._left_out[number]
        is_support = np.ones(len(self.split), bool)
        is_support[query] = False
        support = np.flatnonzero(is_support)
        return Task.of_all_classes(support, self.split.codes[support], query, self._classes)


def _dealt(groups: np.ndarray, codes: np.ndarray, count: int) -> np.ndarray:
    """Each example's fold, when the groups are dealt out like cards, class after class."""
    _, first_rows, group_of = np.unique(groups, return_index=True, return_inverse=True)
    dealing_order = np.lexsort((first_rows, codes[first_rows]))
    return np.argsort(dealing_order)[group_of] % count
