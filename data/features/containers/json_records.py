"""JSON Lines, and JSON that holds a list of records, a matrix, or a dictionary of arrays."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ....common.errors import DamagedFileError, refuse_placeholder
from ....common.resources import require_memory
from ...splits import split_of
from ..conversion import to_numpy
from .cells import with_vectors
from .contents import Container, Contents
from .nested import arrays_in
from .table import DataColumn, DataTable

# A line such as `[0.1, 0.2],wren` is a table's, so a list must open with a record, list or line.
_START = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*"|\[ *[\[{\r\n])')


def _is_json(path: Path, start: bytes) -> bool:
    is_named_so = path.suffix.lower() in (".json", ".jsonl", ".ndjson")
    return bool(_START.match(start)) or (is_named_so and bool(start.strip()))


@contextmanager
def _open(path: Path) -> Iterator[Contents]:
    refuse_placeholder(path)
    require_memory(4 * path.stat().st_size, path)
    values = list(json_values(path))
    is_one_record = isinstance(values[0], dict) and path.suffix.lower() in (".jsonl", ".ndjson")
    value = values if len(values) > 1 or is_one_record else values[0]
    records = _records(value)
    yield Contents(table=_table(records)) if records else Contents(arrays_in(value))


def json_values(path: Path) -> Iterator[Any]:
    """The file's one value, or that of each line."""
    text = path.read_text(encoding="utf-8-sig")
    decoder = json.JSONDecoder(object_hook=_with_arrays)
    visible = re.compile(r"\S")
    end = 0
    while start := visible.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except json.JSONDecodeError as error:
            raise DamagedFileError(
                f"{path} isn't valid JSON in line {error.lineno}: {error.msg}. Mend that line."
            ) from None
        yield value


def _with_arrays(record: dict[str, Any]) -> dict[str, Any]:
    """Pack each vector as soon as it is read. As a list, it takes four times the memory."""
    for key, value in record.items():
        types = Counter(map(type, value)) if isinstance(value, list) else Counter()
        numbers = types[float] + types[int]
        if types[float] and numbers == types.total():
            record[key] = np.array(value)
        elif types[float] and 2 * numbers > types.total():  # its gaps are reported as NaN is
            record[key] = np.array([x if isinstance(x, int | float) else np.nan for x in value])
    return record


def _records(value: Any) -> list[dict[str, Any]]:
    """The rows of a table, if the value is one."""
    if isinstance(value, list):
        return value if all(isinstance(item, dict) for item in value) else []
    if not isinstance(value, dict):
        return []
    parts = list(value.values())
    if all(isinstance(part, str | int | None) for part in parts):
        return [{"id": key, "label": label} for key, label in value.items()]
    # By default, pandas writes each column as a dictionary from the row's number to its cell.
    are_columns = all(isinstance(part, dict) and part.keys() == parts[0].keys() for part in parts)
    if are_columns and all(map(str.isdecimal, parts[0])) and not all(map(split_of, value)):
        return [{name: value[name][row] for name in value} for row in parts[0]]
    return []


def _table(records: list[dict[str, Any]]) -> DataTable:
    """A field within a field, as in `metadata`, goes by its own name unless another has that."""
    rows = [dict(_fields(record)) for record in records]
    addresses = dict.fromkeys(address for row in rows for address in row)
    uses = Counter(address[-1] for address in addresses)
    columns = []
    for address in addresses:
        name = address[-1] if uses[address[-1]] == 1 else ".".join(address)
        columns.append(_column(name, [row.get(address) for row in rows]))
    return DataTable(columns)


def _fields(record: dict[str, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[Any, Any]]:
    for key, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, (*above, key))
        else:
            yield (*above, key), value


def _column(name: str, values: list[Any]) -> DataColumn:
    if all(isinstance(value, int | float) for value in values):
        return DataColumn(name, to_numpy(values))
    cells = np.fromiter(("" if value is None else value for value in values), object, len(values))
    is_list_of_other_things = isinstance(cells[0], list) and set(map(type, cells[0])) != {int}
    if is_list_of_other_things and not _is_batch_of_one(cells[0]):  # such as tags, never features
        return DataColumn(name, np.empty((len(cells), 0), object))
    return DataColumn(name, with_vectors(cells))


def _is_batch_of_one(cell: list[Any]) -> bool:
    return len(cell) == 1 and isinstance(cell[0], list)


JSON = Container("json", (), _is_json, _open)
