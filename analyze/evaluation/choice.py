"""The method that is run on a protocol's tasks, once tuning has settled it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from ..methods.fitter import Fitter
from ..methods.method_pair import MethodPair
from ..results.records import Chosen
from ..scoring import Outcome, score
from ..tasks.protocol import Protocol


@dataclass(frozen=True)
class Choice:
    """A pair with nothing left open, and the record's account of how it was chosen."""

    pair: MethodPair  # the commonest, where each task has its own
    chosen: Chosen | None = None
    val_labels: int = 0  # of the scored classes, which tuning read beyond a task's supports
    by_task: Sequence[MethodPair] = ()

    @property
    def pairs(self) -> list[MethodPair]:
        """Each pair that is run on some task, once."""
        return list({pair.definition: pair for pair in (self.pair, *self.by_task)}.values())

    def outcomes(self, protocol: Protocol, fitter: Fitter) -> Iterator[Outcome]:
        if not self.by_task:
            yield from score(self.pair, protocol, fitter)
        for _, alike in groupby(range(len(self.by_task)), lambda n: self.by_task[n].definition):
            numbers = list(alike)
            in_a_row = range(numbers[0], numbers[-1] + 1)
            yield from score(self.by_task[numbers[0]], protocol, fitter, in_a_row)


def as_run(asked: MethodPair, winner: MethodPair, fitter: Fitter) -> tuple[MethodPair, str]:
    """The winner with the classifier that will score, and what to type for the open parts."""
    classifier = fitter.classifier_for(winner.norm, winner.classifier)
    # A classifier that comes with its normalization has no spelling of its own.
    parts = asked.tuned if classifier is winner.classifier else ("norm",)
    spelling = "/".join(winner.parts[part].spelling for part in parts)
    return replace(winner, classifier=classifier), spelling
