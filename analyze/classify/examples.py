"""The labelled examples, and the scores that a method gives to queries and to the examples."""

import gc
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...common.progress import track
from ...data.features.class_text import ClassText
from ...data.features.featureset import Split, row_blocks
from ..methods.base import Unsuitable
from ..methods.fitter import Fitter
from ..methods.method_pair import MethodPair
from ..methods.training_set import TrainingSet
from ..scoring import score
from ..tasks.folds import Folds
from ..tasks.new_queries import NewQueries
from ..tasks.protocol import Protocol
from .likeness import closest
from .scenes import Likeness, by_time, joined

MOST_ALONE = 300  # examples that are left out scene by scene, as the cost grows with their cube
_MOST_IN_30_FOLDS = 3000  # examples; more are left out in 10 folds
_TRANSDUCTIVE_FOLDS = 5  # as such a method needs several queries at a time
_NEIGHBORS = 5
_SCORES_AT_ONCE = 1 << 22


class LeftOut(NamedTuple):
    """The scores of the examples, each from those that weren't left out with it."""

    rows: np.ndarray  # the examples that could be left out, as their class has other scenes
    scores: np.ndarray  # (rows, classes)
    folds: int | None  # None if they were left out one scene at a time


@dataclass(frozen=True, eq=False)
class Examples:
    """Examples of each class, in any numbers, with all else that methods may learn from."""

    split: Split
    training: TrainingSet
    text: ClassText | None = None  # each of its names is a class, whether or not it has examples
    grouping: str | None = None  # what --groups was given; with "none", nothing is guessed
    times: np.ndarray | None = None  # (n,) when each photo was taken, in seconds, or NaN
    groups: np.ndarray | None = None  # (n,) the scene that the user gave each, or None
    is_stored: bool = False  # a stored model runs as it was made, whatever `fit` would now refuse

    @cached_property
    def classes(self) -> np.ndarray:
        """The names of the classes. Those with examples come first, as `split.codes` counts."""
        if self.text is None:
            return self.split.classes
        with_examples = self.text.rows_of(self.split.classes)
        others = np.delete(self.text.names, with_examples[with_examples >= 0])
        return np.concatenate([self.split.classes, others])

    @cached_property
    def labels(self) -> np.ndarray:
        """`classes` in the labels' own type, so that a class given as 7 isn't answered with "7"."""
        if len(self.classes) > len(self.split.classes):
            return self.classes
        _, first_rows = np.unique(self.split.codes, return_index=True)
        return np.asarray(self.split.labels)[first_rows]

    @cached_property
    def fitter(self) -> Fitter:
        return self._fitter_of(self.split)

    @cached_property
    def neighbors(self) -> np.ndarray:
        """(n, k) the rows of each example's nearest others."""
        if len(self.split) < 2:
            return np.empty((len(self.split), 0), np.int64)
        return closest(self.split.features, k=min(_NEIGHBORS, len(self.split) - 1))

    @cached_property
    def copies(self) -> np.ndarray:
        """A number for each example, which it shares with its copies and near copies."""
        if len(self.split) < 2:
            return np.arange(len(self.split))
        return self._likeness.copies(self.neighbors)

    @cached_property
    def scenes(self) -> np.ndarray:
        """A number for each example, which it shares with those that are left out with it."""
        if self.grouping == "none" or len(self.split) < 2:
            return np.arange(len(self.split)) if self.groups is None else joined(self.groups)
        found = [] if self.grouping == "time" else [self._likeness.scenes()]
        if self.times is not None:
            found.append(by_time(self.times, self.split.codes))
        if self.groups is not None:  # where the user has said, nothing is guessed
            is_open = np.array([group is None for group in self.groups])
            found = [self.groups, *(np.where(is_open, guess, np.nan) for guess in found)]
        return joined(self.copies, *found)

    @property
    def can_be_tested(self) -> bool:
        """Whether some class has two scenes, so that one can be left out."""
        pairs = set(zip(self.split.codes.tolist(), self.scenes.tolist(), strict=True))
        return len(pairs) > len(self.split.classes)

    @cached_property
    def _likeness(self) -> Likeness:
        return Likeness(self.split.features, self.split.codes)

    def scores(self, pair: MethodPair, queries: Split) -> np.ndarray:
        """The scores (queries, classes) of new rows."""
        blocks = self.query_blocks(pair, len(queries))
        return np.concatenate([self.block_scores(pair, queries, block) for block in blocks])

    def query_blocks(self, pair: MethodPair, count: int) -> Iterator[slice]:
        """Divide the queries so that few scores are held at a time, if the method allows that."""
        width = max(len(self.classes), self.split.features.shape[1])
        blocks = list(row_blocks(count, width, _SCORES_AT_ONCE))
        if len(blocks) == 1 or pair.transductive or any(method.code for method in pair.methods):
            yield slice(0, count)
            return
        for block in track(blocks, "Labelling", len(blocks)):
            yield block
            gc.collect()  # a fitter's caches refer back to it, which would keep each block's rows

    def block_scores(self, pair: MethodPair, queries: Split, block: slice) -> np.ndarray:
        protocol = NewQueries(self.split, queries.features[block], len(self.classes))
        # This name tells how the rows are numbered, should a message name any.
        start = f" from number {block.start}" if block.start else ""
        norm = replace(pair.norm, label=f"{pair.norm.name} (supports, then queries{start})")
        fitter = self._fitter_of(protocol.split)
        return self._scores_by_row(replace(pair, norm=norm), protocol, fitter)[1]

    def left_out(self, pair: MethodPair, folds: int | None = None) -> LeftOut:
        """Cross-validate in that many folds, or by default scene by scene if examples are few."""
        if pair.transductive:
            folds = _TRANSDUCTIVE_FOLDS
        elif folds is None and len(self.split) > MOST_ALONE:
            folds = 30 if len(self.split) <= _MOST_IN_30_FOLDS else 10
        try:
            return self._left_out(pair, folds)
        except Unsuitable:
            sizes = np.bincount(self.split.codes)
            if sizes.min() < sizes.max():
                raise
            # A method that needs classes of one size can still lose one example of each.
            return self._left_out(pair, int(sizes[0]))

    def _left_out(self, pair: MethodPair, folds: int | None) -> LeftOut:
        protocol = Folds(self.split, self.scenes, folds, len(self.classes))
        rows, scores = self._scores_by_row(pair, protocol, self.fitter)
        return LeftOut(rows, scores, folds)

    def _fitter_of(self, rows: Split) -> Fitter:
        labelled = None if self.is_stored else self.split
        return Fitter(
            rows.features, self.training, labelled=labelled, text=self.text, classes=self.classes
        )

    def _scores_by_row(
        self, pair: MethodPair, protocol: Protocol, fitter: Fitter
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows that are queries of the protocol's tasks, in rising order, and their scores."""
        asked = [protocol.draw(range(n, n + 1)).query[0] for n in range(len(protocol))]
        rows = np.sort(np.concatenate(asked)) if asked else np.empty(0, np.int64)
        scores = np.empty((len(rows), len(self.classes)))
        for outcome in score(pair, protocol, fitter):
            scores[np.searchsorted(rows, outcome.task.query[0])] = outcome.scores
        return rows, scores
