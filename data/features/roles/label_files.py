"""Labels that come apart from their features: in a file of their own, or from a caller."""

import ast
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ....common.errors import InputError, concerning, listed, log
from ...delimited import read_rows
from ..containers import TEXT, container_of, open_container
from ..containers.arrays import Array, loaded, spelt
from ..containers.cells import is_number
from ..containers.text import MOST_TITLE_ROWS
from ..conversion import as_column, to_numpy
from ..names import LABEL_WORD, column_key, column_part, split_in
from .labels import all_agree, named_as_labels, repeats, which_labels


@dataclass(frozen=True)
class LabelSource:
    """The columns or arrays of which one holds the labels, and another perhaps the ids."""

    columns: dict[str, np.ndarray]
    file: str | None = None  # its name, unless a caller gave the labels themselves
    picked: str | None = None  # the column that the user named
    may_have_header: bool = False  # its first row has no usual name, but may still be a header

    @property
    def lengths(self) -> set[int]:
        return {len(column) for column in self.columns.values() if column.ndim} or {0}

    def for_rows(
        self, counts: tuple[int, ...], ids: Array | None, split: str
    ) -> tuple[np.ndarray, str]:
        """The labels for features that have one of these `counts` of rows, and their origin."""
        if self.file is None:
            return self.columns["labels"], "as given"
        if self._has_unknown_header(counts[0]):
            labels, origin = self._below_header().for_rows(counts, ids, split)
            return labels, origin.replace(self.file, f"{self.file} (below its header)", 1)
        with concerning(self.file):
            name = self.picked or self._column_of_labels(counts, split)
            rows = None if ids is None else self._rows_by_id(loaded(ids), name)
        origin = f"{self.file} [{name}]" if len(self.columns) > 1 else self.file
        if rows is None:
            return self.columns[name], origin
        return self.columns[name][rows], f"{origin}, matched by id"

    def _has_unknown_header(self, count: int) -> bool:
        """Whether there is one row too many, and the first reads like none of those below it."""
        if not self.may_have_header or self.lengths != {count + 1}:
            return False
        columns = list(self.columns.values())
        if columns[0][0] == "":  # above the index that pandas writes
            return True
        return not any(is_number(column[0]) or column[0] in column[1:] for column in columns)

    def _below_header(self) -> Self:
        columns = {name: column[1:] for name, column in self.columns.items()}
        return replace(self, columns=columns, may_have_header=False)

    def _column_of_labels(self, counts: tuple[int, ...], split: str) -> str:
        """Pick the column of labels. Each clue narrows the choice, unless it would leave none."""
        names = list(self.columns)
        if len(names) == 1:
            return names[0]
        names = [name for name in names if max(self.columns[name].shape) in counts] or names
        names = [name for name in names if split_in(name) == split] or names
        names = named_as_labels(names, column_key) or names
        names = [name for name in names if repeats(self.columns[name])] or names
        if not all_agree(self.columns[name] for name in names):
            raise which_labels(names, "--key", "labels=")
        return names[0]

    def _rows_by_id(self, ids: np.ndarray, labels_name: str) -> list[int] | None:
        """The row of each id, if a column has these ids. Otherwise rows go by their order."""
        wanted = as_column(ids, ids.size, "ids").astype(str).tolist()
        for name, column in self.columns.items():
            if name == labels_name or repeats(column):
                continue
            is_called_ids = column_part(name) == "ids"
            row_of = {item: row for row, item in enumerate(column.ravel().astype(str).tolist())}
            absent = [item for item in wanted if item not in row_of]
            # Numbers could match those of an unnamed column by chance.
            if not absent and (is_called_ids or not is_number(wanted[0])):
                return [row_of[item] for item in wanted]
            if is_called_ids and len(absent) < len(wanted):
                raise InputError(f"It has no labels for the ids {listed(absent, 4)}. Add them.")
            if is_called_ids:
                log.warning(f"No id in {self.file} is one of the features'. Going by row order.")
        return None


def read_labels(path: Path, picked: str | None = None) -> LabelSource:
    """Read a file of labels. `picked` names their column, if the file has one so called."""
    if not path.exists():
        raise InputError(f"There is no labels file {path}. Check the path.")
    with concerning(path):
        source = _from_text(path) if container_of(path) is TEXT else _from_arrays(path)
        if not source.columns:
            raise InputError("It holds no labels. Store one for each row of features.")
    names = (name for name in source.columns if picked and column_key(name) == column_key(picked))
    return replace(source, file=path.name, picked=next(names, None))


def _from_arrays(path: Path) -> LabelSource:
    with open_container(path) as contents:
        if contents.table is None:
            arrays = {spelt(address): a for address, a in contents.arrays.items() if a.ndim}
        else:
            arrays = {column.name: column.cells for column in contents.table.columns}
        columns = {}
        for name, array in arrays.items():
            is_vector = array.ndim == 1 or 1 in array.shape
            may_be_one_hot = len(arrays) == 1 or LABEL_WORD.search(name)
            if is_vector or may_be_one_hot:
                columns[name] = loaded(array)
        return LabelSource(columns)


def _from_text(path: Path) -> LabelSource:
    """Read one label a line, or a table. Without a header, the columns are counted from 1."""
    rows = read_rows(path, "\t;,")
    if len(rows) == 1 and rows[0][0].startswith("[") and rows[0][-1].endswith("]"):
        return LabelSource({"labels": _printed_list(path)})
    header = next((i for i in range(min(MOST_TITLE_ROWS, len(rows))) if _is_header(rows, i)), None)
    if header is None and path.suffix == ".txt" and len({len(row) for row in rows}) > 1:
        rows = read_rows(path, "\t")  # the commas are part of the names, as in ImageNet's
    columns = _columns_of(_with_pairs_apart(rows)[header:])
    if header is None:
        numbered = {str(number): column for number, column in enumerate(columns, 1)}
        return LabelSource(numbered, may_have_header=True)
    names = [column[0] for column in columns if column[0]]
    if len(set(names)) < len(names):
        raise InputError("Two of its columns have one name. Rename one.")
    return LabelSource({column[0]: column[1:] for column in columns})


def _printed_list(path: Path) -> np.ndarray:
    """The labels of a list as Python prints it, or in JSON."""
    try:
        return to_numpy(ast.literal_eval(path.read_text(encoding="utf-8-sig").strip()))
    except (ValueError, SyntaxError) as error:
        raise InputError("It isn't a plain list of labels. Write one on each line.") from error


def _is_header(rows: list[list[str]], number: int) -> bool:
    """Whether the row has a usual name. A class called `target` would come again further down."""
    row = rows[number]
    parts = ("labels", "ids") if len(row) > 1 else ("labels",)
    for place, cell in enumerate(row):
        cells_below = (other[place] for other in rows[number + 1 :] if place < len(other))
        if column_part(cell) in parts and cell not in cells_below:
            return True
    return False


def _with_pairs_apart(rows: list[list[str]]) -> list[list[str]]:
    """Make two columns of lines such as `image.jpg 3`, as many data sets list their images."""
    if not all(len(row) == 1 and row[0].count(" ") == 1 for row in rows):
        return rows
    pairs = [row[0].split(" ") for row in rows]
    lines_differ = len({row[0] for row in rows}) == len(rows)  # unlike names of two words
    labels_repeat = len({label for _, label in pairs}) < len(pairs)
    return pairs if lines_differ and labels_repeat else rows


def _columns_of(rows: list[list[str]]) -> list[np.ndarray]:
    width = max(len(row) for row in rows)
    filled = [row + [""] * (width - len(row)) for row in rows]
    return list(np.array(filled, object).T)
