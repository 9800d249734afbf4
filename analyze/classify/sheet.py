"""The page of `predict`, on which its labels are checked and corrected."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...common.storage import fingerprint
from ...data.images.places import below_common_folder
from ..inputs.pictures import Pictured
from .answers import Answers
from .gathering import Gathered
from .labelling import spelled_as
from .pages import pictured_examples, write_page
from .truth import summary

MOST_ON_SHEET = 5000  # photos
_LARGEST_SIDE = 800  # of a picture, in pixels
_SIDE_OF_ONE = 14_000  # divided by the root of the photos' number, it keeps a page to about 50 MB


class SheetSection(NamedTuple):
    title: str
    is_class: bool
    total: int  # of its queries, including those that aren't shown
    shown: list[dict[Any, Any]]


def write_sheet(
    path: Path, found: Answers, suggested: np.ndarray, known: Gathered | None, queries: Pictured
) -> None:
    """`suggested` are the rows that the page opens with. Without a model, nothing is `known`."""
    classes = known.examples.classes.tolist() if known else []
    cards = _cards(found, suggested, classes)
    shown = cards[:MOST_ON_SHEET]
    score = found.table.attrs.get("score")
    notes = list(found.notes)
    if len(shown) < len(cards):
        notes.append(
            f"Only the first {MOST_ON_SHEET:,} in that order are shown. The table has all."
        )

    side = min(_LARGEST_SIDE, round(_SIDE_OF_ONE / len(shown) ** 0.5))
    answered = cards.sort_index()[["id", "label"]].values.tolist()  # whatever --suggest puts first
    examples = {}
    if known:
        pictured = pictured_examples(known.space, known.examples.split, known.origins)
        examples = pictured.pictures(row for row in shown["example"] if row >= 0)
    write_page(
        path,
        "sheet",
        queries.features,
        title=f"{len(cards):,} labelled by {known.space.name}" if known else "Photos to label",
        model=known.space.name if known and known.space.method else None,
        score=summary(score) if score else [],
        notes=notes,
        classes=classes,
        sections=_sections(cards, shown, classes),
        pictures=queries.pictures(shown["row"], side),
        examples=examples,
        # The browser keeps the corrections under this key, so the same page made again has them.
        key=fingerprint(queries.features["test"].features, answered),
    )


def _cards(found: Answers, suggested: np.ndarray, classes: list[str]) -> pd.DataFrame:
    """What is shown of each query: the suggested first, and then the least sure."""
    columns = ["id", "label", "runner_up", "margin", "probability", "unknown", "novelty", "truth"]
    cards = found.table.reindex(columns=columns).assign(example=found.nearest)
    cards["row"] = cards.index
    cards["is_example"] = found.is_example
    _, cards["id"] = below_common_folder([str(name) for name in cards["id"]])
    for column in ("label", "runner_up", "truth"):
        names = cards[column].astype(object).fillna("").to_numpy()
        cards[column] = spelled_as(names, np.array(classes, str))
    cards["unknown"] = cards["unknown"].eq(True).fillna(False).astype(bool)
    cards["rank"] = np.inf
    cards.loc[suggested, "rank"] = np.arange(len(suggested))
    cards["is_wrong"] = cards["truth"].isin(classes) & (cards["truth"] != cards["label"])
    order = ["rank", "probability", "margin", "novelty"]
    return cards.sort_values(order, ascending=[True, True, True, False], kind="stable")


def _sections(cards: pd.DataFrame, shown: pd.DataFrame, classes: list[str]) -> list[SheetSection]:
    """The queries that need a look, and then the others by class. Each is in one section."""
    special = {
        "Label these first": np.isfinite(cards["rank"]),
        "Wrong, by the truth that was given": cards["is_wrong"],
        "Like none of the classes": cards["unknown"],
        "Not yet labelled": cards["label"] == "",
    }
    of_class = len(special) + pd.Index(classes).get_indexer(pd.Index(cards["label"]))
    numbers = np.select(list(special.values()), list(range(len(special))), of_class)
    totals = np.bincount(numbers, minlength=len(special) + len(classes))
    members = {n: rows.to_dict("records") for n, rows in shown.groupby(numbers[: len(shown)])}
    return [
        SheetSection(title, number >= len(special), int(totals[number]), members.get(number, []))
        for number, title in enumerate([*special, *classes])
        if totals[number]
    ]
