"""Normalizations and a classifier, fitted and joined: from row numbers to scores."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from array_api_compat import array_namespace

from ...common.errors import InputError, log
from ...data.features.featureset import row_blocks
from ..nearest.in_place import InPlace
from ..nearest.space import Space
from .auto import Auto
from .base import Method, Needs
from .batch import Batch, Gathered, Shots
from .devices import TorchDevice, on_host
from .equations import Array
from .kinds import Classifier, EpisodeNorm, Estimate, Norm, SplitNorm, Step, Unsuitable
from .spelling import Spelling
from .training_set import TrainingSet
from .user_functions import UserClassifier


@dataclass(frozen=True, eq=False)
class Pipeline:
    space: Space  # the rows after all that acts on them alone
    norms: tuple[EpisodeNorm, ...]
    classifier: Classifier
    device: TorchDevice | None = None

    @property
    def steps(self) -> tuple[Step, ...]:
        return (*self.norms, self.classifier)

    def batch(
        self, support: np.ndarray, query: np.ndarray, shots: Shots, in_float32: bool = False
    ) -> Batch:
        """What the classifier sees of support rows (episodes, S) and query rows (episodes, M).

        `in_float32` allows float32, up to the first step that isn't stable in it.
        """
        in_float32 = (
            in_float32 and self.steps[0].float32_safe and self.space.float32_rows is not None
        )
        batch = self._gathered(support, query, shots, in_float32)
        for norm, following in zip(self.norms, self.steps[1:], strict=True):
            with np.errstate(all="ignore"):
                batch = norm.apply(batch)
            lost = np.isnan(np.hstack([on_host(x[..., 0]) for x in (batch.support, batch.query)]))
            if lost.any():
                rows = np.hstack([support, query])[lost]
                blank = ~self.space.take(rows).any(-1)  # one such can spoil its whole episode
                self.space.refuse(rows[blank] if blank.any() else rows)
            if in_float32 and not following.float32_safe:
                in_float32, batch = False, batch.converted(_double)
        return batch.converted(on_host) if self.device and self.classifier.code else batch

    def _gathered(
        self, support: np.ndarray, query: np.ndarray, shots: Shots, in_float32: bool
    ) -> Batch:
        if (device := self.device) and not self.steps[0].code:
            table = device.rows(self.space, in_float32)
            return Gathered(
                lambda rows: table[device.put(rows)], support, query, shots, device.room
            )
        if in_float32 and (rows := self.space.float32_rows):
            return Gathered(rows.points.__getitem__, support, query, shots)
        # After an estimate, only its few close calls come here.
        few = len(query) == 1 or self._estimates
        return Gathered((self.space if few else self.space.held).take, support, query, shots)

    @property
    def _estimates(self) -> bool:
        able = type(self.classifier).estimate is not Classifier.estimate
        return able and not self.device and self.space.float32_rows is not None

    def scores(
        self, support: np.ndarray, query: np.ndarray, shots: Shots, in_float32: bool = False
    ) -> np.ndarray:
        """(episodes, M, ways). `in_float32` allows float32."""
        if self.classifier.code or not any(step.transductive for step in self.steps):
            return self._scores(support, query, shots, in_float32)
        # Iterations can magnify rounding, which depends on the order of a sum. So the ways, their
        # supports and the queries are first put in an order that their vectors alone decide.
        keys, sizes = self._keys[support], np.broadcast_to(shots, (len(support), len(shots)))
        least = np.minimum.reduceat(keys, np.cumsum([0, *shots[:-1]]), axis=1)
        places = np.lexsort((least, sizes)).argsort()  # of each way
        support = np.take_along_axis(support, np.lexsort((keys, places.repeat(shots, 1))), 1)
        episodes, order = np.arange(len(query))[:, None], self._keys[query].argsort()
        found = self._scores(support, query[episodes, order], tuple(sorted(shots)), in_float32)
        scores = np.empty(found.shape, found.dtype)
        scores[episodes, order] = found.mT[episodes, places].mT
        return scores

    @cached_property
    def _keys(self) -> np.ndarray:
        features = self.space.features
        return np.vecdot(features, np.sin(np.arange(1, 1 + features.shape[1], dtype=np.float32)))

    def _scores(
        self, support: np.ndarray, query: np.ndarray, shots: Shots, in_float32: bool
    ) -> np.ndarray:
        batch = self.batch(support, query, shots, in_float32)
        with np.errstate(all="ignore"):
            scores = on_host(self.classifier.scores(batch))
        if not np.isfinite(scores).all():
            best = scores.max(-1, keepdims=True)
            if np.isnan(best).any() or (((scores == best) & np.isinf(best)).sum(-1) > 1).any():
                raise InputError(
                    f"The classifier {self.classifier.name} gave NaN scores, as a cosine does for "
                    "a vector of zeros, or infinite ones that pick no class. Remove such rows, or "
                    "choose another --classifier."
                )
        return scores

    def estimate(self, support: np.ndarray, query: np.ndarray) -> Estimate | None:
        """For support rows (episodes, ways, shots), if every step has a fast path."""
        if not (self._estimates and self.space.float32_rows):
            return None
        rows: InPlace | None = InPlace(self.space.float32_rows, support, query)
        with np.errstate(all="ignore"):
            for norm in self.norms:
                rows = rows and norm.in_place(rows)
            return self.classifier.estimate(rows) if rows else None

    def problem_scores(
        self, support: np.ndarray, codes: np.ndarray, query: np.ndarray
    ) -> np.ndarray:
        """(M, classes), in float64, for one problem whose support rows have the classes `codes`."""
        support, shots = support[np.argsort(codes, kind="stable")][None], shots_of(codes)
        width = max(self.space.features.shape[1], support.size)
        together = any(step.transductive or step.code for step in self.steps)
        blocks = [slice(None)] if together else row_blocks(len(query), width, 1 << 24)
        scores = np.concatenate([self.scores(support, query[None, b], shots)[0] for b in blocks])
        rule = self.classifier
        if rule.collapse_mend and len(query) > len(shots) and not np.ptp(scores.argmax(1)):
            log.warning(f"`{rule.name}` put all the queries in one class. {rule.collapse_mend}")
        return scores

    @property
    def transductive_parts(self) -> list[str]:
        """Which parts are known to read other queries."""
        parts = {
            "norm": self.space.transductive or any(norm.transductive for norm in self.norms),
            "classifier": self.classifier.transductive,
        }
        return [part for part, marked in parts.items() if marked]

    def own_classifier_is_transductive(
        self, support: np.ndarray, query: np.ndarray, shots: Shots
    ) -> bool:
        """The user's own declares nothing, so it is tried on these episodes."""
        rule = self.classifier
        return isinstance(rule, UserClassifier) and rule.reads_other_queries(
            self.batch(support, query, shots)
        )


def _double(x: Array) -> Array:
    xp = array_namespace(x)
    return xp.astype(x, xp.float64)


def _projected(rule: Classifier, space: Space) -> Space:
    # Held, as tuning projects the same rows again for each candidate.
    return space if rule.over(space) is space else rule.over(space.held)


def shots_of(codes: np.ndarray) -> Shots:
    return tuple(np.bincount(codes).tolist())


class _Normalized(NamedTuple):
    space: Space
    training: TrainingSet
    in_episodes: tuple[Step, ...]  # not yet fitted


class Fitter:
    """Fits methods to one split's rows. Neighbouring requests share what they have in common."""

    def __init__(self, features: np.ndarray, training: TrainingSet) -> None:
        self.features, self.training = features, training
        self.device: TorchDevice | None = None
        self._normalized: Callable[..., _Normalized] = lru_cache(1)(self._normalize)
        self._projected: Callable[..., Space] = lru_cache(1)(_projected)

    def on(self, device: TorchDevice | None) -> "Fitter":
        """One whose pipelines run there. Fitting stays in NumPy, and is shared."""
        moved = copy(self)
        moved.device = device
        return moved

    def _normalize(self, methods: tuple[Step, ...], name: str) -> _Normalized:
        space, training = Space(name, self.features), self.training
        for position, method in enumerate(methods):
            fitted = method if isinstance(method, EpisodeNorm) else training.fitted(method)
            if isinstance(fitted, EpisodeNorm):
                return _Normalized(space, training, (fitted, *methods[position + 1 :]))
            space, training = fitted.over(space), training.after(fitted)
        if space.transductive:
            log.warning(f"{name} gives a row other values among other rows: marked transductive.")
        return _Normalized(space, training, ())

    def space(self, norm: Spelling) -> Space:
        """The whole split under a normalization that doesn't need an episode."""
        self.check(norm)
        found = self._normalized(_steps(norm.methods), norm.name)
        if found.in_episodes:
            raise Unsuitable(
                f"`{norm.name}` works on an episode's supports, so a whole split has no neighbours "
                "under it. Leave it out of --norm."
            )
        return found.space

    def check(self, norm: Spelling, classifier: Spelling | None = None) -> None:
        """Refuse, before any work, steps that lack their inputs or can't follow one another."""
        within = None
        methods = (*norm.methods, *(classifier.methods if classifier else ()))
        for position, method in enumerate(methods):
            if within and (method.needs is not Needs.NOTHING or isinstance(method, SplitNorm)):
                raise Unsuitable(
                    f"`{method.name}` works on whole splits, so it can't follow `{within.name}`, "
                    "which works within an episode. Choose another --norm, such as cl2n."
                )
            self.training.require(method, position > 0)
            within = method if isinstance(method, EpisodeNorm) else within

    def classifier_for(self, norm: Spelling, classifier: Spelling) -> Spelling:
        """The one asked for, unless the normalization comes with its own."""
        method = norm.methods[0]
        own = isinstance(method, Norm) and method.own_classifier(self.training.head)
        return Spelling((own,)) if own else classifier

    def pipeline(
        self, norm: Spelling, classifier: Spelling, shots: Shots, queries: int
    ) -> Pipeline:
        """For episodes of `queries` queries in all. Neither choice may hold a list or `auto`."""
        classifier = self.classifier_for(norm, classifier)
        self.check(norm, classifier)
        [rule] = settled(classifier.methods, shots, queries)
        space, training, in_episodes = self._normalized(_steps(norm.methods), norm.name)
        if in_episodes and rule.needs is not Needs.NOTHING:
            raise Unsuitable(f"`{rule.name}` can't follow `{norm.name}`. Choose another --norm.")
        norms = tuple(map(training.fitted, settled(in_episodes, shots, queries)))
        rule = training.fitted(rule)
        return Pipeline(self._projected(rule, space), norms, rule, self.device)

    def normalization(self, norm: Spelling, shots: Shots, queries: int) -> Pipeline:
        """With no classifier, for its `batch` alone."""
        space, training, in_episodes = self._normalized(_steps(norm.methods), norm.name)
        norms = tuple(map(training.fitted, settled(in_episodes, shots, queries)))
        return Pipeline(space, norms, _NoClassifier(), self.device)


class _NoClassifier(Classifier):
    float32_safe = True


def _steps(methods: Sequence[Method]) -> tuple[Step, ...]:
    if any(isinstance(method, Auto) for method in methods):
        raise InputError("`auto` chooses by few-shot accuracy, so it can't serve here. Name one.")
    return tuple(method for method in methods if isinstance(method, Step))


def settled(methods: Sequence[Method], shots: Shots, queries: int) -> list[Any]:
    return [step.for_protocol(shots, queries) for step in _steps(methods)]
