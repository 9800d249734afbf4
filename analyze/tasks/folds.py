"""The protocol of cross-validation, by which `fit` tests a method on its own examples."""

import numpy as np

from ...data.features.featureset import Split
from .protocol import Protocol
from .task import Task


class Folds(Protocol):
    """A task for each fold, whose examples are labelled from all the others.

    Examples with the same number in `groups` are left out together, as each would vouch for the
    others. Without a `count` of folds, every group is one. Each task has all classes as its ways,
    so a class that lies wholly in one fold is never left out.
    """

    keeps_scores = True
    activity = "Leaving examples out"

    def __init__(self, examples: Split, groups: np.ndarray, count: int | None = None) -> None:
        codes = examples.codes
        self._fold_of = groups if count is None else _dealt(groups, codes, count)
        self._codes = codes
        self._folds = [fold for fold in np.unique(self._fold_of) if self._left_out(fold).any()]
        shapes = [self._task(fold).shape for fold in self._folds]
        super().__init__(examples, [(shape, 1) for shape in shapes])

    def draw(self, numbers: range) -> Task:
        [number] = numbers
        return self._task(self._folds[number])

    def _task(self, fold: int) -> Task:
        left_out = self._left_out(fold)
        support = np.flatnonzero(~left_out)
        return Task.single(support, self._codes[support], np.flatnonzero(left_out))

    def _left_out(self, fold: int) -> np.ndarray:
        """Mark the examples of this fold whose class has some in other folds."""
        in_fold = self._fold_of == fold
        elsewhere = np.bincount(self._codes[~in_fold], minlength=self._codes.max() + 1)
        return in_fold & (elsewhere[self._codes] > 0)


def _dealt(groups: np.ndarray, codes: np.ndarray, count: int) -> np.ndarray:
    """Each example's fold, when the groups are dealt out like cards, class after class."""
    _, first_rows, group_of = np.unique(groups, return_index=True, return_inverse=True)
    dealing_order = np.lexsort((first_rows, codes[first_rows]))
    return np.argsort(dealing_order)[group_of] % count
