"""The review of the examples, and the contact sheet. Each is one file, with its pictures inside."""

import base64
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from ...common.errors import InputError
from ...common.progress import track
from ...common.resources import free_cores, prefetch
from ...common.storage import check_output, write_text
from ...common.version import __version__
from ...data.features.featureset import FeatureSet
from ...data.images.photos import Photos, are_photos, thumbnail
from ...data.images.source import Entry

_SIDE = 160  # px
MOST_ON_SHEET = 5000  # about 40 MB
MOST_FINDINGS = 50  # of each kind
MOST_CLASSES = 25  # in the table of confusions


def check_page(
    path: Path | None, command: str, out: str | Path | None, inputs: list[Any], named: bool = True
) -> None:
    """A page that wasn't `named` replaces only an earlier one of its kind."""
    if path is None:
        return
    if out and path.resolve() == Path(out).resolve():
        raise InputError(f"--out and the page would both be {path}. Give them different names.")
    check_output(path, "page", inputs, "--html")
    if path.resolve().is_file():
        with path.resolve().open("rb") as file:
            mark = re.search(rb'"generator" content="hubless (\w+)"', file.read(300))
        if (maker := mark and mark[1].decode()) != command and (maker or not named):
            origin = f"the page of `hubless {maker}`" if maker else "not a page of ours"
            raise InputError(
                f"The page would overwrite {path}, {origin}. Give --html another name."
            )


def _pictures(features: FeatureSet, photos: Photos | None, rows: Iterable[int]) -> dict[int, str]:
    """Of the rows whose photos are at hand, or still where they were embedded."""
    ids, root = features["test"].row_ids, features.provenance.get("data")
    at_hand = {entry.id: entry for entry in photos.entries} if photos else {}

    def picture(row: int) -> tuple[int, bytes | None]:
        entry, path = at_hand.get(ids[row]), Path(root or "", ids[row])
        if not entry and "backbone" in features.provenance and path.is_file() and are_photos(path):
            entry = Entry(None, None, ids[row], str(path))
        return row, thumbnail(entry, _SIDE) if entry else None

    wanted = sorted(set(rows))
    found = track(prefetch(picture, wanted, free_cores()), "Drawing photos", len(wanted))
    return {row: f"data:image/jpeg;base64,{base64.b64encode(b).decode()}" for row, b in found if b}


def _write(path: Path, command: str, **values: Any) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    template = environment.get_template(f"{command}.html")
    write_text(path, template.render(command=command, version=__version__, **values))


def origin(model: FeatureSet) -> str:
    """The network and the method, in a line."""
    record, method = model.provenance, model.method or {}
    network = record.get("weights_from") or record.get("backbone")
    rule = "/".join(method[part] for part in ("norm", "classifier")) if method else ""
    return f"Network: {network}. " * bool(network) + f"Method: {rule}." * bool(rule)


def write_review(path: Path, model: FeatureSet, photos: Photos | None) -> None:
    review, rows = (model.method or {})["review"], model["test"]
    kinds = ("mislabelled", "duplicated", "hubs")
    shown = [finding for kind in kinds for finding in review[kind][:MOST_FINDINGS]]
    _write(
        path,
        "fit",
        title=model.name,
        origin=origin(model),
        review=review,
        ids=rows.row_ids,
        labels=rows.classes[rows.codes],
        pictures=_pictures(model, photos, (r for f in shown for r in (f["row"], *f["beside"][:6]))),
        unreadable=model.provenance.get("unreadable", []),
        most_findings=MOST_FINDINGS,
        most_classes=MOST_CLASSES,
    )


def write_sheet(
    path: Path,
    table: pd.DataFrame,
    notes: list[str],
    examples: FeatureSet,
    queries: FeatureSet,
    example_photos: Photos | None,
    query_photos: Photos | None,
) -> None:
    calibrated = "probability" in table and table["probability"].notna().all()
    ranked = table.sort_values(["probability", "margin"] if calibrated else "margin", kind="stable")
    unknown = ranked["unknown"] if calibrated else pd.Series(False, ranked.index)
    shown = ranked.assign(row=ranked.index, unknown=unknown)
    if len(shown) > MOST_ON_SHEET:
        notes = [*notes, f"Only the {MOST_ON_SHEET:,} least sure are shown. The table has all."]
    example_rows = {name: row for row, name in enumerate(examples["test"].row_ids)}
    shown["example"] = (
        [example_rows[str(n)] for n in shown["nearest"]] if "nearest" in shown else -1
    )
    places = shown["label"].astype(str).where(~shown["unknown"], None)
    counts, shown = places.value_counts(), shown[:MOST_ON_SHEET]
    sections = [(None, int(unknown.sum()), shown[shown["unknown"]])] * bool(unknown.any())
    sections += [
        (name, int(counts.get(name, 0)), shown[places[:MOST_ON_SHEET] == name])
        for name in examples["test"].classes
    ]
    _write(
        path,
        "predict",
        title=f"{len(table):,} labelled from {examples.name}",
        notes=notes,
        calibrated=calibrated,
        sections=[(name, count, rows.to_dict("records")) for name, count, rows in sections],
        pictures=_pictures(queries, query_photos, shown["row"]),
        examples=_pictures(examples, example_photos, shown["example"][shown["example"] >= 0]),
        unreadable=queries.provenance.get("unreadable", []),
    )
