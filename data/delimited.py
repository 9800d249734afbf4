"""CSV as people save it, and CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections import Counter
from itertools import dropwhile, islice
from pathlib import Path
from typing import TYPE_CHECKING

from ..common.errors import InputError, reading
from ..common.resources import require_memory

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_CELL = 1 << 24  # characters; a cell may hold a whole vector
_SAMPLE = 50  # rows that decide the separator


def read_rows(path: Path, separators: str = "\t;,| ") -> list[list[str]]:
    """The cells as text, less empty rows, empty last columns and titles above the table.

    The first of the `separators` that cuts most rows is taken. Their order matters, as a comma
    may be a decimal mark.
    """
    with reading(path, "a CSV file"):
        require_memory(8 * path.stat().st_size, path)  # a Python string for each cell
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(
                f"{path} is neither UTF-8 text nor another kind of file that hubless reads. "
                "If it is a table, save it as 'CSV UTF-8'."
            ) from error
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        rows = _filled_rows(text, _separator(text, separators))
    if not rows:
        raise InputError(f"{path} is empty. Write it again.")
    return _without_titles(rows)


def _separator(text: str, separators: str) -> str:
    lines = [line for line in text.split("\n") if line.strip(separators + '"')]
    for separator in separators:
        sample = list(islice(csv.reader(lines, delimiter=separator), _SAMPLE))
        if 2 * sum(len(row) > 1 for row in sample) > len(sample):
            return separator
    return separators[0]


def _filled_rows(text: str, separator: str) -> list[list[str]]:
    """The rows that have anything in them, each up to its last filled cell."""
    rows = []
    for cells in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True):
        row = [cell.strip() for cell in cells]
        while row and not row[-1]:
            row.pop()
        if row:
            rows.append(row)
    return rows


def _without_titles(rows: list[list[str]]) -> list[list[str]]:
    """A title is a row of one cell above a table of several columns."""
    [(usual_width, _)] = Counter(len(row) for row in rows).most_common(1)
    if usual_width == 1:
        return rows
    return list(dropwhile(lambda row: len(row) == 1, rows))


def as_text(value: object) -> object:
    """The value, with an apostrophe before it if a spreadsheet would run it as a formula."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def to_csv(table: "pd.DataFrame") -> str:
    """The table as CSV, in which no name or cell can be taken for a formula."""
    safe = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        safe[column] = table[column].map(as_text)
    text: str = safe.rename(columns=as_text).to_csv(index=False, lineterminator="\n")
    return text
