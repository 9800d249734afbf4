"""A table as Markdown, or as a DataFrame."""

import math
import re
from typing import Any

import pandas as pd

from ..cells import Cell
from .table import TIE, Row, Table


def markdown_text(text: str) -> str:
    """Any text on one line, such that Markdown prints it as it is."""
    return re.sub(r"([\\`*_\[\]<>|$&~])", r"\\\1", " ".join(text.split()))


def to_markdown(table: Table) -> str:
    lines = [
        [markdown_text(heading) for heading in table.headings],
        [":--"] * len(table.label_heads) + ["--:"] * len(table.columns),
    ]
    for heading, rows in table.sections.items():
        if heading:
            lines.append([f"*{markdown_text(heading)}*"] + [""] * (len(table.headings) - 1))
        for row in rows:
            numbers = [_markdown_cell(row.cells.get(column)) for column in table.columns]
            lines.append([*map(markdown_text, row.labels), *numbers])
    grid = "".join(f"| {' | '.join(line)} |\n" for line in lines)
    return f"{grid}\n{markdown_text(table.caption)}\n"


def _markdown_cell(cell: Cell | None) -> str:
    if cell is None:
        return ""
    if cell.best:
        return f"**{cell.text}**"
    return cell.text + TIE if cell.tied else cell.text


def to_frame(table: Table) -> pd.DataFrame:
    """Each column's number, and beside it `ci95`, `runs` and `mark` where it has any."""
    lines = [
        {"block": heading or None} | _frame_line(table, row)
        for heading, rows in table.sections.items()
        for row in rows
    ]
    return pd.DataFrame(lines).dropna(axis="columns", how="all")


def _frame_line(table: Table, row: Row) -> dict[str, Any]:
    line: dict[str, Any] = dict(zip(table.label_heads, row.labels, strict=True))
    parts = [part for record in row.records for part in record.caveats.transductive_parts]
    line["transductive_part"] = " and ".join(dict.fromkeys(parts)) or None
    for column in table.columns:
        cell = row.cells.get(column, Cell(math.nan))
        line[column] = cell.value
        line[f"{column} ci95"] = cell.interval
        line[f"{column} runs"] = len(cell.records) if cell.is_pooled else None
        line[f"{column} mark"] = _mark(cell)
    return line


def _mark(cell: Cell) -> str | None:
    if cell.best:
        return "best"
    return "tied" if cell.tied else None
