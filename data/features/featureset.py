"""One network's vectors of one data set, in memory."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, listed
from ...common.storage import fingerprint
from ..splits import split_name
from .class_text import ClassText
from .conversion import as_column, as_labels, not_a_matrix_error, to_numpy


@dataclass(frozen=True, eq=False)
class Head:
    """How a meta-trained model scores an episode. In training, the arrays are its parameters."""

    method: str
    norm: str
    shots: int
    temperature: float
    views: int = 1  # IEPT joins the features of four rotations
    per_view: bool = False  # ZN on each view, not on the joined vector
    weight: Any = None  # ZN's ω, (D,)
    bias: Any = None  # ZN's β, (D,)
    sigma: Any = None  # IMP's cluster variance
    alpha: float | None = None  # IMP's concentration
    epsilon: float | None = None  # SEN's ε at test time
    rule: str | None = None  # how it scores, where the method's name doesn't say

    def __post_init__(self) -> None:
        for name in ("weight", "bias"):
            if isinstance(values := getattr(self, name), list):
                object.__setattr__(self, name, np.array(values))

    def as_json(self) -> dict[str, Any]:
        """The head as feature files and checkpoints store it, with a rule only if one is set."""
        stored = {
            name: value.tolist() if hasattr(value, "tolist") else value
            for name, value in vars(self).items()
        }
        if self.rule is None:
            del stored["rule"]
        return stored


@dataclass(frozen=True, eq=False)
class Split:
    """The vectors of one split, with what is known of each row.

    Attributes
    ----------
    features : (n, D) array
    labels : (n,) array or None
        Class names or class numbers. They are never positions in a list of classes.
    ids : (n,) array of str, or None
        The images' names.
    support : (n,) array of bool, or None
        Which rows are the supports, where the data set fixes them.
    some_labels : (n,) array or None
        Takes the place of `labels` where −1 marks some rows as having none.
    groups : (n,) array or None
        Which rows belong together, where the user named a column that says so. It isn't stored.
    """

    features: np.ndarray
    labels: np.ndarray | None = None
    ids: np.ndarray | None = None
    support: np.ndarray | None = None
    some_labels: np.ndarray | None = None
    groups: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def _classes_and_codes(self) -> tuple[np.ndarray, np.ndarray]:
        if self.labels is None:
            raise InputError(
                "These features have no labels. Add them to the file, or name a labels file "
                "with --labels."
            )
        return encode_labels(self.labels)

    @property
    def classes(self) -> np.ndarray:
        """The class names, in order of first appearance."""
        return self._classes_and_codes[0]

    @property
    def codes(self) -> np.ndarray:
        """(n,) each row's position in `classes`."""
        return self._classes_and_codes[1]

    @property
    def row_ids(self) -> np.ndarray:
        """(n,) the ids, or the row numbers as text where there are none."""
        return np.arange(len(self)).astype(str) if self.ids is None else self.ids

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that the split holds."""
        labels = self.some_labels if self.labels is None else self.labels
        return fingerprint(self.features, labels, self.ids, self.support)

    def subset(self, rows: np.ndarray) -> "Split":
        """These rows alone. Rows without ids keep their former numbers as ids."""

        def part_of(column: np.ndarray | None) -> np.ndarray | None:
            return None if column is None else column[rows]

        return Split(
            self.features[rows],
            labels=part_of(self.labels),
            ids=self.row_ids[rows],
            support=part_of(self.support),
            some_labels=part_of(self.some_labels),
            groups=part_of(self.groups),
        )


@dataclass(frozen=True, eq=False)
class FeatureSet:
    """One network's vectors of one data set, in splits. `features["test"]` gives a `Split`.

    Attributes
    ----------
    splits : dict
        The splits that were loaded, under the names train, val and test.
    train_mean : (D,) array or None
        The mean of the raw training features.
    head : Head or None
        How the network scores an episode, if it was meta-trained.
    provenance : dict
        Where the vectors came from: the weights, the images and their preprocessing.
    name : str
        What results and messages call the set.
    method : dict or None
        What `fit` chose, as JSON.
    files : tuple of paths
        Every file of the set, those of its labels included.
    columns : tuple of str, or None
        The features' names, where a table gave them any.
    reading : str
        What was inferred in reading the set, in one line.
    text : ClassText or None
        One unit vector for each class name: `text.vectors` (C, D) and `text.names` (C,).
    train_classes : frozenset of str, or None
        The classes of a train split that was opened and has labels, even if it wasn't loaded.
    """

    splits: dict[str, Split]
    train_mean: np.ndarray | None = None
    head: Head | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    name: str = "features"
    method: dict[str, Any] | None = None
    files: tuple[Path, ...] = ()
    columns: tuple[str, ...] | None = None
    reading: str = ""
    text: ClassText | None = None
    train_classes: frozenset[str] | None = None

    @property
    def size(self) -> int | None:
        """The number of dimensions, D. It is None if no rows, mean or text were loaded."""
        if self.splits:
            return int(next(iter(self.splits.values())).features.shape[1])
        if self.text is not None:
            return int(self.text.vectors.shape[1])
        return None if self.train_mean is None else len(self.train_mean)

    @property
    def stored_splits(self) -> list[str]:
        """The names of the splits that its files hold, whether or not they were loaded."""
        return self.provenance.get("splits") or list(self.splits)

    def __getitem__(self, split: str) -> Split:
        name = split_name(split)
        if name not in self.splits:
            others = f", only {listed(self.stored_splits)}" if self.stored_splits else ""
            raise InputError(
                f"{self.name} has no {name} split{others}. Choose one that it has with --split, "
                "or add that split."
            )
        return self.splits[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.splits)


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Class names in order of first appearance, and each row's position among them."""
    names, first_rows, codes = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first_rows)
    return names[order].astype(str), np.argsort(order)[codes]


def row_blocks(rows: int, width: int, elements: int = 1 << 17) -> Iterator[slice]:
    """Slices of rows. By default, a float64 copy of each fits in the processor's cache."""
    step = max(1, elements // width)
    return (slice(start, start + step) for start in range(0, rows, step))


def mean_of(features: Any) -> np.ndarray:
    """(D,) the float64 mean of an array or an HDF5 dataset, made without a copy of the whole."""
    blocks = row_blocks(len(features), math.prod(features.shape[1:]), elements=1 << 22)
    total = sum(np.asarray(features[b], np.float32).sum(0, dtype=np.float64) for b in blocks)
    return np.ravel(total) / len(features)


def make_split(
    features: Any, labels: Any = None, ids: Any = None, support: Any = None, double: bool = False
) -> Split:
    """A checked split in float32. Feature maps are flattened, and `double` keeps float64."""
    matrix = _checked_matrix(features, double)
    count = len(matrix)
    if labels is not None:
        labels = as_labels(labels, count)
    if ids is not None:
        ids = as_column(ids, count, "ids").astype(str)
    if support is not None:
        support = as_column(support, count, "support marks").astype(bool)
    return Split(matrix, labels, ids, support)


def _checked_matrix(features: Any, double: bool) -> np.ndarray:
    matrix = to_numpy(features)
    if matrix.dtype == object:  # as pandas gives the numbers of a table that also has text
        matrix = to_numpy(matrix.tolist())
    if matrix.ndim < 2 or not matrix.size or matrix.dtype.kind not in "fiub":
        raise not_a_matrix_error(matrix.dtype, matrix.shape)
    is_double = matrix.dtype.kind == "f" and matrix.itemsize >= 8
    dtype = np.float64 if double and is_double else np.float32
    with np.errstate(over="ignore"):  # what overflows is refused below, as infinity
        matrix = np.ascontiguousarray(matrix.reshape(len(matrix), -1), dtype)
    finite = np.concatenate([np.isfinite(matrix[b]).all(1) for b in row_blocks(*matrix.shape)])
    if not finite.all():
        raise InputError(
            f"The features hold NaN or infinity in rows {listed(np.flatnonzero(~finite))}. "
            "Embed those images again, or remove the rows."
        )
    return matrix
