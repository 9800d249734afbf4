"""Features in CSV and Parquet tables, as a mapping from the names of parts to arrays."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ...delimited import read_rows
from ...errors import InputError, listed
from ...resources import require_memory
from .layouts import NAMES

# `x`, `y` and `data` may well be coordinates when they head a column of numbers.
_ROLES = {
    name: role
    for role in ("labels", "ids", "split", "support")
    for name in NAMES[role].split()
    if name != "y"
}
_ROW_NUMBERS = ("", "index", "unnamed:_0", "__index_level_0__")


def _key(name: str) -> str:
    return name.strip().lower().replace(" ", "_")


def _feature_columns(names: list[str], is_numeric: Callable[[int], bool]) -> list[int]:
    """In the order of their numbers, so that two files of one model agree."""
    columns = [i for i, name in enumerate(names) if name not in (*_ROLES, *_ROW_NUMBERS)]
    stems = {i: re.sub(r"\d+", "", names[i]) for i in columns}
    if not stems:
        raise InputError(f"It has no columns of features, only {listed(names)}. Add them.")
    stem, count = Counter(stems.values()).most_common(1)[0]
    if count == 1:
        return columns
    # Other text is a remark, but other numbers may or may not be features.
    if odd := [names[i] for i in columns if stems[i] != stem and is_numeric(i)]:
        raise InputError(
            f"The columns {listed(odd)} aren't named like the other features. Remove them, or "
            "call them `label`, `id` or `split`."
        )
    alike = [i for i in columns if stems[i] == stem]
    return sorted(alike, key=lambda i: list(map(int, re.findall(r"\d+", names[i]))))


def read_csv(path: Path) -> dict[str, Any]:
    rows = read_rows(path)
    start = next((i for i, row in enumerate(rows[:10]) if set(map(_key, row)) & set(_ROLES)), 0)
    names, rows = [_key(name) for name in rows[start]], rows[start + 1 :]
    numbered = [name for name in names if name] == [
        str(i) for i in range(len(names) - ("" in names))
    ]
    numeric = all(_is_number(name.replace(",", ".")) for name in names[1:-1] or names)
    if numeric and not numbered and not set(names) & set(_ROLES):
        raise InputError(
            "It has no header, so nothing says which column holds the labels. "
            "Add a first row such as label,f0,f1,f2."
        )
    if len(names) < 2 or not rows:
        raise InputError("It is damaged, or not this kind of file: it holds no table of features.")
    for number, row in enumerate(rows, 1):
        row += [""] * (len(names) - len(row))
        if len(row) != len(names):
            raise InputError(
                f"Row {number} below the header has {len(row)} cells, not {len(names)}. Mend it."
            )
    columns = _feature_columns(names, lambda i: _is_number(rows[0][i].replace(",", ".")))
    parts: dict[str, Any] = {
        name: [row[i] for row in rows] for i, name in enumerate(names) if name in _ROLES
    }
    if "support" in parts:
        parts["support"] = [cell.lower() in ("1", "true", "yes") for cell in parts["support"]]
    cells = [[row[i] for i in columns] for row in rows]
    return parts | {"features": _numbers(cells, [names[i] for i in columns])}


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _numbers(cells: list[list[str]], names: list[str]) -> np.ndarray:
    if not any("." in cell for row in cells for cell in row):
        commas = [cell for row in cells for cell in row if "," in cell]
        if commas and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
            raise InputError(
                f"The comma in '{commas[0]}' could mark decimals or thousands. Write numbers "
                "with a decimal point and no grouping."
            )
        cells = [[cell.replace(",", ".") for cell in row] for row in cells]
    try:
        return np.array(cells, np.float64)
    except ValueError:
        number, name, cell = next(
            (number, name, cell)
            for number, row in enumerate(cells, 1)
            for name, cell in zip(names, row, strict=True)
            if not _is_number(cell)
        )
        raise InputError(
            f"Row {number} below the header has '{cell}' in the column {name}, which should be a "
            "number such as -1.25. Mend it, or call that column `label` or `id`."
        ) from None


def read_labels(path: Path) -> list[str]:
    """One label a line, or the `label` column of a table."""
    rows = read_rows(path, "\t;,")
    for start, row in enumerate(rows[:10]):
        if columns := [i for i, name in enumerate(row) if _ROLES.get(_key(name)) == "labels"]:
            return [r[columns[0]] if len(r) > columns[0] else "" for r in rows[start + 1 :]]
    if max(map(len, rows)) > 1:
        raise InputError(f"{path} has several columns. Head the one with the labels `label`.")
    return [row[0] for row in rows]


def read_parquet(path: Path) -> dict[str, Any]:
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq

    file = pq.ParquetFile(path)
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    values = sum(g.column(c).num_values for g in groups for c in range(g.num_columns))
    require_memory(12 * values, path)  # Arrow's copy, perhaps float64, and ours
    table = file.read()
    names = [_key(name) for name in table.column_names]
    parts = {n: table[i].to_pylist() for i, n in enumerate(names) if n in _ROLES}
    kinds = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
    lists = [i for i, kind in enumerate(table.schema.types) if isinstance(kind, kinds)]
    lists = [i for i in lists if names[i] in NAMES["features"].split()] or lists
    if len(lists) > 1:
        raise InputError("Several columns hold vectors. Call the one to use `embedding`.")
    if not lists:
        numeric = _feature_columns(names, lambda i: pa.types.is_primitive(table[i].type))
        columns = [table[i].to_numpy() for i in numeric]
        return parts | {"features": np.column_stack(columns)}
    vectors = table[lists[0]]
    if len(pc.unique(pc.list_value_length(vectors))) > 1:
        raise InputError("The feature vectors differ in length. Give each D values.")
    return parts | {"features": pc.list_flatten(vectors).to_numpy().reshape(len(table), -1)}
