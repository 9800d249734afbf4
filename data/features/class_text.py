"""The classes' names as vectors, which a model with a text tower puts in its images' space."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...common.errors import InputError, listed
from ...common.storage import fingerprint
from .conversion import as_labels, to_numpy

USUAL_SCALE = 100.0  # CLIP's, which the published methods fix


@dataclass(frozen=True, eq=False)
class ClassText:
    """One unit vector for each class name. `ClassText.make` checks its arguments.

    Attributes
    ----------
    vectors : (C, D) float32 array
    names : (C,) array of str
        The classes as the labels spell them. Vectors that came without names are "0", "1", …
    scale : float or None
        The model's factor from a cosine to a logit, if it is known.
    templates : tuple of str
        The sentences that the names were put in, if they are known.
    """

    vectors: np.ndarray
    names: np.ndarray
    scale: float | None = None
    templates: tuple[str, ...] = ()

    @classmethod
    def make(
        cls,
        vectors: Any,
        names: Any = None,
        scale: float | None = None,
        templates: Iterable[str] = (),
    ) -> Self:
        """Check the vectors and their names, and give each vector unit length."""
        matrix = to_numpy(vectors)
        if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "fiu":
            raise InputError(
                f"The text must be numbers of shape (classes, D), and this is {matrix.dtype} of "
                f"shape {matrix.shape}. Give one vector for each class."
            )
        names = np.arange(len(matrix)) if names is None else to_numpy(names)
        if names.size != len(matrix):
            raise InputError(
                f"There are {len(matrix)} text vectors and {names.size} class names. Give one "
                "name for each vector."
            )
        names = as_labels(names, len(matrix), "class names").astype(str)
        if twice := [name for name, count in Counter(names.tolist()).items() if count > 1]:
            raise InputError(f"{listed(twice)} has several text vectors. Give each class one.")
        if scale is not None and not 0 < scale < np.inf:
            raise InputError(f"The text's scale is {scale}. Give a positive number, such as 100.")
        return cls(_unit_rows(matrix, names), names, scale, tuple(templates))

    @property
    def logit_scale(self) -> float:
        """τ, which is the model's own scale where that is known, and otherwise 100."""
        return USUAL_SCALE if self.scale is None else self.scale

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that decides a score."""
        return fingerprint(self.vectors, self.names, self.logit_scale)

    def rows_of(self, classes: Iterable[object]) -> np.ndarray:
        """The row of each class, or −1 for a class that has none.

        A name may differ in letter case, or in underscores for spaces. Class numbers that aren't
        among the names are positions, counted from 0.
        """
        wanted = [str(name) for name in classes]
        names = self.names.tolist()
        exact = {name: row for row, name in enumerate(names)}
        if not any(name.isdecimal() for name in names):
            exact |= {str(row): row for row in range(len(names))}
        uses = Counter(map(_plain, names))
        loose = {_plain(name): row for row, name in enumerate(names) if uses[_plain(name)] == 1}
        return np.array([exact.get(name, loose.get(_plain(name), -1)) for name in wanted], int)

    def for_classes(self, classes: Iterable[object]) -> np.ndarray:
        """(len(classes), D) the vectors of these classes, each of which must have one."""
        wanted = list(classes)
        rows = self.rows_of(wanted)
        if absent := [name for name, row in zip(wanted, rows, strict=True) if row < 0]:
            raise InputError(
                f"There is no text vector for the classes {listed(absent, 4)}. The text has "
                f"{listed(self.names, 4)}. Store it with `class_names`, spelt as the labels are."
            )
        return self.vectors[rows]


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).replace("_", " ").strip().casefold()


def _unit_rows(matrix: np.ndarray, names: np.ndarray) -> np.ndarray:
    rows = matrix.astype(np.float64)
    lengths = np.linalg.norm(rows, axis=1)
    faulty = ~np.isfinite(lengths) | (lengths == 0)
    if faulty.any():
        raise InputError(
            f"The text vectors of {listed(names[faulty])} are all zeros, or hold NaN or infinity. "
            "Embed those names again."
        )
    # A row that is unit already keeps its bits, so that saving and loading change nothing.
    lengths[np.abs(lengths - 1) < 1e-6] = 1
    return np.ascontiguousarray(rows / lengths[:, None], np.float32)
