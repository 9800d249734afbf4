"""The review of the examples as a page, and what the two pages share.

Each page is one file, with its pictures inside.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any

import jinja2

from ...common.errors import InputError
from ...common.outputs import check_output, write_output
from ...common.version import __version__
from ...data.features.featureset import FeatureSet, Split
from ...data.images.places import below_common_folder
from ..inputs.pictures import Pictured
from .origins import Origins

MOST_DOUBTS = 50  # of each kind
MOST_BESIDE = 6  # photos that a doubtful example is shown with
MOST_CLASSES = 25  # in the table of confusions
_COMMANDS = {"review": "fit", "sheet": "predict"}  # that write each kind of page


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


def pictured_examples(model: FeatureSet, examples: Split, origins: Origins) -> Pictured:
    photos = origins.photos_called(examples.row_ids)
    return Pictured(replace(model, splits={"test": examples}), photos)


def write_review(path: Path, model: FeatureSet, examples: Split, origins: Origins) -> None:
    assert model.method is not None
    review = model.method["review"]
    rows_shown = [
        row
        for kind in ("mistakes", "mislabelled", "duplicated", "hubs")
        for doubt in review[kind][:MOST_DOUBTS]
        for row in (doubt["row"], *doubt["beside"][:MOST_BESIDE])
    ]
    write_page(
        path,
        "review",
        model,
        title=model.name,
        origin=origin(model),
        review=review,
        ids=examples.row_ids,
        labels=examples.classes[examples.codes],
        pictures=pictured_examples(model, examples, origins).pictures(rows_shown),
        most_findings=MOST_DOUBTS,
        most_beside=MOST_BESIDE,
        most_classes=MOST_CLASSES,
    )


def write_page(path: Path, kind: str, features: FeatureSet, **values: Any) -> None:
    """Fill in a page's template. The page lists the photos that `features` had to leave out."""
    _, values["unreadable"] = below_common_folder(features.provenance.get("unreadable", []))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    command = _COMMANDS[kind]
    template = environment.get_template(f"{command}.html")
    write_output(path, kind, template.render(command=command, version=__version__, **values))
