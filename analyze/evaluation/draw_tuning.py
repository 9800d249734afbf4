"""Tuning under train-test, where each draw chooses for itself, from labels that are counted."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...common.progress import track
from ...data.features.featureset import row_blocks
from ..methods.base import Unsuitable, reads_text
from ..methods.fitter import Fitter, settled
from ..methods.kinds import SharedWorkClassifier
from ..methods.method_pair import MethodPair
from ..methods.parsing import parse_classifiers, parse_norm
from ..results.records import Chosen
from ..scoring import score
from ..tasks.held_out import FEWEST_SHOTS_TO_FOLD, FurtherLabels, HeldOut
from ..tasks.train_test import TrainTest
from ..tuning import Tuner
from .choice import Choice, as_run
from .choosing import choose_by

# What `auto` keeps unless the labels speak clearly for another: the first that can be run.
_SAFE_CLASSIFIERS = "text_prior,whitened_cosine,centroid"
_SAFE_NORMS = ("l2+cs_l2", "none")  # after the classifier's usual one
_MOST_AT_ONCE = 1 << 24  # numbers, in a block of queries × supports or in the settings' rules


def choose_for_draws(
    asked: MethodPair,
    draws: TrainTest,
    further: FurtherLabels | None,
    whole: Fitter,
    seed: int,
) -> Choice:
    """Settle the pair's open parts for each draw, on `further` labels or else on its supports.

    `whole` is the fitter of all the protocol's rows.
    """
    shots = draws.shapes[0].shots[0]
    default = _default(asked, draws, whole)
    if further is None and shots < FEWEST_SHOTS_TO_FOLD:
        where = "nothing: too few supports, so the defaults were kept"
        default, spelling = as_run(asked, default, whole)
        return Choice(default, Chosen(spelling=spelling, where=where, candidates=1))

    winners = []
    most_tried = 0
    for number in track(range(len(draws)), f"Tuning {asked.name}", len(draws)):
        supports = draws.train.subset(draws.supports_of(range(number, number + 1)).ravel())
        if further:
            tasks = HeldOut.beside(supports, shots, further.of_draw(number, seed))
        else:
            tasks = HeldOut.folds(supports, shots)
        fitter = whole.for_rows(tasks.split)
        tuner = choose_by(asked, _Marks(asked, tasks, fitter).of, fitter)
        winner = tuner.winner
        # On further labels the best setting wins outright, as in the published methods.
        if further is None or asked.has_auto:
            winner = _unless_by_luck(tuner, default, asked)
        winners.append(winner)
        most_tried = max(most_tried, tuner.tried)

    [(definition, votes)] = Counter(winner.definition for winner in winners).most_common(1)
    commonest = next(winner for winner in winners if winner.definition == definition)
    commonest, spelling = as_run(asked, commonest, whole)
    chosen = Chosen(
        spelling=spelling,
        where=f"{further.count:,} {further.split_name} rows" if further else "the supports",
        candidates=most_tried,
        share=votes / len(winners),
    )
    return Choice(commonest, chosen, val_labels=further.count if further else 0, by_task=winners)


def _unless_by_luck(tuner: Tuner[MethodPair], default: MethodPair, asked: MethodPair) -> MethodPair:
    """The tuner's winner if it leads the default clearly, and otherwise the default.

    Of `auto`'s two hundred candidates, some lead by a standard error through luck. That costs
    accuracy where the default knows the class names, so there the lead must be twice as large.
    """
    if not tuner.enter(default):  # it can't be run on the held-out tasks
        return tuner.winner
    errors = 2 if asked.classifier.auto and reads_text(default.methods) else 1
    return tuner.winner if tuner.clearly_leads(tuner.winner, default, errors) else default


def _default(asked: MethodPair, draws: TrainTest, fitter: Fitter) -> MethodPair:
    """The pair to run where the labels give no reason for another."""
    refusals = []
    for pair in _possible_defaults(asked):
        try:
            fitter.check(pair.norm, pair.classifier)
            settled(pair.methods, draws.shapes[0])
        except Unsuitable as refusal:
            refusals.append(refusal)
        else:
            return pair
    raise refusals[0]


def _possible_defaults(asked: MethodPair) -> Iterator[MethodPair]:
    classifiers = asked.classifier.sweep()
    if asked.classifier.auto:
        classifiers = parse_classifiers(_SAFE_CLASSIFIERS)
    for classifier in classifiers:
        norms = asked.norm.sweep()
        if asked.norm.auto:
            usual = getattr(classifier.methods[0], "usual_norm", "none")
            norms = [parse_norm(name) for name in (usual, *_SAFE_NORMS)]
        for norm in norms:
            yield replace(asked, norm=norm, classifier=classifier)


class _Marks:
    """Which held-out rows a candidate gets right."""

    def __init__(self, asked: MethodPair, tasks: HeldOut, fitter: Fitter) -> None:
        self._asked = asked
        self._tasks = tasks
        self._fitter = fitter
        self._known: dict[str, np.ndarray] = {}  # by the candidates' definitions

    def of(self, pair: MethodPair) -> np.ndarray:
        """1 or 0 for each held-out row, in the order of the rows."""
        if pair.definition not in self._known:
            self._mark_together(self._sharing_work_with(pair))
        if pair.definition in self._known:
            return self._known[pair.definition]
        outcomes = list(score(pair, self._tasks, self._fitter))
        rows = np.concatenate([outcome.task.query for outcome in outcomes])
        is_right = np.concatenate([outcome.predictions == outcome.answers for outcome in outcomes])
        return _by_row(is_right, rows)

    def _sharing_work_with(self, pair: MethodPair) -> list[MethodPair]:
        """The settings of its list or grid, which the tuner is about to ask for too."""
        shares_work = isinstance(pair.classifier.methods[0], SharedWorkClassifier)
        if not shares_work or "classifier" not in self._asked.tuned:
            return []
        if self._asked.classifier.lists and not self._asked.classifier.auto:
            found = [replace(pair, classifier=c) for c in self._asked.classifier.sweep()]
        else:
            found = pair.variants("classifier", 0)
        return found if any(other.definition == pair.definition for other in found) else []

    def _mark_together(self, pairs: list[MethodPair]) -> None:
        shape = self._tasks.shapes[0]
        pairs = sorted(pairs, key=lambda pair: pair.definition)  # so by the first parameter
        for some in row_blocks(len(pairs), shape.supports * shape.ways, 2 * _MOST_AT_ONCE):
            marks = [self._right_answers(pairs[some], task) for task in range(len(self._tasks))]
            rows = self._tasks.draw(range(len(self._tasks))).query
            for pair, is_right in zip(pairs[some], np.stack(marks, axis=1), strict=True):
                self._known[pair.definition] = _by_row(is_right, rows)

    def _right_answers(self, pairs: list[MethodPair], number: int) -> np.ndarray:
        """(pairs, queries): whether each of the pairs is right on each query of one task."""
        task = self._tasks.in_drawn_order(range(number, number + 1))
        pipeline = self._fitter.pipeline(pairs[0], task.shape)
        variants = settled([pair.classifier.methods[0] for pair in pairs], task.shape)
        rules = variants[0].learn_each(variants, pipeline.batch(task, in_float32=True))
        [classes] = self._tasks.classes_of_ways(task)
        is_right = np.empty((len(pairs), task.shape.queries), bool)
        for block in row_blocks(task.shape.queries, task.shape.supports, _MOST_AT_ONCE // 16):
            part = replace(task, query=task.query[:, block])
            [answers] = self._tasks.answers(part)
            for position, [scores] in enumerate(rules(pipeline.batch(part, in_float32=True).query)):
                is_right[position, block] = classes[scores.argmax(1)] == answers
        return is_right


def _by_row(is_right: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return is_right.ravel()[np.argsort(rows, axis=None)].astype(np.float32)
