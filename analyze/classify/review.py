"""What the left-out examples say about a classifier, and about the examples themselves."""

from collections import Counter
from typing import TypedDict

import numpy as np

from ..nearest.occurrence import foreign_occurrence, k_occurrence
from .calibration import probabilities
from .likeness import closest, unit
from .task import LeftOut, Task

SMALL = 5  # examples, under which a class needs more
_WEAK = 70  # %, under which it does too
_ODDS = 5  # of another class against its own, from which a label is doubted
_SHOWN = 4  # neighbours
_Z = 1.96


class Estimate(TypedDict):
    """In %, with its 95 % interval."""

    accuracy: float
    low: float
    high: float


class ClassReview(TypedDict):
    name: str
    examples: int
    tested: int
    estimate: Estimate | None
    taken_for: list[tuple[str, int]]  # the commonest first
    needs_more: bool


class Finding(TypedDict):
    row: int
    reason: str
    beside: list[int]  # the rows to show it with


class Review(TypedDict):
    folds: int | None
    overall: Estimate | None
    class_mean: Estimate | None
    classes: list[ClassReview]
    mislabelled: list[Finding]
    duplicated: list[Finding]
    hubs: list[Finding]
    notes: list[str]


def wilson(share: float, count: float) -> Estimate:
    """Wilson's interval, which keeps its width at 0 and 100 %."""
    shrink = 1 + _Z**2 / count
    centre = (share + _Z**2 / (2 * count)) / shrink
    half = _Z * np.sqrt(share * (1 - share) / count + _Z**2 / (4 * count**2)) / shrink
    low, high = np.clip([centre - half, centre + half], 0, 1).tolist()
    return {"accuracy": 100 * float(share), "low": 100 * low, "high": 100 * high}


def review(task: Task, left_out: LeftOut, temperature: float | None, candidates: int) -> Review:
    codes, names = task.examples.codes, task.examples.classes.tolist()
    truth, guesses = codes[left_out.rows], left_out.scores.argmax(1)
    classes = [
        _class_review(code, int(size), guesses[truth == code], names)
        for code, size in enumerate(np.bincount(codes))
    ]
    tested = np.array([c["tested"] for c in classes if c["tested"]])
    shares = [c["estimate"]["accuracy"] / 100 for c in classes if c["estimate"]]
    neighbors = closest(unit(task.examples.features), k=min(SMALL, len(codes) - 1))[0]
    return {
        "folds": left_out.folds,
        "overall": wilson(np.mean(guesses == truth), len(truth)) if shares else None,
        # A mean over classes is as exact as one over this many examples (Kish's effective size).
        "class_mean": wilson(float(np.mean(shares)), len(tested) ** 2 / (1 / tested).sum())
        if shares
        else None,
        "classes": classes,
        "mislabelled": _mislabelled(task, left_out, temperature, neighbors),
        "duplicated": _duplicated(task),
        "hubs": _hubs(codes, neighbors),
        "notes": _notes(classes, candidates),
    }


def _class_review(code: int, size: int, guesses: np.ndarray, names: list[str]) -> ClassReview:
    estimate = wilson(np.mean(guesses == code), len(guesses)) if len(guesses) else None
    wrong = Counter(guesses[guesses != code].tolist())
    return {
        "name": names[code],
        "examples": size,
        "tested": len(guesses),
        "estimate": estimate,
        "taken_for": [(names[other], count) for other, count in wrong.most_common()],
        "needs_more": size < SMALL or not estimate or estimate["accuracy"] < _WEAK,
    }


def _mislabelled(
    task: Task, left_out: LeftOut, temperature: float | None, neighbors: np.ndarray
) -> list[Finding]:
    """Another class is far likelier, and the nearest example isn't of its own. The worst first."""
    if temperature is None:
        return []
    codes, rows = task.examples.codes, left_out.rows
    chances = probabilities(left_out.scores, temperature)
    own = chances[np.arange(len(rows)), codes[rows]]
    doubted = (chances.max(1) >= _ODDS * own) & (codes[neighbors[rows, 0]] != codes[rows])
    doubted &= np.bincount(codes)[codes[rows]] > 2  # of two, neither can outvote the other
    return [
        {
            "row": int(rows[i]),
            "reason": f"looks like {task.examples.classes[chances[i].argmax()]} "
            f"({100 * chances[i].max():.0f} %)",
            "beside": neighbors[rows[i], :_SHOWN].tolist(),
        }
        for i in np.argsort(own / chances.max(1), kind="stable")
        if doubted[i]
    ]


def _duplicated(task: Task) -> list[Finding]:
    """Those in two classes first."""
    features, codes = task.examples.features, task.examples.codes
    groups = [
        np.flatnonzero(task.groups == g) for g in np.flatnonzero(np.bincount(task.groups) > 1)
    ]
    found: list[Finding] = []
    for rows in sorted(groups, key=lambda rows: (not np.ptp(codes[rows]), rows[0])):
        kind = "identical" if (features[rows] == features[rows[0]]).all() else "nearly identical"
        reason = kind + ", in different classes" * bool(np.ptp(codes[rows]))
        found.append({"row": int(rows[0]), "reason": reason, "beside": rows[1:].tolist()})
    return found


def _hubs(codes: np.ndarray, neighbors: np.ndarray) -> list[Finding]:
    """Near to twice the usual number of examples, most of them of other classes."""
    k = neighbors.shape[1]
    counts, foreign = k_occurrence(neighbors), foreign_occurrence(neighbors, codes)
    # A small class has to fill its places with others, which is no fault of theirs.
    forced = np.arange(k) >= np.bincount(codes)[codes, None] - 1
    strangers = (codes[neighbors] != codes[:, None]) & ~forced
    displaced = np.bincount(neighbors[strangers], minlength=len(codes))
    found: list[Finding] = []
    for row in np.argsort(-foreign, kind="stable"):
        if counts[row] >= 2 * k and displaced[row] >= k and 2 * foreign[row] > counts[row]:
            others = np.nonzero((neighbors == row).T)[1]  # by rank
            reason = (
                f"among the {k} nearest of {counts[row]} examples, {foreign[row]} of other classes"
            )
            beside = others[codes[others] != codes[row]][:_SHOWN].tolist()
            found.append({"row": int(row), "reason": reason, "beside": beside})
    return found


def _notes(classes: list[ClassReview], candidates: int) -> list[str]:
    tested = [c for c in classes if c["tested"]]
    notes = {
        f"Accuracy runs low for classes of under {SMALL} examples: the one left out is much of "
        "what they have.": any(c["examples"] < SMALL for c in tested),
        "A class with only one example, or only copies of one, can't be tested, and is left out of "
        "the accuracy.": len(tested) < len(classes),
        "With nothing to test, `predict` can't give `probability` or `unknown`.": not tested,
        f"The method was chosen among {candidates} on these same examples, so its accuracy may "
        "run high.": candidates > 1,
    }
    return [note for note, applies in notes.items() if applies]
