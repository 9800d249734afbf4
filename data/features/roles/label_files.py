"""Reading a file of labels: a list, a table with or without the images' names, or arrays."""

import ast
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ....common.errors import InputError, concerning, listed
from ...delimited import read_rows
from ..containers import TEXT, container_of, open_container
from ..containers.arrays import Arrays, loaded, spelt
from ..containers.text import MOST_TITLE_ROWS
from ..conversion import as_labels, as_text, to_numpy
from ..hints import not_found
from ..names import LABEL_WORD, column_key, column_part
from .label_source import LabelSource
from .labels import as_numbered_classes, checked_labels, named_as_labels, repeats

_MARKS = {"": 0, "0": 0, "1": 1, "0.0": 0, "1.0": 1, "false": 0, "true": 1}
_NO_CLASS = ("unlabeled", "unlabelled")  # Roboflow's column for photos without a label


def labels_by_id(
    path: str | Path,
    ids: Sequence[str] | np.ndarray,
    column: str | None = None,
    *,
    folder: Path | None = None,
    without: str | None = None,
) -> np.ndarray:
    """(n,) objects: each id's label, or None where the file lacks the id or leaves it blank.

    `column` names another column to give, and `without` one that isn't the labels. The ids may be
    paths within a `folder`. A file that names no images must have a row for each id, in order.
    """
    source = replace(read_labels(Path(path).expanduser(), column, without), folder=folder)
    values, _ = source.for_rows((len(ids),), np.asarray(ids), "test")
    with concerning(path):
        if column is not None and source.picked is None:
            raise not_found("The flag", column, source.columns)
        values = as_numbered_classes(values).ravel()
        if len(values) != len(ids):
            raise InputError(
                f"It has {len(values):,} labels for {len(ids):,} images, and doesn't name the "
                "images. Add a column `file`."
            )
        is_filled = np.array([bool(as_text(value)) for value in values.tolist()])
        if not is_filled.any():
            raise InputError("It holds no labels. Fill them in.")
        filled = to_numpy(values[is_filled].tolist())
        check = checked_labels if column is None else as_labels
        labels = np.full(len(ids), None)
        labels[is_filled] = check(filled, len(filled)).tolist()
    return labels


def read_labels(path: Path, picked: str | None = None, without: str | None = None) -> LabelSource:
    """Read a file of labels. `picked` may name their column, and `without` one of other things."""
    if not path.exists():
        raise InputError(f"There is no labels file {path}. Check the path.")
    named = [column_key(name) for name in (picked, without) if name]
    with concerning(path):
        source = _from_text(path, named) if container_of(path) is TEXT else _from_arrays(path)
        columns = {
            name: column
            for name, column in source.columns.items()
            if without is None or column_key(name) != column_key(without)
        }
        if not any(column.size for column in columns.values()):
            raise InputError("It holds no labels. Store one for each row of features.")
        found = next((n for n in columns if picked and column_key(n) == column_key(picked)), None)
        if found is None and not source.may_have_header:
            columns = _with_one_hot_as_labels(columns)
    return replace(source, columns=columns, file=path.name, picked=found)


def _with_one_hot_as_labels(columns: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Make one column `label` of a column of 0 and 1 for each class, as Roboflow writes them."""
    if len({column.shape for column in columns.values()}) > 1:
        return columns
    marks = {name: _marks(column) for name, column in columns.items() if column.ndim == 1}
    classes = [name for name in marks if _is_of_a_class(name, columns[name], marks[name])]
    others = {name: column for name, column in columns.items() if name not in classes}
    is_called_labels = any(column_key(name) in ("label", "labels") for name in classes)
    if len(classes) < 2 or is_called_labels or named_as_labels(list(others), column_key):
        return columns
    table = np.array([marks[name] for name in classes]).T
    counts = table.sum(1)
    # They may also be unrelated flags, beside the labels or with the labels among them.
    has_rival = named_as_labels(classes, column_key) or any(
        repeats(column) and any(map(as_text, column.tolist())) for column in others.values()
    )
    if has_rival and (counts != 1).any():
        return columns
    for row in np.flatnonzero(~np.isin(counts, (0, 1))):
        cells = [f"{name} = {columns[name][row]}" for name in classes if marks[name][row] != 0]
        raise InputError(
            f"Row {row + 1} below the header has {listed(cells)}. Give each image a 1 in one "
            "class and 0 in the others, or name the column of the labels with --key labels=NAME."
        )
    names = np.array(["" if name.lower() in _NO_CLASS else name for name in classes], object)
    return others | {"label": np.where(counts == 1, names[table.argmax(1)], "")}


def _marks(column: np.ndarray) -> np.ndarray:
    """Each cell as 0 or 1, or as NaN if it is neither."""
    return np.array([_MARKS.get(as_text(cell).lower(), np.nan) for cell in column.tolist()])


def _is_of_a_class(name: str, column: np.ndarray, marks: np.ndarray) -> bool:
    """Whether most of a column is marks. A typing error is then reported, and hides no class."""
    is_of_ids = not name or (column_part(name) == "ids" and not repeats(column))
    is_filled = np.array([bool(as_text(cell)) for cell in column.tolist()])
    return not is_of_ids and 2 * np.isfinite(marks[is_filled]).sum() > is_filled.sum()


def _from_arrays(path: Path) -> LabelSource:
    with open_container(path) as contents:
        if _is_a_label_for_each_id(contents.arrays):
            return LabelSource(_ids_and_labels(contents.arrays))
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


def _is_a_label_for_each_id(arrays: Arrays) -> bool:
    return len(arrays) > 1 and all(array.shape in ((), (1,)) for array in arrays.values())


def _ids_and_labels(arrays: Arrays) -> dict[str, np.ndarray]:
    labels = to_numpy([loaded(array).item() for array in arrays.values()])
    ids = [spelt(address) for address in arrays]
    if all(map(str.isdecimal, ids)):  # for features that have no ids, and go by order
        order = np.argsort([int(item) for item in ids])
        return {"id": np.array(ids)[order], "label": labels[order]}
    return {"id": np.array(ids), "label": labels}


def _from_text(path: Path, named: list[str]) -> LabelSource:
    """Read one label a line, or a table. Without a header, the columns are counted from 1."""
    rows = read_rows(path, "\t;,")
    if len(rows) == 1 and rows[0][0].startswith("[") and rows[0][-1].endswith("]"):
        return LabelSource({"labels": _printed_list(path)})
    first_rows = range(min(MOST_TITLE_ROWS, len(rows)))
    header = next((number for number in first_rows if _is_header(rows, number, named)), None)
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


def _is_header(rows: list[list[str]], number: int, named: list[str]) -> bool:
    """Whether the row has a usual name or a `named` one, or else words above one-hot marks.

    A class called `target` would come again further down.
    """
    row, below = rows[number], rows[number + 1 :]
    above_marks = 0
    for place, cell in enumerate(row):
        cells_below = {other[place] for other in below if place < len(other)}
        is_named = column_key(cell) in named and not cell.isdigit()  # a number counts the columns
        if (is_named or column_part(cell) in ("labels", "ids")) and cell not in cells_below:
            return True
        if any(cells_below) and cell.lower() not in _MARKS:
            above_marks += all(other.lower() in _MARKS for other in cells_below)
    return above_marks > 1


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
