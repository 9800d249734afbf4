"""The columns of a CSV or TSV file, with or without a header."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ....common.errors import InputError
from ...delimited import read_rows
from ..names import column_part
from .cells import is_number, with_vectors
from .contents import Container, Contents
from .table import DataColumn, DataTable, row_title

MOST_TITLE_ROWS = 10  # a header is looked for among this many rows
_SAMPLE = 25  # rows that a possible header is compared with


@contextmanager
def _open(path: Path) -> Iterator[Contents]:
    yield Contents(table=_read_table(path))


def _read_table(path: Path) -> DataTable:
    rows = read_rows(path)
    _remove_comment_sign(rows)
    header = _header_row(rows)
    has_header = header is not None
    if header is None:
        width = max(len(row) for row in rows[: _SAMPLE + 1])
        names = [str(number) for number in range(1, width + 1)]
    else:
        names = rows[header]
        rows = rows[header + 1 :]
    if not rows:
        raise InputError("It holds a header and no rows. Write it again.")
    for number, row in enumerate(rows):
        if len(row) > len(names):
            raise InputError(
                f"{row_title(number, has_header)} has {len(row)} cells, not {len(names)}. Mend it."
            )
        row.extend([""] * (len(names) - len(row)))
    named = zip(names, np.array(rows, object).T, strict=True)
    return DataTable([DataColumn(name, with_vectors(cells)) for name, cells in named], has_header)


def _remove_comment_sign(rows: list[list[str]]) -> None:
    """`np.savetxt` begins a header with "# ", which is a cell of its own if spaces separate."""
    first = rows[0]
    if first[0] == "#" and len(first) > len(rows[-1]):
        del first[0]
    else:
        first[0] = first[0].removeprefix("# ")


def _header_row(rows: list[list[str]]) -> int | None:
    """The number of the row that names the columns. Any rows above it are titles."""
    for number, row in enumerate(rows[:MOST_TITLE_ROWS]):
        if any(column_part(cell) for cell in row) and not _is_a_sample(row, is_first=number == 0):
            return number
    return 0 if _differs_as_a_header(rows[0], rows[1 : _SAMPLE + 1]) else None


def _is_a_sample(row: list[str], is_first: bool) -> bool:
    """Whether a row with a word such as `target` is just a sample of a class of that name."""
    numbers = [cell for cell in row if is_number(cell)]
    if all(cell.isdigit() for cell in numbers):
        return False
    # A first row of numbers in order names the columns, as wavelengths do.
    values = [float(cell) for cell in numbers if re.fullmatch(r"-?\d+\.?\d*", cell)]
    return not (is_first and sorted(values) in (values, values[::-1]))


def _differs_as_a_header(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row is a header, although it has none of the usual names."""
    numbers = [cell for cell in row if is_number(cell)]
    if not numbers:
        return not any(cell.startswith("[") for cell in row)  # which would be a vector
    if not all(cell.isdigit() for cell in numbers):
        return False
    values = [int(cell) for cell in numbers]
    if len(values) >= 2 and values == list(range(len(values))):  # as pandas names columns
        return True
    are_rising = values == sorted(set(values))
    cells_below = (cell for other in below for cell in other if is_number(cell))
    return are_rising and any(not cell.lstrip("-").isdigit() for cell in cells_below)


TEXT = Container("text", (".csv", ".tsv"), lambda *_: True, _open)
