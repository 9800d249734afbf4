"""The tuner, which chooses among candidates of any kind by the marks that they get.

The cases that are marked may be validation episodes, left-out examples or search queries. The
tuner knows neither them nor the candidates: its caller says what to try, and in which order.
"""

import math
from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

import numpy as np

from ..common.errors import InputError
from .methods.base import Unsuitable

Candidate = TypeVar("Candidate")

_STANDARD_ERRORS_TO_DROP = 3


class Tuner(Generic[Candidate]):
    """Scores each candidate once, and compares all of them on the same cases.

    `score` gives a candidate's marks: an array with one for each case, where higher is better. If
    scoring is slow, it can yield the array in parts. A candidate is then dropped after any part at
    which it trails the best so far by three standard errors.

    `key` is equal for candidates that are the same method. A candidate whose scoring raises
    `passed_over` is left out of the choice.
    """

    def __init__(
        self,
        score: Callable[[Candidate], np.ndarray | Iterable[np.ndarray]],
        key: Callable[[Candidate], Hashable],
        passed_over: type[InputError] = Unsuitable,
    ) -> None:
        self._score = score
        self._key = key
        self._passed_over = passed_over
        self._marks: dict[Hashable, np.ndarray] = {}
        self._refusals: dict[Hashable, InputError] = {}
        self._leader: Candidate | None = None

    @property
    def tried(self) -> int:
        """How many candidates have been scored, including those that were dropped early."""
        return len(self._marks)

    @property
    def winner(self) -> Candidate:
        """The best of all candidates so far. Of equals, it is the one that came first."""
        if self._leader is None:
            raise self._first_refusal()
        return self._leader

    def best(self, candidates: Iterable[Candidate], cautious: bool = False) -> Candidate:
        """Score these candidates, and return the best of them. The first wins a tie.

        If `cautious`, the first also stays unless the best leads it by more than a standard error.
        That suits few cases, on which some candidate is bound to lead by luck.
        """
        scored = [candidate for candidate in candidates if self.enter(candidate)]
        if not scored:
            raise self._first_refusal()
        first, best = scored[0], max(scored, key=self.lead)
        if cautious and not self.clearly_leads(best, first):
            return first
        return best

    def enter(self, candidate: Candidate) -> bool:
        """Score the candidate unless that has been done, and say whether it could be run."""
        key = self._key(candidate)
        if key in self._marks or key in self._refusals:
            return key in self._marks
        try:
            self._marks[key] = self._marks_until_dropped(candidate)
        except self._passed_over as refusal:
            self._refusals[key] = refusal
            return False
        if self._leader is None or self.lead(candidate) > 0:
            self._leader = candidate
        return True

    def lead(self, candidate: Candidate) -> float:
        """An entered candidate's mean mark less the winner's, on the cases that both have had."""
        marks = self._marks.get(self._key(candidate))
        if marks is None:
            return -math.inf
        return float(marks.sum() - self._winners_marks(len(marks)).sum()) / len(marks)

    def _winners_marks(self, cases: int) -> np.ndarray:
        return self._marks[self._key(self.winner)][:cases]

    def _marks_until_dropped(self, candidate: Candidate) -> np.ndarray:
        parts = self._score(candidate)
        if isinstance(parts, np.ndarray):
            return parts
        marks = np.empty(0)
        for part in parts:
            marks = np.append(marks, part)
            if self._leader is not None and self._is_hopeless(marks):
                break
        return marks

    def _is_hopeless(self, marks: np.ndarray) -> bool:
        gains = marks - self._winners_marks(len(marks))
        standard_error = gains.std() / math.sqrt(len(gains))
        return bool(gains.mean() + _STANDARD_ERRORS_TO_DROP * standard_error < 0)

    def clearly_leads(self, candidate: Candidate, rival: Candidate, errors: float = 1) -> bool:
        """Whether one entered candidate leads another by more than so many standard errors."""
        ours, theirs = self._marks[self._key(candidate)], self._marks[self._key(rival)]
        cases = min(len(ours), len(theirs))
        gains = ours[:cases] - theirs[:cases]
        standard_error = math.sqrt(gains @ gains)  # of their sum, were the two equally good
        # A gain on one case alone equals its standard error, and rounding mustn't decide that.
        return bool(gains.sum() > errors * standard_error * (1 + 1e-9))

    def _first_refusal(self) -> InputError:
        nothing_given = Unsuitable("No candidate can be run. Name another method.")
        return next(iter(self._refusals.values()), nothing_given)
