"""What the left-out examples say about a classifier, and about the examples themselves.

A review is made of plain dictionaries, as a model's file holds it as JSON.
"""

from collections import Counter
from typing import TypedDict

import numpy as np

from ...data.features.featureset import Split
from ..nearest.occurrence import foreign_occurrence, k_occurrence
from .calibration import probabilities
from .examples import Examples, LeftOut
from .likeness import closest, unit

_ENOUGH_EXAMPLES = 5  # a class with fewer needs more
_ENOUGH_ACCURACY = 70  # in percent; a class below it needs more examples too
_ODDS_TO_DOUBT = 5  # of another class against an example's own
_NEIGHBORS = 5
_NEIGHBORS_SHOWN = 4
_Z = 1.96


class AccuracyInterval(TypedDict):
    """An accuracy with its 95 % interval, all in percent."""

    accuracy: float
    low: float
    high: float


class ClassReview(TypedDict):
    name: str
    examples: int
    tested: int
    estimate: AccuracyInterval | None
    taken_for: list[tuple[str, int]]  # the commonest first
    needs_more: bool


class Doubt(TypedDict):
    """An example that the user should look at."""

    row: int
    reason: str
    beside: list[int]  # the rows to show it with


class Review(TypedDict):
    folds: int | None
    overall: AccuracyInterval | None
    class_mean: AccuracyInterval | None
    classes: list[ClassReview]
    mislabelled: list[Doubt]
    duplicated: list[Doubt]
    hubs: list[Doubt]
    notes: list[str]


def review(
    examples: Examples, left_out: LeftOut, temperature: float | None, candidates: int
) -> Review:
    split = examples.split
    names = split.classes.tolist()
    truth, guesses = split.codes[left_out.rows], left_out.scores.argmax(1)
    classes = [
        _class_review(code, int(size), guesses[truth == code], names)
        for code, size in enumerate(np.bincount(split.codes))
    ]
    neighbors, _ = closest(unit(split.features), k=min(_NEIGHBORS, len(split) - 1))
    return {
        "folds": left_out.folds,
        "overall": _accuracy(guesses == truth),
        "class_mean": _class_mean(classes),
        "classes": classes,
        "mislabelled": _mislabelled(split, left_out, temperature, neighbors),
        "duplicated": _duplicated(split, examples.groups),
        "hubs": _hubs(split.codes, neighbors),
        "notes": _notes(classes, candidates),
    }


def wilson(share: float, count: float) -> AccuracyInterval:
    """Wilson's interval, which keeps its width at 0 and 100 %. `count` needn't be whole."""
    shrink = 1 + _Z**2 / count
    centre = (share + _Z**2 / (2 * count)) / shrink
    half_width = _Z * np.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2)) / shrink
    low, high = np.clip([centre - half_width, centre + half_width], 0, 1).tolist()
    return {"accuracy": 100 * share, "low": 100 * low, "high": 100 * high}


def _accuracy(is_right: np.ndarray) -> AccuracyInterval | None:
    return wilson(float(is_right.mean()), len(is_right)) if len(is_right) else None


def _class_mean(classes: list[ClassReview]) -> AccuracyInterval | None:
    shares = [c["estimate"]["accuracy"] / 100 for c in classes if c["estimate"]]
    if not shares:
        return None
    sizes = np.array([c["tested"] for c in classes if c["estimate"]])
    # A mean over classes is as exact as one over this many examples (Kish's effective size).
    effective_size = len(sizes) ** 2 / (1 / sizes).sum()
    return wilson(float(np.mean(shares)), effective_size)


def _class_review(code: int, size: int, guesses: np.ndarray, names: list[str]) -> ClassReview:
    estimate = _accuracy(guesses == code)
    mistakes = Counter(guesses[guesses != code].tolist())
    is_accurate = estimate is not None and estimate["accuracy"] >= _ENOUGH_ACCURACY
    return {
        "name": names[code],
        "examples": size,
        "tested": len(guesses),
        "estimate": estimate,
        "taken_for": [(names[other], count) for other, count in mistakes.most_common()],
        "needs_more": size < _ENOUGH_EXAMPLES or not is_accurate,
    }


def _mislabelled(
    split: Split, left_out: LeftOut, temperature: float | None, neighbors: np.ndarray
) -> list[Doubt]:
    """The examples for which another class is far likelier, with the worst first."""
    if temperature is None:
        return []
    rows, labels = left_out.rows, split.codes[left_out.rows]
    chances = probabilities(left_out.scores, temperature)
    own, highest = chances[np.arange(len(rows)), labels], chances.max(1)
    nearest_is_foreign = split.codes[neighbors[rows, 0]] != labels
    can_be_outvoted = np.bincount(split.codes)[labels] > 2
    is_doubted = (highest >= _ODDS_TO_DOUBT * own) & nearest_is_foreign & can_be_outvoted
    return [
        {
            "row": int(rows[i]),
            "reason": f"looks like {split.classes[chances[i].argmax()]} ({100 * highest[i]:.0f} %)",
            "beside": neighbors[rows[i], :_NEIGHBORS_SHOWN].tolist(),
        }
        for i in np.argsort(own / highest, kind="stable")
        if is_doubted[i]
    ]


def _duplicated(split: Split, groups: np.ndarray) -> list[Doubt]:
    """The groups of copies, with those that lie in several classes first."""
    across_classes: list[Doubt] = []
    within_a_class: list[Doubt] = []
    members = [np.flatnonzero(groups == group) for group in np.flatnonzero(np.bincount(groups) > 1)]
    for first, *others in sorted(rows.tolist() for rows in members):
        are_identical = (split.features[others] == split.features[first]).all()
        reason = "identical" if are_identical else "nearly identical"
        if (split.codes[others] == split.codes[first]).all():
            within_a_class.append({"row": first, "reason": reason, "beside": others})
        else:
            reason += ", in different classes"
            across_classes.append({"row": first, "reason": reason, "beside": others})
    return across_classes + within_a_class


def _hubs(codes: np.ndarray, neighbors: np.ndarray) -> list[Doubt]:
    """The examples that are near to twice the usual number of others, mostly of other classes."""
    k = neighbors.shape[1]
    counts, foreign = k_occurrence(neighbors), foreign_occurrence(neighbors, codes)
    # A small class has to fill its last places with other classes, which is no fault of theirs.
    classmates = np.bincount(codes)[codes, None] - 1
    displaces_a_classmate = (codes[neighbors] != codes[:, None]) & (np.arange(k) < classmates)
    displaced = np.bincount(neighbors[displaces_a_classmate], minlength=len(codes))
    is_hub = (counts >= 2 * k) & (displaced >= k) & (2 * foreign > counts)

    doubts: list[Doubt] = []
    for row in np.argsort(-foreign, kind="stable"):
        if is_hub[row]:
            _, attracted = np.nonzero((neighbors == row).T)  # in the order of its rank for them
            beside = attracted[codes[attracted] != codes[row]][:_NEIGHBORS_SHOWN]
            reason = (
                f"among the {k} nearest of {counts[row]} examples, {foreign[row]} of other classes"
            )
            doubts.append({"row": int(row), "reason": reason, "beside": beside.tolist()})
    return doubts


def _notes(classes: list[ClassReview], candidates: int) -> list[str]:
    tested = [c for c in classes if c["tested"]]
    notes = []
    if any(c["examples"] < _ENOUGH_EXAMPLES for c in tested):
        notes.append(
            f"Accuracy runs low for classes of under {_ENOUGH_EXAMPLES} examples: the one left out "
            "is much of what they have."
        )
    if len(tested) < len(classes):
        notes.append(
            "A class with only one example, or only copies of one, can't be tested, and is left "
            "out of the accuracy."
        )
    if not tested:
        notes.append("With nothing to test, `predict` can't give `probability` or `unknown`.")
    if candidates > 1:
        notes.append(
            f"The method was chosen among {candidates} on these same examples, so its accuracy may "
            "run high."
        )
    return notes
