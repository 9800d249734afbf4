"""CSV as people save it, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import dropwhile, islice
from pathlib import Path
from typing import TYPE_CHECKING

from ..common.errors import InputError, reading
from ..common.resources import require_memory

if TYPE_CHECKING:
    import pandas as pd

_LONGEST_CELL = 1 << 24  # characters; a cell may hold a whole vector
_SAMPLE = 50  # rows that decide the separator
# A spreadsheet runs a cell that starts so, unless it is a plain number. Text that looks as if it
# had our apostrophe already gets another, so that reading can always take one away.
_LIKE_A_FORMULA = re.compile(r"'*[=+\-@\t\r\n]")
_SIGNED_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


def read_rows(path: Path, separators: str = "\t;,| ") -> list[list[str]]:
    """The cells as text, less empty rows, empty last columns and titles above the table.

    The first of the `separators` that cuts most rows is taken. Their order matters, as a comma
    may be a decimal mark. The apostrophe that `to_csv` puts before a formula is taken away.
    """
    with reading(path, "a CSV file"):
        require_memory(8 * path.stat().st_size, path)  # a Python string for each cell
        try:
            text = path.read_bytes().decode("utf-8-sig")
        except UnicodeDecodeError as error:
            raise InputError(
                f"{path} is neither UTF-8 text nor another kind of file that hubless reads. "
                "If it is a table, save it as 'CSV UTF-8'."
            ) from error
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_CELL))
        lines = io.StringIO(text, newline="").readlines()
        filled = [line for line in lines if line.strip(separators + '" \r\n')]
        quote = None if _quotes_are_text(filled, separators) else '"'
        rows = _filled_rows(lines, _separator(filled, separators, quote), quote)
    if not rows:
        raise InputError(f"{path} is empty. Write it again.")
    return _without_titles(rows)


def _quotes_are_text(lines: list[str], separators: str) -> bool:
    """Whether a quotation mark opens a cell and isn't closed, although each line is a whole row.

    Lists of words have such marks. Taken as quoting, one would swallow the rows up to the next.
    """
    opening = re.compile(rf'(^|[{separators}])"(?!\[)')  # a printed vector does span lines
    if not any(line.count('"') % 2 and opening.search(line) for line in lines):
        return False
    below_header = [line.strip() for line in lines[1:]]
    widths = [{line.count(mark) for line in below_header} for mark in separators if mark != " "]
    if all(found == {0} for found in widths):
        return len({len(line.split()) for line in below_header}) == 1
    return any(len(found) == 1 and found != {0} for found in widths)


def _cells(lines: list[str], separator: str, quote: str | None) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=separator, quotechar=quote, skipinitialspace=True)


def _separator(lines: list[str], separators: str, quote: str | None) -> str:
    for separator in separators:
        sample = list(islice(_cells(lines, separator, quote), _SAMPLE))
        if 2 * sum(len(row) > 1 for row in sample) > len(sample):
            return separator
    return separators[0]


def _filled_rows(lines: list[str], separator: str, quote: str | None) -> list[list[str]]:
    """The rows that have anything in them, each up to its last filled cell."""
    has_apostrophes = any("'" in line for line in lines)
    rows = []
    for cells in _cells(lines, separator, quote):
        row = [cell.strip() for cell in (map(_as_written, cells) if has_apostrophes else cells)]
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
    if not isinstance(value, str) or _SIGNED_NUMBER.fullmatch(value):
        return value
    return f"'{value}" if _LIKE_A_FORMULA.match(value) else value


def _as_written(cell: str) -> str:
    """The text that `as_text` made this cell of."""
    return cell.removeprefix("'") if _LIKE_A_FORMULA.match(cell) else cell


def to_csv(table: "pd.DataFrame") -> str:
    """The table as CSV, in which no name or cell can be taken for a formula."""
    safe = table.copy()
    for column in table.select_dtypes(exclude=["number", "bool"]):
        safe[column] = table[column].map(as_text)
    safe = safe.rename(columns=as_text)
    text: str = safe.to_csv(index=False, lineterminator="\n")
    if "\r" in text:  # it ends a row for every reader, and Python quotes it only from 3.13 on
        text = safe.to_csv(index=False, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    return text
