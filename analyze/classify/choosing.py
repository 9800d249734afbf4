"""Which method labels the queries. `auto`, lists and --tune are settled on the examples alone."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...common.errors import InputError, log
from ..methods.base import Unsuitable
from ..methods.method_pair import MethodPair, open_parts
from ..methods.parsing import parse_classifiers
from ..methods.usual_norms import usual_norm
from ..tuning import Tuner
from .examples import Examples
from .options import NamedMethod
from .scenes import scene_weights

FIT_CLASSIFIER = "whitened_cosine"
WITH_NAMES = "text_prior"
NAMES_ALONE = "zero_shot"
_FOLDS = 10


def _default_classifier(examples: Examples) -> str:
    if examples.text is None:
        return FIT_CLASSIFIER
    return WITH_NAMES if len(examples.split) else NAMES_ALONE


def choose_method(examples: Examples, named: NamedMethod, tune: bool) -> tuple[MethodPair, int]:
    """The method with nothing left open, and among how many candidates it was chosen."""
    default = _default_classifier(examples)
    classifier = named.classifier or parse_classifiers(default)[0]
    if len(examples.classes) == 1 and (classifier.kind != default or tune):
        raise InputError(
            "The examples are all of one class, so there is nothing for a classifier to choose. "
            "Leave out --classifier and --tune, or give examples of a second class."
        )
    if named.norm:
        norm = named.norm
    elif classifier.auto:
        norm = classifier
    else:
        norm = usual_norm(classifier, examples.fitter)

    pair, candidates = MethodPair(norm, classifier), 1
    if open_parts(pair, tune):
        pair, candidates = _cross_validate(examples, pair, tune)
    elif tune:
        log.warning(f"--tune has no effect, as {pair.name} has nothing to tune.")
    examples.fitter.check(pair.norm, pair.classifier)

    is_replaced = examples.fitter.classifier_for(pair.norm, classifier) != classifier
    if is_replaced and not classifier.auto and classifier.name != default:
        log.warning(
            f"`{pair.norm.name}` brings its own classifier, so {classifier.name} is unused."
        )
    return pair, candidates


def _cross_validate(examples: Examples, asked: MethodPair, tune: bool) -> tuple[MethodPair, int]:
    """Choose the classifier, then its parameters, then the normalization, then its parameters."""
    if not examples.can_be_tested:
        raise InputError(
            "A method is chosen on left-out examples, and no class has two scenes. Add examples, "
            "or name one method."
        )
    tuner: Tuner[MethodPair] = Tuner(
        partial(_shares_of_accuracy, examples),
        key=lambda pair: pair.definition,
        passed_over=InputError if asked.has_auto else Unsuitable,
    )

    def with_best_parameters(best: MethodPair, part: str) -> MethodPair:
        if tune or asked.parts[part].auto:
            for stage in range(len(best.parts[part].grids())):
                best = tuner.best([best, *best.variants(part, stage)], cautious=True)
        return best

    norms = asked.alternatives("norm")
    # `fit`'s default comes first, and so stays unless another is clearly better.
    default = _default_classifier(examples)
    classifiers = sorted(asked.alternatives("classifier"), key=lambda c: c.kind != default)
    if asked.norm.auto:
        starts = [MethodPair(usual_norm(c, examples.fitter), c) for c in classifiers]
    else:
        starts = [MethodPair(norm, c) for c in classifiers for norm in norms]
    best = with_best_parameters(tuner.best(starts, cautious=True), "classifier")
    if asked.norm.auto:
        best = tuner.best([best, *(replace(best, norm=norm) for norm in norms)], cautious=True)
    best = with_best_parameters(best, "norm")
    log.info(f"Chose {best.name} among {tuner.tried} methods, by cross-validation on the examples.")
    return best, tuner.tried


def _shares_of_accuracy(examples: Examples, pair: MethodPair) -> np.ndarray:
    """What each left-out scene adds to the accuracy, in which all classes weigh alike."""
    left_out = examples.left_out(pair, _FOLDS)
    codes = examples.split.codes[left_out.rows]
    is_right = left_out.scores.argmax(1) == codes
    weights = scene_weights(examples.scenes[left_out.rows])
    weights /= np.bincount(codes, weights)[codes] * len(np.unique(codes))
    return np.bincount(
        examples.scenes[left_out.rows], is_right * weights, examples.scenes.max() + 1
    )
