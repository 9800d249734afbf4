"""The tasks on which one draw of train-test chooses its method. They hold no test row."""

from typing import Literal, Self

import numpy as np

from ...common.errors import InputError, listed
from ...data.features.featureset import Split
from .protocol import Protocol
from .sampling import random_bits
from .task import Task, joined
from .train_test import TrainTest

_FOLDS = 4
FEWEST_SHOTS_TO_FOLD = 4  # with fewer, a choice made on the supports is worse than the defaults
_STREAM = 4  # keeps these draws apart from those of the supports


class HeldOut(Protocol):
    """Tasks that label some held-out rows from a draw's supports. Its split has no other rows."""

    activity = "Held-out labels"

    def __init__(self, split: Split, tasks: Task) -> None:
        self._tasks = tasks
        super().__init__(split, [(tasks.shape, len(tasks))])

    @classmethod
    def folds(cls, supports: Split, shots: int) -> Self:
        """Cross-validation on supports that come way after way. Each fold takes a quarter."""
        rows = np.arange(len(supports)).reshape(-1, shots)
        size = shots // _FOLDS
        turned = np.array([np.roll(rows, -fold * size, axis=1) for fold in range(_FOLDS)])
        return cls(supports, Task.of_episodes(turned[..., size:], turned[..., :size]))

    @classmethod
    def beside(cls, supports: Split, shots: int, queries: Split) -> Self:
        """One task, with all the supports, and further labelled rows as its queries."""
        support = np.arange(len(supports)).reshape(1, -1, shots)
        query = len(supports) + np.arange(len(queries))
        return cls(joined(supports, queries), Task.of_episodes(support, query))

    def draw(self, numbers: range) -> Task:
        block = slice(numbers.start, numbers.stop)
        return Task(self._tasks.support[block], self._tasks.shots, self._tasks.query[block])


class FurtherLabels:
    """The rows that --val-shots lets each draw choose on.

    They are of the validation split if it has the draws' classes, and otherwise training rows that
    aren't among the draw's supports.
    """

    def __init__(
        self, draws: TrainTest, val: Split | None, val_shots: int | Literal["all"]
    ) -> None:
        self._draws = draws
        self._val_shots = val_shots
        classes = draws.split.classes[draws.classes_of_ways(draws.draw(range(1)))[0]]
        if val is None or val.labels is None or not np.isin(classes, val.classes).all():
            val = None
        self.split_name = "train" if val is None else "val"
        self._source = draws.train if val is None else val
        is_a_way = np.isin(self._source.classes, classes)
        self._rows = np.flatnonzero(is_a_way[self._source.codes])

        spare = np.bincount(self._source.codes)[is_a_way]
        if val is None:
            spare -= draws.shapes[0].shots[0]
        self._refuse_too_few(self._source.classes[is_a_way], spare)
        self.count = int(spare.sum()) if val_shots == "all" else val_shots * len(classes)

    def _refuse_too_few(self, classes: np.ndarray, spare: np.ndarray) -> None:
        is_short = spare < (1 if self._val_shots == "all" else self._val_shots)
        if is_short.any():
            short = zip(classes[is_short], spare[is_short], strict=True)
            counts = listed(f"class '{name}' has {count}" for name, count in short)
            beside = f" beside {self._draws.shots} supports" if self.split_name == "train" else ""
            raise InputError(
                f"The {self.split_name} split has too few rows for --val-shots {self._val_shots}"
                f"{beside}: {counts}. Ask for fewer, or leave --val-shots out."
            )

    def of_draw(self, number: int, seed: int) -> Split:
        rows = self._rows
        if self.split_name == "train":
            rows = np.setdiff1d(rows, self._draws.supports_of(range(number, number + 1)))
        if self._val_shots == "all":
            return self._source.subset(rows)
        codes = self._source.codes[rows]
        order = np.lexsort((random_bits(seed, _STREAM, number).random_raw(len(rows)), codes))
        place_in_class = np.arange(len(rows)) - np.searchsorted(codes[order], codes[order])
        return self._source.subset(rows[order[place_in_class < self._val_shots]])
