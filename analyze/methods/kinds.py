"""What a normalization and a classifier can do. A new one subclasses one of these."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ...data.features.featureset import Head
from ..nearest.space import RowMap, Space, Sphere
from .base import Method, Needs
from .batch import Batch, Shots
from .equations import Array
from .indexed_batch import IndexedBatch
from .training_set import TrainingSet

Rule = Callable[[Array], Array]
Rules = Callable[[Array], Iterator[Array]]


@dataclass(frozen=True)
class Step(Method):
    """One step on the way from features to scores: a normalization or a classifier."""

    float32_safe: ClassVar[bool] = False  # whether it may be given episodes in float32
    slow: ClassVar[bool] = False  # if so, `auto` tries it only when it tries transductive methods
    assumes_balance: ClassVar[bool] = False  # whether it expects as many queries of each class
    least_episodes: ClassVar[int] = 1  # how many are worth giving it at once, whatever their size

    @classmethod
    def notes(cls) -> list[str]:
        notes = super().notes()
        if cls.assumes_balance:
            notes.append("Assumes balanced queries.")
        return notes

    def for_protocol(self, shots: Shots, queries: int) -> Self:
        """Settle the defaults that depend on the shots or on M, or raise `Unsuitable`."""
        return self

    def remark(self, shots: Shots) -> str | None:
        """What a user should be told of its result with these shots, if anything."""
        return None

    def numbers_per_episode(self, supports: int, queries: int, dimensions: int) -> int:
        """About how many numbers it holds for one episode, which decides the size of a batch."""
        return 2 * (supports + queries) * dimensions

    def fit(self, training: TrainingSet) -> "Step":
        """Return the step with its `learned` fields filled in. `needs` declares what it reads."""
        return self


@dataclass(frozen=True)
class Norm(Step):
    """A normalization, which is a `SplitNorm` or an `EpisodeNorm` once it is fitted."""

    followed_by: ClassVar[str] = ""  # the normalization that `auto` applies after it

    def own_classifier(self, head: Head | None) -> "Classifier | None":
        """The classifier that it comes with, in place of any other."""
        return None


@dataclass(frozen=True)
class SplitNorm(Norm):
    """A normalization of each row alone, which is applied once to a whole split."""

    def apply(self, x: Array) -> Array:
        """Normalize the rows (..., D). The result may have another D."""
        raise NotImplementedError

    @property
    def sphere(self) -> Sphere | None:
        """Its description as a shift and a rescaling, if it is one, which speeds up a search."""
        return None

    def over(self, space: Space) -> Space:
        """The split after this normalization."""
        return space.then(self.apply, self.sphere)


@dataclass(frozen=True)
class EpisodeNorm(Norm):
    """A normalization that depends on the episode, and so is applied within each."""

    def apply(self, batch: Batch) -> Batch:
        raise NotImplementedError

    def apply_indexed(self, batch: IndexedBatch) -> IndexedBatch | None:
        """An optional fast path: `apply` for `Classifier.estimate`, with no vector copied."""
        return None


class Estimate(NamedTuple):
    """Scores from float32 arithmetic. A query's two best must differ by more than its error."""

    scores: np.ndarray  # (episodes, ways, M)
    error: np.ndarray  # (episodes, M): a bound on the error of the difference between two scores


@dataclass(frozen=True)
class Classifier(Step):
    """A rule that scores each query for each way."""

    usual_norm: ClassVar[str] = "cl2n"  # that of its authors, or the one that its defaults suit
    collapse_mend: ClassVar[str] = ""  # the advice if it puts all the queries in one class
    reads_supports: ClassVar[bool] = True
    takes_empty_ways: ClassVar[bool] = False  # whether a class may have a name and no support

    def scores(self, batch: Batch) -> Array:
        """(episodes, M, ways), of which the highest wins."""
        raise NotImplementedError

    @property
    def shared_map(self) -> RowMap | None:
        """Costly work on each row that no parameter changes, and so is done once in tuning."""
        return None

    def over(self, space: Space) -> Space:
        """The split after the work on each row that follows `shared_map`."""
        return space

    def estimate(self, batch: IndexedBatch) -> Estimate | None:
        """An optional fast path, whose plain form is `scores`.

        It need only put each query's ways in the same order. Calls that are closer than its error
        are decided by `scores`, in float64.
        """
        return None


@dataclass(frozen=True)
class RuleClassifier(Classifier):
    """A classifier that learns from the supports once, however many blocks of queries follow."""

    def learn(self, batch: Batch) -> Rule:
        """The function from queries (episodes, M, D) to their scores. It reads no query itself."""
        raise NotImplementedError

    def scores(self, batch: Batch) -> Array:
        return self.learn(batch)(batch.query)


@dataclass(frozen=True)
class TextClassifier(RuleClassifier):
    """A classifier that compares images with `batch.text`, the vectors of the class names."""

    needs = Needs.TEXT
    usual_norm = "none"  # it makes its rows unit itself
    float32_safe = True

    def numbers_per_episode(self, supports: int, queries: int, dimensions: int) -> int:
        return 2 * (supports + queries) * (supports + dimensions)


@dataclass(frozen=True)
class SharedWorkClassifier(TextClassifier):
    """A classifier whose settings share most of their work, so that tuning tries them together."""

    @classmethod
    def learn_each(cls, variants: Sequence[Self], batch: Batch) -> Rules:
        """The function from queries to their scores under each variant in turn.

        Variants that agree in the first parameter come one after another.
        """
        raise NotImplementedError

    def learn(self, batch: Batch) -> Rule:
        rules = self.learn_each([self], batch)
        return lambda query: next(rules(query))


@dataclass(frozen=True)
class GramClassifier(Classifier):
    """A classifier that reads only inner products with the supports: `batch.support_products`."""

    float32_safe = True

    def numbers_per_episode(self, supports: int, queries: int, dimensions: int) -> int:
        return 2 * (supports + queries) * supports
