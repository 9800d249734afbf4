"""`hubless fit`."""

from typing import TYPE_CHECKING

from ...analyze.classify.options import FitOptions
from ...common.errors import listed
from .flags import with_flags

if TYPE_CHECKING:
    import numpy as np

    from ...analyze.classify.review import AccuracyInterval, Doubt, Review

_DOUBTS_PRINTED = 5  # of each kind


@with_flags(FitOptions, required=["out"])
def command(options: FitOptions) -> None:
    from ...analyze import fit
    from ...analyze.classify.pages import origin

    model = fit.run(options)
    review = model.method["review"]
    names = [c["name"] for c in review["classes"]]
    classes = f"{len(names):,} classes" if len(names) > 1 else "1 class"
    if "test" in model.splits:
        ids = model["test"].row_ids
        print(f"{len(ids):,} examples of {classes}. {origin(model)}\n")
        _print_review(review, ids)
    else:
        print(f"The names of {classes}: {listed(names)}. {origin(model)}")
        print(*review["notes"], sep="\n")
    print(f"\nModel: {options.out}\nReview, with pictures: {options.page}")


def _print_review(review: "Review", ids: "np.ndarray") -> None:
    _print_accuracy(review, len(ids))
    for note in review["notes"]:
        print(note)
    if wanting := [c["name"] for c in review["classes"] if c["needs_more"]]:
        print(f"Need more examples: {listed(wanting, 20)}.")
    _print_doubts("Probably mislabelled", review["mislabelled"], ids)
    _print_doubts("Duplicated", review["duplicated"], ids, name_all=True)
    _print_doubts("Hubs", review["hubs"], ids)


def _print_accuracy(review: "Review", examples: int) -> None:
    from ..printing import table

    rows = [
        [c["name"], c["examples"], c["scenes"], *cells(c["estimate"]), confusions(c["taken_for"])]
        for c in review["classes"]
    ]
    rows.append(["all examples", examples, review["scenes"], *cells(review["overall"]), ""])
    if review["class_mean"]:
        rows.append(["mean of classes", "", "", *cells(review["class_mean"]), ""])
    title = "Accuracy (%), leaving out one scene at a time"
    if review["folds"]:
        title = f"Accuracy (%) by {review['folds']}-fold cross-validation"
    table(title, ["class", "examples", "scenes", "accuracy", "95 % interval", "taken for"], rows)


def confusions(taken_for: list[tuple[str, int]]) -> str:
    return listed((f"{name} ({count})" for name, count in taken_for), 2)


def cells(estimate: "AccuracyInterval | None") -> list[str]:
    if estimate is None:
        return ["", ""]
    return [f"{estimate['accuracy']:.1f}", f"{estimate['low']:.0f} to {estimate['high']:.0f}"]


def _print_doubts(
    heading: str, doubts: "list[Doubt]", ids: "np.ndarray", name_all: bool = False
) -> None:
    """`name_all` names the examples that each is shown with, too."""
    print(f"{heading}:" if doubts else f"{heading}: none.")
    for doubt in doubts[:_DOUBTS_PRINTED]:
        rows = [doubt["row"], *doubt["beside"]] if name_all else [doubt["row"]]
        print(f"  {listed(ids[rows], 3)}: {doubt['reason']}")
    if len(doubts) > _DOUBTS_PRINTED:
        print(f"  and {len(doubts) - _DOUBTS_PRINTED} more")
