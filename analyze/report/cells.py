"""A table's numbers: pooling of repeats, paired differences, and the marks for the best."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np

from ..nearest import occurrence
from ..results.identity import answer, grouped
from ..results.intervals import normal_interval, student_interval, welch_interval
from ..results.pairing import can_pair
from ..results.records import Accuracy, Hubness, Record
from .results import Results

K = TypeVar("K", bound=Hashable)

TIE = "‡"  # the ZN paper has taken † for IEPT


@dataclass
class Cell:
    value: float
    interval: float = math.nan
    decimals: int = 2
    signed: bool = False
    best: bool = False
    tied: bool = False
    records: Sequence[Record] = ()
    copies: Sequence[Record] = ()  # runs that equal another, and so were not counted

    @property
    def first(self) -> Accuracy:
        """Of a cell of accuracies."""
        record = self.records[0]
        assert isinstance(record, Accuracy)
        return record


@dataclass
class Row:
    labels: list[str]
    cells: dict[str, Cell]

    @property
    def records(self) -> list[Record]:
        return [record for cell in self.cells.values() for record in cell.records]


@dataclass
class Table:
    name: str
    title: str
    label_heads: list[str]
    columns: list[str]
    sections: dict[str, list[Row]]  # by heading, which may be empty
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.sections.values() for row in rows]

    @property
    def caption(self) -> str:
        return " ".join([self.title, *dict.fromkeys(self.notes)])


def _value(record: Record, per_class: bool = False) -> float:
    if isinstance(record, Hubness):
        return occurrence.skewness(occurrence.k_occurrence(record.neighbors))
    assert isinstance(record, Accuracy)
    return float(
        (100 * np.divide(*record.class_totals()) if per_class else record.percentages).mean()
    )


def make_cell(records: Sequence[Record], per_class: bool = False) -> Cell:
    """With several runs, the run is the unit; with one, the episode is."""
    alike = grouped(records, lambda r: (r.content, answer(r)) if records[1:] else None).values()
    records, copies = [same[0] for same in alike], [r for same in alike for r in same[1:]]
    values = np.array([_value(record, per_class) for record in records])
    first, interval = records[0], student_interval(values)
    if len(records) == 1 and isinstance(first, Accuracy):
        interval = normal_interval(first.percentages)
    decimals = 3 if isinstance(first, Hubness) else 2
    return Cell(float(values.mean()), interval, decimals, records=records, copies=copies)


def difference(a: Cell, b: Cell) -> Cell:
    """a − b. Its interval is paired over episodes or runs where it can be, and is NaN otherwise."""
    interval = math.nan
    first, second = a.records[0], b.records[0]
    if len(a.records) == len(b.records) == 1:
        if isinstance(first, Accuracy) and isinstance(second, Accuracy) and can_pair(first, second):
            interval = normal_interval(first.percentages - second.percentages)
    elif min(len(a.records), len(b.records)) > 1 and getattr(first, "shots", 1) is not None:
        # Runs pair up if they are the same file, or else if they have the same seed.
        ours, theirs = ({r.features: _value(r) for r in cell.records} for cell in (a, b))
        if ours.keys() != theirs.keys() and all(
            "seed" in r.training for r in (*a.records, *b.records)
        ):
            seeded = [{str(r.training["seed"]): _value(r) for r in cell.records} for cell in (a, b)]
            if (len(seeded[0]), len(seeded[1])) == (len(ours), len(theirs)):
                ours, theirs = seeded
        if ours.keys() == theirs.keys():
            interval = student_interval(np.array([ours[run] - theirs[run] for run in ours]))
        else:
            interval = welch_interval(np.array([*ours.values()]), np.array([*theirs.values()]))
    return Cell(a.value - b.value, interval, a.decimals, signed=True)


def mark_best(rows: list[Row], column: str) -> None:
    """The highest accuracy, or the lowest skewness. Transductive cells compete among themselves."""
    cells = [row.cells[column] for row in rows if column in row.cells]
    cells = [cell for cell in cells if cell.records and not math.isnan(cell.value)]
    for rivals in grouped(cells, lambda cell: cell.records[0].transductive).values():
        sign = -1 if isinstance(rivals[0].records[0], Hubness) else 1
        best = max(rivals, key=lambda cell: sign * cell.value)
        for cell in rivals if rivals[1:] else ():
            gap = difference(cell, best)
            cell.best = cell.value == best.value
            cell.tied = not cell.best and abs(gap.value) <= gap.interval


def on_validation(cells: Mapping[K, Cell], results: Results) -> dict[K, Cell]:
    """The same methods on the validation split, by the one protocol that has the most of them.

    Its number of episodes and its seed may be others.
    """

    def task(r: Accuracy) -> tuple[object, ...]:
        return r.shots and r.ways, r.shots, r.dirichlet

    checks = grouped(
        (r for r in results.accuracy if r.split == "val"), lambda r: (r.features, task(r))
    )
    matches = [
        (option, other)
        for option, cell in cells.items()
        for run in cell.records
        if isinstance(run, Accuracy)
        for other in results.counterparts(run, checks.get((run.features, task(run)), []))
    ]
    trials = grouped(matches, lambda match: (len(match[1].correct), match[1].episodes_key))
    options = [grouped(trials[key], lambda match: match[0]) for key in sorted(trials, reverse=True)]
    fullest = max(options, key=len, default={})
    return {option: make_cell([r for _, r in runs]) for option, runs in fullest.items()}
