"""The protocol: a seeded source of tasks, which keeps their answers apart."""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate
from typing import ClassVar

import numpy as np

from ...common.storage import fingerprint
from ...data.features.featureset import Split
from .options import ProtocolOptions
from .sampling import random_bits
from .task import Task, TaskShape, occurrences

_MOST_ROWS_KEPT = 1 << 21  # row numbers in the batches that are kept for the next method
_ROWS_AT_ONCE = 1 << 17


class Protocol(ABC):
    """A numbered series of tasks, whose rows are those of `split`.

    A subclass gives `__init__` the tasks' shapes, and makes the tasks in `draw`. For --protocol to
    offer it, it also defines `from_options`, and has a line in `PROTOCOLS`.
    """

    other_splits: ClassVar[tuple[str, ...]] = ()  # that `from_options` reads beside the scored one
    # Whether every score is computed in float64 and handed back. Otherwise only the winners count.
    keeps_scores: ClassVar[bool] = False
    # Whether the train split is of the scored classes, so that only --base may give statistics.
    withholds_training: ClassVar[bool] = False
    by_class: ClassVar[bool] = False  # whether each task's class-mean accuracy and macro-F1 count
    shares_queries: ClassVar[bool] = False  # whether all its tasks have the same ones
    usual_count: ClassVar[int] = 1  # the number of tasks without --episodes
    activity: ClassVar[str] = "Tasks"  # the title of the progress bar

    follows: tuple[str, ...] = ()  # the options that shape it; any other is noted as idle
    seed: int | None = None
    dirichlet: float | None = None
    dropped_classes: tuple[str, ...] = ()  # those that were too small, each with its size
    disjoint: "Protocol | None" = None  # tasks like these that share no image, for --disjoint

    def __init__(self, split: Split, shapes: Sequence[tuple[TaskShape, int]]) -> None:
        """`shapes` lists, in order, each shape with the number of tasks in a row that have it."""
        self.split = split
        self._shapes = list(shapes)
        self._ends = list(accumulate(count for _, count in self._shapes))
        self._kept: dict[range, Task] = {}
        self._rows_kept = 0

    @classmethod
    def from_options(
        cls, options: ProtocolOptions, split: Split, others: Mapping[str, Split]
    ) -> Sequence["Protocol"]:
        """The protocols that the options ask for, such as one for each number of shots.

        `split` is the one that is scored, and `others` holds the `other_splits`. Classes that are
        too few or too small raise an `InputError`. Only labels may decide the tasks, as a run
        makes this call to check itself before there are any vectors.
        """
        raise NotImplementedError

    @abstractmethod
    def draw(self, numbers: range) -> Task:
        """The tasks with these numbers, which are of one shape. Queries may be in any order.

        A task depends on its number and the seed alone. It may be asked for many times, in any
        batch and on any thread.
        """

    def __len__(self) -> int:
        return sum(count for _, count in self._shapes)

    @property
    def shapes(self) -> list[TaskShape]:
        """The shapes that occur, each once."""
        return list(dict.fromkeys(shape for shape, _ in self._shapes))

    def groups(self, numbers: range | None = None) -> Iterator[tuple[TaskShape, range]]:
        """Divide these tasks, or all, into ranges of one shape."""
        numbers = range(len(self)) if numbers is None else numbers
        start = 0
        for shape, count in self._shapes:
            if group := range(max(start, numbers.start), min(start + count, numbers.stop)):
                yield shape, group
            start += count

    def in_drawn_order(self, numbers: range) -> Task:
        """These tasks unshuffled, which is only for a method that answers each query alone."""
        task = self.draw(numbers)
        self._check_drawn(task, numbers)
        return replace(task, classes=self.classes_of_ways(task))

    def tasks(self, numbers: range | None = None) -> Task:
        """These tasks, or all, as a method gets them.

        The queries are shuffled, as the order in which they were drawn gives their classes away.
        """
        numbers = range(len(self)) if numbers is None else numbers
        if numbers in self._kept:
            return self._kept[numbers]
        task = self.in_drawn_order(numbers)
        if task.shape.queries > 1:
            order = _shuffles(numbers, task.shape.queries)
            task = replace(task, query=np.take_along_axis(task.query, order, 1))
        rows = task.support.size + task.query.size
        if self._rows_kept + rows <= _MOST_ROWS_KEPT:
            self._kept[numbers] = task
            self._rows_kept += rows
        return task

    def _check_drawn(self, task: Task, numbers: range) -> None:
        """Catch the slips in a `draw` that would give a wrong accuracy and no error."""
        name = type(self).__name__
        declared = self._shapes[bisect_right(self._ends, numbers.start)][0]
        sizes = (len(task), sorted(task.shots), task.shape.queries)
        if sizes != (len(numbers), sorted(declared.shots), declared.queries):
            raise RuntimeError(
                f"{name} drew {len(task)} of {task.shape}, for {len(numbers)} of {declared}."
            )
        if numbers.start == 0 and np.isin(task.query[0], task.support[0]).any():
            raise RuntimeError(f"{name} drew a task whose supports are among its queries.")

    def answers(self, task: Task) -> np.ndarray:
        """The class of each query, as (tasks, queries) positions in `split.classes`."""
        return self.split.codes[task.query]

    def classes_of_ways(self, task: Task) -> np.ndarray:
        """The class of each way, as (tasks, ways) positions in `split.classes`."""
        return self.split.codes[task.first_supports] if task.classes is None else task.classes

    # What a result says of its tasks. Each number is None where it varies.

    @property
    def ways(self) -> int | None:
        return _common_value([shape.ways for shape in self.shapes])

    @property
    def shots(self) -> int | None:
        return _common_value([shots for shape in self.shapes for shots in shape.shots])

    @property
    def queries_of_a_task(self) -> int | None:
        return _common_value([shape.queries for shape in self.shapes])

    @property
    def queries_of_a_way(self) -> int | None:
        """Their mean, if the ways' shares differ, and None unless that is a whole number."""
        ways, queries = self.ways, self.queries_of_a_task
        return queries // ways if ways and queries and queries % ways == 0 else None

    @cached_property
    def balanced(self) -> bool:
        """Whether the ways of each task have equal numbers of queries."""
        for task in self._in_batches():
            counts = occurrences(self.answers(task), len(self.split.classes))
            if (counts[counts > 0] * task.shape.ways != task.shape.queries).any():
                return False
        return True

    @cached_property
    def key(self) -> str:
        """A fingerprint of the tasks. Only results with equal keys are paired.

        The labels count too, as the same row numbers of another data set are other tasks.
        """
        batches = [fingerprint(t.support, t.shots, t.query) for t in self._in_batches()]
        return fingerprint(batches, self.split.codes)

    def _in_batches(self) -> Iterator[Task]:
        for shape, group in self.groups():
            step = max(1, _ROWS_AT_ONCE // (shape.supports + shape.queries))
            for start in range(0, len(group), step):
                yield self.draw(group[start : start + step])


def _shuffles(numbers: range, queries: int) -> np.ndarray:
    """A random order of each task's queries, which depends on its number and not on its batch."""
    bits = random_bits(0).advance(numbers.start * queries)
    keys = bits.random_raw((len(numbers), queries))
    # With each position in its key's last bits, a sort does the work of a far slower argsort.
    last_bits = np.uint64((1 << queries.bit_length()) - 1)
    keys = (keys & ~last_bits) | np.arange(queries, dtype=np.uint64)
    keys.sort()
    return (keys & last_bits).view(np.int64)


def _common_value(values: list[int]) -> int | None:
    return values[0] if len(set(values)) == 1 else None
