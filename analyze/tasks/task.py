"""The task: supports with their classes, in any numbers, and queries to label."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ...data.features.featureset import Split


class TaskShape(NamedTuple):
    """The size of a task, on which a method's defaults may depend."""

    shots: tuple[int, ...]  # the number of supports of each way
    queries: int  # of all ways together

    @property
    def ways(self) -> int:
        return len(self.shots)

    @property
    def supports(self) -> int:
        return sum(self.shots)

    @property
    def has_equal_shots(self) -> bool:
        return len(set(self.shots)) == 1


@dataclass(frozen=True, eq=False)
class Task:
    """One task, or a batch of tasks of one shape, as row numbers. It holds no answers.

    The classes of a task are called its ways. The first `shots[0]` supports are of the first way,
    the next `shots[1]` are of the second, and so on. A way may have a name and no support.
    """

    support: np.ndarray  # (tasks, supports)
    shots: tuple[int, ...]
    query: np.ndarray  # (tasks, queries)
    # (tasks, ways) each way's position among the classes, by which its name is found. A protocol
    # fills it in from the supports' labels, unless it is given.
    classes: np.ndarray | None = None

    @classmethod
    def of_all_classes(
        cls, support: np.ndarray, codes: np.ndarray, query: np.ndarray, classes: int
    ) -> Self:
        """One task whose ways are all the classes in order, whether or not they have supports."""
        shots = np.bincount(codes, minlength=classes)
        by_way = support[np.argsort(codes, kind="stable")]
        return cls(by_way[None], tuple(shots.tolist()), query[None], np.arange(classes)[None])

    @classmethod
    def single(cls, support: np.ndarray, codes: np.ndarray, query: np.ndarray) -> Self:
        """One task. `codes` are the classes of the `support` rows; the lowest is the first way."""
        shots = np.unique(codes, return_counts=True)[1]
        by_way = support[np.argsort(codes, kind="stable")]
        return cls(by_way[None], tuple(shots.tolist()), query[None])

    @classmethod
    def of_episodes(cls, support: np.ndarray, query: np.ndarray) -> Self:
        """Tasks from supports (tasks, ways, shots), and queries (tasks, …) in any arrangement."""
        count, ways, shots = support.shape
        return cls(support.reshape(count, -1), (shots,) * ways, query.reshape(count, -1))

    def __len__(self) -> int:
        return len(self.query)

    @property
    def shape(self) -> TaskShape:
        return TaskShape(self.shots, self.query.shape[1])

    @property
    def support_by_way(self) -> np.ndarray:
        """The supports as (tasks, ways, shots), where all ways have as many."""
        return self.support.reshape(len(self), len(self.shots), -1)

    @property
    def first_supports(self) -> np.ndarray:
        """The first support of each way, as (tasks, ways)."""
        return self.support[:, np.cumsum([0, *self.shots[:-1]])]


def joined(first: Split, second: Split) -> Split:
    """The rows of two splits as one, for tasks with supports in one and queries in the other.

    Row i of `second` becomes row `len(first) + i`. Classes are matched by name, and there are
    labels only if both splits have them.
    """
    features = np.concatenate([first.features, second.features])
    if first.labels is None or second.labels is None:
        return Split(features)
    return Split(features, np.concatenate([first.labels, second.labels]))


def occurrences(values: np.ndarray, count: int) -> np.ndarray:
    """How often each number below `count` occurs in each row of `values`, as (rows, count)."""
    cells = values + count * np.arange(len(values))[:, None]
    return np.bincount(cells.ravel(), minlength=len(values) * count).reshape(-1, count)
