"""Which columns of a table are the queries, their answers and the answers' grades."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...common.errors import InputError, listed, log
from .judgement_files import Cells

_QUERY = re.compile(r"q|q.?id|query.*|source.*", re.IGNORECASE)
_ANSWER = re.compile(r"id|(answer|gallery|corpus|doc|target).*", re.IGNORECASE)
_RELEVANCE = {"score", "relevance", "relevant", "rel", "label", "grade"}
_TRUTH_VALUES = {"true": "1", "false": "0"}


class Judgements(NamedTuple):
    """The lines of a table. Each array is (lines,), and the ids are text."""

    queries: np.ndarray
    answers: np.ndarray
    grades: np.ndarray  # above 0 for a right answer
    has_grades: bool  # otherwise they are all 1


class _TruthColumns(NamedTuple):
    """The positions of the columns that are read."""

    query: int
    answer: int
    relevance: int | None = None


def read_judgements(
    name: str, readings: Sequence[Cells], query_ids: pd.Index, gallery_ids: pd.Index
) -> Judgements:
    """The judgements in a table. Of several readings, the first that names a query is taken."""
    fitting = (cells for cells in readings if any(line[0] in query_ids for line in cells[1:]))
    cells = next(fitting, readings[0])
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
    grades = np.ones(len(lines))
    if columns.relevance is not None:
        texts = [line[columns.relevance] for line in lines]
        grades = _grades(name, header[columns.relevance], texts)
    if not (grades > 0).any():
        raise InputError(f"{name} holds no right answer. Give one pair of ids on each line.")
    return Judgements(
        queries=np.array([line[columns.query] for line in lines], object),
        answers=np.array([line[columns.answer] for line in lines], object),
        grades=grades,
        has_grades=columns.relevance is not None,
    )


def _grades(name: str, heading: str, texts: list[str]) -> np.ndarray:
    numbers = [_TRUTH_VALUES.get(text.lower(), text.replace(",", ".")) for text in texts]
    grades = np.asarray(pd.to_numeric(numbers, "coerce"), float)
    if not np.isfinite(grades).all():
        odd = texts[np.isfinite(grades).argmin()]
        raise InputError(
            f"{name} has the {heading} '{odd}'. Give a number, above 0 for a right answer."
        )
    return grades


def _header_and_lines(
    name: str, cells: Cells, query_ids: pd.Index, gallery_ids: pd.Index
) -> tuple[list[str], Cells]:
    """The header is empty for a table of bare pairs."""
    first, *rest = cells
    if _is_header(first, query_ids, gallery_ids):
        is_above_header = rest and len(rest[0]) > 2 and rest[0][-1].lower() in _RELEVANCE
        return (rest[0], rest[1:]) if is_above_header else (first, rest)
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
