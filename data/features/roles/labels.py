"""Telling labels by their names and values, and checking those that come from outside."""

import re
import shlex
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np

from ....common.errors import InputError, log
from ..containers.arrays import Array, loaded
from ..containers.cells import is_number
from ..conversion import as_labels, missing_error
from ..featureset import encode_labels
from ..hints import two_readings
from ..names import LABEL_NAMES, says_labels

T = TypeVar("T")

# How programs write a missing value. Those of the second kind can be names too: NA is Namibia.
_MISSING = ("nan", "NaN", "NAN", "<NA>", "NaT", "N/A", "n/a", "#N/A")
_PERHAPS_MISSING = ("NA", "NULL", "null", "None", "?", "-")


def same_classes(first: Array, second: Array) -> bool:
    """Whether two columns group the rows alike, whatever they call the groups."""
    _, first_codes = encode_labels(loaded(first).ravel().astype(str))
    _, second_codes = encode_labels(loaded(second).ravel().astype(str))
    return np.array_equal(first_codes, second_codes)


def all_agree(columns: Iterable[Array]) -> bool:
    """Whether the columns all group the rows alike, so that any of them will do as the labels."""
    candidates = list(columns)
    return all(same_classes(candidates[0], other) for other in candidates[1:])


def repeats(column: Array) -> bool:
    """Whether some value occurs twice, as labels do and ids don't."""
    values = loaded(column).ravel()
    if values.dtype == object:
        values = values.astype(str)
    return len(np.unique(values)) < len(values)


def named_as_labels(candidates: Sequence[T], key: Callable[[T], str]) -> list[T]:
    """The candidates whose names say best that they are labels, the most telling first."""
    usual = [item for name in LABEL_NAMES for item in candidates if key(item) == name]
    plainest = [item for item in usual if "label" in key(item)]
    return plainest or usual or [item for item in candidates if says_labels(key(item))]


def which_labels(names: Iterable[str], flag: str, prefix: str = "") -> InputError:
    """The refusal of rival labels. The flag chooses one by its name, after the `prefix`."""
    flags = {f"from {name}": f"{flag} {shlex.quote(prefix + name)}" for name in names}
    return two_readings("The labels", flags)


def checked_labels(labels: np.ndarray, count: int) -> np.ndarray:
    """(count,) labels from outside, which may be one-hot, or have gaps that became text."""
    column = as_labels(as_numbered_classes(labels), count)
    if column.dtype.kind == "U":
        names = set(np.unique(column).tolist())
        _check_for_gaps(column, names)
        _warn_of_twins(names)
    elif column.dtype.kind == "i":
        negative = np.unique(column[column < -1])
        if len(negative) == 1:  # such as the -100 that torch's losses ignore
            log.warning(
                f"The label {negative[0]} is taken as a class. If it means none, make it -1."
            )
    return column


def as_numbered_classes(labels: np.ndarray) -> np.ndarray:
    """One-hot labels as the numbers of their classes. Any others stay as they are."""
    if labels.ndim != 2 or min(labels.shape) < 2:
        return labels
    is_one_hot = ((labels == 1).sum(1) == 1).all() and np.count_nonzero(labels) == len(labels)
    return labels.argmax(1) if is_one_hot else labels


def _check_for_gaps(column: np.ndarray, names: set[str]) -> None:
    doubtful = sorted(names.intersection(_PERHAPS_MISSING))
    classes = names.difference(_MISSING, _PERHAPS_MISSING)
    classes_are_numbers = len(classes) > 1 and all(map(is_number, classes))
    missing = np.isin(column, [*_MISSING, *doubtful] if classes_are_numbers else _MISSING)
    if missing.any():
        raise missing_error("labels", missing, f" (written {column[missing][0]})")
    for name in doubtful:
        log.warning(f"The label '{name}' is taken as a class. If it means none, remove its rows.")


def _warn_of_twins(names: set[str]) -> None:
    """Point out the first pair such as `Wren` and `wren.`, or `3` and `3.0`."""
    by_plain_form: dict[str, str] = {}
    for name in sorted(names):
        if len(name) == 1 and not name.isdigit():  # `A` and `a` may well be two classes
            continue
        plain_form = re.sub(r"\.0*$", "", name.strip().casefold())
        if plain_form in by_plain_form:
            twin = by_plain_form[plain_form]
            log.warning(f"The labels '{twin}' and '{name}' are two classes. Spell one class alike.")
            return
        by_plain_form[plain_form] = name


def unlabelled(labels: np.ndarray | None) -> np.ndarray | None:
    """(n,) which rows are marked −1, if any. Beside +1 alone, or other negatives, it is a class."""
    if labels is None or labels.dtype.kind not in "ifU":
        return None
    may_be_marked = np.char.startswith(labels, "-") if labels.dtype.kind == "U" else labels == -1
    if not may_be_marked.any():
        return None
    values = {name: _as_number(name) for name in np.unique(labels).tolist()}
    marks = [name for name, value in values.items() if value == -1]
    others = set(values.values()) - {-1}
    if not marks or others == {1} or any(value < 0 for value in others):
        return None
    return np.isin(labels, marks)


def _as_number(label: str | float) -> float:
    """The label's value, which is infinity for a word."""
    with suppress(ValueError):
        return float(label)
    return np.inf
