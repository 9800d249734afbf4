"""What a normalization and a classifier can do. A new one subclasses one of these."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from ...data.features.featureset import Head
from ..nearest.space import Space, Sphere
from .base import Method
from .base import Unsuitable as Unsuitable
from .batch import Batch
from .equations import Array

if TYPE_CHECKING:
    from ..nearest.in_place import InPlace
    from .training_set import TrainingSet

# Scores (episodes, ways, M) from float32, and a bound (episodes, M) on their differences' error.
Estimate = tuple[np.ndarray, np.ndarray | float]


@dataclass(frozen=True)
class Step(Method):
    """One step on the way from features to scores."""

    float32_safe: ClassVar[bool] = False  # so it may be given episodes in float32
    slow: ClassVar[bool] = False  # so `auto` tries it only when it tries the transductive ones
    assumes_balance: ClassVar[bool] = False  # of the queries' classes
    fewest: ClassVar[int] = 1  # episodes that are worth giving it at once, whatever their `width`

    def for_protocol(self, shots: tuple[int, ...], queries: int) -> Self:
        """Settle the defaults that depend on each way's shots or on M, or raise `Unsuitable`."""
        return self

    def width(self, supports: int, queries: int, size: int) -> int:
        """About how many numbers it holds for one episode, which decides how many it is given."""
        return 2 * (supports + queries) * size

    def fit(self, training: "TrainingSet") -> "Step":
        """The value with its `learned` fields filled in. `needs` declares what it reads."""
        return self


@dataclass(frozen=True)
class Norm(Step):
    followed_by: ClassVar[str] = ""  # what `auto` applies after it

    def own_classifier(self, head: Head | None) -> "Classifier | None":
        """The classifier that it comes with, in place of any other."""
        return None


@dataclass(frozen=True)
class SplitNorm(Norm):
    """A normalization of a whole split."""

    def apply(self, x: Array) -> Array:
        """(..., D) → (..., D′), each row alone."""
        raise NotImplementedError

    @property
    def sphere(self) -> Sphere | None:
        return None

    def over(self, space: Space) -> Space:
        return space.then(self.apply, self.sphere)


@dataclass(frozen=True)
class EpisodeNorm(Norm):
    """A normalization within each episode."""

    def apply(self, batch: Batch) -> Batch:
        raise NotImplementedError

    def in_place(self, rows: "InPlace") -> "InPlace | None":
        """The same without copying any vector, where that can be done."""
        return None


@dataclass(frozen=True)
class Classifier(Step):
    usual_norm: ClassVar[str] = "cl2n"  # that of its authors, or the one that its defaults suit
    collapse_mend: ClassVar[str] = ""  # said if most episodes end with all queries in one class

    def scores(self, batch: Batch) -> Array:
        """(episodes, M, ways), of which the highest wins."""
        raise NotImplementedError

    def over(self, space: Space) -> Space:
        """Work on each row alone is done once here, and not in every episode."""
        return space

    def estimate(self, rows: "InPlace") -> Estimate | None:
        """An optional fast path. Calls closer than its error are left to `scores`, in float64."""
        return None


@dataclass(frozen=True)
class GramClassifier(Classifier):
    """One that reads only inner products with the supports, as `batch.support_products` gives."""

    float32_safe = True

    def width(self, supports: int, queries: int, size: int) -> int:
        return 2 * (supports + queries) * supports
