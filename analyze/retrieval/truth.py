"""The right answers of a search, and how they are given."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...common.errors import InputError, concerning, listed, log, reading
from ...common.storage import fingerprint
from ...data.delimited import read_rows
from ...data.features.containers import container
from ...data.features.containers.npy import read_npy
from ...data.features.featureset import Split, to_numpy

RightAnswers: TypeAlias = str | Path | pd.DataFrame | ArrayLike | Mapping[int | str, object]

_QUERY = re.compile(r"q|q.?id|query.*|source.*", re.I)
_ANSWER = re.compile(r"id|(answer|gallery|corpus|doc|target).*", re.I)
_RELEVANCE = {"score", "relevance", "relevant", "rel", "label", "grade"}


@dataclass(frozen=True, eq=False)
class Truth:
    """Each query and gallery row is in a group, such as its id or class. Groups come in pairs."""

    of_queries: np.ndarray
    of_gallery: np.ndarray
    pairs: np.ndarray  # (m, 2), distinct
    within: bool  # the queries are the gallery, and none can find itself

    def is_right(self, rows: np.ndarray) -> np.ndarray:
        """For gallery rows (queries, k)."""
        groups = self.of_gallery.max() + 1
        found = self.of_queries[:, None] * groups + self.of_gallery[rows]
        return np.isin(found, self.pairs @ [groups, 1])

    @cached_property
    def answerable(self) -> np.ndarray:
        """(queries,) whether the gallery holds a right answer."""
        asking, answers = self.pairs.T
        sizes = np.bincount(self.of_gallery)[answers]
        counts = np.bincount(asking, sizes, self.of_queries.max() + 1)[self.of_queries]
        if self.within:
            return counts > self.is_right(np.arange(len(counts))[:, None])[:, 0]
        return counts > 0

    def ranks(self, rows: np.ndarray) -> np.ndarray:
        """(queries,) the first right row's place, from 1; 0 for a miss, −1 if unanswerable."""
        right = self.is_right(rows)
        return np.where(self.answerable, right.any(1) * (right.argmax(1) + 1), -1).astype(np.int32)


@dataclass(frozen=True, eq=False)
class Answers:
    """What --truth says, before it meets any queries."""

    name: str
    table: list[list[str]] | None = None  # None for `rows` and `labels`
    path: Path | None = None

    @classmethod
    def read(cls, truth: RightAnswers) -> "Answers":
        if isinstance(truth, str) and truth.strip().lower() in ("rows", "labels"):
            return cls(truth.strip().lower())
        if isinstance(truth, str | Path):
            if not (path := Path(truth).expanduser()).exists():
                raise InputError(f"--truth {truth} is no file. Give a file, `rows` or `labels`.")
            return cls(path.name, _from_file(path), path)
        return cls("pairs", _from_python(truth))

    @property
    def by_rows(self) -> bool:
        return self.table is None and self.name == "rows"

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.table)

    def can_cover(self, queries: Split, gallery: Split) -> bool:
        """Whether it can speak of other splits too. Row numbers in a file can't."""
        if self.table is not None:
            return queries.ids is not None and gallery.ids is not None
        if self.by_rows:
            return len(queries) == len(gallery)
        return all(s.labels is not None or s.some_labels is not None for s in (queries, gallery))

    def between(self, queries: Split, gallery: Split, strict: bool = True) -> Truth:
        """Unless `strict`, pairs with unknown ids are passed over without a word."""
        if self.table is not None:
            return self._by_ids(self.table, queries, gallery, strict)
        return (_by_rows if self.by_rows else _by_labels)(queries, gallery)

    def _by_ids(
        self, table: list[list[str]], queries: Split, gallery: Split, strict: bool
    ) -> Truth:
        (of_queries, asking), (of_gallery, answering) = _groups(queries), _groups(gallery)
        named = _two_columns(self.name, table, asking, answering)
        pairs = np.column_stack([_find(asking, named[:, 0]), _find(answering, named[:, 1])])
        known = pairs >= 0
        if strict and not known[:, 0].any():
            swapped = (_find(asking, named[:, 1]) >= 0).any()
            mend = "Put the queries' ids first." if swapped else _ids_are("queries", queries)
            raise InputError(f"{self.name} names no query: {listed(named[:, 0], 3)}. {mend}")
        # A file may cover other splits' queries too. A row number can only be a mistake.
        if strict and (foreign := list(dict.fromkeys(named[~known[:, 0], 0]))):
            said = (
                f"{self.name} names queries that aren't among those searched: {listed(foreign, 3)}."
            )
            if queries.ids is None:
                raise InputError(f"{said} {_ids_are('queries', queries)}")
            log.warning(f"{said} Their pairs are skipped.")
        if strict and (absent := list(dict.fromkeys(named[known[:, 0] & ~known[:, 1], 1]))):
            raise InputError(
                f"{self.name} names answers that aren't in the gallery: {listed(absent, 3)}. "
                f"{_ids_are('gallery', gallery)} Correct those pairs, or remove them."
            )
        pairs = np.unique(pairs[known.all(1)], axis=0)
        return Truth(of_queries, of_gallery, pairs, queries is gallery)


def _by_rows(queries: Split, gallery: Split) -> Truth:
    if queries is gallery:
        raise InputError("--truth rows needs --query, as a row can't find itself. Add --query.")
    if len(queries) != len(gallery):
        raise InputError(
            f"--truth rows pairs row i with row i, but there are {len(queries):,} queries and "
            f"{len(gallery):,} gallery rows. Give a file of pairs, or `labels`."
        )
    ours, theirs = (list(() if s.ids is None else s.ids) for s in (queries, gallery))
    if ours != theirs and set(ours) == set(theirs):
        log.warning(
            "The queries and the gallery have the same ids in another order, and --truth rows "
            "goes by the order. To pair equal ids, give a file of pairs."
        )
    rows = np.arange(len(queries))
    return Truth(rows, rows, np.column_stack([rows, rows]), False)


def _by_labels(queries: Split, gallery: Split) -> Truth:
    within = queries is gallery
    queries, gallery = (
        split if split.some_labels is None else replace(split, labels=split.some_labels)
        for split in (queries, gallery)
    )
    for name, split in (("gallery has", gallery), ("queries have", queries)):
        if split.labels is None:
            raise InputError(
                f"--truth labels needs labels, and the {name} none. Add them to the file, or give "
                "a file of pairs."
            )
    same = pd.Index(gallery.classes).get_indexer(pd.Index(queries.classes))
    shared = np.flatnonzero((same >= 0) & (queries.classes != "-1"))  # −1 is for no label
    pairs = np.column_stack([shared, same[shared]])
    return Truth(queries.codes, gallery.codes, pairs, within)


def _tidy(ids: np.ndarray) -> pd.Index:
    """macOS spells the accents of file names in two code points, and people type them in one."""
    return pd.Index(ids, dtype=str).str.strip().str.normalize("NFC")


def _groups(split: Split) -> tuple[np.ndarray, pd.Index]:
    """Rows that share an id are right together."""
    codes, ids = pd.factorize(_tidy(split.row_ids))
    return codes, ids


def _find(ids: pd.Index, cells: np.ndarray) -> np.ndarray:
    found = ids.get_indexer(_tidy(cells))
    # Our own CSV files put an apostrophe before an id that a spreadsheet would run.
    missing = np.flatnonzero(found < 0)
    found[missing] = ids.get_indexer(_tidy(cells[missing]).str.removeprefix("'"))
    for row in np.flatnonzero(found < 0):  # np.savetxt writes whole numbers as floats
        if re.fullmatch(r"\d+\.0+|\d\.\d{18}e\+0\d", cell := cells[row]):
            found[row] = ids.get_indexer([f"{float(cell)}".removesuffix(".0")])[0]
    return found


def _ids_are(what: str, split: Split) -> str:
    if split.ids is None:
        return f"With no ids in the {what}, give row numbers from 0 to {len(split) - 1}."
    return f"Ids in the {what} look like {listed(map(repr, split.ids[:2].tolist()))}."


def _two_columns(name: str, rows: list[list[str]], queries: pd.Index, ids: pd.Index) -> np.ndarray:
    """(pairs, 2) ids, from a table of pairs or of relevance judgements, as BEIR and TREC have."""
    header: list[str] = []
    if all(len(row) == 4 and row[1] in ("0", "Q0") for row in rows):
        header = ["query", "", "answer", "relevance"]
    elif _is_header(rows[0], queries, ids):
        header, rows = rows[0], rows[1:]
    elif rows[0] == ["0", "1"] and any(row[0] == "0" for row in rows[1:]):
        log.warning(
            f"{name} begins with 0,1, taken as a pair. If pandas wrote it as a header, remove it."
        )
    used = _columns(name, header) if header else [0, 1]
    for row in rows:
        if not max(used) < len(row) <= max(2, len(header)) or not all(row[i] for i in used):
            raise InputError(
                f"{name} has the line '{','.join(row)}'. Each line needs a query's id and one "
                "right gallery id. A third column has to be headed `relevance` or `score`, and "
                "filled in."
            )
    table = np.array([[row[i] for i in used] for row in rows], object).reshape(-1, len(used))
    if len(used) == 3:
        grades = pd.to_numeric([cell.replace(",", ".") for cell in table[:, 2]], "coerce")
        if np.isnan(grades).any():
            raise InputError(
                f"{name} has the {header[used[2]]} '{table[np.isnan(grades).argmax(), 2]}'. Give a "
                "number, above 0 for a right answer."
            )
        table = table[grades > 0, :2]
    if not len(table):
        raise InputError(f"{name} holds no right answer. Give one pair of ids on each line.")
    return table


def _is_header(row: list[str], queries: pd.Index, ids: pd.Index) -> bool:
    """Ids may be any words, so a line that names a query and a gallery row is a pair."""
    if len(row) == 2 and row[0] in queries and row[1] in ids:
        return False
    if not row[0] or all(_QUERY.fullmatch(cell) or _ANSWER.fullmatch(cell) for cell in row[:2]):
        return True
    return not any(cell in queries or cell in ids or cell.isdecimal() for cell in row)


def _columns(name: str, header: list[str]) -> list[int]:
    """Those of the query, the answer and any relevance. One with no name is pandas's index."""
    named = [i for i, cell in enumerate(header) if cell]
    graded = [i for i in named if header[i].lower() in _RELEVANCE][:1] if len(named) > 2 else []
    rest = [i for i in named if i not in graded]
    asking, answering = ([i for i in rest if r.fullmatch(header[i])] for r in (_QUERY, _ANSWER))
    if len(rest) == 2:
        # A plain `id` may be the query's.
        turned = asking == rest[1:] or (answering == rest[:1] and header[rest[0]].lower() != "id")
        first, second = rest[::-1] if turned else rest
        if not asking:
            log.info(
                f"Read {name} with the queries in {header[first]}, and answers in {header[second]}."
            )
        return [first, second, *graded]
    if len(asking) != 1 or len(answering) != 1:
        raise InputError(
            f"{name} has the columns {listed(header)}. Head one `query` and one `answer`, with "
            "one pair on each line."
        )
    if unread := [header[i] for i in rest if i not in asking + answering]:
        log.warning(f"{name}: the column {listed(unread)} isn't read.")
    return asking + answering + graded


def _from_file(path: Path) -> list[list[str]]:
    if (form := container(path)) == "text":
        return read_rows(path)
    if form not in ("npy", "parquet"):
        raise InputError(f"--truth can't read {path}. Save the pairs as CSV, Parquet or .npy.")
    with concerning(path), reading(path, "this kind of file"):
        return _from_python(read_npy(path) if form == "npy" else pd.read_parquet(path))


def _from_python(truth: Any) -> list[list[str]]:
    """From a DataFrame, pairs, or a mapping from a query's id to one gallery id or several."""

    def several(value: Any) -> list[Any]:
        value = value.tolist() if hasattr(value, "tolist") else value
        return (
            list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
        )

    header = ["query id", "gallery id"]
    if isinstance(truth, pd.DataFrame):
        named = all(isinstance(column, str) for column in truth.columns)
        header, rows = list(truth.columns) if named else header, truth.astype(object).to_numpy()
    elif isinstance(truth, Mapping):
        rows = [(query, one) for query, answers in truth.items() for one in several(answers)]
    else:
        rows = several(to_numpy(truth) if hasattr(truth, "detach") else truth)
    table = [[str(cell).strip() for cell in several(row)] for row in rows]
    if any(len(row) != len(header) for row in table):
        raise InputError(
            "truth must be 'rows', 'labels', a file, pairs (query id, gallery id), or a mapping "
            "such as dict(enumerate(answers)). Give one of those."
        )
    return [header, *table]
