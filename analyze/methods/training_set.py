"""The training features as a method learns from them: after the normalizations before it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, Protocol

import numpy as np

from ...common.storage import fingerprint
from ...data.features.featureset import Head, Split, row_blocks
from ..nearest.space import Space
from .base import Method, Needs, Unsuitable
from .equations import l2

_MOST_KEPT = 16  # fitted steps, and normalized sets, that tuning may come back to
_ROWS_IN_A_PRODUCT = 2048  # with fewer, adding up the D × D products takes longer than making them


@dataclass(frozen=True, eq=False)
class Scatter:
    """How the rows spread between their classes, and within them."""

    mean: np.ndarray  # (D,) of all rows
    variances: np.ndarray  # (D,) the eigenvalues of the pooled within-class covariance, rising
    axes: np.ndarray  # (D, D) its eigenvectors, as columns
    class_offsets: np.ndarray  # (classes, D) the class means, less `mean`, on those axes

    def on_axes(self, x: np.ndarray) -> np.ndarray:
        """The coordinates of rows about the mean, on the axes of the within-class covariance."""
        return (x - self.mean) @ self.axes


class _FittedNorm(Protocol):
    """What a training set asks of a `SplitNorm`."""

    def __hash__(self) -> int: ...

    def over(self, space: Space) -> Space: ...


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """What a method may learn from. Each statistic is computed when it is first asked for."""

    name: str
    raw_mean: np.ndarray | None = None  # a feature file may store it without the rows
    load: Callable[[], Split | None] = lambda: None  # the rows are read only if they are needed
    head: Head | None = None
    # A normalized set is its parent after one more normalization.
    _parent: "TrainingSet | None" = field(default=None, repr=False)
    _norm: _FittedNorm | None = field(default=None, repr=False)

    @cached_property
    def split(self) -> Split | None:
        """The raw rows, with their labels."""
        return self._parent.split if self._parent else self.load()

    @cached_property
    def space(self) -> Space:
        """The normalized rows."""
        if self._parent and self._norm:
            return self._norm.over(self._parent.space)
        assert self.split is not None
        return Space("the normalization (of the training split)", self.split.features)

    @cached_property
    def mean(self) -> np.ndarray:
        if self._parent is None and self.raw_mean is not None:
            return self.raw_mean
        sums = [self.space.take(block).sum(0) for block in row_blocks(*self.space.features.shape)]
        return np.sum(sums, 0) / len(self.space.features)

    @cached_property
    def scatter(self) -> Scatter:
        assert self.split is not None
        sizes = np.bincount(self.split.codes)
        rows_by_class = np.split(np.argsort(self.split.codes, kind="stable"), np.cumsum(sizes)[:-1])
        means = []
        residuals = []
        within = 0.0
        for number, rows in enumerate(rows_by_class, 1):
            vectors = self.space.take(rows)
            means.append(vectors.mean(0))
            vectors -= means[-1]
            residuals.append(vectors)
            if sum(map(len, residuals)) >= _ROWS_IN_A_PRODUCT or number == len(sizes):
                block = np.concatenate(residuals)
                within += block.T @ block
                residuals.clear()
        mean = sizes @ np.array(means) / sizes.sum()
        variances, axes = np.linalg.eigh(within / sizes.sum())
        return Scatter(mean, variances, axes, class_offsets=(means - mean) @ axes)

    @cached_property
    def principal_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The variances (D,) of all rows, falling, and their axes as columns."""
        blocks = row_blocks(*self.space.features.shape)
        centred = (self.space.take(block) - self.mean for block in blocks)
        covariance = sum(x.T @ x for x in centred) / len(self.space.features)
        variances, axes = np.linalg.eigh(covariance)
        return variances[::-1], axes[:, ::-1]

    @cached_property
    def directions(self) -> np.ndarray:
        """The rows at unit length, in float32."""
        return self.space.then(l2).all_rows(np.float32)

    @cached_property
    def after(self) -> Callable[[_FittedNorm], "TrainingSet"]:
        """`after(norm)` is the set after a fitted normalization, with its own kept statistics."""
        return lru_cache(_MOST_KEPT)(lambda norm: replace(self, _parent=self, _norm=norm))

    @cached_property
    def fitted(self) -> Callable[[Method], Any]:
        """`fitted(step)` is a normalization or classifier fitted on this set, only once."""

        def fit(step: Any) -> Any:
            self.require(step, normalized=self._parent is not None)
            return step.fit(self)

        return lru_cache(_MOST_KEPT)(fit)

    def require(self, method: Method, normalized: bool) -> None:
        """Refuse a method that needs what isn't there. `normalized` says if a step comes first."""
        needs = _actual_needs(method, normalized)
        if Needs.HEAD in needs and self.head is None:
            raise Unsuitable(
                f"There is no meta-trained head in it. Leave `{method.name}` out of --norm."
            )
        lacks_mean = Needs.MEAN in needs and self.raw_mean is None
        lacks_rows = Needs.ROWS in needs and self.split is None
        if lacks_mean or lacks_rows:
            raise Unsuitable(
                f"`{method.name}` needs training features, and {self.name} has none; test features "
                "can't stand in for them. Embed the train split too, or pass --base with the same "
                "model's."
            )
        if Needs.LABELS in needs and self.split is not None and self.split.labels is None:
            raise Unsuitable(
                f"`{method.name}` needs the training features' labels, and {self.name} has none. "
                "Give --base a file that has them."
            )

    def fingerprint(self, what: str) -> str | None:
        """The fingerprint of its "mean", its "train" rows or its "head", or None if it has none."""
        if what == "train":
            return None if self.split is None else self.split.fingerprint
        if what == "mean":
            return None if self.raw_mean is None else fingerprint(self.raw_mean)
        return None if self.head is None else fingerprint(self.head.as_json())


def _actual_needs(method: Method, normalized: bool) -> Needs:
    """What a method reads in its place in a chain.

    Labels come with their rows. So does the mean of normalized features, as only the raw one is
    stored.
    """
    needs = method.needs
    if Needs.LABELS in needs or (normalized and Needs.MEAN in needs):
        return (needs & ~Needs.MEAN) | Needs.ROWS
    return needs


def reads_of(methods: tuple[Method, ...]) -> set[str]:
    """What a chain of steps reads, in the words that `TrainingSet.fingerprint` takes."""
    needs = Needs.NOTHING
    for position, method in enumerate(methods):
        needs |= _actual_needs(method, normalized=position > 0)
    words = {Needs.MEAN: "mean", Needs.ROWS: "train", Needs.HEAD: "head"}
    return {word for flag, word in words.items() if flag in needs}
