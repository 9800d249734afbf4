"""Which candidates `evaluate` gives the tuner, and in which order, under --tune and for `auto`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from ...common.errors import InputError
from ...common.progress import track
from ..methods.base import Needs, Unsuitable
from ..methods.classifiers import DEFAULT_CLASSIFIER
from ..methods.fitter import Fitter
from ..methods.kinds import EpisodeNorm, Step
from ..methods.method_pair import MethodPair
from ..methods.spelling import Spelling
from ..methods.usual_norms import usual_norm
from ..scoring import score
from ..tasks.protocol import Protocol
from ..tuning import Tuner

Scorer = Callable[[MethodPair], np.ndarray | Iterable[np.ndarray]]
_Candidates = Sequence[Sequence[MethodPair]]  # each protocol's own

_CHECKPOINTS = (100, 200, 400, 800)  # the tasks after which the tuner may drop a candidate
_MOST_DIMENSIONS_TO_REFIT = 1024  # above this, `auto` fits PLDA under few normalizations


def choose(
    asked: MethodPair, protocols: Sequence[Protocol], fitter: Fitter
) -> list[Tuner[MethodPair]]:
    """Settle the pair's open parts on each protocol, and return their tuners with the winners."""
    scorers = [partial(_correct_by_checkpoint, protocol=p, fitter=fitter) for p in protocols]
    return _choose(asked, scorers, fitter)


def choose_by(asked: MethodPair, marks: Scorer, fitter: Fitter) -> Tuner[MethodPair]:
    """Settle the pair's open parts by the caller's own marks."""
    [tuner] = _choose(asked, [marks], fitter)
    return tuner


def _choose(
    asked: MethodPair, scorers: Sequence[Scorer], fitter: Fitter
) -> list[Tuner[MethodPair]]:
    tuners = _SideBySide(asked, scorers)
    if asked.has_auto:
        _try_all_methods(asked, tuners, fitter)
    else:
        _try_lists_and_grids(asked, tuners)
    return tuners.tuners


class _SideBySide:
    """A tuner for each protocol. They choose apart, but all score a candidate while it is fitted.

    Every list that its methods take or return has an item for each protocol.
    """

    def __init__(self, asked: MethodPair, scorers: Sequence[Scorer]) -> None:
        self.title = f"Tuning {asked.name}"
        self.tuners = [
            Tuner(
                scorer,
                key=lambda pair: pair.definition,
                # The user didn't name `auto`'s candidates, so no fault of one is theirs.
                passed_over=InputError if asked.has_auto else Unsuitable,
            )
            for scorer in scorers
        ]

    def best_of_each(self, candidates: _Candidates) -> list[MethodPair]:
        """The best of each protocol's own candidates, or its first if none can be run."""
        wanted = [{pair.definition for pair in own} for own in candidates]
        every = {pair.definition: pair for own in candidates for pair in own}
        for definition, pair in track(every.items(), self.title, len(every)):
            for tuner, definitions in zip(self.tuners, wanted, strict=True):
                if definition in definitions:
                    tuner.enter(pair)
        return self._leaders(candidates)

    def best_of(self, candidates: Sequence[MethodPair]) -> list[MethodPair]:
        """For each protocol, the best of the same candidates."""
        return self.best_of_each([candidates for _ in self.tuners])

    def best_of_families(self, families: Sequence[_Candidates]) -> list[list[MethodPair]]:
        """`best_of_each` for several families, in an order that applies each normalization once.

        Normalizations within tasks cost the most for each task. They come last, when there is a
        strong leader against which they can be dropped early.
        """
        entries = [
            (pair, tuner)
            for family in families
            for own, tuner in zip(family, self.tuners, strict=True)
            for pair in own
        ]
        entries.sort(key=lambda entry: (_is_within_tasks(entry[0].norm), entry[0].norm.name))
        for pair, tuner in track(entries, self.title, len(entries)):
            tuner.enter(pair)
        return [self._leaders(family) for family in families]

    def tune(self, starts: list[MethodPair], parts: Sequence[str]) -> None:
        """Go through these parts' grids, each stage from the best of the stage before it."""
        for part, stage in _stages(starts, parts):
            starts = self.best_of_each([start.variants(part, stage) for start in starts])

    def tune_families(self, families: list[list[MethodPair]], parts: Sequence[str]) -> None:
        """`tune` from the starts of several families, which go through each stage together."""
        for part, stage in _stages([start for starts in families for start in starts], parts):
            families = self.best_of_families(
                [[start.variants(part, stage) for start in starts] for starts in families]
            )

    def _leaders(self, candidates: _Candidates) -> list[MethodPair]:
        return [
            max(own, key=tuner.lead) for tuner, own in zip(self.tuners, candidates, strict=True)
        ]


def _stages(starts: Sequence[MethodPair], parts: Sequence[str]) -> Iterator[tuple[str, int]]:
    """Each part with the number of each of its grids' stages."""
    for part in parts:
        for stage in range(max((len(start.parts[part].grids()) for start in starts), default=0)):
            yield part, stage


def _correct_by_checkpoint(
    pair: MethodPair, protocol: Protocol, fitter: Fitter
) -> Iterator[np.ndarray]:
    """The number of right answers in each task, from one checkpoint to the next."""
    checkpoints = [number for number in _CHECKPOINTS if number < len(protocol)]
    for start, stop in pairwise([0, *checkpoints, len(protocol)]):
        outcomes = score(pair, protocol, fitter, range(start, stop))
        yield np.concatenate([outcome.correct for outcome in outcomes])


def _try_lists_and_grids(asked: MethodPair, tuners: _SideBySide) -> None:
    """Every combination of the listed values, and then each part's grids."""
    listed = asked.sweep()
    has_grids = any(asked.parts[part].grids() for part in asked.tuned)
    if len(listed) == 1 and has_grids:
        starts = [listed[0] for _ in tuners.tuners]  # only the grids' values are candidates
    else:
        starts = tuners.best_of(listed)
    tuners.tune(starts, asked.tuned)


def _try_all_methods(asked: MethodPair, tuners: _SideBySide, fitter: Fitter) -> None:
    """Find each family's best pair and tune it, then retry the normalizations with the winner.

    A classifier that is costly to fit comes last, and meets only its usual normalization and the
    winner's.
    """
    classifiers = asked.alternatives("classifier")
    costly = [classifier for classifier in classifiers if _is_costly(classifier, asked, fitter)]
    families = [family for family in _families(asked, fitter) if family[0].classifier not in costly]
    starts = tuners.best_of_families([[family for _ in tuners.tuners] for family in families])
    tuners.tune_families(starts, asked.tuned[::-1])
    if not asked.norm.auto or not all(tuner.tried for tuner in tuners.tuners):
        return

    norms = [
        norm
        for norm in asked.alternatives("norm")
        if not _is_slow(norm) and not fitter.own_classifier(norm)
    ]
    winners = [tuner.winner for tuner in tuners.tuners]
    retries = [[winner, *(replace(winner, norm=norm) for norm in norms)] for winner in winners]
    tuners.tune(tuners.best_of_each(retries), ["norm"])

    best_norms = [tuner.winner.norm for tuner in tuners.tuners]
    for classifier in costly:
        usual = replace(asked, norm=usual_norm(classifier, fitter), classifier=classifier)
        partners = [
            [usual] if fitter.own_classifier(norm) else [usual, replace(usual, norm=norm)]
            for norm in best_norms
        ]
        tuners.tune(tuners.best_of_each(partners), ["classifier"])


def _is_costly(classifier: Spelling, asked: MethodPair, fitter: Fitter) -> bool:
    """Whether `auto` would spend most of its time on fitting it, at D³ for each normalization."""
    [method] = classifier.methods
    both_are_open = bool(asked.norm.auto and asked.classifier.auto)
    is_wide = fitter.features.shape[1] > _MOST_DIMENSIONS_TO_REFIT
    return both_are_open and is_wide and Needs.LABELS in method.needs


def _families(asked: MethodPair, fitter: Fitter) -> list[list[MethodPair]]:
    """The pairs that `auto` starts from, in groups of which only the best is tuned."""
    classifiers = asked.alternatives("classifier")
    families = []
    for classifier in classifiers:
        # A normalization that brings its own classifier is tried once, in place of the first.
        may_be_replaced = asked.classifier.auto and classifier is classifiers[0]
        for norms in _norm_groups(asked, classifier, fitter):
            family = [
                replace(asked, norm=norm, classifier=classifier)
                for norm in norms
                if may_be_replaced
                or fitter.classifier_for(norm, classifier).kind == classifier.kind
            ]
            if family:
                families.append(family)
    return families


def _norm_groups(asked: MethodPair, classifier: Spelling, fitter: Fitter) -> list[list[Spelling]]:
    """A classifier's normalizations: the quick ones as one group, and each slow one by itself.

    Where both parts are open, a slow method is tried only with its usual partner.
    """
    norms = asked.alternatives("norm")
    if not asked.norm.auto:
        return [norms]
    quick = [norm for norm in norms if not _is_slow(norm)]
    slow = [[norm] for norm in norms if _is_slow(norm)]
    [method] = classifier.methods
    if not asked.classifier.auto or method.name == DEFAULT_CLASSIFIER:
        return [quick, *slow]
    if _is_slow(classifier):
        return [[usual_norm(classifier, fitter)]]
    return [quick]


def _is_slow(spelling: Spelling) -> bool:
    return any(
        method.transductive or (isinstance(method, Step) and method.slow)
        for method in spelling.methods
    )


def _is_within_tasks(norm: Spelling) -> bool:
    return any(isinstance(method, EpisodeNorm) for method in norm.methods)
