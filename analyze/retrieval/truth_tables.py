"""Reading pairs of ids, from a plain table or from relevance judgements as BEIR and TREC have."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...common.errors import InputError, concerning, listed, log, reading
from ...data.delimited import read_rows
from ...data.features.containers import container
from ...data.features.containers.npy import read_npy
from ...data.features.featureset import to_numpy

Cells = list[list[str]]  # a table's lines, of which the first may be a header

_QUERY = re.compile(r"q|q.?id|query.*|source.*", re.IGNORECASE)
_ANSWER = re.compile(r"id|(answer|gallery|corpus|doc|target).*", re.IGNORECASE)
_RELEVANCE = {"score", "relevance", "relevant", "rel", "label", "grade"}
_TREC_HEADER = ["query", "", "answer", "relevance"]


class _TruthColumns(NamedTuple):
    """The positions of the columns that are read."""

    query: int
    answer: int
    relevance: int | None = None


def cells_of_file(path: Path) -> Cells:
    form = container(path)
    if form == "text":
        return read_rows(path)
    if form not in ("npy", "parquet"):
        raise InputError(f"--truth can't read {path}. Save the pairs as CSV, Parquet or .npy.")
    with concerning(path), reading(path, "this kind of file"):
        return cells_of_object(read_npy(path) if form == "npy" else pd.read_parquet(path))


def cells_of_object(truth: Any) -> Cells:
    """Read a DataFrame, pairs, or a mapping from a query's id to one gallery id or several."""
    header = ["query id", "gallery id"]
    if isinstance(truth, pd.DataFrame):
        if all(isinstance(column, str) for column in truth.columns):
            header = list(truth.columns)
        rows = truth.astype(object).to_numpy()
    elif isinstance(truth, Mapping):
        rows = [(query, one) for query, answers in truth.items() for one in _items(answers)]
    else:
        rows = _items(to_numpy(truth) if hasattr(truth, "detach") else truth)
    lines = [[str(cell).strip() for cell in _items(row)] for row in rows]
    if any(len(line) != len(header) for line in lines):
        raise InputError(
            "truth must be 'rows', 'labels', a file, pairs (query id, gallery id), or a mapping "
            "such as dict(enumerate(answers)). Give one of those."
        )
    return [header, *lines]


def _items(value: Any) -> list[Any]:
    """The items of an array or a collection, or else the value alone."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [value]


def id_pairs(name: str, cells: Cells, query_ids: pd.Index, gallery_ids: pd.Index) -> np.ndarray:
    """(pairs, 2) texts: a query's id and that of a right answer."""
    header, lines = _header_and_lines(name, cells, query_ids, gallery_ids)
    columns = _find_columns(name, header) if header else _TruthColumns(0, 1)
    used = [column for column in columns if column is not None]
    for line in lines:
        fits = max(used) < len(line) <= max(2, len(header))
        if not fits or not all(line[column] for column in used):
            raise InputError(
                f"{name} has the line '{','.join(line)}'. Each line needs a query's id and one "
                "right gallery id. A third column has to be headed `relevance` or `score`, and "
                "filled in."
            )
    if columns.relevance is not None:
        lines = _relevant(name, header[columns.relevance], lines, columns.relevance)
    if not lines:
        raise InputError(f"{name} holds no right answer. Give one pair of ids on each line.")
    return np.array([[line[columns.query], line[columns.answer]] for line in lines], object)


def _relevant(name: str, heading: str, lines: Cells, column: int) -> Cells:
    """The lines whose relevance is above 0."""
    grades = pd.to_numeric([line[column].replace(",", ".") for line in lines], "coerce")
    if np.isnan(grades).any():
        odd = lines[np.isnan(grades).argmax()][column]
        raise InputError(
            f"{name} has the {heading} '{odd}'. Give a number, above 0 for a right answer."
        )
    return [line for line, grade in zip(lines, grades, strict=True) if grade > 0]


def _header_and_lines(
    name: str, cells: Cells, query_ids: pd.Index, gallery_ids: pd.Index
) -> tuple[list[str], Cells]:
    """The header is empty for a table of bare pairs."""
    if all(len(line) == 4 and line[1] in ("0", "Q0") for line in cells):
        return _TREC_HEADER, cells
    first, *rest = cells
    if _is_header(first, query_ids, gallery_ids):
        return first, rest
    if first == ["0", "1"] and any(line[0] == "0" for line in rest):
        log.warning(
            f"{name} begins with 0,1, taken as a pair. If pandas wrote it as a header, remove it."
        )
    return [], cells


def _is_header(line: list[str], query_ids: pd.Index, gallery_ids: pd.Index) -> bool:
    """Ids may be any words, so a line that names a query and a gallery row is a pair."""
    if len(line) == 2 and line[0] in query_ids and line[1] in gallery_ids:
        return False
    if not line[0]:  # above pandas's index
        return True
    if all(_QUERY.fullmatch(cell) or _ANSWER.fullmatch(cell) for cell in line[:2]):
        return True
    return not any(cell in query_ids or cell in gallery_ids or cell.isdecimal() for cell in line)


def _find_columns(name: str, header: list[str]) -> _TruthColumns:
    named = [i for i, heading in enumerate(header) if heading]  # pandas's index has no name
    relevance = None
    if len(named) > 2:
        relevance = next((i for i in named if header[i].lower() in _RELEVANCE), None)
    others = [i for i in named if i != relevance]
    asking = [i for i in others if _QUERY.fullmatch(header[i])]
    answering = [i for i in others if _ANSWER.fullmatch(header[i])]

    if len(others) == 2:
        query, answer = others
        answer_is_first = answering == [query] and header[query].lower() != "id"  # may be a query's
        if asking == [answer] or answer_is_first:
            query, answer = answer, query
        if not asking:
            log.info(
                f"Read {name} with the queries in {header[query]}, and answers in {header[answer]}."
            )
        return _TruthColumns(query, answer, relevance)

    if len(asking) != 1 or len(answering) != 1:
        raise InputError(
            f"{name} has the columns {listed(header)}. Head one `query` and one `answer`, with "
            "one pair on each line."
        )
    if unread := [header[i] for i in others if i not in asking + answering]:
        log.warning(f"{name}: the column {listed(unread)} isn't read.")
    return _TruthColumns(asking[0], answering[0], relevance)
