"""Turning what users give into NumPy arrays, without changing a value on the way."""

import unicodedata
from typing import Any

import numpy as np

from ...common.errors import InputError, listed

UNEVEN_ROWS = "The vectors differ in length. Give each as many values."


def is_pandas(value: Any) -> bool:
    """Whether it is a DataFrame or a Series. Asking so spares the import of pandas."""
    return hasattr(value, "iloc")


def to_numpy(values: Any) -> np.ndarray:
    """An array from a list, a torch tensor, a sparse matrix or anything that NumPy converts."""
    if hasattr(values, "detach"):  # a torch tensor, perhaps on a GPU or in a half type
        values = values.detach().cpu()
        if values.is_floating_point() and values.itemsize < 4:
            values = values.float()
    if hasattr(values, "toarray"):
        values = values.toarray()
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise InputError(UNEVEN_ROWS) from error
    if isinstance(values, list | tuple) and array.ndim == 1:
        types = {type(value) for value in values}
        nan_became_text = array.dtype.kind == "U" and float in types
        large_numbers_were_rounded = array.dtype.kind == "f" and types == {int}
        if nan_became_text or large_numbers_were_rounded:
            return np.array(values, object)
    return array


def as_column(values: Any, count: int, what: str) -> np.ndarray:
    """(count,) numbers or text, none of them missing. Whole numbers become int64 if they fit."""
    column = to_numpy(values)
    if column.shape not in ((count,), (count, 1), (1, count)):
        raise wrong_count_error(what, column.shape, count)
    column = column.ravel()
    if column.dtype.kind in "OST":
        column = np.array([as_text(item) for item in column.tolist()])
    missing = ~np.isfinite(column) if column.dtype.kind == "f" else column == ""
    if missing.any():
        raise missing_error(what, missing)
    return column.astype(np.int64) if _fits_int64(column) else column


def as_labels(values: Any, count: int, what: str = "labels") -> np.ndarray:
    """A column of labels, in which names that differ only in their Unicode form are one.

    macOS spells the é of a folder's name as e and an accent, and a keyboard as one character.
    Text that was pasted from a page may have no-break spaces.
    """
    column = as_column(values, count, what)
    if column.dtype.kind != "U":
        return column
    plain = {
        name: unicodedata.normalize("NFC", name).replace("\N{NO-BREAK SPACE}", " ")
        for name in set(column.tolist())
    }
    if all(name == form for name, form in plain.items()):
        return column
    return np.array([plain[name] for name in column.tolist()])


def _fits_int64(column: np.ndarray) -> bool:
    if column.dtype.kind not in "iuf" or not is_whole(column):
        return False
    return int(column.min()) >= -(2**63) and int(column.max()) < 2**63


def is_whole(numbers: np.ndarray) -> bool:
    """Whether none of the numbers has a fraction or is NaN."""
    return numbers.dtype.kind != "f" or bool((numbers == np.round(numbers)).all())


def as_text(item: Any) -> str:
    """The item as text, which is empty for None, NaN, and the NA and NaT of pandas."""
    if isinstance(item, str):
        return item
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    return "" if str(item) in ("None", "nan", "<NA>", "NaT") else str(item)


def missing_error(what: str, missing: np.ndarray, detail: str = "") -> InputError:
    return InputError(
        f"The {what} of rows {listed(np.flatnonzero(missing))} are missing{detail}. "
        "Fill them in, or remove the rows."
    )


def wrong_count_error(what: str, shape: tuple[int, ...], count: int) -> InputError:
    return InputError(
        f"There are {count} rows of features, but the {what} have shape {shape}. "
        "Give one for each row."
    )


def not_a_matrix_error(dtype: np.dtype, shape: tuple[int, ...]) -> InputError:
    return InputError(
        f"Features must be numbers of shape (n, D), and these are {dtype} of shape {shape}. "
        "Give one row for each image."
    )
