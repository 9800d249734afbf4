"""The review of the examples, and the contact sheet. Each is one file, with its pictures inside."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from ...common.errors import InputError
from ...common.outputs import check_output, write_output
from ...common.version import __version__
from ...data.features.featureset import FeatureSet
from ...data.images.photos import Photos
from ..inputs.pictures import Pictured

MOST_ON_SHEET = 5000  # photos, which make about 40 MB
MOST_DOUBTS = 50  # of each kind
MOST_BESIDE = 6  # photos that a doubtful example is shown with
MOST_CLASSES = 25  # in the table of confusions
_COMMANDS = {"review": "fit", "sheet": "predict"}  # that write each kind of page


class SheetSection(NamedTuple):
    label: str | None  # None for the queries that are like none of the classes
    total: int  # of its queries, including those that aren't shown
    shown: list[dict[Any, Any]]


def check_page(path: Path | None, kind: str, out: Path | None, inputs: list[object]) -> None:
    """Refuse a page that would replace an input, the command's other output or another's work."""
    if path and out and path.resolve() == out.resolve():
        raise InputError(f"--out and the page would both be {path}. Give them different names.")
    check_output(path, kind, inputs, "--html")


def origin(model: FeatureSet) -> str:
    """Name a model's network and method, in one line."""
    sentences = []
    if network := model.provenance.get("weights_from") or model.provenance.get("backbone"):
        sentences.append(f"Network: {network}.")
    if model.method:
        sentences.append(f"Method: {model.method['norm']}/{model.method['classifier']}.")
    return " ".join(sentences)


def write_review(path: Path, model: FeatureSet, photos: Photos | None) -> None:
    assert model.method is not None
    review, examples = model.method["review"], model["test"]
    rows_shown = [
        row
        for kind in ("mislabelled", "duplicated", "hubs")
        for doubt in review[kind][:MOST_DOUBTS]
        for row in (doubt["row"], *doubt["beside"][:MOST_BESIDE])
    ]
    _write(
        path,
        "review",
        title=model.name,
        origin=origin(model),
        review=review,
        ids=examples.row_ids,
        labels=examples.classes[examples.codes],
        pictures=Pictured(model, photos).pictures(rows_shown),
        unreadable=model.provenance.get("unreadable", []),
        most_findings=MOST_DOUBTS,
        most_beside=MOST_BESIDE,
        most_classes=MOST_CLASSES,
    )


def write_sheet(
    path: Path, table: pd.DataFrame, notes: list[str], examples: Pictured, queries: Pictured
) -> None:
    calibrated = "probability" in table and table["probability"].notna().all()
    ranked = table.sort_values(["probability", "margin"] if calibrated else "margin", kind="stable")
    ranked = ranked.assign(row=ranked.index, example=-1)
    if not calibrated:
        ranked["unknown"] = False
    if "nearest" in ranked:
        example_rows = {name: row for row, name in enumerate(examples.ids)}
        ranked["example"] = [example_rows[str(name)] for name in ranked["nearest"]]
    shown = ranked[:MOST_ON_SHEET]
    if len(shown) < len(ranked):
        notes = [*notes, f"Only the {MOST_ON_SHEET:,} least sure are shown. The table has all."]
    _write(
        path,
        "sheet",
        title=f"{len(table):,} labelled from {examples.features.name}",
        notes=notes,
        calibrated=calibrated,
        sections=_sections(ranked, shown, examples.features["test"].classes),
        pictures=queries.pictures(shown["row"]),
        examples=examples.pictures(row for row in shown["example"] if row >= 0),
        unreadable=queries.features.provenance.get("unreadable", []),
    )


def _sections(
    ranked: pd.DataFrame, shown: pd.DataFrame, classes: Iterable[str]
) -> list[SheetSection]:
    """The unknown queries, if there are any, and then the others by class."""
    sections = []
    if unknown := int(ranked["unknown"].sum()):
        sections.append(SheetSection(None, unknown, shown[shown["unknown"]].to_dict("records")))
    totals = ranked[~ranked["unknown"]]["label"].astype(str).value_counts()
    known = shown[~shown["unknown"]]
    labels = known["label"].astype(str)
    for name in classes:
        members = known[labels == name].to_dict("records")
        sections.append(SheetSection(name, int(totals.get(name, 0)), members))
    return sections


def _write(path: Path, kind: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    command = _COMMANDS[kind]
    template = environment.get_template(f"{command}.html")
    write_output(path, kind, template.render(command=command, version=__version__, **values))
