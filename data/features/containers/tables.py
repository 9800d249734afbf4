"""The columns of a CSV file, a Parquet file or a DataFrame."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ....common.errors import InputError
from ....common.resources import require_memory
from ...delimited import read_rows
from ..featureset import to_numpy
from ..names import column_key, column_role
from .contents import Array, Lazy, loaded

_UNEVEN = "The feature vectors differ in length. Give each D values."
_GAPS = ("", "nan", "na", "n/a", "<na>", "null", "none", "?", "-")
# Also as a spreadsheet may format it: (1.5), $2, 3 %, 1 200,5 or 4 mm.
_QUANTITY = re.compile(r"[(\-+−$€£]*([\d.,'\s]*\d\.?(e[-+]?\d+)?|inf)([)-]|\s?%|\s\w{1,3})?", re.I)


@dataclass(frozen=True)
class Table:
    names: list[str]
    columns: list[Array]  # (n,), or (n, D) where each cell is a vector; a CSV file's are text
    headed: bool = True  # without a header, the names count the columns from 1

    def is_numeric(self, column: int) -> bool:
        """By most of its cells, so that a typing error is reported and hides no feature."""
        cells = self.columns[column]
        if cells.ndim > 1 or cells.dtype.kind not in "OU":
            return cells.ndim == 1 and cells.dtype.kind in "fiub"
        texts = map(str, loaded(cells))
        sample = list(islice((text for text in texts if text.lower() not in _GAPS), 25))
        return 2 * sum(bool(_QUANTITY.fullmatch(text)) for text in sample) >= max(1, len(sample))

    def numbers(self, columns: list[int], rows: int | None = None) -> np.ndarray:
        """(n, len(columns)), or only the first `rows`."""
        cells = np.array([loaded(self.columns[i])[:rows] for i in columns]).T
        if cells.dtype.kind not in "OU":
            return cells
        try:
            return cells.astype(np.float64, order="C")
        except (ValueError, TypeError):
            return self._local_numbers(cells.tolist(), [self.names[i] for i in columns])

    def _local_numbers(self, cells: list[list[Any]], names: list[str]) -> np.ndarray:
        rows = [[str(cell).replace("−", "-") for cell in row] for row in cells]
        if not any("." in cell for row in rows for cell in row):
            commas = [cell for row in rows for cell in row if "," in cell]
            if commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
                raise InputError(
                    f"The comma in '{commas[0]}' could mark decimals or thousands. Write numbers "
                    "with a decimal point and no grouping."
                )
            rows = [[cell.replace(",", ".") for cell in row] for row in rows]
        numbers = np.empty((len(rows), len(names)))
        for number, row in enumerate(rows):
            for column, cell in enumerate(row):
                try:
                    numbers[number, column] = float(cell)
                except ValueError:
                    raise InputError(
                        f"Row {number + 1}{' below the header' * self.headed} has "
                        f"'{cells[number][column]}' in the column {names[column]}, which should "
                        "be a number such as -1.25. Mend it, or name the features with --columns."
                    ) from None
        return numbers


def is_number(cell: Any) -> bool:
    return bool(re.fullmatch(r"[-+−]?([\d.,]*\d[.,]?(e[-+]?\d+)?|nan|inf)", str(cell), re.I))


def read_csv(path: Path) -> Table:
    rows = read_rows(path)
    # np.savetxt begins a header with "# ", which is a cell of its own where spaces separate.
    extra = rows[0][0] == "#" and len(rows[0]) > len(rows[-1])
    rows[0] = rows[0][1:] if extra else [rows[0][0].removeprefix("# "), *rows[0][1:]]
    start = next((i for i, row in enumerate(rows[:10]) if _names_a_role(row, i == 0)), None)
    headed = start is not None or _is_header(rows[0], rows[1:26])
    names = rows[start or 0] if headed else [str(i + 1) for i in range(max(map(len, rows[:26])))]
    rows = rows[(start or 0) + headed :]
    if not rows:
        raise InputError("It holds a header and no rows. Write it again.")
    for number, row in enumerate(rows, 1):
        row += [""] * (len(names) - len(row))
        if len(row) != len(names):
            raise InputError(
                f"Row {number}{' below the header' * headed} has {len(row)} cells, not "
                f"{len(names)}. Mend it."
            )
    return Table(names, [_with_vectors(c) for c in np.array(rows, object).T], headed)


def _names_a_role(row: list[str], first: bool) -> bool:
    # A row of numbers with such a word is a sample of a class of that name, unless it is the first
    # and its numbers are in order, as wavelengths are.
    numbers = [cell for cell in row if is_number(cell)]
    values = [float(cell) for cell in numbers if re.fullmatch(r"-?\d+\.?\d*", cell)]
    ordered = sorted(values) in (values, values[::-1])
    plausible = (first and ordered) or all(cell.isdigit() for cell in numbers)
    return plausible and any(column_role(column_key(cell)) for cell in row)


def _is_header(row: list[str], below: list[list[str]]) -> bool:
    numbers = [cell for cell in row if is_number(cell)]
    if not numbers:
        return not any(cell.startswith("[") for cell in row)
    if not all(cell.isdigit() for cell in numbers):
        return False
    # Columns may be named by whole numbers: 0, 1, 2 as pandas has it, or rising wavelengths.
    values = list(map(int, numbers))
    fractions = any(is_number(c) and not c.lstrip("-").isdigit() for r in below for c in r)
    return values == list(range(max(2, len(values)))) or (
        fractions and values == sorted(set(values))
    )


def _with_vectors(cells: np.ndarray) -> Array:
    """A column whose cells are vectors, or spell them, as a matrix."""
    first = cells[0] if len(cells) and cells.dtype == object else None
    if isinstance(first, str):
        # Without square brackets, 1,234.5 and (1,5) are numbers as a spreadsheet has them.
        words, fewest = _words(first), 2 if "[" in first else 3
        plain = "[" in first or first.count(".") > 1
        if len(words) < fewest or not plain or not all(is_number(w) or w == "..." for w in words):
            return cells
        return Lazy((len(cells), len(words)), np.dtype("f8"), partial(_parsed, cells))
    if isinstance(first, list | tuple) or len(getattr(first, "shape", ())) > 0:
        vector = to_numpy(first)
        return Lazy((len(cells), *vector.shape), vector.dtype, lambda: list(map(to_numpy, cells)))
    return cells


def _words(cell: str) -> list[str]:
    return re.sub(r"np\.float\d+|tensor|array|dtype=[\w.]+|[\[\]{}(),;]", " ", cell).split()


def _parsed(cells: np.ndarray) -> np.ndarray:
    vectors = []
    for number, cell in enumerate(cells, 1):
        try:
            vectors.append(np.array(_words(str(cell)), np.float64))
        except ValueError:
            cause = "was cut short with '...'" if "..." in str(cell) else "isn't all numbers"
            raise InputError(
                f"The vector in row {number} {cause}. Save lists, with `array.tolist()`, or use "
                "Parquet."
            ) from None
        if len(vectors[-1]) != len(vectors[0]):
            raise InputError(f"Row {number}: {_UNEVEN}")
    return np.array(vectors)


def from_frame(frame: Any) -> Table:
    columns = [_with_vectors(column.to_numpy()) for _, column in frame.items()]
    return Table(list(map(str, frame.columns)), columns)


def from_records(records: np.ndarray, names: tuple[str, ...]) -> Table:
    columns = (records[name] for name in names)
    return Table(
        list(names),
        [_with_vectors(np.char.decode(c) if c.dtype.kind == "S" else c) for c in columns],
    )


def read_parquet(path: Path) -> Table:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path, page_checksum_verification=True)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    values = sum(g.column(c).num_values for g in groups for c in range(g.num_columns))
    require_memory(12 * values, path)  # Arrow's copy, perhaps float64, and ours
    # A struct is an image with its bytes, in the data sets that have one.
    table = file.read([f.name for f in file.schema_arrow if not pa.types.is_struct(f.type)])
    if not len(table):
        raise InputError("It holds no rows. Write it again.")
    return Table(table.column_names, list(map(_from_arrow, table.columns)))


def _from_arrow(column: Any) -> Array:
    import pyarrow as pa
    import pyarrow.compute as pc

    shape, even = [len(column)], True
    while isinstance(column.type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        lengths = pc.unique(pc.list_value_length(column)).to_pylist()
        shape, even = [*shape, (lengths or [0])[0] or 0], even and len(lengths) == 1
        column = pc.list_flatten(column)
    kind = column.type
    numeric = pa.types.is_integer(kind) or pa.types.is_floating(kind)
    values = column.to_numpy() if numeric else to_numpy(column.to_pylist())

    def vectors() -> np.ndarray:
        if not even:
            raise InputError(_UNEVEN)
        return values.reshape(shape)

    return values if len(shape) == 1 else Lazy(tuple(shape), values.dtype, vectors)
