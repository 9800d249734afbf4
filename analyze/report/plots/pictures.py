"""What hubs look like: their images, beside those of the queries that they attract."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ....common.errors import InputError, log
from ....data.images.benchmarks import BENCHMARKS
from ....data.images.dataset import DataSpec, open_dataset
from ....data.images.pixels import View
from ....data.images.places import located
from ....data.images.split import ImageSplit
from ...nearest import occurrence
from ...results.searches import Search
from ..results import Results
from . import style
from .style import Draft

_HUBS = 4
_ATTRACTED = 6  # images beside each hub
_SIDE = 84  # pixels
_GAP = 4


class _Strip(NamedTuple):
    """Some images in a row, under a title."""

    title: str
    images: ImageSplit | None  # None if they aren't at hand
    ids: np.ndarray


def hub_drafts(
    name: str, about: str, records: list[Search], results: Results, data: Path | None
) -> Iterator[Draft]:
    """The hubs within one set, if its images are at hand."""
    first = records[0]
    if images := _images(results.features(first), first.provenance, first.split, data):
        caption = (
            f"The hubs that attract most images of other classes, for {about}. Beside them are the "
            "nearest of those images, before and after normalization."
        )
        yield Draft(name, caption, partial(_worst_hubs, records, images, results))


def search_hub_drafts(
    name: str, about: str, records: list[Search], results: Results, data: Path | None
) -> Iterator[Draft]:
    """The hubs of a search, if its gallery's images are at hand."""
    first = records[0]
    gallery = queries = _images(results.features(first), first.provenance, first.split, data)
    if not gallery:
        return
    if first.setup.query:
        queries = _images(first.setup.query, first.query_provenance, first.setup.query_split, None)
    evenest = min(records, key=lambda record: record.counts().max())
    caption = (
        f"{about}: the largest hubs and the queries that rank them highest, with no reduction and "
        "with the one that leaves the smallest hub."
    )
    yield Draft(name, caption, partial(_largest_hubs, evenest, gallery, queries, results))


def _images(
    features: str, provenance: dict[str, Any], split: str, data: Path | None
) -> ImageSplit | None:
    """A split's images, if they are at hand and still the ones that were embedded."""
    if "images" not in provenance:
        return None
    name, place = (
        provenance["dataset"],
        str(data) if data else located(provenance, provenance["data"]),
    )
    if name in BENCHMARKS:
        spec = DataSpec(name, None if name == "glyphs" else place, skip_unreadable=True)
    else:
        spec = DataSpec(place or name, None, skip_unreadable=True)
    with suppress(InputError):
        images = open_dataset(spec, provenance["split_seed"], quiet=True).split(split)
        if images.fingerprint == provenance["images"][split]:
            return images
    log.info(f"No figure of the hubs of {features}: its images aren't at {place}. See --data.")
    return None


def _worst_hubs(records: list[Search], images: ImageSplit, results: Results) -> Figure:
    """The first record's worst hubs, and what each attracts from other classes in each record."""
    first = records[0]
    harm = occurrence.foreign_occurrence(first.neighbors, first.query_codes)
    lines = []
    for hub in np.argsort(-harm, kind="stable")[:_HUBS]:
        line = [_Strip(str(first.classes[first.codes_of(hub)]), images, first.ids_of(hub[None]))]
        for record in records:
            attracted = _attracted(record.neighbors, hub)
            foreign = attracted[record.query_codes[attracted] != record.codes_of(hub)]
            method = style.text(results.title(record), 16, 1)
            title = f"{method}: attracts {len(attracted)} ({len(foreign)} of other classes)"
            line.append(_Strip(title, images, record.query_ids[foreign]))
        lines.append(line)
    sizes = f"k = {first.k}, n = {first.n:,}"
    return _sheet(lines, f"Hubs (left), and images that have them as neighbours ({sizes})")


def _largest_hubs(
    record: Search, gallery: ImageSplit, queries: ImageSplit | None, results: Results
) -> Figure:
    """The plain search's hubs, and the queries that find each soonest, before and after."""
    searches = {
        "none": record.answers(plain=True),
        results.reduction_title(record): record.answers(),
    }
    lines = []
    for hub in record.largest_hubs(_HUBS, plain=True):
        line = [_Strip(str(record.ids_of(hub)), gallery, record.ids_of(hub[None]))]
        for method, answers in searches.items():
            attracted = _attracted(answers, hub)
            title = f"{style.text(method, 48, 1)}: found by {len(attracted)} queries"
            line.append(_Strip(title, queries, record.query_ids[attracted]))
        lines.append(line)
    return _sheet(lines, f"Hubs (left), and queries that have them among their first {record.k}")


def _attracted(answers: np.ndarray, hub: np.ndarray) -> np.ndarray:
    """The queries that find a hub, beginning with those that rank it highest."""
    queries, ranks = np.nonzero(answers == hub)
    return queries[np.argsort(ranks, kind="stable")]


def _sheet(lines: list[list[_Strip]], label: str) -> Figure:
    """A line for each hub: its own image, and then a strip for each method."""
    widths = [1.5] + [_ATTRACTED] * (len(lines[0]) - 1)
    height = 0.72 * len(lines) + 0.1
    figure, axes = style.panels(len(lines), len(widths), style.PAGE, height, width_ratios=widths)
    for (hub, *strips), (hub_panel, *panels) in zip(lines, axes, strict=True):
        hub_panel.imshow(_pixels(hub, 1), interpolation="none")
        hub_panel.set_title(style.text(hub.title, 16, 1), size=6, pad=2)
        for strip, panel in zip(strips, panels, strict=True):
            panel.imshow(_pixels(strip, _ATTRACTED), interpolation="none")
            panel.set_title(strip.title, size=6.5, loc="left", pad=2)
    for panel in axes.flat:
        panel.set_axis_off()
    figure.supxlabel(label)
    return figure


def _pixels(strip: _Strip, places: int) -> np.ndarray:
    """The strip's first images side by side, on white."""
    canvas = np.full((_SIDE, places * (_SIDE + _GAP) - _GAP, 3), 255, np.uint8)
    images = strip.images
    if images is None:
        return canvas
    for place, name in enumerate(strip.ids[:places]):
        picture = images.cache.open(images.rows[np.argmax(images.ids == name)])
        left = place * (_SIDE + _GAP)
        canvas[:, left : left + _SIDE] = View(_SIDE, _SIDE).of(picture)
    return canvas
