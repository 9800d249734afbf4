"""A search's hubs, before and after each reduction."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ....common.storage import atomic
from ....data.images.source import View
from ....data.images.split import ImageSplit
from ...results.identity import grouped
from ...results.searches import Search
from ..folders import Place
from ..results import Results
from ..search import reduction_title, subject
from . import style
from .hubs import images_of

_NAMED_HUBS, _PICTURED_HUBS, _ATTRACTED = 8, 4, 6
_MOST_LINES = 9


def _comparisons(results: Results) -> Iterator[tuple[str, list[Search]]]:
    """A name, and the records that share one plain search, at the largest k of its question."""

    def question(r: Search) -> tuple[object, ...]:
        return (
            r.features,
            r.split,
            r.query,
            r.query_split,
            results.label(r),
            r.n,
            r.plain[:, 0].tobytes(),
        )

    for same in grouped(results.of(Search), question).values():
        first = max(same, key=lambda record: record.k)
        names = [first.features, first.split, first.query, results.names(first)["norm"]]
        stem = "-".join(style.slug(name) for name in names if name)
        yield stem, [record for record in same if record.k == first.k]


def search_drafts(results: Results, data: str | None) -> Iterator[style.Draft]:
    for stem, records in _comparisons(results):
        first = records[0]
        about = f"{subject(first, results)}, under {results.label(first)}"
        for some in style.at_most(records, _MOST_LINES):
            yield (
                f"search-{stem}",
                f"{about}: how often each row is among a query's first {first.k}, before and after "
                "each reduction, and the plain search's largest hubs by id.",
                partial(occurrences, some, results),
            )
        if gallery := images_of(first, data):
            asking = {"provenance": first.query_provenance, "split": first.query_split}
            own = replace(first, features=first.query or "", **asking)  # type: ignore[arg-type]
            evenest = min(records, key=lambda record: record.counts().max())
            yield (
                f"search-hubs-{stem}",
                f"{about}: the largest hubs and the queries that rank them highest, with no "
                "reduction and with the one that leaves the smallest hub.",
                partial(
                    pictured_hubs,
                    evenest,
                    gallery,
                    images_of(own, None) if first.query else gallery,
                    results,
                ),
            )


def write_search_figures(records: list[Search], folder: Path) -> None:
    """What `search --out` and `hubness --query --out` draw."""
    results = Results(dict.fromkeys(records, Place(folder, folder)))
    for stem, same in _comparisons(results):
        for number, some in enumerate(style.at_most(same, _MOST_LINES), 1):
            with style.paper():
                figure = occurrences(some, results)
            with atomic(folder / f"search-{stem}{f'-{number}' * (number > 1)}.png") as temporary:
                temporary.write_bytes(style.render(figure, "png"))


def _worst(record: Search, most: int) -> np.ndarray:
    """The hubs of the plain search."""
    counts = record.counts(plain=True)
    return np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))]


def occurrences(records: list[Search], results: Results) -> Figure:
    """Every row's k-occurrence in falling order, and that of the worst hubs by name."""
    first, hubs = records[0], _worst(records[0], _NAMED_HUBS)
    counts = {"none": first.counts(plain=True)}
    counts |= {reduction_title(r, results): r.counts() for r in records if not r.is_plain}
    figure, [[curves, named]] = style.panels(1, 2, style.PAGE, 2.2 + 0.14 * (len(counts) // 3))
    # A line through the ends of its steps is the same, and light even for a million rows.
    for place, ((name, values), look) in enumerate(
        zip(counts.items(), style.looks(), strict=False)
    ):
        falling = np.sort(values)[::-1]
        drops = np.flatnonzero(np.diff(falling))
        ends = np.unique([0, *drops, *(drops + 1), len(falling) - 1])
        label = style.text(name, 48, 1)
        curves.plot(ends + 1, falling[ends], markevery=[0], label=label, **look)
        shift = 0.5 * (place / max(1, len(counts) - 1) - 0.5) * (len(counts) > 2)
        named.plot(values[hubs], np.arange(len(hubs)) + shift, **(look | {"linestyle": ""}))
    curves.set(xscale="log", xlabel=f"gallery rows, most found first (n = {first.n:,})")
    curves.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    curves.set(ylabel=f"{first.k}-occurrence", ylim=(0, None))
    named.set_yticks(range(len(hubs)), [style.text(str(id), 34, 1) for id in first.ids_of(hubs)])
    named.set(xlabel=f"{first.k}-occurrence of the plain search's hubs", xlim=(0, None))
    named.invert_yaxis()
    named.grid(axis="y", color="0.9", linewidth=0.5)
    for axis in (curves.yaxis, named.xaxis):
        axis.set_major_locator(MaxNLocator(6, integer=True))
    figure.legend(loc="outside lower center", ncols=min(3, len(counts)))
    return figure


def pictured_hubs(
    record: Search, gallery: ImageSplit, queries: ImageSplit | None, results: Results
) -> Figure:
    """The plain search's hubs, and the queries that find each soonest, before and after."""

    def strip(images: ImageSplit | None, ids: np.ndarray, slots: int) -> np.ndarray:
        canvas = np.full((84, 88 * slots - 4, 3), 255, np.uint8)
        for slot, name in enumerate(ids[:slots]):
            if images is not None:
                picture = images.cache.open(images.rows[np.argmax(images.ids == name)])
                canvas[:, 88 * slot : 88 * slot + 84] = View(84, 84).of(picture)
        return canvas

    hubs = _worst(record, _PICTURED_HUBS)
    searches = {"none": record.plain, reduction_title(record, results): record.neighbors}
    ratios = [1.5, *[_ATTRACTED] * len(searches)]
    figure, axes = style.panels(
        len(hubs), len(ratios), style.PAGE, 0.72 * len(hubs) + 0.1, width_ratios=ratios
    )
    for hub, (own, *others) in zip(hubs, axes, strict=True):
        own.imshow(strip(gallery, record.ids_of(hub[None]), 1), interpolation="none")
        own.set_title(style.text(str(record.ids_of(hub)), 16, 1), size=6, pad=2)
        for panel, (name, rows) in zip(others, searches.items(), strict=True):
            asking, ranks = np.nonzero(rows == hub)
            ids = record.query_ids[asking[np.argsort(ranks, kind="stable")]]
            panel.imshow(strip(queries, ids, _ATTRACTED), interpolation="none")
            title = f"{style.text(name, 48, 1)}: found by {len(asking)} queries"
            panel.set_title(title, size=6.5, loc="left", pad=2)
    for panel in axes.flat:
        panel.set_axis_off()
    figure.supxlabel(f"Hubs (left), and queries that have them among their first {record.k}")
    return figure
