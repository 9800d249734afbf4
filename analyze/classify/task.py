"""One task: examples of each class, in any numbers, and the rows to label."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...common.progress import track
from ...data.features.featureset import Split
from ..evaluation.questions import Question
from ..methods.kinds import Unsuitable
from ..methods.pipeline import Fitter, shots_of
from ..methods.training_set import TrainingSet
from ..tasks.sampling import random_bits, shuffled
from .likeness import copies

MOST_ALONE = 300  # examples that are left out one by one, as the cost grows with their cube
_FOLDS = 30  # beyond that
_TRANSDUCTIVE_FOLDS = 5  # such a method needs several queries at a time


class LeftOut(NamedTuple):
    rows: np.ndarray  # the examples that could be left out: their class has others
    scores: np.ndarray  # (rows, classes), each from the examples that were left in
    folds: int | None  # None if they were left out one at a time


@dataclass(frozen=True, eq=False)
class Task:
    examples: Split
    training: TrainingSet

    @cached_property
    def groups(self) -> np.ndarray:
        """Copies are left out together, or each would vouch for the other."""
        return copies(self.examples.features, self.examples.codes)

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(self.examples.features, self.training)

    def scores(self, question: Question, queries: np.ndarray) -> np.ndarray:
        """(M, classes)."""
        rows = np.concatenate([self.examples.features, queries])
        norm = replace(question.norm, label=f"{question.norm.name} (supports, then queries)")
        known, asked = np.split(np.arange(len(rows)), [len(self.examples)])
        return self._scores(Fitter(rows, self.training), replace(question, norm=norm), known, asked)

    def _scores(
        self, fitter: Fitter, question: Question, known: np.ndarray, asked: np.ndarray
    ) -> np.ndarray:
        codes = self.examples.codes[known]
        pipeline = fitter.pipeline(question.norm, question.classifier, shots_of(codes), len(asked))
        if not any(step.transductive or step.code for step in pipeline.steps):
            return pipeline.problem_scores(known, codes, asked)
        # The queries' order in a file tends to give their classes away.
        order = shuffled(len(asked), random_bits(0))
        return pipeline.problem_scores(known, codes, asked[order])[np.argsort(order)]

    def left_out(self, question: Question, folds: int | None = None) -> LeftOut:
        if is_transductive(question):
            folds = _TRANSDUCTIVE_FOLDS
        elif folds is None and len(self.examples) > MOST_ALONE:
            folds = _FOLDS
        try:
            return self._left_out(question, folds)
        except Unsuitable:
            sizes = set(shots_of(self.examples.codes))
            if len(sizes) > 1:
                raise
            # A method that needs classes of one size can lose one example of each.
            return self._left_out(question, sizes.pop())

    def _left_out(self, question: Question, folds: int | None) -> LeftOut:
        codes, groups = self.examples.codes, self.groups
        fold = groups
        if folds:  # dealt like cards, class after class
            _, first, members = np.unique(groups, return_index=True, return_inverse=True)
            fold = np.argsort(np.lexsort((first, codes[first])))[members] % folds
        scores = np.full((len(codes), codes.max() + 1), np.nan)
        numbers = np.unique(fold)
        for number in track(numbers, "Leaving examples out", len(numbers)):
            remaining = np.bincount(codes[fold != number], minlength=scores.shape[1])
            out = (fold == number) & (remaining[codes] > 0)
            if out.any():
                known, asked = np.flatnonzero(~out), np.flatnonzero(out)
                scores[out] = self._scores(self.fitter, question, known, asked)
        rows = np.flatnonzero(~np.isnan(scores[:, 0]))
        return LeftOut(rows, scores[rows], folds)


def is_transductive(question: Question) -> bool:
    return any(m.transductive for choice in question.parts.values() for m in choice.methods)
