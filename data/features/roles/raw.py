"""A file's splits as it holds them, before their values are read and checked."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ..containers.arrays import Array, Lazy, loaded
from ..conversion import wrong_count_error
from ..featureset import FeatureSet

UNSTATED = ""  # stands for the split of rows whose file doesn't state one


@dataclass(frozen=True)
class RawSplit:
    """The arrays of one split, with the words that say where they came from."""

    features: Array
    name: str = ""  # of the features within their file
    labels: Array | None = None
    labels_origin: str = ""  # such as `[y]` for an array, or the name of a file
    labels_file: str | None = None  # where the labels lie outside the features' file
    labels_are_ours: bool = False  # so they were checked when they were written
    ids: Array | None = None
    support: Array | None = None
    splits: Array | None = None  # each row's split, where these rows are yet to be divided
    groups: Array | None = None
    placed_by_name: bool = False  # only the file's name says which split this is

    def turned(self) -> Self:
        """The same, for a matrix that has an image in each column."""
        matrix = self.features
        rows = Lazy(matrix.shape[::-1], matrix.dtype, lambda: loaded(matrix).T)
        return replace(self, features=rows, name=f"{self.name}.T")

    def subset(self, rows: np.ndarray) -> Self:
        """The rows of this (n,) mask. Rows without ids keep their former numbers as ids."""

        def part(array: Array | None, what: str) -> np.ndarray | None:
            if array is None:
                return None
            values = loaded(array)
            if values.size == len(rows):
                values = values.ravel()
            if len(values) != len(rows):
                raise wrong_count_error(what, values.shape, len(rows))
            return values[rows]

        return replace(
            self,
            features=loaded(self.features)[rows],
            labels=part(self.labels, "labels"),
            ids=part(np.arange(len(rows)) if self.ids is None else self.ids, "ids"),
            support=part(self.support, "support marks"),
            splits=part(self.splits, "splits"),
            groups=part(self.groups, "groups"),
        )


@dataclass(frozen=True)
class Reading:
    """One way to read a file."""

    splits: dict[str, RawSplit]  # by the split's name, or under UNSTATED
    picked: str | None = None  # the split that --key names
    unused: list[str] = field(default_factory=list)  # the arrays or columns that got no role
    facts: FeatureSet = field(default_factory=lambda: FeatureSet({}))  # all that isn't a split
    inferred: bool = True  # false for our own file, when it is used just as it stands
