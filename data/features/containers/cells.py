"""Numbers and vectors as they are written in the cells of a table."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ....common.errors import InputError
from ..conversion import UNEVEN_ROWS, to_numpy
from .arrays import Array, Lazy

_NUMBER = re.compile(r"[-+−]?([\d.,]*\d[.,]?(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)
_QUANTITY = re.compile(
    r"""
    [(\-+−$€£]*                              # a bracket, a sign or a currency
    ( [\d.,'\s]* \d \.? (e[-+]?\d+)? | inf )  # digits, in groups or not
    ( [)-] | \s?% | \s\w{1,3} )?              # a bracket, a sign or a unit
    """,
    re.IGNORECASE | re.VERBOSE,
)
_DECIMALS_OR_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
# What NumPy, torch and Python print around the numbers of a vector.
_AROUND_NUMBERS = re.compile(r"np\.float\d+|tensor|array|dtype=[\w.]+|[\[\]{}(),;]")


def is_number(cell: Any) -> bool:
    """Whether the cell is a plain number, with a decimal point or comma."""
    return bool(_NUMBER.fullmatch(str(cell)))


def is_quantity(cell: str) -> bool:
    """Whether it is a number, perhaps as a spreadsheet formats it: (1.5), $2, 3 % or 4 mm."""
    return bool(_QUANTITY.fullmatch(cell))


def in_plain_notation(rows: Sequence[Sequence[Any]]) -> list[list[str]]:
    """The cells with the minus sign and the decimal mark that `float` reads."""
    texts = [[str(cell).replace("−", "-") for cell in row] for row in rows]
    if any("." in cell for row in texts for cell in row):
        return texts
    with_commas = [cell for row in texts for cell in row if "," in cell]
    if with_commas and all(_DECIMALS_OR_THOUSANDS.fullmatch(cell) for cell in with_commas):
        raise InputError(
            f"The comma in '{with_commas[0]}' could mark decimals or thousands. Write numbers "
            "with a decimal point and no grouping."
        )
    return [[cell.replace(",", ".") for cell in row] for row in texts]


def with_vectors(cells: np.ndarray) -> Array:
    """The column as a matrix if its cells are vectors or spell them, and else as it is."""
    if len(cells) == 0 or cells.dtype != object:
        return cells
    first = cells[0]
    if isinstance(first, str) and _spells_a_vector(first):
        shape = (len(cells), len(_words(first)))
        return Lazy(shape, np.dtype(np.float64), partial(_parse_vectors, cells))
    if isinstance(first, list | tuple) or len(getattr(first, "shape", ())) > 0:
        vector = to_numpy(first)
        return Lazy((len(cells), *vector.shape), vector.dtype, lambda: list(map(to_numpy, cells)))
    return cells


def _spells_a_vector(cell: str) -> bool:
    words = _words(cell)
    if not all(is_number(word) or word == "..." for word in words):
        return False
    if "[" in cell:
        return len(words) >= 2
    # Without square brackets, 1,234.5 and (1,5) are single numbers as a spreadsheet has them.
    return len(words) >= 3 and cell.count(".") > 1


def _words(cell: str) -> list[str]:
    return _AROUND_NUMBERS.sub(" ", cell).split()


def _parse_vectors(cells: np.ndarray) -> np.ndarray:
    vectors = []
    for number, cell in enumerate(map(str, cells), 1):
        try:
            vectors.append(np.array(_words(cell), np.float64))
        except ValueError:
            cause = "was cut short with '...'" if "..." in cell else "isn't all numbers"
            raise InputError(
                f"The vector in row {number} {cause}. Save lists, with `array.tolist()`, or use "
                "Parquet."
            ) from None
        if len(vectors[-1]) != len(vectors[0]):
            raise InputError(f"Row {number}: {UNEVEN_ROWS}")
    return np.array(vectors)
