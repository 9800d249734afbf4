"""Running a pipeline over episodes, and counting what it got right."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from typing import Any, TypeVar

import numpy as np

from ...common.errors import InputError, listed, log
from ...common.progress import track
from ...data.features.featureset import Split, row_blocks
from ..methods.pipeline import Pipeline, shots_of
from ..nearest import faiss_routines
from ..tasks.sampling import Episodes, Part, random_bits, shuffled, way_counts

T = TypeVar("T")

_MOST_ON_DEVICE = 2048  # episodes at once
_NOTHING = np.empty(0, np.int32)


def predictions(
    pipeline: Pipeline, episodes: Episodes, start: int = 0, stop: int | None = None
) -> Iterator[tuple[Part, np.ndarray]]:
    """Some episodes at a time, with the way (episodes, M) that each query is given.

    A tie goes to the first way, whose class was drawn at random.
    """
    ways, shots, _ = episodes.protocol
    asked, size = episodes.asked, pipeline.space.features.shape[1]
    first = episodes.part(slice(1))
    estimated = pipeline.estimate(first.support, first.query) is not None
    in_float32 = pipeline.steps[0].float32_safe and pipeline.space.float32_rows is not None

    def exact(support: np.ndarray, query: np.ndarray) -> np.ndarray:
        rows = support.reshape(len(support), -1)
        return pipeline.scores(rows, query, (shots,) * ways, in_float32).argmax(-1)

    def predict(block: slice) -> tuple[Part, np.ndarray]:
        part = episodes.part(block)
        if not estimated or not (estimate := pipeline.estimate(part.support, part.query)):
            return part, exact(part.support, part.query)
        best, gap = _best_and_gap(estimate[0])
        close = ~(gap > estimate[1])  # NaN is a close call too
        counts = close.sum(1)
        # Only those queries are scored again, together with other episodes that have as many.
        for count in np.unique(counts[counts > 0]).tolist():
            alike = np.flatnonzero(counts == count)
            for some in row_blocks(len(alike), (ways * shots + count) * size):
                e = alike[some]
                cells = e[:, None], np.nonzero(close[e])[1].reshape(-1, count)
                best[cells] = exact(part.support[e], part.query[cells])
        return part, best

    width = max(step.width(ways * shots, asked, size) for step in pipeline.steps)
    width = ways * max(asked, size) if estimated else max(width, 2 * ways * asked)
    stop = len(episodes) if stop is None else min(stop, len(episodes))
    yield from in_blocks(predict, pipeline, width, start, stop, "Episodes")


def in_blocks(
    work: Callable[[slice], T], pipeline: Pipeline, width: int, start: int, stop: int, title: str
) -> Iterator[T]:
    """`work` on all cores, for as many episodes of `width` numbers at a time as fit the cache."""
    device, fewest = pipeline.device, max(step.fewest for step in pipeline.steps)
    step = max(1, min(fewest, (1 << 24) // width), (device.room if device else 1 << 20) // width)
    step = min(step, _MOST_ON_DEVICE if device else max(1, -(-(stop - start) // 2)))
    starts = range(start, stop, step)
    # The user's own code need not be safe on threads.
    run = map if device or pipeline.classifier.code else faiss_routines.in_parallel
    with device.working() if device else nullcontext():
        found = run(work, (slice(at, min(at + step, stop)) for at in starts))
        yield from track(found, title, len(starts))


def _best_and_gap(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over axis 1. A running maximum, as NumPy's argmax is slow on a short axis."""
    top = scores[:, 0].copy()
    second, best = np.full_like(top, -np.inf), np.zeros(top.shape, np.int32)
    with np.errstate(invalid="ignore"):
        for way in range(1, scores.shape[1]):
            current = scores[:, way]
            np.maximum(best, (current > top) * np.int32(way), out=best)
            np.maximum(second, np.minimum(top, current), out=second)
            np.maximum(top, current, out=top)
        return best, top - second


def count_correct(
    pipeline: Pipeline, episodes: Episodes, start: int = 0, stop: int | None = None
) -> np.ndarray:
    """(episodes,) queries that were right."""
    found = predictions(pipeline, episodes, start, stop)
    return np.concatenate([(ways == part.answers).sum(1) for part, ways in found])


def score_episodes(
    split: Split,
    pipeline: Pipeline,
    drawn: Episodes,
    disjoint: Episodes | None,
    say: Callable[[str], None] = log.warning,
) -> dict[str, Any]:
    """The fields of the result's record."""
    ways, shots, queries = drawn.protocol
    correct, busiest, collapsed, confusions = [], 0, 0, _Confusions(len(split.classes))
    for part, predicted in predictions(pipeline, drawn):
        correct.append((predicted == part.answers).sum(1))
        largest = way_counts(predicted, ways).max(1)
        busiest += int(largest.sum())
        collapsed += int(((largest == drawn.asked) & (correct[-1] < drawn.asked)).sum())
        classes = split.codes[part.support[..., 0]].ravel()
        starts = ways * np.arange(len(predicted))[:, None]
        confusions.add(classes[part.answers + starts], classes[predicted + starts])
    if (
        2 * collapsed > len(drawn)
        and drawn.asked > 1
        and (mend := pipeline.classifier.collapse_mend)
    ):
        say(
            f"`{pipeline.classifier.name}` put all the queries in one class in "
            f"{collapsed / len(drawn):.0%} of the {ways}-way {shots}-shot episodes. {mend}"
        )
    return {
        "ways": ways,
        "shots": shots,
        "queries": queries if queries * ways == drawn.asked else None,
        "asked": drawn.asked,
        "dirichlet": drawn.dirichlet,
        "balanced": drawn.balanced,
        "correct": np.concatenate(correct),
        "top_prototype_share": busiest / (len(drawn) * drawn.asked),
        "confusions": confusions.table(),
        "supports": _NOTHING,
        "disjoint_correct": count_correct(pipeline, disjoint) if disjoint else _NOTHING,
    }


def given_problem(split: Split) -> tuple[np.ndarray, np.ndarray]:
    """The support and query rows of a data set that fixes its supports, as meta-iNat does."""
    assert split.support is not None
    support, query = np.flatnonzero(split.support), np.flatnonzero(~split.support)
    sizes = [np.bincount(split.codes[r], minlength=len(split.classes)) for r in (support, query)]
    if lacking := split.classes[np.minimum(*sizes) == 0].tolist():
        raise InputError(f"The classes {listed(lacking)} lack supports or queries. Mark some.")
    # Shuffled, as their order in the file would give their labels away.
    query = query[shuffled(len(query), random_bits(0))]
    return support[np.argsort(split.codes[support], kind="stable")], query


def score_given_problem(split: Split, pipeline: Pipeline) -> dict[str, Any]:
    """All classes at once."""
    support, query = given_problem(split)
    shots, true = shots_of(split.codes[support]), split.codes[query]
    with pipeline.device.working() if pipeline.device else nullcontext():
        predicted = pipeline.problem_scores(support, split.codes[support], query).argmax(1)
    confusions = _Confusions(len(shots))
    confusions.add(true, predicted)
    return {
        "ways": len(shots),
        "shots": None,
        "queries": None,
        "asked": len(query),
        "balanced": len(set(shots_of(true))) == 1,
        "correct": np.array([(predicted == true).sum()]),
        "top_prototype_share": float(np.bincount(predicted).max() / len(query)),
        "confusions": confusions.table(),
        "supports": np.array(shots),
        "disjoint_correct": _NOTHING,
    }


class _Confusions:
    """How often each class was taken for each, in memory that the episodes don't add to."""

    def __init__(self, classes: int) -> None:
        self.classes = classes
        self.dense = np.zeros(classes**2, np.int64) if classes <= 2048 else None
        self.sparse: Counter[int] = Counter()

    def add(self, true: np.ndarray, predicted: np.ndarray) -> None:
        cells = (true * self.classes + predicted).ravel()
        if self.dense is not None:
            np.add.at(self.dense, cells, 1)
        else:
            self.sparse.update(cells.tolist())

    def table(self) -> np.ndarray:
        """(pairs, 3): the true class, the predicted class and the count."""
        if self.dense is not None:
            counts = self.dense[cells := np.flatnonzero(self.dense)]
        else:
            cells, counts = np.array(sorted(self.sparse.items())).T
        return np.column_stack([*np.divmod(cells, self.classes), counts])
