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
from .novelty import Familiarity
from .options import DEFAULT_FALSE_ALARMS
from .scenes import scene_weights

_ENOUGH_SCENES = 5  # a class with fewer needs more examples
_ENOUGH_ACCURACY = 70  # in percent; a class below it needs more examples too
_ODDS_TO_DOUBT = 5  # of another class against an example's own
_NEIGHBORS_SHOWN = 2
_Z = 1.96


class AccuracyInterval(TypedDict):
    """An accuracy with its 95 % interval, all in percent."""

    accuracy: float
    low: float
    high: float


class ClassReview(TypedDict):
    name: str
    examples: int
    scenes: int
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
    scenes: int
    overall: AccuracyInterval | None
    class_mean: AccuracyInterval | None
    classes: list[ClassReview]
    mistakes: list[Doubt]  # each beside its nearest examples of the class that it was taken for
    mislabelled: list[Doubt]
    duplicated: list[Doubt]
    hubs: list[Doubt]
    notes: list[str]


def review(
    examples: Examples,
    left_out: LeftOut,
    *,
    temperature: float | None,
    familiarity: Familiarity | None,
    candidates: int,
    has_grown: bool,
) -> Review:
    split = examples.split
    if len(examples.classes) == 1:  # then every answer is right, which says nothing
        left_out = LeftOut(left_out.rows[:0], left_out.scores[:0], left_out.folds)
    guesses = np.full(len(split), -1)  # of the examples that weren't tested too
    guesses[left_out.rows] = left_out.scores.argmax(1)
    classes = [_class_review(examples, code, guesses) for code in range(len(examples.classes))]
    scenes = examples.scenes[left_out.rows]
    notes = _notes(examples, classes, candidates, has_grown)
    if familiarity:
        promise = familiarity.promise(DEFAULT_FALSE_ALARMS)
        notes.append(f"`predict` marks a photo unknown if it is like no class. {promise}")
    return {
        "folds": left_out.folds,
        "scenes": len(np.unique(examples.scenes)),
        "overall": _accuracy((guesses == split.codes)[left_out.rows], scenes),
        "class_mean": _class_mean(classes, len(np.unique(scenes))),
        "classes": classes,
        "mistakes": _mistakes(examples, guesses),
        "mislabelled": _mislabelled(examples, left_out, temperature),
        "duplicated": _duplicated(split, examples.copies),
        "hubs": _hubs(split.codes, examples.neighbors),
        "notes": notes,
    }


def wilson(share: float, count: float) -> AccuracyInterval:
    """Wilson's interval, which keeps its width at 0 and 100 %. `count` needn't be whole."""
    shrink = 1 + _Z**2 / count
    centre = (share + _Z**2 / (2 * count)) / shrink
    half_width = _Z * np.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2)) / shrink
    low = float(np.clip(centre - half_width, 0, share))  # which rounding could otherwise pass
    high = float(np.clip(centre + half_width, share, 1))
    return {"accuracy": 100 * share, "low": 100 * low, "high": 100 * high}


def _accuracy(is_right: np.ndarray, scenes: np.ndarray) -> AccuracyInterval | None:
    """The accuracy in which each scene counts once, however many frames it has."""
    if not len(is_right):
        return None
    weights = scene_weights(scenes)
    return wilson(float(np.average(is_right, weights=weights)), len(np.unique(scenes)))


def _class_mean(classes: list[ClassReview], scenes: int) -> AccuracyInterval | None:
    shares = [c["estimate"]["accuracy"] / 100 for c in classes if c["estimate"]]
    if not shares:
        return None
    sizes = np.array([c["scenes"] for c in classes if c["estimate"]])
    # A mean over classes is as exact as one over this many scenes (Kish's effective size).
    effective_size = len(sizes) ** 2 / (1 / sizes).sum()
    return wilson(float(np.mean(shares)), min(effective_size, scenes))


def _class_review(examples: Examples, code: int, all_guesses: np.ndarray) -> ClassReview:
    members = np.flatnonzero(examples.split.codes == code)
    tested = members[all_guesses[members] >= 0]
    guesses = all_guesses[tested]
    estimate = _accuracy(guesses == code, examples.scenes[tested])
    mistakes = Counter(examples.classes[guesses[guesses != code]].tolist())
    scenes = len(np.unique(examples.scenes[members]))
    is_inaccurate = estimate is not None and estimate["accuracy"] < _ENOUGH_ACCURACY
    return {
        "name": str(examples.classes[code]),
        "examples": len(members),
        "scenes": scenes,
        "tested": len(tested),
        "estimate": estimate,
        "taken_for": mistakes.most_common(),
        "needs_more": scenes < _ENOUGH_SCENES or is_inaccurate,
    }


def _mistakes(examples: Examples, guesses: np.ndarray) -> list[Doubt]:
    codes = examples.split.codes
    doubts: list[Doubt] = []
    for row in np.flatnonzero((guesses >= 0) & (guesses != codes)).tolist():
        near = examples.neighbors[row]
        beside = near[codes[near] == guesses[row]][:_NEIGHBORS_SHOWN].tolist()
        reason = f"taken for {examples.classes[guesses[row]]}"
        doubts.append({"row": row, "reason": reason, "beside": beside})
    return doubts


def _mislabelled(examples: Examples, left_out: LeftOut, temperature: float | None) -> list[Doubt]:
    """The examples for which another class is far likelier, with the worst first."""
    if temperature is None:
        return []
    codes, neighbors = examples.split.codes, examples.neighbors
    is_wrong = left_out.scores.argmax(1) != codes[left_out.rows]
    rows = left_out.rows[is_wrong]
    labels = codes[rows]
    chances = probabilities(left_out.scores[is_wrong], temperature)
    own, highest = chances[np.arange(len(rows)), labels], chances.max(1)
    # The other frames of its scene have its label, right or wrong, and so are passed over.
    is_of_other_scene = examples.scenes[neighbors[rows]] != examples.scenes[rows, None]
    nearest = neighbors[rows, is_of_other_scene.argmax(1)]
    nearest_is_foreign = codes[nearest] != labels
    can_be_outvoted = np.bincount(codes, scene_weights(examples.scenes))[labels] > 2.5
    is_doubted = (highest >= _ODDS_TO_DOUBT * own) & nearest_is_foreign & can_be_outvoted
    likeliest = examples.classes[chances.argmax(1)]
    return [
        {
            "row": int(rows[i]),
            "reason": f"looks like {likeliest[i]} ({100 * highest[i]:.0f} %)",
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
    if k == 0:
        return []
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
                f"{counts[row]} examples have it among their {k} nearest, and {foreign[row]} of "
                "them are of other classes"
            )
            doubts.append({"row": int(row), "reason": reason, "beside": beside.tolist()})
    return doubts


def _notes(
    examples: Examples, classes: list[ClassReview], candidates: int, has_grown: bool
) -> list[str]:
    count, scenes = len(examples.split), len(np.unique(examples.scenes))
    if not count:
        return [
            "With names alone there is nothing to test. Label the photos that `predict --suggest` "
            "picks, and add them with `fit`."
        ]
    notes = []
    if scenes < count:
        notes.append(
            f"The {count:,} examples show {scenes:,} scenes. The photos of a scene are left out "
            "together and count once, or the test would be too easy. --groups changes that."
        )
    tested = [c for c in classes if c["tested"]]
    if len(classes) == 1:
        notes.append("With one class, `unknown` marks all else, and there is no accuracy.")
    elif len(tested) < len(classes):
        notes.append(
            "A class with fewer than two scenes can't be tested, and is left out of the accuracy."
        )
    if any(c["scenes"] < _ENOUGH_SCENES for c in tested):
        notes.append(
            f"The estimate runs low for a class with under {_ENOUGH_SCENES} scenes, as leaving one "
            "out removes much of the class."
        )
    if not examples.can_be_tested:
        notes.append("With nothing to test, `predict` can't give `probability` or `unknown`.")
    if tested and has_grown:
        notes.append(
            "Corrected and suggested photos are harder than most, so they lower this estimate. "
            "For a fair one, run `predict --truth` on other photos."
        )
    if candidates > 1:
        notes.append(
            f"The method was chosen among {candidates} on these same examples, so its accuracy may "
            "run high."
        )
    return notes
