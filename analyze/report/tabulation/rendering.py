"""A table as Markdown, or as a DataFrame."""

import math
import re
from typing import Any

import pandas as pd

from ...results.records import Accuracy
from ..cells import TIE, Cell
from .table import Row, Table


def markdown_text(text: str) -> str:
    """Any text on one line, such that Markdown prints it as it is."""
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(text.split()))


def to_markdown(table: Table) -> str:
    lines = [
        [markdown_text(heading) for heading in (*table.label_heads, *table.columns)],
        [":--"] * len(table.label_heads) + ["--:"] * len(table.columns),
    ]
    for heading, rows in table.blocks():
        if heading:
            lines.append([f"*{markdown_text(heading)}*"] + [""] * (len(lines[0]) - 1))
        for row in rows:
            first, *others = map(markdown_text, row.labels)
            numbers = [_markdown_cell(row.cells.get(column)) for column in table.columns]
            lines.append([first + _raised(row.letters), *others, *numbers])
    grid = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    paragraphs = [markdown_text(table.caption), markdown_text(table.note_text)]
    paragraphs += [f"{_raised([a])} {markdown_text(note)}" for a, note in table.footnotes.items()]
    return grid + "".join(f"\n{paragraph}\n" for paragraph in paragraphs if paragraph)


def _raised(letters: list[str]) -> str:
    return f"<sup>{','.join(letters)}</sup>" if letters else ""


def _markdown_cell(cell: Cell | None) -> str:
    if cell is None:
        return ""
    text = f"**{cell.text}**" if cell.best else cell.text
    return text + (TIE if cell.tied else "") + _raised(cell.letters)


def to_frame(table: Table) -> pd.DataFrame:
    """Each column's number, and beside it `ci95`, `runs`, `mark` and others where it has any."""
    lines = [
        {"block": heading or None} | _frame_line(table, row)
        for heading, rows in table.sections.items()
        for row in rows
    ]
    return pd.DataFrame(lines).dropna(axis="columns", how="all")


def _frame_line(table: Table, row: Row) -> dict[str, Any]:
    line: dict[str, Any] = dict(row.fields or zip(table.label_heads, row.labels, strict=True))
    parts = [part for record in row.records for part in record.caveats.transductive_parts]
    line["transductive_part"] = " and ".join(dict.fromkeys(parts)) or None
    for column in table.columns:
        cell = row.cells.get(column, Cell(math.nan))
        line[column] = cell.value
        line[f"{column} ci95"] = cell.interval
        line[f"{column} runs"] = len(cell.records) if cell.is_pooled else None
        line[f"{column} mark"] = _mark(cell)
        caveats = [mark.short for record in cell.records for mark in record.caveats.marks()]
        line[f"{column} caveats"] = "; ".join(dict.fromkeys(caveats)) or None
        if cell.records and isinstance(first := cell.records[0], Accuracy):
            line[f"{column} labels"] = first.labels
    return line


def _mark(cell: Cell) -> str | None:
    if cell.best:
        return "best"
    return "tied" if cell.tied else None
