"""The numbers of a report: results pooled over their repeats, and paired differences."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from ..nearest import occurrence
from ..results.grouping import grouped
from ..results.intervals import student_interval, welch_interval
from ..results.pairing import can_pair
from ..results.records import Accuracy, Record
from ..results.searches import Search
from .results import Results

TIE = "‡"  # the ZN paper has taken † for IEPT

K = TypeVar("K", bound=Hashable)


@dataclass
class Cell:
    """One number, with the half-width of its 95 % interval and the results behind it."""

    value: float
    interval: float = math.nan
    decimals: int = 2
    signed: bool = False
    best: bool = False
    tied: bool = False  # with the best
    records: Sequence[Record] = ()
    copies: Sequence[Record] = ()  # runs that equal another, and so were not counted
    measure: str = "accuracy"  # which of an accuracy's measures it shows
    letters: list[str] = field(default_factory=list)  # of the notes on it

    @property
    def first(self) -> Accuracy:
        """The first run, in a cell of accuracies."""
        record = self.records[0]
        assert isinstance(record, Accuracy)
        return record

    @property
    def is_pooled(self) -> bool:
        return len(self.records) > 1

    @property
    def val_labels(self) -> int:
        """The most labels that any of its runs used beyond the supports."""
        return max((record.caveats.val_labels for record in self.records), default=0)

    @property
    def raised_marks(self) -> list[str]:
        return [TIE, *self.letters] if self.tied else self.letters

    @property
    def value_text(self) -> str:
        if math.isnan(self.value):
            return "undefined"
        sign = "+" if self.signed else ""
        return f"{self.value:{sign}z.{self.decimals}f}".replace("-", "−")

    @property
    def interval_text(self) -> str:
        return "" if math.isnan(self.interval) else f"± {self.interval:.{self.decimals}f}"

    @property
    def text(self) -> str:
        return f"{self.value_text} {self.interval_text}".strip()


def _value(record: Record, measure: str) -> float:
    """A measure of accuracy in percent, or a search's skewness."""
    if isinstance(record, Search):
        return occurrence.skewness(record.counts())
    assert isinstance(record, Accuracy)
    return float(record.measures()[measure].mean())


def make_cell(records: Sequence[Record], measure: str = "accuracy") -> Cell:
    """The mean of some runs. Its interval is over the runs, or over a single run's tasks."""
    alike = grouped(records, lambda record: (record.identity.content, record.outcome)).values()
    runs = [same[0] for same in alike]
    copies = [record for same in alike for record in same[1:]]
    values = np.array([_value(run, measure) for run in runs])
    if len(runs) == 1 and isinstance(runs[0], Accuracy):
        interval = student_interval(runs[0].measures()[measure])
    else:
        interval = student_interval(values)
    decimals = 3 if isinstance(runs[0], Search) else 2
    mean = float(values.mean())
    return Cell(mean, interval, decimals, records=runs, copies=copies, measure=measure)


def difference(a: Cell, b: Cell) -> Cell:
    """a − b. Its interval is paired over tasks or runs where it can be, and is NaN otherwise."""
    ours, theirs = a.records[0], b.records[0]
    interval = math.nan
    if a.is_pooled or b.is_pooled:
        is_single_task = isinstance(ours, Accuracy) and ours.tasks.has_given_supports
        if a.is_pooled and b.is_pooled and not is_single_task:
            interval = _interval_over_runs(a.records, b.records, a.measure)
    elif isinstance(ours, Accuracy) and isinstance(theirs, Accuracy) and can_pair(ours, theirs):
        interval = student_interval(ours.measures()[a.measure] - theirs.measures()[a.measure])
    return Cell(a.value - b.value, interval, a.decimals, signed=True)


def _interval_over_runs(a: Sequence[Record], b: Sequence[Record], measure: str) -> float:
    """Runs pair up if they are of the same file, or else if they have the same seed."""
    values = {record: _value(record, measure) for record in (*a, *b)}
    for run_of in (_file_of, _seed_of):
        ours = {run_of(record): values[record] for record in a}
        theirs = {run_of(record): values[record] for record in b}
        one_to_one = ours.keys() == theirs.keys() and len(ours) == len(a) == len(b)
        if one_to_one and None not in ours:
            return student_interval(np.array([ours[run] - theirs[run] for run in ours]))
    return welch_interval(np.array([values[r] for r in a]), np.array([values[r] for r in b]))


def _file_of(record: Record) -> Hashable:
    return record.features, record.identity.content


def _seed_of(record: Record) -> Hashable:
    return record.training.get("seed")


def on_validation(cells: Mapping[K, Cell], results: Results) -> dict[K, Cell]:
    """The same methods on the validation split, under the one protocol that has most of them.

    Its number of episodes and its seed may be others.
    """

    def setting(record: Accuracy) -> Hashable:
        tasks = record.tasks
        ways = tasks.ways if tasks.shots else None  # given supports cover each split's own classes
        return results.features(record), tasks.name, ways, tasks.shots, tasks.dirichlet

    validated = grouped((r for r in results.accuracy if r.split == "val"), setting)
    by_protocol: dict[tuple[int, str], dict[K, list[Accuracy]]] = {}
    for option, cell in cells.items():
        for run in cell.records:
            assert isinstance(run, Accuracy)
            for other in results.counterparts(run, validated.get(setting(run), [])):
                options = by_protocol.setdefault((other.tasks.count, other.tasks.key), {})
                options.setdefault(option, []).append(other)
    longest_first = [by_protocol[protocol] for protocol in sorted(by_protocol, reverse=True)]
    fullest = max(longest_first, key=len, default={})
    return {option: make_cell(runs) for option, runs in fullest.items()}
