"""Labels: those in a file of their own, and the marks of rows that have none."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ....common.errors import InputError, concerning, listed, log
from ...delimited import read_rows
from ...splits import SPLIT_WORDS
from ..containers import container, open_container
from ..containers.contents import loaded, spelt
from ..containers.tables import is_number
from ..featureset import as_column, encode_labels, missing_error, to_numpy
from ..names import LABELS, NAMES, column_key, column_role, says_labels, split_word
from .reading import two_readings

# How programs write a missing value. Those of the second kind are names too: NA is Namibia.
_MISSING = ("nan", "NaN", "NAN", "<NA>", "NaT", "N/A", "n/a", "#N/A")
_DOUBTFUL = ("NA", "NULL", "null", "None", "?", "-")


def same_classes(first: Any, second: Any) -> bool:
    """Whether two columns group the rows alike, whatever they call the groups."""
    codes = [encode_labels(to_numpy(column).ravel().astype(str))[1] for column in (first, second)]
    return np.array_equal(codes[0], codes[1])


def repeats(column: Any) -> bool:
    values = to_numpy(column).ravel()
    return len(np.unique(values.astype(str) if values.dtype == object else values)) < len(values)


def one_of(candidates: dict[str, Any], flag: str) -> str:
    """The first, if they all say the same."""
    first, *others = candidates
    if not all(same_classes(candidates[first], candidates[name]) for name in others):
        readings = [(f"from {name}", flag.format(name)) for name in candidates]
        raise two_readings("The labels", readings)
    return first


def by_rank(keys: dict[str, str]) -> list[str]:
    """Of names with their keys, those that say "labels". A plain `label` leaves no doubt."""
    known = sorted((n for n in keys if keys[n] in NAMES["labels"]), key=lambda n: _rank(keys[n]))
    plain = [name for name in known if "label" in keys[name]]
    return plain or known or [name for name in keys if says_labels(keys[name])]


def _rank(key: str) -> int:
    return NAMES["labels"].index(key)


def checked(labels: Any, count: int) -> np.ndarray:
    """Labels from outside, where a missing value may have been turned into text."""
    values = to_numpy(labels)
    if values.ndim == 2 and min(values.shape) > 1 and _is_one_hot(values):
        values = values.argmax(1)
    column = as_column(values, count, "labels")
    if column.dtype.kind == "U":
        names = set(np.unique(column).tolist())
        doubtful = sorted(names.intersection(_DOUBTFUL))
        others = names.difference(_MISSING, _DOUBTFUL)
        among_numbers = len(others) > 1 and all(map(is_number, others))
        marks = [*_MISSING, *(doubtful if among_numbers else ())]
        if (missing := np.isin(column, marks)).any():
            raise missing_error("labels", missing, f" (written {column[missing][0]})")
        for name in doubtful:
            log.warning(
                f"The label '{name}' is taken as a class. If it means none, remove its rows."
            )
        _warn_of_twins(names)
    elif column.dtype.kind == "i" and len(below := np.unique(column[column < -1])) == 1:
        log.warning(f"The label {below[0]} is taken as a class. If it means none, make it -1.")
    return column


def _warn_of_twins(names: set[str]) -> None:
    """`Wren` and `wren.`, or `3` and `3.0`. Float32Rows letters may well differ by their case."""
    seen: dict[str, str] = {}
    for name in sorted(name for name in names if len(name) > 1 or name.isdigit()):
        if (twin := seen.setdefault(re.sub(r"\.0*$", "", name.strip().casefold()), name)) != name:
            log.warning(f"The labels '{twin}' and '{name}' are two classes. Spell one class alike.")
            return


def _is_one_hot(values: np.ndarray) -> bool:
    return bool(((values == 1).sum(1) == 1).all() and np.count_nonzero(values) == len(values))


def unlabelled(labels: np.ndarray | None) -> np.ndarray | None:
    """(n,) the rows marked −1, if any. Beside +1 alone, or other negatives, it is a class."""
    if labels is None or labels.dtype.kind not in "ifU":
        return None
    if not (np.char.startswith(labels, "-") if labels.dtype.kind == "U" else labels == -1).any():
        return None
    names, values = np.unique(labels).tolist(), {}
    for name in names:
        with suppress(ValueError):
            values[name] = float(name)
    marks = [name for name, value in values.items() if value == -1]
    others = {values.get(name, np.inf) for name in names} - {-1}
    if not marks or others == {1} or any(value < 0 for value in others):
        return None
    return np.isin(labels, marks)


@dataclass(frozen=True)
class Labels:
    """Labels that come apart from their features, as the columns or arrays that may hold them."""

    name: str
    columns: dict[str, Any] = field(default_factory=dict)
    picked: str | None = None  # by the user, or by its heading
    may_have_header: bool = False

    def for_rows(self, counts: tuple[int, ...], ids: Any, split: str) -> tuple[Any, str]:
        """The labels of features with one of these `counts` of rows, and where they came from."""
        with concerning(self.name):
            columns, origin = self._below_header(counts)
            name = self.picked or self._choose(columns, counts, split)
            origin += f" [{name}]" if len(columns) > 1 else ""
            rows = None if ids is None else self._rows_of(to_numpy(loaded(ids)), columns, name)
            if rows is not None:
                return to_numpy(columns[name])[rows], f"{origin}, matched by id"
            return columns[name], origin

    def _below_header(self, counts: tuple[int, ...]) -> tuple[dict[str, Any], str]:
        """One row too many is a header, if it reads like none of the rows below it."""
        columns = list(self.columns.values())
        if self.may_have_header and len(columns[0]) == counts[0] + 1:
            heads = [column[0] for column in columns]
            alone = all(column[0] not in column[1:] for column in columns)
            if heads[0] == "" or (alone and not any(map(is_number, heads))):
                below = {name: column[1:] for name, column in self.columns.items()}
                return below, f"{self.name} (below its header)"
        return self.columns, self.name

    def _choose(self, columns: dict[str, Any], counts: tuple[int, ...], split: str) -> str:
        names = list(columns)
        if len(names) == 1:
            return names[0]
        names = [n for n in names if max(np.shape(columns[n])) in counts] or names
        words = {name: split_word(name) for name in names}
        names = [n for n, w in words.items() if w and SPLIT_WORDS[w[0].lower()] == split] or names
        names = by_rank({name: column_key(name) for name in names}) or names
        names = [name for name in names if repeats(columns[name])] or names
        return one_of({name: columns[name] for name in names}, "--key labels={}")

    def _rows_of(self, ids: np.ndarray, columns: dict[str, Any], labels: str) -> list[int] | None:
        wanted = as_column(ids, ids.size, "ids").astype(str).tolist()
        for name in (name for name in columns if name != labels and not repeats(columns[name])):
            named = column_role(column_key(name)) == "ids"
            theirs = to_numpy(columns[name]).ravel().astype(str).tolist()
            rows = {item: row for row, item in enumerate(theirs)}
            absent = [item for item in wanted if item not in rows]
            if not absent and (named or not is_number(wanted[0])):
                return [rows[item] for item in wanted]
            if named and len(absent) < len(wanted):
                raise InputError(f"It has no labels for the ids {listed(absent, 4)}. Add them.")
            if named:
                log.warning(f"No id in {self.name} is one of the features'. Going by row order.")
        return None


def read_labels(path: Path, picked: str | None = None) -> Labels:
    if not path.exists():
        raise InputError(f"There is no labels file {path}. Check the path.")
    with concerning(path):
        columns, headed = _text_columns(path) if container(path) == "text" else _arrays(path)
        if not columns:
            raise InputError("It holds no labels. Store one for each row of features.")
    name = next((n for n in columns if picked and column_key(n) == column_key(picked)), None)
    return Labels(path.name, columns, name, not headed)


def _arrays(path: Path) -> tuple[dict[str, Any], bool]:
    with open_container(path) as contents:
        table = contents.table
        arrays = {spelt(name): array for name, array in contents.arrays.items()}
        arrays |= dict(zip(table.names, table.columns, strict=True)) if table else {}
        arrays = {name: array for name, array in arrays.items() if array.ndim}
        return {
            name: to_numpy(loaded(array))
            for name, array in arrays.items()
            if array.ndim == 1 or 1 in array.shape or len(arrays) == 1 or LABELS.search(name)
        }, True


def _text_columns(path: Path) -> tuple[dict[str, Any], bool]:
    """One label a line, or a table. Without a header, the columns are counted from 1."""
    rows = read_rows(path, "\t;,")
    if len(rows) == 1 and rows[0][0][:1] + rows[0][-1][-1] == "[]":  # printed, or as JSON
        return {"labels": _listed_in(path)}, True
    start = next((i for i in range(min(10, len(rows))) if _is_heading(rows, i)), None)
    if start is None and len(rows) == 1:  # all on one line
        rows = [[cell] for cell in rows[0]]
    elif start is None and len(set(map(len, rows))) > 1 and path.suffix == ".txt":
        rows = read_rows(path, "\t")  # names with commas, as ImageNet's are
    if all(len(row) == 1 and row[0].count(" ") == 1 for row in rows) and not repeats(rows):
        pairs = [row[0].split() for row in rows]  # "image.jpg 3", as many data sets list them
        rows = pairs if repeats([pair[1] for pair in pairs]) else rows
    width = max(map(len, rows[start or 0 :]))
    cells = [row + [""] * (width - len(row)) for row in rows[start or 0 :]]
    columns = list(map(list, zip(*cells, strict=True)))
    if start is None:
        return {str(number): column for number, column in enumerate(columns, 1)}, False
    named = {column[0]: column[1:] for column in columns}
    if len(named.keys() - {""}) < sum(bool(column[0]) for column in columns):
        raise InputError("Two of its columns have one name. Rename one.")
    return named, True


def _listed_in(path: Path) -> Any:
    try:
        return to_numpy(ast.literal_eval(path.read_text(encoding="utf-8-sig").strip()))
    except (ValueError, SyntaxError) as error:
        raise InputError("It isn't a plain list of labels. Write one on each line.") from error


def _is_heading(rows: list[list[str]], number: int) -> bool:
    """A class may be called `target`, but then the word comes again further down."""
    return any(
        column_role(column_key(cell))
        in (("labels", "ids") if len(rows[number]) > 1 else ("labels",))
        and not any(row[column : column + 1] == [cell] for row in rows[number + 1 :])
        for column, cell in enumerate(rows[number])
    )
