"""Choosing methods and parameters on validation episodes."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...common.errors import InputError
from ...common.progress import track
from ..methods.classifiers import CLASSIFIERS, DEFAULT_CLASSIFIER
from ..methods.kinds import Classifier, Norm, Step, Unsuitable
from ..methods.norms import NORMS
from ..methods.parsing import parse_classifiers, parse_norms
from ..methods.pipeline import Fitter
from ..methods.spelling import Spelling, combinations
from ..tasks.sampling import Episodes
from .questions import Question, auto_of
from .scoring import count_correct

REVISION = 1  # raise it whenever the same inputs would give another choice
_CHECKPOINTS = (100, 200, 400, 800)  # episodes after which a candidate may be dropped
_DEVIATIONS = 3  # of the paired difference, by which it must then trail the best


class Picked(NamedTuple):
    question: Question  # with no list or `auto` left
    candidates: int


class _Race:
    """The candidates of one protocol. Each meets the same episodes as the best before it."""

    def __init__(self, fitter: Fitter, episodes: Episodes) -> None:
        self.fitter, self.episodes = fitter, episodes
        self.correct: dict[tuple[str, str], np.ndarray | None] = {}  # None if it couldn't run
        self.best: Question | None = None
        self.refusal: InputError | None = None

    def enter(self, candidate: Question, forgiving: bool) -> None:
        if _key(candidate) in self.correct:
            return
        self.correct[_key(candidate)] = None
        try:
            correct = self._run(candidate)
        except InputError as error:
            if not (forgiving or isinstance(error, Unsuitable)):
                raise
            self.refusal = self.refusal or error
            return
        self.correct[_key(candidate)] = correct
        if self.best is None or (len(correct) == len(self.episodes) and self.lead(candidate) > 0):
            self.best = candidate

    def _run(self, candidate: Question) -> np.ndarray:
        ways, shots, _ = self.episodes.protocol
        pipeline = self.fitter.pipeline(
            candidate.norm, candidate.classifier, (shots,) * ways, self.episodes.asked
        )
        best = self._best_correct
        correct = np.empty(0, np.int64)
        stops = [n for n in _CHECKPOINTS if best is not None and n < len(self.episodes)]
        for stop in [*stops, len(self.episodes)]:
            correct = np.append(correct, count_correct(pipeline, self.episodes, len(correct), stop))
            if best is not None:
                gaps = correct - best[:stop]
                if gaps.mean() + _DEVIATIONS * gaps.std() / math.sqrt(stop) < 0:
                    break
        return correct

    @property
    def _best_correct(self) -> np.ndarray | None:
        return self.correct[_key(self.best)] if self.best else None

    def lead(self, candidate: Question) -> float:
        """Over the best, on the episodes that the candidate ran."""
        ours, best = self.correct.get(_key(candidate)), self._best_correct
        if ours is None or best is None:
            return -math.inf
        return float((ours - best[: len(ours)]).mean())


def _key(candidate: Question) -> tuple[str, str]:
    return candidate.norm.definition, candidate.classifier.definition


def choose(fitter: Fitter, question: Question, protocols: Sequence[Episodes]) -> list[Picked]:
    """The best candidate for each protocol. They are chosen apart, but share what is fitted."""
    races = [_Race(fitter, episodes) for episodes in protocols]
    automatic = any(map(auto_of, question.parts.values()))

    def best_of(
        starts: Sequence[Question], candidates: Callable[[Question], Iterable[Question]]
    ) -> list[Question]:
        """For each race, the best of those that it makes from its start."""
        entries = [list(candidates(start)) for start in starts]
        keys = [set(map(_key, own)) for own in entries]
        every = {_key(candidate): candidate for own in entries for candidate in own}
        for key, candidate in track(every.items(), f"Tuning {question.name}", len(every)):
            for race, own in zip(races, keys, strict=True):
                if key in own:
                    race.enter(candidate, forgiving=automatic)
        return [max(own, key=race.lead) for race, own in zip(races, entries, strict=True)]

    def tune(starts: list[Question], parts: Sequence[str]) -> list[Question]:
        for part in parts:
            stages = max(len(start.parts[part].grids()) for start in starts)
            for stage in range(stages):
                starts = best_of(starts, lambda s, p=part, i=stage: _stage(s, p, i))  # type: ignore[misc]
        return starts

    def everywhere(candidates: list[Question]) -> list[Question]:
        return best_of([question] * len(races), lambda _: candidates)

    if not automatic:
        listed = _listed(question)
        grids = any(question.parts[part].grids() for part in question.tuned)
        tune(
            everywhere(listed) if len(listed) > 1 or not grids else listed * len(races),
            question.tuned,
        )
    else:
        families = _families(question, fitter)
        everywhere(sorted((c for f in families for c in f), key=lambda c: c.norm.name))
        for family in families:
            tune(everywhere(family), question.tuned[::-1])
        if auto_of(question.norm) and all(race.best for race in races):
            # The best normalization may be another, now that the classifier is tuned.
            quick = [
                norm
                for norm in pool(question.norm, "norm")
                if not _is_slow(norm) and fitter.classifier_for(norm, norm) is norm
            ]
            winners = [race.best or question for race in races]
            tune(best_of(winners, lambda w: [w, *(replace(w, norm=n) for n in quick)]), ["norm"])
    picked = []
    for race in races:
        if race.best is None:
            raise race.refusal or Unsuitable(f"No candidate for {question.name} can be run.")
        ran = sum(correct is not None for correct in race.correct.values())
        picked.append(Picked(race.best, ran))
    return picked


def _stage(start: Question, part: str, stage: int) -> list[Question]:
    choice = start.parts[part]
    grids = choice.grids()
    if stage >= len(grids):
        return [start]
    return [_with(start, {part: choice.using(values)}) for values in combinations(grids[stage])]


def _with(question: Question, parts: Mapping[str, Spelling]) -> Question:
    return Question(**question.parts | dict(parts), tuned=question.tuned)


def _listed(question: Question) -> list[Question]:
    """Every combination of the values that the user listed."""
    sweeps = {part: choice.sweep() for part, choice in question.parts.items()}
    return [_with(question, parts) for parts in combinations(sweeps)]


def pool(asked: Spelling, part: str) -> list[Spelling]:
    """What one part may be: all that `auto` allows, or else what was asked for."""
    auto = auto_of(asked)
    if auto is None:
        return asked.sweep()
    kinds = (NORMS if part == "norm" else CLASSIFIERS).items()
    spellings = [
        f"{name}+{kind.followed_by}" if issubclass(kind, Norm) and kind.followed_by else name
        for name, kind in kinds
        if issubclass(kind, Step) and (auto.transductive or not (kind.transductive or kind.slow))
    ]
    return (parse_norms if part == "norm" else parse_classifiers)(spellings) or []


def _is_slow(choice: Spelling) -> bool:
    return any(m.transductive or (isinstance(m, Step) and m.slow) for m in choice.methods)


def _families(question: Question, fitter: Fitter) -> list[list[Question]]:
    """The pairs that `auto` starts from, in groups of which only the best is tuned.

    A group is a classifier with its normalizations, or a slow normalization with its classifier.
    Where both parts are open, a slow method is tried only with its usual partner.
    """
    norms, rules = (pool(choice, part) for part, choice in question.parts.items())
    both = all(map(auto_of, question.parts.values()))
    quick = [norm for norm in norms if not _is_slow(norm)] if auto_of(question.norm) else norms
    families = []
    for rule in rules:
        [method] = rule.methods
        usual = both and _is_slow(rule) and isinstance(method, Classifier) and method.usual_norm
        groups = [parse_norms(usual) or [] if usual else quick]
        if not both or method.name == DEFAULT_CLASSIFIER:
            groups += [[norm] for norm in norms if norm not in quick]
        for group in groups:
            # A normalization that brings its own classifier is tried once, with the first.
            first = auto_of(question.classifier) and rule is rules[0]
            kept = [n for n in group if first or fitter.classifier_for(n, rule).kind == rule.kind]
            families.append([Question(norm, rule, question.tuned) for norm in kept])
    return [family for family in families if family]


def candidate_names(question: Question) -> list[str]:
    """What `auto` chooses among. A stored choice is outdated when this changes."""
    autos = [(part, choice) for part, choice in question.parts.items() if auto_of(choice)]
    return [entry.definition for part, choice in autos for entry in pool(choice, part)]
