"""CSV as people save it, and CSV that is safe to open in a spreadsheet."""

import csv
import io
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from ..common.errors import InputError, reading
from ..common.resources import require_memory

if TYPE_CHECKING:
    import pandas as pd


def read_rows(path: Path, separators: str = "\t;,| ") -> list[list[str]]:
    """The cells as text, less empty rows, empty last columns and titles above the table."""
    with reading(path, "a CSV file"):
        require_memory(8 * path.stat().st_size, path)  # a Python string for each cell
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(
                f"{path} is neither UTF-8 text nor another kind of file that hubless reads. "
                "If it is a table, save it as 'CSV UTF-8'."
            ) from error
        csv.field_size_limit(max(csv.field_size_limit(), 1 << 24))  # a cell may hold a vector
        lines = [line for line in text.split("\n") if line.strip(separators + '"')]
        # The separator is the first that cuts most rows. A comma may be a decimal mark.
        separator = next((s for s in separators if _cuts_most(lines, s)), separators[0])
        rows = []
        for cells in csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True):
            row = [cell.strip() for cell in cells]
            while row and not row[-1]:
                row.pop()
            if row:
                rows.append(row)
    if not rows:
        raise InputError(f"{path} is empty. Write it again.")
    width = Counter(len(row) for row in rows).most_common(1)[0][0]
    start = next(i for i, row in enumerate(rows) if len(row) >= min(width, 2))
    return rows[start:]


def _cuts_most(lines: list[str], separator: str) -> bool:
    sample = list(islice(csv.reader(lines, delimiter=separator), 50))
    return 2 * sum(len(row) > 1 for row in sample) > len(sample)


def as_text(value: object) -> object:
    """Spreadsheets run a cell that starts like a formula; an apostrophe keeps it text."""
    risky = isinstance(value, str) and value.startswith(("=", "+", "-", "@", "\t", "\r"))
    return f"'{value}" if risky else value


def to_csv(table: "pd.DataFrame") -> str:
    safe = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        safe[column] = table[column].map(as_text)
    text: str = safe.rename(columns=as_text).to_csv(index=False, lineterminator="\n")
    return text
