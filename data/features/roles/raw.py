"""A file's splits as it holds them, before their values are read and checked."""

from dataclasses import dataclass, field, replace
from typing import Self

from ..containers.arrays import Array, Lazy, loaded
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
    placed_by_name: bool = False  # only the file's name says which split this is

    def turned(self) -> Self:
        """The same, for a matrix that has an image in each column."""
        matrix = self.features
        rows = Lazy(matrix.shape[::-1], matrix.dtype, lambda: loaded(matrix).T)
        return replace(self, features=rows, name=f"{self.name}.T")


@dataclass(frozen=True)
class Reading:
    """One way to read a file."""

    splits: dict[str, RawSplit]  # by the split's name, or under UNSTATED
    picked: str | None = None  # the split that --key names
    unused: list[str] = field(default_factory=list)  # the arrays or columns that got no role
    facts: FeatureSet = field(default_factory=lambda: FeatureSet({}))  # all that isn't a split
    inferred: bool = True  # false for our own file, when it is used just as it stands
