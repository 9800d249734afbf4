"""One model's embeddings of a data set, in memory."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, listed
from ...common.storage import fingerprint
from ..splits import split_name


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
        # Results are keyed by this, so a later field is left out where it isn't set.
        stored = {k: v for k, v in vars(self).items() if k != "rule" or v is not None}
        return {k: v.tolist() if hasattr(v, "tolist") else v for k, v in stored.items()}


@dataclass(frozen=True, eq=False)
class Split:
    features: np.ndarray  # (n, D)
    labels: np.ndarray | None = None  # (n,) class names or numbers, never positions
    ids: np.ndarray | None = None  # (n,) the images' names
    support: np.ndarray | None = None  # (n,) bool, where the data set fixes its supports
    some_labels: np.ndarray | None = None  # (n,) in place of `labels`, where −1 marks some rows

    def __len__(self) -> int:
        return len(self.features)

    @cached_property
    def _encoded(self) -> tuple[np.ndarray, np.ndarray]:
        if self.labels is None:
            raise InputError(
                "These features have no labels. Add them to the file, or name a labels file "
                "with --labels."
            )
        return encode_labels(self.labels)

    @property
    def classes(self) -> np.ndarray:
        """The class names, in order of first appearance."""
        return self._encoded[0]

    @property
    def codes(self) -> np.ndarray:
        """(n,) each row's position in `classes`."""
        return self._encoded[1]

    @property
    def row_ids(self) -> np.ndarray:
        return np.arange(len(self)).astype(str) if self.ids is None else self.ids

    @cached_property
    def fingerprint(self) -> str:
        labels = self.some_labels if self.labels is None else self.labels
        return fingerprint(self.features, labels, self.ids, self.support)

    def subset(self, rows: np.ndarray) -> "Split":
        columns = self.labels, self.support, self.some_labels
        labels, support, some = (a if a is None else a[rows] for a in columns)
        return Split(self.features[rows], labels, self.row_ids[rows], support, some)


@dataclass(frozen=True, eq=False)
class FeatureSet:
    splits: dict[str, Split]
    train_mean: np.ndarray | None = None  # (D,) of the raw training features
    head: Head | None = None
    provenance: dict[str, Any] = field(default_factory=dict)
    name: str = "features"
    method: dict[str, Any] | None = None  # what `fit` chose, as JSON
    files: tuple[Path, ...] = ()  # all that was read to make it, labels included
    columns: tuple[str, ...] | None = None  # the features' names, where a table gave them any
    reading: str = ""  # what was inferred in reading it, in one line

    @property
    def size(self) -> int | None:
        """D, unless nothing was loaded."""
        sizes = [split.features.shape[1] for split in self.splits.values()]
        return sizes[0] if sizes else None if self.train_mean is None else len(self.train_mean)

    def __getitem__(self, split: str) -> Split:
        if (key := split_name(split)) not in self.splits:
            raise InputError(
                f"{self.name} has no {key} split{self._others()}. Choose one that it has with "
                "--split, or add that split."
            )
        return self.splits[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.splits)

    def _others(self) -> str:
        held = self.provenance.get("splits") or list(self.splits)
        return f", only {listed(held)}" if held else ""


def encode_labels(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Class names in order of first appearance, and each row's position among them."""
    names, first, codes = np.unique(labels, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return names[order].astype(str), np.argsort(order)[codes]


def row_blocks(rows: int, width: int, elements: int = 1 << 17) -> Iterator[slice]:
    """Slices whose float64 copies fit in the processor's cache."""
    step = max(1, elements // width)
    return (slice(start, start + step) for start in range(0, rows, step))


def mean_of(features: Any) -> np.ndarray:
    """The float64 mean of an array or HDF5 dataset, without a copy of the whole."""
    total = sum(
        np.asarray(features[block], np.float32).sum(0, dtype=np.float64)
        for block in row_blocks(len(features), int(np.prod(features.shape[1:])), 1 << 22)
    )
    return np.ravel(total) / len(features)


def to_numpy(values: Any) -> np.ndarray:
    if hasattr(values, "detach"):  # a torch tensor, perhaps on a GPU or in a half type
        values = values.detach().cpu()
        values = values.float() if values.is_floating_point() and values.itemsize < 4 else values
    try:
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)  # if sparse
    except ValueError as error:
        raise InputError("Its rows differ in length. Give each as many values.") from error
    if isinstance(values, list | tuple) and array.ndim == 1:
        # NumPy would turn NaN among names into text, and round 64-bit numbers of both signs.
        kinds = set(map(type, values))
        if (array.dtype.kind == "U" and float in kinds) or (
            array.dtype == float and kinds == {int}
        ):
            return np.array(values, object)
    return array


def to_matrix(features: Any) -> np.ndarray:
    try:
        return to_numpy(features)
    except ValueError as error:
        raise InputError("The feature vectors differ in length. Give each D values.") from error


def make_split(
    features: Any, labels: Any = None, ids: Any = None, support: Any = None, double: bool = False
) -> Split:
    """A checked split. Feature maps are flattened, and `double` keeps float64 as it is."""
    matrix = to_matrix(features)
    if matrix.dtype == object:  # as pandas gives the numbers of a table that also has text
        matrix = to_matrix(matrix.tolist())
    if matrix.ndim < 2 or not matrix.size or matrix.dtype.kind not in "fiub":
        raise InputError(
            f"Features must be numbers of shape (n, D), and these are {matrix.dtype} of shape "
            f"{matrix.shape}. Give one row for each image."
        )
    dtype = (
        np.float64 if double and matrix.dtype.kind == "f" and matrix.itemsize >= 8 else np.float32
    )
    with np.errstate(over="ignore"):
        matrix = np.ascontiguousarray(matrix.reshape(len(matrix), -1), dtype)
    finite = np.concatenate([np.isfinite(matrix[b]).all(1) for b in row_blocks(*matrix.shape)])
    if not finite.all():
        raise InputError(
            f"The features hold NaN or infinity in rows {listed(np.flatnonzero(~finite))}. "
            "Embed those images again, or remove the rows."
        )
    count = len(matrix)
    return Split(
        matrix,
        None if labels is None else as_column(labels, count, "labels"),
        None if ids is None else as_column(ids, count, "ids").astype(str),
        None if support is None else as_column(support, count, "support marks").astype(bool),
    )


def as_column(values: Any, count: int, what: str) -> np.ndarray:
    """(count,) whole numbers or text, none of them missing."""
    column = to_numpy(values)
    if column.shape not in ((count,), (count, 1), (1, count)):
        raise InputError(
            f"There are {count} rows of features, but the {what} have shape {column.shape}. "
            "Give one for each row."
        )
    column = column.ravel()
    if column.dtype.kind in "OST":
        column = np.array(list(map(_as_text, column.tolist())))
    missing = ~np.isfinite(column) if column.dtype.kind == "f" else column == ""
    if missing.any():
        raise missing_error(what, missing)
    whole = column.dtype.kind in "iu" or (column.dtype.kind == "f" and not (column % 1).any())
    fits = whole and int(column.min()) >= -(2**63) and int(column.max()) < 2**63
    return column.astype(np.int64) if fits else column


def _as_text(item: Any) -> str:
    """Empty for None, NaN, and the NA and NaT of pandas."""
    if isinstance(item, str | bytes):
        return item.decode(errors="backslashreplace") if isinstance(item, bytes) else item
    return "" if str(item) in ("None", "nan", "<NA>", "NaT") else str(item)


def missing_error(what: str, missing: np.ndarray, how: str = "") -> InputError:
    return InputError(
        f"The {what} of rows {listed(np.flatnonzero(missing))} are missing{how}. "
        "Fill them in, or remove the rows."
    )
