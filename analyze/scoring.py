"""The scorer, which runs a method on the tasks of any protocol."""

from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np

from ..common.errors import log
from ..common.progress import track
from ..data.features.featureset import row_blocks
from .methods.fitter import Fitter
from .methods.method_pair import MethodPair
from .methods.pipeline import Pipeline
from .nearest import faiss_routines
from .tasks.protocol import Protocol
from .tasks.task import Task, TaskShape, occurrences

T = TypeVar("T")

_FITS_THE_CACHE = 1 << 20  # numbers that a batch of tasks should hold on a CPU
_MOST_AT_ONCE = 1 << 24  # numbers that it may hold, for methods that gain from large batches
_MOST_SCORES = 1 << 22  # of one task, that are estimated at a time
_MOST_TASKS_ON_DEVICE = 2048


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a method made of a batch of a protocol's tasks."""

    protocol: Protocol
    task: Task
    ways: np.ndarray  # (tasks, queries): the way that each query was given; the first wins a tie
    scores: np.ndarray | None = None  # (tasks, queries, ways), if the protocol keeps them

    @cached_property
    def predictions(self) -> np.ndarray:
        """The class that each query was given, numbered as in `answers`."""
        classes = self.protocol.classes_of_ways(self.task)
        starts = classes.shape[1] * np.arange(len(classes))[:, None]
        return classes.ravel()[starts + self.ways]

    @cached_property
    def answers(self) -> np.ndarray:
        return self.protocol.answers(self.task)

    @cached_property
    def correct(self) -> np.ndarray:
        """The number of each task's queries that were given the right class."""
        return (self.predictions == self.answers).sum(1)

    @property
    def way_counts(self) -> np.ndarray:
        """The number of queries that each way was given, as (tasks, ways)."""
        return occurrences(self.ways, self.task.shape.ways)


def score(
    pair: MethodPair, protocol: Protocol, fitter: Fitter, numbers: range | None = None
) -> Iterator[Outcome]:
    """Run the method on the tasks with these numbers, or on all, and yield the outcomes in order.

    `fitter` is that of the protocol's rows. The method is fitted to each shape of task in turn.
    """
    groups = list(protocol.groups(numbers))
    # With one shape, the progress bar is that of its batches.
    tracked = track(groups, protocol.activity, len(groups)) if len(groups) > 1 else groups
    for shape, group in tracked:
        yield from score_with(fitter.pipeline(pair, shape), protocol, group)


def score_with(pipeline: Pipeline, protocol: Protocol, numbers: range) -> Iterator[Outcome]:
    """Run a fitted method on tasks of one shape, by the quickest path that serves."""
    if protocol.keeps_scores:
        for number in numbers:
            yield _with_scores(pipeline, protocol, protocol.tasks(range(number, number + 1)))
        return

    # Queries that all tasks share are left in place, unless their order could help the method.
    needs_shuffling = not protocol.shares_queries or _may_read_other_queries(pipeline)
    draw = protocol.tasks if needs_shuffling else protocol.in_drawn_order
    first = draw(numbers[:1])
    shape, dimensions = first.shape, pipeline.space.features.shape[1]
    if pipeline.estimate(replace(first, query=first.query[:, :1])) is not None:
        find_ways = partial(_ways_by_estimate, pipeline, in_float32=pipeline.allows_float32)
        width = shape.ways * max(shape.queries, dimensions)
        if protocol.shares_queries:  # one product for several tasks reads the queries once
            width //= _MOST_SCORES // _FITS_THE_CACHE
    else:
        find_ways = partial(_ways_by_scores, pipeline, in_float32=pipeline.allows_float32)
        width = _width(pipeline, shape)

    def run(batch: range) -> Outcome:
        task = draw(batch)
        return Outcome(protocol, task, find_ways(task))

    yield from in_batches(run, numbers, pipeline, width, protocol.activity)


def in_batches(
    work: Callable[[range], T], numbers: range, pipeline: Pipeline, width: int, title: str
) -> Iterator[T]:
    """Do `work` for batches of tasks, on all cores. One task takes `width` numbers of memory."""
    device = pipeline.device
    worth_batching = max(step.least_episodes for step in pipeline.steps)
    fitting = (device.room if device else _FITS_THE_CACHE) // width
    size = max(1, fitting, min(worth_batching, _MOST_AT_ONCE // width))
    # On a CPU there are at least two batches, so that even a few tasks use a second core.
    size = min(size, _MOST_TASKS_ON_DEVICE if device else (len(numbers) + 1) // 2)
    batches = [numbers[start : start + size] for start in range(0, len(numbers), size)]
    one_by_one = device or pipeline.classifier.code  # a user's code needn't be safe on threads
    with device.working() if device else nullcontext():
        results = map(work, batches) if one_by_one else faiss_routines.in_parallel(work, batches)
        yield from track(results, title, len(batches))


def _width(pipeline: Pipeline, shape: TaskShape) -> int:
    """About how many numbers are held at a time for one task."""
    dimensions = pipeline.space.features.shape[1]
    widths = [
        step.numbers_per_episode(shape.supports, shape.queries, dimensions)
        for step in pipeline.steps
    ]
    return max(*widths, 2 * shape.ways * shape.queries)


def _with_scores(pipeline: Pipeline, protocol: Protocol, task: Task) -> Outcome:
    with pipeline.device.working() if pipeline.device else nullcontext():
        scores = np.hstack([pipeline.scores(part) for part in _by_queries(pipeline, task)])
    ways = scores.argmax(-1)
    classifier = pipeline.classifier
    collapsed = task.shape.queries > task.shape.ways and ways.min() == ways.max()
    if collapsed and classifier.collapse_mend:
        log.warning(
            f"`{classifier.name}` put all the queries in one class. {classifier.collapse_mend}"
        )
    return Outcome(protocol, task, ways, scores)


def _may_read_other_queries(pipeline: Pipeline) -> bool:
    return any(step.transductive or step.code for step in pipeline.steps)


def _by_queries(pipeline: Pipeline, task: Task) -> list[Task]:
    """Divide a large task's queries, so that memory doesn't grow as queries × supports."""
    width = max(pipeline.space.features.shape[1], task.support.shape[1])
    if _may_read_other_queries(pipeline) or task.query.shape[1] * width <= _MOST_AT_ONCE:
        return [task]
    blocks = row_blocks(task.shape.queries, width, _MOST_AT_ONCE)
    return [replace(task, query=task.query[:, block]) for block in blocks]


def _ways_by_scores(pipeline: Pipeline, task: Task, in_float32: bool) -> np.ndarray:
    parts = _by_queries(pipeline, task)
    return np.hstack([pipeline.scores(part, in_float32).argmax(-1) for part in parts])


def _ways_by_estimate(pipeline: Pipeline, task: Task, in_float32: bool) -> np.ndarray:
    """The same ways as `_ways_by_scores` gives, which here settles only the close calls."""
    blocks = list(row_blocks(task.shape.queries, task.shape.ways, _MOST_SCORES))
    if len(blocks) > 1:
        parts = (replace(task, query=task.query[:, block]) for block in blocks)
        return np.hstack([_ways_by_estimate(pipeline, part, in_float32) for part in parts])
    estimate = pipeline.estimate(task)
    if estimate is None:
        return _ways_by_scores(pipeline, task, in_float32)
    scores, error = estimate
    ways, lead = _best_and_lead(scores)
    is_close = ~(lead > error)  # NaN is a close call too
    close_calls = is_close.sum(1)
    dimensions = pipeline.space.features.shape[1]
    # Tasks with equal numbers of close calls have one shape, and so are scored together.
    for count in np.unique(close_calls[close_calls > 0]).tolist():
        alike = np.flatnonzero(close_calls == count)
        for block in row_blocks(len(alike), (task.shape.supports + count) * dimensions):
            tasks = alike[block]
            cells = tasks[:, None], np.nonzero(is_close[tasks])[1].reshape(-1, count)
            again = Task(task.support[tasks], task.shots, task.query[cells])
            ways[cells] = _ways_by_scores(pipeline, again, in_float32)
    return ways


def _best_and_lead(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The best way of scores (tasks, ways, queries), and its lead over the second best.

    It is a running maximum, as NumPy's argmax is slow along a short axis.
    """
    top = scores[:, 0].copy()
    second = np.full_like(top, -np.inf)
    best = np.zeros(top.shape, np.int32)
    with np.errstate(invalid="ignore"):
        for way in range(1, scores.shape[1]):
            current = scores[:, way]
            np.maximum(best, (current > top) * np.int32(way), out=best)
            np.maximum(second, np.minimum(top, current), out=second)
            np.maximum(top, current, out=top)
        return best, top - second
