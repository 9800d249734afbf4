"""Which of a table's columns of numbers are features, and which only keep its books."""

import re
import shlex
from collections import Counter

import numpy as np

from ....common.errors import InputError, listed, log
from ..containers.tables import Table
from ..featureset import to_numpy
from ..names import LABELS, stem
from .labels import repeats, same_classes
from .reading import Asked, two_readings

_NUMBERING = re.compile(r"(.*[_.-])?(id|idx|index|row|no|nr|num|number|fold|sample|record|#)\.?")
_TIME = re.compile(r".*(time|date|stamp|created|modified|updated).*|.*_at|ts")


def number_columns(
    table: Table, keys: list[str], free: list[int], labels: object, asked: Asked, in_memory: bool
) -> list[int]:
    stems = Counter(stem(keys[i]) for i in free if table.is_numeric(i))
    common, count = stems.most_common(1)[0] if stems else ("", 0)
    # A numbered column is a feature even if it is all typing errors, so that they are reported.
    family = {i for i in free if table.headed and count > 1 and stem(keys[i]) == common}
    columns = [i for i in free if i in family or table.is_numeric(i)]
    if not columns:
        raise InputError(f"It has no columns of numbers, only {listed(table.names)}. Add them.")
    first_rows = table.numbers(columns, 32).T
    whole = [i for i, column in zip(columns, first_rows, strict=True) if is_whole(column)]
    values = dict(zip(whole, table.numbers(whole).T, strict=True)) if whole else {}
    whole = [i for i in whole if is_whole(values[i])]
    rare = 2 * len(whole) <= len(columns)  # among counts or pixels, whole numbers tell nothing
    doubtful = []
    for i in (i for i in whole if rare or (table.headed and i not in family)):
        if cause := _bookkeeping(keys[i], values[i], labels, i in family):
            log.warning(f"The column {table.names[i]} {cause}, so it is no feature.")
            columns.remove(i)
        elif table.headed and i not in family and _may_number_rows(keys[i], values[i], rare):
            doubtful.append(i)
    if table.headed:
        doubtful = sorted({*doubtful, *(i for i in columns if _holds_times(table, keys, i))})
    if not table.headed and labels is None and (rare or asked.needs_labels):
        _check_edges(table, [i for i in whole if i in columns and np.ptp(values[i])], columns)
    if family and not in_memory:
        doubtful = [i for i in columns if i not in family]
    if doubtful or not columns:
        raise _doubt(table, columns, doubtful, bool(family), labels is not None)
    if family and not in_memory:  # by number, as a file's columns may have been sorted as text
        columns.sort(key=lambda i: list(map(int, re.findall(r"\d+", keys[i]))))
    return columns


def is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool((values == np.round(values)).all())


def _bookkeeping(key: str, values: np.ndarray, labels: object, numbered: bool) -> str | None:
    """Why a column of whole numbers can't be a feature. Few rows may look so by chance."""
    rows, distinct = len(values), len(np.unique(values))
    steps = np.diff(values.astype(np.float64))
    named = not numbered and _NUMBERING.fullmatch(key)
    if rows >= 10 and ((steps == 1).mean() > 0.9 or distinct == rows == np.ptp(values + 0.0) + 1):
        return "counts the rows"
    if distinct == rows >= 4 and (named or (values[0] in (0, 1) and (steps == 1).all())):
        return "counts the rows"
    if labels is not None and to_numpy(labels).size == rows and distinct > 1:
        telling = rows >= max(6, 2 * distinct) or named or LABELS.search(key)
        if telling and same_classes(values, labels):
            return "repeats the labels"
        names = np.char.lower(to_numpy(labels).ravel().astype(str))
        if not numbered and any(
            np.array_equal(values, names == n) for n in (key, key.partition("_")[2])
        ):
            return "marks the class that it is named after"
    return None


def _may_number_rows(key: str, values: np.ndarray, rare: bool) -> bool:
    unique = len(values) >= 20 and not repeats(values)
    labelling = (LABELS.search(key) and key != "y") or key in (
        "is_train",
        "is_test",
        "train",
        "test",
    )
    rising = (values[1:] > values[:-1]).all()
    return bool(_NUMBERING.fullmatch(key) or labelling or (unique and (rare or rising)))


def _holds_times(table: Table, keys: list[str], column: int) -> bool:
    """Dates such as 20260131, and Unix times. Being so large, they would decide every distance."""
    return bool(_TIME.fullmatch(keys[column]) and table.numbers([column], 32).min() > 1e7)


def _check_edges(table: Table, whole: list[int], columns: list[int]) -> None:
    if edges := [table.names[i] for i in dict.fromkeys((columns[0], columns[-1])) if i in whole]:
        readings = [
            (f"column {name} holds the labels", f"--columns labels={name}") for name in edges
        ]
        every = f"--columns {spelling(table, columns)}"
        raise two_readings("It has no header, so it", [*readings, ("all are features", every)])


def _doubt(
    table: Table, columns: list[int], doubtful: list[int], numbered: bool, labelled: bool
) -> InputError:
    if not (rest := [i for i in columns if i not in doubtful]):
        return InputError("No column looks like a feature. Name them with --columns.")
    names = listed(table.names[i] for i in doubtful)
    cause = "aren't named like the other features" if numbered else "may only number or date rows"
    readings = [
        ("they are left out", f"--columns {spelling(table, rest)}"),
        ("they are features", f"--columns {spelling(table, columns)}"),
    ]
    if not labelled:
        first = shlex.quote(table.names[doubtful[0]])
        readings += [(f"{first} holds the labels", f"{readings[0][1]},labels={first}")]
    return two_readings(f"The columns {names} {cause}, so it", readings)


def spelling(table: Table, columns: list[int]) -> str:
    """As --columns takes them, with runs as ranges."""
    runs = np.split(columns, np.flatnonzero(np.diff(columns) != 1) + 1)
    ends = [dict.fromkeys((table.names[run[0]], table.names[run[-1]])) for run in runs]
    return shlex.quote(",".join(map(":".join, ends)))
