"""Normalizations and a classifier, fitted and joined: from a task's row numbers to its scores."""

import threading
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from array_api_compat import array_namespace

from ...common.errors import InputError
from ...data.features.class_text import ClassText
from ..nearest.space import Space
from ..tasks.task import Task
from .batch import Batch, LazyBatch
from .devices import TorchDevice, on_host
from .equations import Array
from .indexed_batch import IndexedBatch
from .kinds import Classifier, EpisodeNorm, Estimate, Rule, RuleClassifier, Step
from .user_functions import UserClassifier


@dataclass(frozen=True, eq=False)
class Pipeline:
    """A method that is ready for tasks of one shape. A `Fitter` makes it."""

    space: Space  # the rows, after every step that acts on each row alone
    norms: tuple[EpisodeNorm, ...]  # those that act within a task
    classifier: Classifier
    device: TorchDevice | None = None
    text: ClassText | None = None  # in the order of the classes, if the classifier reads it
    _last_learned: threading.local = field(default_factory=threading.local, repr=False)

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self.norms, self.classifier)

    @property
    def allows_float32(self) -> bool:
        """Whether both the rows and the first step are accurate enough in float32."""
        return self.steps[0].float32_safe and self.space.float32_rows is not None

    @property
    def transductive_parts(self) -> list[str]:
        """Which of `norm` and `classifier` are known to read other queries."""
        parts = []
        if self.space.transductive or any(norm.transductive for norm in self.norms):
            parts.append("norm")
        if self.classifier.transductive:
            parts.append("classifier")
        return parts

    def user_classifier_reads_other_queries(self, task: Task) -> bool:
        """Find out by trying it on these tasks, as a user's function declares nothing."""
        if not isinstance(self.classifier, UserClassifier):
            return False
        return self.classifier.reads_other_queries(self.batch(task))

    def scores(self, task: Task, in_float32: bool = False) -> np.ndarray:
        """The scores (tasks, queries, ways). `in_float32` allows float32 where it is safe."""
        if any(step.transductive for step in self.steps) and not self.classifier.code:
            return self._scores_in_fixed_order(task, in_float32)
        return self._scores(task, in_float32)

    def estimate(self, task: Task) -> Estimate | None:
        """Approximate scores with a bound on their error, if every step has that fast path."""
        float32_rows = self.space.float32_rows if self._can_estimate else None
        if float32_rows is None or not task.shape.has_equal_shots:
            return None
        rows = IndexedBatch(float32_rows, task.support_by_way, task.query)
        with np.errstate(all="ignore"):
            for norm in self.norms:
                normalized = norm.apply_indexed(rows)
                if normalized is None:
                    return None
                rows = normalized
            return self.classifier.estimate(rows)

    def batch(self, task: Task, in_float32: bool = False) -> Batch:
        """The vectors that the classifier is given.

        `in_float32` allows float32, up to the first step that isn't safe in it.
        """
        in_float32 = in_float32 and self.allows_float32
        batch = self._gathered(task, in_float32)
        for norm, following in zip(self.norms, self.steps[1:], strict=True):
            with np.errstate(all="ignore"):
                batch = norm.apply(batch)
            self._refuse_lost_rows(task, batch)
            if in_float32 and not following.float32_safe:
                in_float32 = False
                batch = batch.converted(_to_float64)
        if self.device and self.classifier.code:
            batch = batch.converted(on_host)  # a user's function takes NumPy arrays
        if self.text is not None:
            assert task.classes is not None, "A task needs `classes` for its names to be found."
            batch = batch.with_text(self.text.vectors[task.classes], self.text.logit_scale)
        return batch

    @property
    def _can_estimate(self) -> bool:
        has_fast_path = type(self.classifier).estimate is not Classifier.estimate
        return has_fast_path and not self.device and self.space.float32_rows is not None

    def _gathered(self, task: Task, in_float32: bool) -> Batch:
        rows = task.support, task.query, task.shots
        device = self.device
        if device and not self.steps[0].code:
            table = device.rows(self.space, in_float32)
            return LazyBatch(lambda numbers: table[device.put(numbers)], *rows, device.room)
        if in_float32 and self.space.float32_rows:
            return LazyBatch(self.space.float32_rows.points.__getitem__, *rows)
        # Normalizing the whole split doesn't pay for one task, nor for an estimate's close calls.
        reads_few_rows = len(task) == 1 or self._can_estimate
        return LazyBatch(self.space.take if reads_few_rows else self.space.held.take, *rows)

    def _refuse_lost_rows(self, task: Task, batch: Batch) -> None:
        """Name the rows that a normalization has turned into NaN."""
        first_components = [on_host(batch.support[..., 0]), on_host(batch.query[..., 0])]
        is_lost = np.isnan(np.hstack(first_components))
        if is_lost.any():
            rows = np.hstack([task.support, task.query])[is_lost]
            is_blank = ~self.space.take(rows).any(-1)  # one such row can spoil its whole task
            self.space.refuse(rows[is_blank] if is_blank.any() else rows)

    def _scores(self, task: Task, in_float32: bool) -> np.ndarray:
        batch = self.batch(task, in_float32)
        with np.errstate(all="ignore"):
            if isinstance(self.classifier, RuleClassifier):
                scores = on_host(self._rule(self.classifier, task, batch)(batch.query))
            else:
                scores = on_host(self.classifier.scores(batch))
        if not np.isfinite(scores).all() and not _picks_a_way(scores):
            raise InputError(
                f"The classifier {self.classifier.name} gave NaN scores, as a cosine does for a "
                "vector of zeros, or infinite ones that pick no class. Remove such rows, or choose "
                "another --classifier."
            )
        return scores

    def _rule(self, classifier: RuleClassifier, task: Task, batch: Batch) -> Rule:
        """What the classifier learns from these supports.

        Each thread keeps the last rule, as a large task's queries come in several blocks.
        """
        if any(norm.transductive for norm in self.norms):
            return classifier.learn(batch)
        last = self._last_learned
        classes = None if task.classes is None else task.classes.tolist()
        key = task.support.tobytes(), task.shots, classes, batch.dtype
        if getattr(last, "key", None) != key:
            last.rule = classifier.learn(batch)
            last.key = key
        return last.rule

    def _scores_in_fixed_order(self, task: Task, in_float32: bool) -> np.ndarray:
        """Score with the ways, supports and queries in an order that their vectors alone decide.

        Iterations can magnify rounding, which depends on the order of a sum.
        """
        support_keys = self._sort_keys[task.support]
        way_keys = np.minimum.reduceat(support_keys, np.cumsum([0, *task.shots[:-1]]), axis=1)
        way_sizes = np.broadcast_to(task.shots, way_keys.shape)
        way_places = np.lexsort((way_keys, way_sizes)).argsort()  # smaller ways come first
        support_order = np.lexsort((support_keys, way_places.repeat(task.shots, 1)))
        query_order = self._sort_keys[task.query].argsort()

        tasks = np.arange(len(task))[:, None]
        ordered = Task(
            task.support[tasks, support_order],
            tuple(sorted(task.shots)),
            task.query[tasks, query_order],
            None if task.classes is None else task.classes[tasks, way_places.argsort()],
        )
        ordered_scores = self._scores(ordered, in_float32)
        scores = np.empty(ordered_scores.shape, ordered_scores.dtype)
        scores[tasks, query_order] = ordered_scores.mT[tasks, way_places].mT
        return scores

    @cached_property
    def _sort_keys(self) -> np.ndarray:
        """A number for each row: its product with an arbitrary, fixed vector."""
        features = self.space.features
        return np.vecdot(features, np.sin(np.arange(1, 1 + features.shape[1], dtype=np.float32)))


def _picks_a_way(scores: np.ndarray) -> bool:
    """Whether no query has a NaN score, or several ways that share an infinite best score."""
    best = scores.max(-1, keepdims=True)
    infinite_winners = ((scores == best) & np.isinf(best)).sum(-1)
    return not np.isnan(best).any() and bool((infinite_winners <= 1).all())


def _to_float64(x: Array) -> Array:
    xp = array_namespace(x)
    return xp.astype(x, xp.float64)
