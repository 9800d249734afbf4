"""The columns of a table, whether it is a CSV file, a Parquet file or a DataFrame."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from ....common.errors import InputError
from ..names import column_key
from .arrays import Array, loaded
from .cells import in_plain_notation, is_quantity, with_vectors

_GAPS = ("", "nan", "na", "n/a", "<na>", "null", "none", "?", "-")
_SAMPLE = 25  # cells that decide whether a column of text is meant as numbers


@dataclass(frozen=True, eq=False)
class DataColumn:
    """One column of a table."""

    name: str
    cells: Array  # (n,), or (n, D) where each cell is a vector; those of a CSV file are text

    @cached_property
    def key(self) -> str:
        return column_key(self.name)

    @property
    def holds_vectors(self) -> bool:
        return self.cells.ndim > 1

    @cached_property
    def is_numeric(self) -> bool:
        """Whether most cells are numbers. A typing error then is reported, and hides no feature."""
        if self.holds_vectors:
            return False
        if self.cells.dtype.kind not in "OU":
            return self.cells.dtype.kind in "fiub"
        texts = map(str, loaded(self.cells))
        sample = list(islice((text for text in texts if text.lower() not in _GAPS), _SAMPLE))
        return bool(sample) and 2 * sum(map(is_quantity, sample)) >= len(sample)


@dataclass(frozen=True)
class DataTable:
    """Columns of one length."""

    columns: list[DataColumn]
    has_header: bool = True  # without one, the columns' names count them from 1

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, name: str) -> list[DataColumn]:
        """The columns of this name, or else those that differ from it in case or spaces."""
        exact = [column for column in self.columns if column.name == name]
        key = column_key(name)
        return exact or [column for column in self.columns if column.key == key]

    def numbers(self, columns: Sequence[DataColumn], rows: int | None = None) -> np.ndarray:
        """(n, len(columns)) the cells as numbers, or only those of the first `rows`."""
        cells = np.array([loaded(column.cells)[:rows] for column in columns]).T
        if cells.dtype.kind not in "OU":
            return cells
        try:
            return cells.astype(np.float64, order="C")
        except (ValueError, TypeError):
            return self._parse_one_by_one(cells, columns)

    def _parse_one_by_one(self, cells: np.ndarray, columns: Sequence[DataColumn]) -> np.ndarray:
        """The slow way, which reads decimal commas and can name the cell that is wrong."""
        numbers = np.empty(cells.shape)
        for i, row in enumerate(in_plain_notation(cells.tolist())):
            for j, cell in enumerate(row):
                try:
                    numbers[i, j] = float(cell)
                except ValueError:
                    raise InputError(
                        f"{row_title(i, self.has_header)} has '{cells[i, j]}' in the column "
                        f"{columns[j].name}, which should be a number such as -1.25. Mend it, or "
                        "name the features with --columns."
                    ) from None
        return numbers


def row_title(row: int, has_header: bool) -> str:
    """How a message refers to a row of data, which is counted from 0 here."""
    return f"Row {row + 1} below the header" if has_header else f"Row {row + 1}"


def table_of_frame(frame: Any) -> DataTable:
    """The columns of a pandas DataFrame."""
    return DataTable(
        [DataColumn(str(name), with_vectors(cells.to_numpy())) for name, cells in frame.items()]
    )


def table_of_records(records: np.ndarray) -> DataTable:
    """The fields of a NumPy array of records."""
    columns = []
    for name in records.dtype.names or ():
        cells = records[name]
        if cells.dtype.kind == "S":
            cells = np.char.decode(cells)
        columns.append(DataColumn(name, with_vectors(cells)))
    return DataTable(columns)
