"""A table of a report, the marks for its best cells, and its usual caption."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

from ....common.errors import listed
from ...results.grouping import grouped
from ...results.records import Accuracy, Record
from ...results.searches import Search
from ..cells import Cell, difference
from ..notes import caveat_notes, data_notes, protocols, tuning_notes
from ..results import Results
from ..sweeps import find_sweeps

TIE = "‡"  # the ZN paper has taken † for IEPT


@dataclass
class Row:
    labels: list[str]
    cells: dict[str, Cell]  # by column

    @property
    def records(self) -> list[Record]:
        return [record for cell in self.cells.values() for record in cell.records]


@dataclass
class Table:
    name: str  # of its files
    title: str
    label_heads: list[str]
    columns: list[str] = field(default_factory=list)
    sections: dict[str, list[Row]] = field(default_factory=dict)  # by heading, which may be empty
    notes: list[str] = field(default_factory=list)

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.sections.values() for row in rows]

    @property
    def filled_columns(self) -> list[str]:
        """The columns that any row has a cell in, in the order that they turn up."""
        return list(dict.fromkeys(column for row in self.rows for column in row.cells))

    @property
    def headings(self) -> list[str]:
        return [*self.label_heads, *map(heading_of, self.columns)]

    @property
    def caption(self) -> str:
        return " ".join([self.title, *dict.fromkeys(self.notes)])


def heading_of(column: str) -> str:
    """The paper's figure and a difference follow our own, so their headings needn't repeat it."""
    if column.endswith(" paper"):
        return "paper"
    if column.endswith(" Δ") or column.startswith("Δ "):
        return "Δ"
    return column


def mark_best(rows: list[Row], column: str) -> None:
    """The highest accuracy, or the lowest skewness. Transductive cells compete among themselves."""
    cells = [row.cells[column] for row in rows if column in row.cells]
    cells = [cell for cell in cells if cell.records and not math.isnan(cell.value)]
    for rivals in grouped(cells, lambda cell: cell.records[0].transductive).values():
        if len(rivals) == 1:
            continue
        pick = min if isinstance(rivals[0].records[0], Search) else max
        best = pick(rivals, key=lambda cell: cell.value)
        for cell in rivals:
            gap = difference(cell, best)
            cell.best = cell.value == best.value
            cell.tied = not cell.best and abs(gap.value) <= gap.interval


def standard_notes(table: Table, results: Results) -> list[str]:
    """The protocol, what the intervals cover, and what to know about the rows."""
    cells = [cell for row in table.rows for cell in row.cells.values() if cell.records]
    records = [record for cell in cells for record in cell.records]
    accuracy = [record for record in records if isinstance(record, Accuracy)]
    notes = []
    if accuracy:
        notes.append(f"Accuracy in % on {protocols(accuracy, results)}.")
    if sizes := sorted({record.n for record in records if isinstance(record, Search)}):
        points = " or ".join(f"{n:,}" for n in sizes)
        notes.append(f"Skewness of k-occurrence among n = {points} points.")
    notes += _notes_on_statistics(cells, results)
    notes += caveat_notes(records, results)
    notes += tuning_notes(accuracy, results)
    notes += [sweep.warning for sweep in find_sweeps(results, accuracy) if sweep.warning]
    notes += data_notes(records, results)
    return notes


def _notes_on_statistics(cells: list[Cell], results: Results) -> Iterator[str]:
    if any(not cell.is_pooled and not math.isnan(cell.interval) for cell in cells):
        yield (
            "For a single run, ± is a 95 % interval that covers only the drawing of episodes, not "
            "training or the choice of images."
        )
    if pooled := [cell for cell in cells if cell.is_pooled]:
        models = sorted({results.show(results.model(cell.records[0])) for cell in pooled})
        runs = " or ".join(map(str, sorted({len(cell.records) for cell in pooled})))
        yield (
            f"For {listed(models)}, figures are means of {runs} runs, and ± is Student's 95 % "
            "interval with the run (its training seed) as the unit."
        )
    if copies := {results.show(results.features(r)) for cell in cells for r in cell.copies}:
        yield f"Not counted, as another run has the same features: {listed(sorted(copies))}."
    if any(cell.best for cell in cells):
        yield "Bold is the best of its block and column."
    if any(cell.tied for cell in cells):
        yield f"{TIE}: the paired 95 % interval against the best includes zero."
