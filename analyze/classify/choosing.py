"""Which method labels the queries. `auto`, lists and --tune are settled on the examples alone."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...common.errors import InputError, log
from ..methods.base import Unsuitable
from ..methods.classifiers import DEFAULT_CLASSIFIER
from ..methods.kinds import Classifier
from ..methods.method_pair import MethodPair, open_parts
from ..methods.parsing import parse_classifiers, parse_norm
from ..methods.spelling import Spelling
from ..tuning import Tuner
from .examples import Examples
from .options import NamedMethod

FIT_CLASSIFIER = "whitened_cosine"
_FOLDS = 10


class Defaults(NamedTuple):
    """The method where the user names none."""

    classifier: str
    norm_for: Callable[[Examples, Spelling], Spelling]  # given the classifier


def _usual_norm(examples: Examples, classifier: Spelling) -> Spelling:
    [method] = classifier.methods
    norm = parse_norm(method.usual_norm if isinstance(method, Classifier) else "none")
    try:
        examples.fitter.check(norm)
    except Unsuitable:
        return parse_norm("l2+cs_l2")  # the supports' mean stands in for the training mean
    return norm


def _papers_norm(examples: Examples, classifier: Spelling) -> Spelling:
    if classifier.methods[0].parameters():  # their defaults suit one normalization's scale
        norm = _usual_norm(examples, classifier)
    elif examples.training.head:
        norm = parse_norm("trained")
    else:
        norm = parse_norm("zn" if examples.training.raw_mean is None else "cl2n")
    log.info(f"Using the normalization {norm.name}.")
    return norm


FIT_DEFAULTS = Defaults(FIT_CLASSIFIER, _usual_norm)
SUPPORT_DEFAULTS = Defaults(DEFAULT_CLASSIFIER, _papers_norm)  # those of `predict --support`


def choose_method(
    examples: Examples, named: NamedMethod, tune: bool, defaults: Defaults
) -> tuple[MethodPair, int]:
    """The method with nothing left open, and among how many candidates it was chosen."""
    classifier = named.classifier or parse_classifiers(defaults.classifier)[0]
    if named.norm:
        norm = named.norm
    elif classifier.auto:
        norm = classifier
    else:
        norm = defaults.norm_for(examples, classifier)

    pair, candidates = MethodPair(norm, classifier), 1
    if open_parts(pair, tune):
        pair, candidates = _cross_validate(examples, pair, tune)
    elif tune:
        log.warning(f"--tune has no effect, as {pair.name} has nothing to tune.")
    examples.fitter.check(pair.norm, pair.classifier)

    is_replaced = examples.fitter.classifier_for(pair.norm, classifier) != classifier
    if is_replaced and not classifier.auto and classifier.name != defaults.classifier:
        log.warning(
            f"`{pair.norm.name}` brings its own classifier, so {classifier.name} is unused."
        )
    return pair, candidates


def _cross_validate(examples: Examples, asked: MethodPair, tune: bool) -> tuple[MethodPair, int]:
    """Choose the classifier, then its parameters, then the normalization, then its parameters."""
    if len(examples.folds(_FOLDS)) == 0:
        raise InputError(
            "A method is chosen on left-out examples, and no class has two. Add examples, or name "
            "one method."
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
    classifiers = sorted(asked.alternatives("classifier"), key=lambda c: c.kind != FIT_CLASSIFIER)
    if asked.norm.auto:
        starts = [MethodPair(_usual_norm(examples, c), c) for c in classifiers]
    else:
        starts = [MethodPair(norm, c) for c in classifiers for norm in norms]
    best = with_best_parameters(tuner.best(starts, cautious=True), "classifier")
    if asked.norm.auto:
        best = tuner.best([best, *(replace(best, norm=norm) for norm in norms)], cautious=True)
    best = with_best_parameters(best, "norm")
    log.info(f"Chose {best.name} among {tuner.tried} methods, by cross-validation on the examples.")
    return best, tuner.tried


def _shares_of_accuracy(examples: Examples, pair: MethodPair) -> np.ndarray:
    """What each left-out example adds to the accuracy, in which all classes weigh alike."""
    left_out = examples.left_out(pair, _FOLDS)
    codes = examples.split.codes[left_out.rows]
    is_right = left_out.scores.argmax(1) == codes
    shares = np.zeros(len(examples.split))
    shares[left_out.rows] = is_right / np.bincount(codes)[codes] / len(np.unique(codes))
    return shares
