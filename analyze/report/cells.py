"""A table's numbers: pooling of repeats, paired differences, and the marks for the best."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ...data.errors import listed
from ..numerics import occurrence
from ..numerics.intervals import normal_interval, student_interval, welch_interval
from ..results.pairing import can_pair
from ..results.records import Accuracy, Hubness, Record
from .results import Results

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


@dataclass
class Row:
    labels: list[str]
    cells: dict[str, Cell]


@dataclass
class Table:
    name: str
    title: str
    label_heads: list[str]
    columns: list[str]
    sections: dict[str, list[Row]]  # by heading, which may be empty
    notes: list[str] = field(default_factory=list)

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
    values = np.array([_value(record, per_class) for record in records])
    first, interval = records[0], student_interval(values)
    if len(records) == 1 and isinstance(first, Accuracy):
        interval = normal_interval(first.percentages)
    decimals = 3 if isinstance(first, Hubness) else 2
    return Cell(float(values.mean()), interval, decimals, records=records)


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
    """The highest accuracy, or the lowest skewness."""
    cells = [row.cells[column] for row in rows if column in row.cells]
    cells = [cell for cell in cells if not math.isnan(cell.value)]
    if len(cells) < 2:
        return
    sign = -1 if isinstance(cells[0].records[0], Hubness) else 1
    best = max(cells, key=lambda cell: sign * cell.value)
    for cell in cells:
        gap = difference(cell, best)
        cell.best = cell.value == best.value
        cell.tied = not cell.best and abs(gap.value) <= gap.interval


def protocol_text(record: Accuracy) -> str:
    if record.shots is None:
        return f"one {record.ways}-way problem with given supports and {record.asked:,} queries"
    seed = "" if record.seed is None else f" (seed {record.seed})"
    count = len(record.correct)
    return f"{count:,} {record.ways}-way episodes{seed} of {record.queries} queries a class"


def standard_notes(table: Table, results: Results) -> list[str]:
    """The protocol, what the intervals cover, and whatever a reader must know about the rows."""
    cells = [
        c
        for rows in table.sections.values()
        for row in rows
        for c in row.cells.values()
        if c.records
    ]
    records = [record for cell in cells for record in cell.records]
    accuracy = [record for record in records if isinstance(record, Accuracy)]
    notes = []
    if accuracy:
        tests = dict.fromkeys(
            f"{results.data_name(r)}, {r.split} split, {protocol_text(r)}" for r in accuracy
        )
        notes.append(f"Accuracy in % on {'; '.join(tests)}.")
    if sizes := sorted({len(r.neighbors) for r in records if isinstance(r, Hubness)}):
        notes.append(
            f"Skewness of k-occurrence among n = {' or '.join(f'{n:,}' for n in sizes)} points."
        )
    if any(len(cell.records) == 1 and not math.isnan(cell.interval) for cell in cells):
        notes.append(
            "For a single run, ± is a 95 % interval that covers only the drawing of episodes, not "
            "training or the choice of images."
        )
    if runs := sorted({len(cell.records) for cell in cells} - {1}):
        pooled = sorted({results.show(results.model(c.records[0])) for c in cells if c.records[1:]})
        notes.append(
            f"For {listed(pooled)}, figures are means of {' or '.join(map(str, runs))} runs, and ± "
            "is Student's 95 % interval with the run (its training seed) as the unit."
        )
    if any(cell.best for cell in cells):
        notes.append("Bold is the best of its block and column.")
    if any(cell.tied for cell in cells):
        notes.append(f"{TIE}: the paired 95 % interval against the best includes zero.")
    return notes + _warnings(records, results)


def _warnings(records: list[Record], results: Results) -> list[str]:
    notes = []
    if names := sorted({f"{r.features} with {r.norm}" for r in records if r.transductive}):
        notes.append(f"Transductive, as they use other test samples: {listed(names)}.")
    for record in records:
        if deviations := record.provenance.get("deviations"):
            notes.append(f"Not the standard {results.data_name(record)}: {'; '.join(deviations)}.")
        if isinstance(record, Accuracy) and record.dropped_classes:
            notes.append(
                f"At {record.shots} shots, {len(record.dropped_classes)} classes are left out."
            )
    unknown = sorted({results.show(r.features) for r in records if not r.provenance.get("images")})
    if unknown and len({record.features for record in records}) > 1:
        notes.append(
            f"The images of {listed(unknown)} aren't recorded; files share a column where their "
            "labels match row for row."
        )
    return notes
