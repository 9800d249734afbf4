"""Fitting methods to the rows of one split."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from ...common.errors import InputError, log
from ...data.features.class_text import ClassText
from ...data.features.featureset import Split
from ..nearest.space import Space
from ..tasks.task import TaskShape
from .auto import Auto
from .base import Method, Needs, Unsuitable, reads_text
from .devices import TorchDevice
from .kinds import Classifier, EpisodeNorm, Norm, SplitNorm, Step
from .method_pair import MethodPair
from .norms.simpleshot import L2, Unnormalized
from .pipeline import Pipeline
from .shared_classes import refuse_shared_labels, shared_classes
from .spelling import Spelling
from .training_set import TrainingSet


class _Normalized(NamedTuple):
    """The rows and the training set after the normalizations that act on a whole split."""

    space: Space
    training: TrainingSet
    within_tasks: tuple[Step, ...]  # the normalizations that remain, not yet fitted


class _NoClassifier(Classifier):
    float32_safe = True


class Fitter:
    """Fits methods to one split's rows. Successive methods share the steps that they have alike.

    `labelled` holds the rows whose classes are to be told apart, so that a method can be kept from
    the training labels of those same classes. `text` holds the vectors of their names. `classes`
    are the names that `Task.classes` counts in, which by default are those of `labelled`.
    `numbers_are_names` says that a class number means the same in the training rows.
    """

    def __init__(
        self,
        features: np.ndarray,
        training: TrainingSet,
        *,
        labelled: Split | None = None,
        text: ClassText | None = None,
        classes: np.ndarray | None = None,
        numbers_are_names: bool = False,
    ) -> None:
        self.features = features
        self.training = training
        self._labelled = labelled
        self._text = text
        self._classes = classes
        self._numbers_are_names = numbers_are_names
        self._shared_classes = cache(self._find_shared_classes)
        self._text_by_class = cache(self._find_text_by_class)
        self.device: TorchDevice | None = None
        self._normalized = lru_cache(1)(self._normalize)
        self._mapped = lru_cache(1)(lambda space, row_map: space.then(row_map).held)
        self._projected = lru_cache(1)(self._project)

    def on(self, device: TorchDevice | None) -> Self:
        """A fitter whose pipelines run on that device. Fitting stays in NumPy, and is shared."""
        moved = copy(self)
        moved.device = device
        return moved

    def for_rows(self, rows: Split) -> "Fitter":
        """A fitter for other rows, such as validation rows, which refuses what this one does."""
        return Fitter(
            rows.features,
            self.training,
            labelled=self._labelled,
            text=self._text,
            classes=rows.classes,
            numbers_are_names=self._numbers_are_names,
        )

    def check(self, norm: Spelling, classifier: Spelling | None = None) -> None:
        """Refuse, before any work, steps that can't follow one another or lack their inputs."""
        methods = (*norm.methods, *(classifier.methods if classifier else ()))
        check_order(methods)
        # The last comes first, as it is the classifier that the user is sure to have named.
        for position, method in reversed(list(enumerate(methods))):
            self.training.require(method, position > 0)
            if Needs.LABELS in method.needs:
                refuse_shared_labels(method, self._shared_classes(), self.training.name)
        if reads_text(methods):
            self._text_by_class()

    def _find_shared_classes(self) -> list[str]:
        return shared_classes(self.training.split, self._labelled, self._numbers_are_names)

    def _find_text_by_class(self) -> ClassText:
        if self._text is None:
            raise Unsuitable(
                "This classifier needs the vectors of the class names, and the features have none. "
                "Extract them with a model that has a text tower, or pass --text FILE."
            )
        classes = self._classes
        if classes is None:
            assert self._labelled is not None, "Text goes with `labelled` or `classes`."
            classes = self._labelled.classes
        try:
            return replace(self._text, vectors=self._text.for_classes(classes), names=classes)
        except InputError as error:
            raise Unsuitable(str(error)) from None

    def own_classifier(self, norm: Spelling) -> Spelling | None:
        """The classifier that a normalization comes with, as a trained head may."""
        first = norm.methods[0]
        own = first.own_classifier(self.training.head) if isinstance(first, Norm) else None
        return Spelling((own,)) if own else None

    def classifier_for(self, norm: Spelling, classifier: Spelling) -> Spelling:
        """The classifier that was asked for, unless the normalization comes with its own."""
        return self.own_classifier(norm) or classifier

    def pipeline(self, pair: MethodPair, shape: TaskShape) -> Pipeline:
        """Fit a pair, which holds no list and no `auto`, for tasks of this shape."""
        spelled = self.classifier_for(pair.norm, pair.classifier)
        self.check(pair.norm, spelled)
        [classifier] = settled(spelled.methods, shape)
        space, training, within_tasks = self._normalized(_steps(pair.norm.methods), pair.norm.name)
        if within_tasks and classifier.needs is not Needs.NOTHING:
            raise Unsuitable(
                f"`{classifier.name}` can't follow `{pair.norm.name}`. Choose another --norm."
            )
        norms = tuple(map(training.fitted, settled(within_tasks, shape)))
        classifier = training.fitted(classifier)
        text = self._text_by_class() if reads_text([classifier]) else None
        return Pipeline(self._projected(classifier, space), norms, classifier, self.device, text)

    def normalization(self, norm: Spelling, shape: TaskShape) -> Pipeline:
        """A pipeline with no classifier, whose `batch` gives a task's normalized vectors."""
        space, training, within_tasks = self._normalized(_steps(norm.methods), norm.name)
        norms = tuple(map(training.fitted, settled(within_tasks, shape)))
        return Pipeline(space, norms, _NoClassifier(), self.device)

    def space(self, norm: Spelling) -> Space:
        """The whole split under a normalization that needs no task."""
        self.check(norm)
        normalized = self._normalized(_steps(norm.methods), norm.name)
        if normalized.within_tasks:
            raise Unsuitable(
                f"`{norm.name}` works on an episode's supports, so a whole split has no neighbours "
                "under it. Leave it out of --norm."
            )
        return normalized.space

    def _normalize(self, steps: tuple[Step, ...], name: str) -> _Normalized:
        space, training = Space(name, self.features), self.training
        for position, step in enumerate(steps):
            # A trained head may turn out, once it is fitted, to work within tasks.
            fitted = step if isinstance(step, EpisodeNorm) else training.fitted(step)
            if isinstance(fitted, EpisodeNorm):
                return _Normalized(space, training, (fitted, *steps[position + 1 :]))
            space, training = fitted.over(space), training.after(fitted)
        if space.transductive:
            log.warning(f"{name} gives a row other values among other rows: marked transductive.")
        return _Normalized(space, training, ())

    def _project(self, classifier: Classifier, space: Space) -> Space:
        """Do the classifier's work on each row alone, if it has any."""
        if classifier.shared_map:
            space = self._mapped(space.held, classifier.shared_map)
        return classifier.over(space)


def check_order(methods: Sequence[Method]) -> None:
    """Refuse a step that can't follow one before it."""
    if reads_text(methods):
        for norm in methods[:-1]:
            if not isinstance(norm, Unnormalized | L2):
                raise Unsuitable(
                    f"`{methods[-1].name}` compares images with class names, and `{norm.name}` "
                    f"would move the images away from them. Spell it none/{methods[-1].call}, or "
                    "leave --norm out."
                )
    for earlier, method in pairwise(methods):
        needs_whole_splits = isinstance(method, SplitNorm) or method.needs is not Needs.NOTHING
        if isinstance(earlier, EpisodeNorm) and needs_whole_splits:
            raise Unsuitable(
                f"`{method.name}` works on whole splits, so it can't follow `{earlier.name}`, "
                "which works within an episode. Choose another --norm, such as cl2n."
            )


def settled(methods: Sequence[Method], shape: TaskShape) -> list[Any]:
    """The steps with the defaults that depend on a task's shape. One may raise `Unsuitable`."""
    steps = _steps(methods)
    for step in steps:
        if isinstance(step, Classifier) and 0 in shape.shots and not step.takes_empty_ways:
            raise Unsuitable(
                f"`{step.name}` needs an example of every class, and some have only a name. Add "
                "examples, or choose text_prior."
            )
    return [step.for_protocol(shape.shots, shape.queries) for step in steps]


def _steps(methods: Sequence[Method]) -> tuple[Step, ...]:
    if any(isinstance(method, Auto) for method in methods):
        raise InputError("`auto` chooses by few-shot accuracy, so it can't serve here. Name one.")
    return tuple(method for method in methods if isinstance(method, Step))
