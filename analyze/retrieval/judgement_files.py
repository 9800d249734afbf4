"""The cells of relevance judgements, from the files and the Python values that people keep."""

import gzip
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...common.errors import InputError, concerning, reading
from ...common.resources import require_memory
from ...data.delimited import read_rows
from ...data.features.containers import container, open_container
from ...data.features.containers.arrays import loaded
from ...data.features.containers.hdf5 import HDF5
from ...data.features.containers.json_records import json_values
from ...data.features.containers.npy import read_npy
from ...data.features.conversion import to_numpy

Cells = list[list[str]]  # a table's lines, of which the first may be a header

_TREC_HEADER = ["query", "", "answer", "relevance"]
# Each cell becomes a Python string in a list, which takes far more than it does in any file.
_BYTES_PER_CELL = 120
_BYTES_PER_CHARACTER = 24
_FORMS_BY_ENDING = {".json": "json", ".jsonl": "json", ".ndjson": "json", ".ivecs": "ivecs"}
_GZIP_MARK = b"\x1f\x8b"


def readings_of_file(path: Path, k: int, has_queries: bool) -> tuple[Cells, ...]:
    """The ways to cut a file into cells. There are two if its ids may or may not hold spaces.

    Of a file that lists each query's nearest rows, the first k are the right answers. It is refused
    unless the search `has_queries`, as its row numbers would be taken for the gallery's.
    """
    with concerning(path), reading(path, "a file of judgements"):
        with path.open("rb") as file:
            start = file.read(len(_GZIP_MARK))
        if start != _GZIP_MARK:
            return _readings(path, k, has_queries)
        with tempfile.TemporaryDirectory() as folder:
            return _readings(_unpacked(path, Path(folder)), k, has_queries)


def _unpacked(path: Path, folder: Path) -> Path:
    """Unpack a gzip file, and stop as soon as its cells wouldn't fit in memory."""
    target = folder / path.name.removesuffix(".gz")
    with gzip.open(path) as packed, target.open("wb") as file:
        while part := packed.read(1 << 22):
            file.write(part)
            require_memory(_BYTES_PER_CHARACTER * file.tell(), "Unpacking it")
    return target


def _readings(path: Path, k: int, has_queries: bool) -> tuple[Cells, ...]:
    form = _FORMS_BY_ENDING.get(path.suffix.lower()) or container(path)
    if form in ("ivecs", HDF5.name):
        nearest = _nearest_rows(path, form)[:, :k]
        if not has_queries:
            raise InputError(
                "It lists the nearest rows of a benchmark's queries. Give those as --query, which "
                "for ann-benchmarks is this same file."
            )
        queries = np.repeat(np.arange(len(nearest)), nearest.shape[1])
        return (cells_of_object(np.column_stack([queries, nearest.ravel()])),)
    if form == "npy":
        return (cells_of_object(read_npy(path)),)
    if form == "parquet":
        return (cells_of_object(_read_parquet(path)),)
    require_memory(_BYTES_PER_CHARACTER * path.stat().st_size, "Reading it")
    if form == "json":
        return (cells_of_object(_read_json(path)),)
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text and form != "text":
        raise InputError("--truth can't read it. Save the pairs as CSV, JSON, Parquet or .npy.")
    return _readings_of_text(path, text)


def _nearest_rows(path: Path, form: str) -> np.ndarray:
    """(queries, some) gallery rows, nearest first, as the benchmarks of approximate search have."""
    if form == "ivecs":  # in which each row follows its length
        require_memory(path.stat().st_size, "Reading it")
        numbers = np.fromfile(path, "<i4")
        return numbers.reshape(-1, numbers[0] + 1)[:, 1:]
    with open_container(path) as contents:
        if ("neighbors",) not in contents.arrays:
            raise InputError("It has no `neighbors`. Give --truth a file of judgements.")
        return loaded(contents.arrays["neighbors",])


def _read_parquet(path: Path) -> pd.DataFrame:
    import pyarrow.parquet as pq

    about = pq.read_metadata(path)
    groups = [about.row_group(i) for i in range(about.num_row_groups)]
    cells = sum(group.column(i).num_values for group in groups for i in range(group.num_columns))
    size = _BYTES_PER_CELL * cells + sum(group.total_byte_size for group in groups)
    require_memory(size, "Unpacking it")
    # A text that the file stores once for many cells stays one text.
    return pq.read_table(path, read_dictionary=about.schema.names).to_pandas()


def _read_json(path: Path) -> Any:
    """A mapping or pairs as they are. Records, in a list or one a line, become a table."""
    values = list(json_values(path))
    value = values[0] if len(values) == 1 else values
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return pd.DataFrame(value, dtype=object)
    return value


def _readings_of_text(path: Path, text: str) -> tuple[Cells, ...]:
    """TREC's lines are four words with any white space between them, and know no quoting."""
    lines = [line for line in text.split("\n") if line.strip()]
    if not lines or "\ufffd" in text or not all(_is_trec_line(line.split()) for line in lines):
        return (_table(path),)
    as_trec = [_TREC_HEADER, *(line.split() for line in lines)]
    could_be_table = " " in lines[0] and any(separator in lines[0] for separator in "\t,;|")
    return (as_trec, _table(path)) if could_be_table else (as_trec,)


def _table(path: Path) -> Cells:
    cells = read_rows(path)
    return [_TREC_HEADER, *cells] if all(map(_is_trec_line, cells)) else cells


def _is_trec_line(cells: list[str]) -> bool:
    if len(cells) != len(_TREC_HEADER) or not cells[0]:  # pandas's header begins with an empty cell
        return False
    return cells[3].lstrip("+-").replace(".", "", 1).isdecimal()


def cells_of_object(truth: Any) -> Cells:
    """Read a DataFrame, pairs that may have a grade, or a mapping from queries to their answers."""
    header = None
    if isinstance(truth, pd.DataFrame):
        if len(truth.columns) and all(isinstance(column, str) for column in truth.columns):
            header = list(truth.columns)
        truth = truth.astype(object).where(truth.notna(), "").to_numpy()
    elif isinstance(truth, Mapping):
        truth = _rows_of_mapping(truth)
    elif hasattr(truth, "detach"):
        truth = to_numpy(truth)
    if isinstance(truth, np.ndarray):
        require_memory(_BYTES_PER_CELL * truth.size, "Reading the truth")
    lines = [[str(cell).strip() for cell in _items(row)] for row in _items(truth)]
    require_memory(4 * sum(len(cell) for line in lines for cell in line), "Reading the truth")

    if header is None:
        header = ["query id", "gallery id"]
        # An array of three columns is likelier to list each query's three nearest rows.
        if lines and len(lines[0]) == 3 and not isinstance(truth, np.ndarray):
            header.append("grade")
    if any(len(line) != len(header) for line in lines):
        raise InputError(
            "truth must be 'rows', 'labels', a file, pairs (query id, gallery id), or a mapping "
            "such as dict(enumerate(answers)). Give one of those."
        )
    return [header, *lines]


def _rows_of_mapping(truth: Mapping[Any, Any]) -> list[tuple[Any, ...]]:
    """A query's answers are one id, several, or a mapping from ids to their grades."""
    if not any(hasattr(answers, "items") for answers in truth.values()):
        return [(query, answer) for query, answers in truth.items() for answer in _items(answers)]
    rows: list[tuple[Any, ...]] = []
    for query, answers in truth.items():
        grades = answers if hasattr(answers, "items") else dict.fromkeys(_items(answers), 1)
        rows += [(query, answer, grade) for answer, grade in grades.items()]
    return rows


def _items(value: Any) -> list[Any]:
    """The items of an array or a collection, or else the value alone."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [value]
