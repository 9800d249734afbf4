"""The training features as a method learns from them: after the normalizations before it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from ...common.storage import fingerprint
from ...data.features.featureset import Head, Split, row_blocks
from ..nearest.space import Space
from .base import Method, Needs
from .equations import l2
from .kinds import SplitNorm, Step, Unsuitable


class Scatter(NamedTuple):
    mean: np.ndarray  # (D,) of all rows
    class_means: np.ndarray  # (classes, D)
    variances: np.ndarray  # (D,) the eigenvalues of the pooled within-class covariance, rising
    axes: np.ndarray  # (D, D) its eigenvectors, as columns


@dataclass(frozen=True, eq=False)
class TrainingSet:
    name: str
    raw_mean: np.ndarray | None = None
    load: Callable[[], Split | None] = lambda: None  # the rows are read only if they are needed
    head: Head | None = None
    _before: "tuple[TrainingSet, SplitNorm] | None" = field(default=None, repr=False)

    @cached_property
    def split(self) -> Split | None:
        """The raw rows."""
        return self._before[0].split if self._before else self.load()

    @cached_property
    def space(self) -> Space:
        """The rows, which `take` gives in float64."""
        if self._before:
            return self._before[1].over(self._before[0].space)
        assert self.split is not None
        return Space("the normalization (of the training split)", self.split.features)

    @cached_property
    def mean(self) -> np.ndarray:
        if not self._before and self.raw_mean is not None:
            return self.raw_mean
        blocks = row_blocks(*self.space.features.shape)
        return np.sum([self.space.take(b).sum(0) for b in blocks], 0) / len(self.space.features)

    @cached_property
    def scatter(self) -> Scatter:
        assert self.split is not None
        sizes = np.bincount(self.split.codes)
        means, within = [], 0.0
        for rows in np.split(np.argsort(self.split.codes, kind="stable"), np.cumsum(sizes)[:-1]):
            vectors = self.space.take(rows)
            means.append(vectors.mean(0))
            vectors -= means[-1]
            within += vectors.T @ vectors
        centres = np.array(means)
        return Scatter(
            sizes @ centres / sizes.sum(), centres, *np.linalg.eigh(within / sizes.sum())
        )

    @cached_property
    def principal_axes(self) -> tuple[np.ndarray, np.ndarray]:
        """The variances (D,) of all rows, falling, and their axes as columns."""
        blocks = row_blocks(*self.space.features.shape)
        centred = (self.space.take(block) - self.mean for block in blocks)
        variances, axes = np.linalg.eigh(sum(x.T @ x for x in centred) / len(self.space.features))
        return variances[::-1], axes[:, ::-1]

    @cached_property
    def directions(self) -> np.ndarray:
        """The rows at unit length, in float32."""
        space = self.space.then(l2)
        rows = np.empty((len(space.features), space.take(slice(1)).shape[1]), np.float32)
        for block in row_blocks(*rows.shape):
            rows[block] = space.take(block)
        return rows

    @cached_property
    def after(self) -> Callable[[SplitNorm], "TrainingSet"]:
        """The same features after a fitted normalization. What was learned from them is kept."""
        return lru_cache(16)(lambda norm: replace(self, _before=(self, norm)))

    @cached_property
    def fitted(self) -> Callable[[Step], Any]:
        def fit(method: Step) -> Step:
            self.require(method, bool(self._before))
            return method.fit(self)

        return lru_cache(16)(fit)

    def require(self, method: Method, normalized: bool) -> None:
        """Refuse a method that needs what isn't there. `normalized`: other steps come first."""
        needs = needs_of(method, normalized)
        if Needs.HEAD in needs and self.head is None:
            raise Unsuitable(
                f"There is no meta-trained head in it. Leave `{method.name}` out of --norm."
            )
        if (Needs.MEAN in needs and self.raw_mean is None) or (
            Needs.ROWS in needs and self.split is None
        ):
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
        """Of the `mean`, the `train` rows or the `head`, as a result records what it read."""
        if what == "train":
            return None if self.split is None else self.split.fingerprint
        value = self.raw_mean if what == "mean" else self.head and self.head.as_json()
        return None if value is None else fingerprint(value)


def needs_of(method: Method, normalized: bool) -> Needs:
    """The stored mean is that of the raw features, so after a normalization the rows are read."""
    needs = method.needs
    if Needs.LABELS in needs or (normalized and Needs.MEAN in needs):
        return needs & ~Needs.MEAN | Needs.ROWS
    return needs


def reads_of(methods: tuple[Method, ...]) -> set[str]:
    """What steps in this order read, in the words of `TrainingSet.fingerprint`."""
    names = {Needs.MEAN: "mean", Needs.ROWS: "train", Needs.HEAD: "head"}
    found = [needs_of(method, position > 0) for position, method in enumerate(methods)]
    return {name for flag, name in names.items() if any(flag in needs for needs in found)}
