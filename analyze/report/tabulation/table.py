"""A table of a report, and the marks for its best cells."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any, NamedTuple, Self

from ...results.grouping import grouped
from ...results.records import Record
from ...results.searches import Search
from ..cells import Cell, difference
from ..titles import joined

_OUR_WORDS = ("inductive", "transductive", "chosen on")


class Header(NamedTuple):
    """What stands above a column. Neighbours of one group share a heading above their own."""

    group: str
    text: str


@dataclass
class Row:
    labels: list[str]
    cells: dict[str, Cell]  # by column
    group: str = ""  # a heading within its block, such as its feature set
    fields: dict[str, Any] = field(default_factory=dict)  # for a DataFrame, if not the labels
    letters: list[str] = field(default_factory=list)  # of the notes on all of its cells

    @property
    def records(self) -> list[Record]:
        return [record for cell in self.cells.values() for record in cell.records]


@dataclass
class Table:
    name: str  # of its files
    title: str  # the caption's first sentence
    label_heads: list[str]
    columns: list[str] = field(default_factory=list)
    sections: dict[str, list[Row]] = field(default_factory=dict)  # by heading, which may be empty
    notes: list[str] = field(default_factory=list)  # sentences below the table
    protocol: str = ""  # the caption's second sentence
    headers: dict[str, Header] = field(default_factory=dict)  # by column, if not just its name
    footnotes: dict[str, str] = field(default_factory=dict)  # by their letters
    advice: list[str] = field(default_factory=list)  # for the author, so only on the page

    @property
    def rows(self) -> list[Row]:
        return [row for rows in self.sections.values() for row in rows]

    @property
    def records(self) -> list[Record]:
        return list(dict.fromkeys(record for row in self.rows for record in row.records))

    @property
    def filled_columns(self) -> list[str]:
        """The columns that any row has a cell in, in the order that they turn up."""
        return list(dict.fromkeys(column for row in self.rows for column in row.cells))

    @property
    def caption(self) -> str:
        return f"{self.title} {self.protocol}".strip()

    @property
    def note_text(self) -> str:
        return " ".join(dict.fromkeys(self.notes))

    def with_columns(self, columns: list[str]) -> Self:
        """A part of the table, without the rows that would be empty in it."""
        sections = {
            heading: [row for row in rows if not row.cells.keys().isdisjoint(columns)]
            for heading, rows in self.sections.items()
        }
        return replace(self, columns=columns, sections=sections)

    def blocks(self) -> Iterator[tuple[str, list[Row]]]:
        """The rows as they are printed, under each heading."""
        for section, rows in self.sections.items():
            headless_first = sorted(rows, key=lambda row: bool(row.group))
            for group, members in grouped(headless_first, lambda row: row.group).items():
                heading = joined(section, group)
                yield _capitalized(heading), members

    def header(self, column: str) -> Header:
        """By default a difference follows its own column, so it needn't repeat that name."""
        return self.headers.get(column) or Header("", "Δ" if column.startswith("Δ ") else column)

    def header_groups(self) -> list[tuple[str, list[str]]]:
        """The runs of neighbouring columns that share a group, whose heading may be empty."""
        runs = groupby(self.columns, lambda column: self.header(column).group)
        return [(group, list(columns)) for group, columns in runs]


def _capitalized(heading: str) -> str:
    """A heading that starts with a name keeps that name's case."""
    return heading[0].upper() + heading[1:] if heading.startswith(_OUR_WORDS) else heading


def mark_best(rows: list[Row], column: str) -> None:
    """Mark the highest accuracy or the lowest skewness, and those that can't be told from it."""
    cells = [row.cells[column] for row in rows if column in row.cells]
    cells = [cell for cell in cells if cell.records and not math.isnan(cell.value)]
    for same_kind in grouped(cells, lambda cell: cell.records[0].transductive).values():
        if len(same_kind) == 1:
            continue
        fewest_labels = min(cell.val_labels for cell in same_kind)
        rivals = [cell for cell in same_kind if cell.val_labels == fewest_labels]
        pick = min if isinstance(rivals[0].records[0], Search) else max
        best = pick(rivals, key=lambda cell: cell.value)
        for cell in rivals:
            gap = difference(cell, best)
            cell.best = cell.value == best.value
            cell.tied = not cell.best and abs(gap.value) <= gap.interval
