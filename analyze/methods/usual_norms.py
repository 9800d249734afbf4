"""The normalization that a classifier gets where the user names none."""

from collections.abc import Sequence
from dataclasses import replace

from ...data.features.featureset import row_blocks
from .base import Unsuitable, reads_text
from .classifiers import DEFAULT_CLASSIFIER
from .fitter import Fitter
from .kinds import Classifier
from .parsing import parse_norm
from .spelling import Spelling

# What takes the place of a usual normalization that can't be run.
_STAND_INS = {
    "cl2n": "l2+cs_l2",  # without training features, the supports' mean serves for theirs
    "power+l2": "l2",  # for features that can be negative
}


def usual_norm(classifier: Spelling, fitter: Fitter) -> Spelling:
    """The classifier's usual normalization, or its stand-in if these features don't allow it."""
    usual, *stand_ins = _possible_norms(classifier)
    if stand_ins and not _can_run(usual, fitter):
        return stand_ins[0]
    return usual


def with_usual_norms(classifiers: Sequence[Spelling], fitter: Fitter | None) -> list[Spelling]:
    """The classifiers of an `evaluate` without --norm, as if each were spelled NORM/CLASSIFIER.

    Three kinds are left as they are. `centroid` compares the papers' normalizations, and so does a
    user's function, whose usual one is unknown unless it reads the text. `auto` chooses its own.
    Before there are features, and so a `fitter`, a classifier is listed with each normalization
    that it may get.
    """
    found = []
    for classifier in classifiers:
        compares_norms = classifier.kind in (DEFAULT_CLASSIFIER, None)
        if (
            classifier.norm
            or classifier.auto
            or (compares_norms and not reads_text(classifier.methods))
        ):
            found.append(classifier)
        else:
            norms = [usual_norm(classifier, fitter)] if fitter else _possible_norms(classifier)
            found += [replace(classifier, norm=norm) for norm in norms]
    return found


def _possible_norms(classifier: Spelling) -> list[Spelling]:
    [method] = classifier.methods
    usual = method.usual_norm if isinstance(method, Classifier) else "none"
    # A classifier that learns from whole splits can't follow a stand-in that works within tasks.
    if usual in _STAND_INS and not method.needs:
        return [parse_norm(usual), parse_norm(_STAND_INS[usual])]
    return [parse_norm(usual)]


def _can_run(norm: Spelling, fitter: Fitter) -> bool:
    try:
        space = fitter.space(norm)
        for block in row_blocks(*space.features.shape):
            space.take(block)
    except Unsuitable:
        return False
    return True
