"""Which of a table's columns of numbers are features, and which only keep its books."""

import re
import shlex
from collections import Counter

import numpy as np

from ....common.errors import InputError, listed, log
from ..containers.arrays import Array, loaded
from ..containers.table import DataColumn, DataTable
from ..conversion import is_whole
from ..hints import two_readings
from ..names import LABEL_WORD, without_digits
from .clues import Clues
from .labels import repeats, same_classes

_NUMBERING = re.compile(r"(.*[_.-])?(id|idx|index|row|no|nr|num|number|fold|sample|record|#)\.?")
_SPLIT_MARKS = ("is_train", "is_test", "train", "test")
_TIME = re.compile(r".*(time|date|stamp|created|modified|updated).*|.*_at|ts")
_SAMPLE = 32  # rows that are enough to show most columns as measurements


def feature_columns(
    table: DataTable, free: list[DataColumn], labels: Array | None, clues: Clues, in_memory: bool
) -> list[DataColumn]:
    """The features among the `free` columns. Where one may be bookkeeping, the user is asked."""
    series = _numbered_series(table, free)
    # A numbered column is a feature even if it is all typing errors, so that they are reported.
    columns = [column for column in free if column in series or column.is_numeric]
    if not columns:
        raise InputError(f"It has no columns of numbers, only {listed(table.names)}. Add them.")
    whole = _whole_numbers(table, columns)
    stand_out = 2 * len(whole) <= len(columns)  # among counts or pixels, whole numbers tell nothing
    doubtful = set()
    for column, values in whole.items():
        has_own_name = table.has_header and column not in series
        if not stand_out and not has_own_name:
            continue
        if cause := _bookkeeping(column.key, values, labels, in_series=column in series):
            log.warning(f"The column {column.name} {cause}, so it is no feature.")
            columns.remove(column)
        elif has_own_name and _may_number_rows(column.key, values, stand_out):
            doubtful.add(column)
    if not columns:
        raise _no_features_error()
    if not table.has_header:
        if labels is None and (stand_out or clues.needs_labels):
            _refuse_labels_at_an_end(table, columns, whole)
        return columns
    if series and not in_memory:
        doubtful = set(columns) - series
    else:
        doubtful |= {column for column in columns if _holds_times(table, column)}
    if doubtful:
        cause = "aren't named like the other features" if series else "may only number or date rows"
        raise _which_columns(table, columns, doubtful, cause, has_labels=labels is not None)
    if series and not in_memory:  # by number, as a file's columns may have been sorted as text
        columns.sort(key=lambda column: [int(n) for n in re.findall(r"\d+", column.key)])
    return columns


def _numbered_series(table: DataTable, columns: list[DataColumn]) -> set[DataColumn]:
    """The largest set of columns whose names differ only in their digits, as `f0` to `f511` do."""
    sizes = Counter(without_digits(column.key) for column in columns if column.is_numeric)
    if not table.has_header or max(sizes.values(), default=0) < 2:
        return set()
    [(commonest, _)] = sizes.most_common(1)
    return {column for column in columns if without_digits(column.key) == commonest}


def _whole_numbers(table: DataTable, columns: list[DataColumn]) -> dict[DataColumn, np.ndarray]:
    """The columns that hold only whole numbers, with their values."""
    starts = zip(columns, table.numbers(columns, _SAMPLE).T, strict=True)
    candidates = [column for column, values in starts if is_whole(values)]
    if not candidates:
        return {}
    in_full = zip(candidates, table.numbers(candidates).T, strict=True)
    return {column: values for column, values in in_full if is_whole(values)}


def _bookkeeping(key: str, values: np.ndarray, labels: Array | None, in_series: bool) -> str | None:
    """Why a column of whole numbers can't be a feature, if it can't."""
    is_named_so = not in_series and bool(_NUMBERING.fullmatch(key))
    if _counts_rows(values, is_named_so):
        return "counts the rows"
    distinct = len(np.unique(values))
    if labels is None or loaded(labels).size != len(values) or distinct < 2:
        return None
    is_beyond_chance = len(values) >= max(6, 2 * distinct)
    if (is_beyond_chance or is_named_so or LABEL_WORD.search(key)) and same_classes(values, labels):
        return "repeats the labels"
    if not in_series and _marks_its_class(key, values, loaded(labels)):
        return "marks the class that it is named after"
    return None


def _counts_rows(values: np.ndarray, is_named_so: bool) -> bool:
    """Few rows can look so by chance, so they need to be a plainer case."""
    numbers = values.astype(np.float64)
    rises_by_one = np.diff(numbers) == 1
    are_distinct = not repeats(values)
    is_shuffled_range = are_distinct and np.ptp(numbers) + 1 == len(values)
    if len(values) >= 10 and (rises_by_one.mean() > 0.9 or is_shuffled_range):
        return True
    counts_from_start = values[0] in (0, 1) and rises_by_one.all()
    return len(values) >= 4 and are_distinct and (is_named_so or bool(counts_from_start))


def _marks_its_class(key: str, values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether a column called `elm` or `is_elm` is 1 just where the label is elm."""
    names = np.char.lower(labels.ravel().astype(str))
    _, _, without_prefix = key.partition("_")
    return any(np.array_equal(values, names == name) for name in (key, without_prefix))


def _may_number_rows(key: str, values: np.ndarray, stands_out: bool) -> bool:
    """Whether whole numbers may stand for rows or groups, by their name or their values."""
    names_a_class = key != "y" and LABEL_WORD.search(key)
    if _NUMBERING.fullmatch(key) or names_a_class or key in _SPLIT_MARKS:
        return True
    if len(values) < 20 or repeats(values):
        return False
    return stands_out or bool((values[1:] > values[:-1]).all())


def _holds_times(table: DataTable, column: DataColumn) -> bool:
    """Whether it has dates such as 20260131, or Unix times. They would decide every distance."""
    return bool(_TIME.fullmatch(column.key) and table.numbers([column], _SAMPLE).min() > 1e7)


def _refuse_labels_at_an_end(
    table: DataTable, columns: list[DataColumn], whole: dict[DataColumn, np.ndarray]
) -> None:
    """Refuse a table without a header whose first or last column may be whole-number labels."""
    flags = {
        f"column {column.name} holds the labels": f"--columns labels={column.name}"
        for column in (columns[0], columns[-1])
        if column in whole and whole[column].min() != whole[column].max()
    }
    if flags:
        flags["all are features"] = columns_flag(table, columns)
        raise two_readings("It has no header, so it", flags)


def _no_features_error() -> InputError:
    return InputError("No column looks like a feature. Name them with --columns.")


def _which_columns(
    table: DataTable,
    columns: list[DataColumn],
    doubtful: set[DataColumn],
    cause: str,
    has_labels: bool,
) -> InputError:
    certain = [column for column in columns if column not in doubtful]
    if not certain:
        return _no_features_error()
    names = [column.name for column in columns if column in doubtful]
    flags = {
        "they are left out": columns_flag(table, certain),
        "they are features": columns_flag(table, columns),
    }
    if not has_labels:
        first = shlex.quote(names[0])
        flags[f"{first} holds the labels"] = f"{columns_flag(table, certain)},labels={first}"
    return two_readings(f"The columns {listed(names)} {cause}, so it", flags)


def columns_flag(table: DataTable, columns: list[DataColumn]) -> str:
    """The flag that picks these columns, with each run of neighbours as a range."""
    place = {column: number for number, column in enumerate(table.columns)}
    runs: list[list[DataColumn]] = []
    for column in columns:
        if runs and place[column] == place[runs[-1][-1]] + 1:
            runs[-1].append(column)
        else:
            runs.append([column])
    items = [run[0].name if len(run) == 1 else f"{run[0].name}:{run[-1].name}" for run in runs]
    return f"--columns {shlex.quote(','.join(items))}"
