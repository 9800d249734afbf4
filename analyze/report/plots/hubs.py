"""Our own figures: what hubs look like, why they arise, and what they cost."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ....common.errors import InputError, log
from ....data.images.benchmarks import BENCHMARKS
from ....data.images.dataset import DataSpec, open_dataset
from ....data.images.source import View
from ....data.images.split import ImageSplit
from ...nearest import occurrence
from ...results.records import Accuracy, Hubness, Record
from ..cells import make_cell
from ..results import Results, has_head
from . import style
from .zn import title_for, width_for

_HUBS, _ATTRACTED = 4, 6


def images_of(record: Record, data: str | None) -> ImageSplit | None:
    """The split's images, if they are at hand and still the ones that were embedded."""
    provenance = record.provenance
    if "images" not in provenance:
        return None
    name, place = provenance["dataset"], data or provenance["data"]
    where: tuple[str, str | None] = (
        (name, None if name == "glyphs" else place) if name in BENCHMARKS else (place, None)
    )
    try:
        dataset = open_dataset(
            DataSpec(*where, skip_unreadable=True), provenance["split_seed"], quiet=True
        )
        if dataset.split(record.split).fingerprint == provenance["images"][record.split]:
            return dataset.split(record.split)
    except InputError:
        pass
    log.info(
        f"No figure of the hubs of {record.features}: its images aren't at {place}. See --data."
    )
    return None


def worst_hubs(records: list[Hubness], images: ImageSplit, results: Results) -> Figure:
    """The first record's worst hubs, and what each attracts from other classes in each record."""
    rows = dict(zip(images.ids.tolist(), images.rows, strict=True))
    first = records[0]
    harm = occurrence.foreign_occurrence(first.neighbors, first.codes)
    hubs = np.argsort(-harm, kind="stable")[:_HUBS]

    def strip(points: np.ndarray, slots: int) -> np.ndarray:
        canvas = np.full((84, 88 * slots - 4, 3), 255, np.uint8)
        for slot, point in enumerate(points[:slots]):
            picture = images.cache.open(rows[str(first.ids[point])])
            canvas[:, 88 * slot : 88 * slot + 84] = View(84, 84).of(picture)
        return canvas

    ratios = [1.5, *[_ATTRACTED] * len(records)]
    figure, axes = style.panels(
        len(hubs), len(ratios), style.PAGE, 0.72 * len(hubs) + 0.1, width_ratios=ratios
    )
    for hub, (own, *others) in zip(hubs, axes, strict=True):
        own.imshow(strip(hub[None], 1), interpolation="none")
        own.set_title(style.text(str(first.classes[first.codes[hub]]), 16, 1), size=6, pad=2)
        for panel, record in zip(others, records, strict=True):
            points, ranks = np.nonzero(record.neighbors == hub)
            foreign = points[np.argsort(ranks, kind="stable")]
            foreign = foreign[record.codes[foreign] != record.codes[hub]]
            panel.imshow(strip(foreign, _ATTRACTED), interpolation="none")
            name = style.text(results.title(record), 16, 1)
            panel.set_title(
                f"{name}: attracts {len(points)} ({len(foreign)} of other classes)",
                size=6.5,
                loc="left",
                pad=2,
            )
    for panel in axes.flat:
        panel.set_axis_off()
    figure.supxlabel(
        f"Hubs (left), and images that have them as neighbours (k = {first.k}, n = {len(harm):,})"
    )
    return figure


def occurrence_by_closeness(records: list[Hubness], results: Results) -> Figure:
    """Eq. 13 and 17 predict that the points nearest the mean become hubs."""
    from scipy.stats import spearmanr

    figure, [axes] = style.panels(
        1, len(records), width_for(len(records)), 2.0, sharex=True, sharey=True
    )
    for panel, record in zip(axes, records, strict=True):
        # Ranks, as each normalization has a scale of its own.
        counts = occurrence.k_occurrence(record.neighbors)[
            np.argsort(-record.distance_to_mean, kind="stable")
        ]
        closeness = 100 * (np.arange(len(counts)) + 0.5) / len(counts)
        panel.scatter(closeness, counts, s=1.5, c="0.6", linewidths=0, rasterized=True)
        parts = np.array_split(np.column_stack([closeness, counts]), min(20, len(counts)))
        panel.plot(*np.transpose([part.mean(0) for part in parts]), color=style.BLUE)
        panel.set(title=title_for(record, len(records), results), xticks=[0, 50, 100])
        if counts.std():
            note = f"Spearman {spearmanr(closeness, counts).statistic:.2f}"
            panel.text(0.04, 1, note, transform=panel.transAxes, va="top", size=6.5)
    axes[0].set_ylim(top=1.12 * axes[0].get_ylim()[1])
    axes[0].set_ylabel(f"{records[0].k}-occurrence")
    figure.supxlabel(f"closeness to the mean (percentile of n = {len(counts):,})")
    return figure


def accuracy_by_skewness(pairs: list[tuple[Accuracy, Hubness]], results: Results) -> Figure:
    """A marker for each normalization, and a colour for each model."""

    def model(record: Accuracy) -> str:
        return "meta-trained" if has_head(record) else results.show(results.model(record))

    markers = dict(
        zip(dict.fromkeys(results.marked(a, "norm") for a, _ in pairs), style.looks(), strict=False)
    )
    colours = dict(zip(dict.fromkeys(model(a) for a, _ in pairs), style.looks(), strict=False))
    entries = len(markers) + len(colours) * (len(colours) > 1)
    figure, [[panel]] = style.panels(1, 1, style.COLUMN, 2.1 + 0.15 * -(-entries // 2))
    for accuracy, hubness in pairs:
        cell = make_cell([accuracy])
        marker, colour = (
            markers[results.marked(accuracy, "norm")]["marker"],
            colours[model(accuracy)]["color"],
        )
        panel.errorbar(
            make_cell([hubness]).value,
            cell.value,
            cell.interval,
            marker=marker,
            color=colour,
            elinewidth=0.6,
        )
    for name, look in colours.items():  # a line joins one model's points, for print in grey
        points = sorted(
            (make_cell([h]).value, a.percentages.mean())
            for a, h in pairs
            if model(a) == name and not has_head(a)
        )
        panel.plot(
            *np.transpose(points).reshape(2, -1),
            color=look["color"],
            linestyle=look["linestyle"],
            linewidth=0.6,
        )
    accuracy, hubness = pairs[0]
    panel.set_xlabel(f"skewness of {hubness.k}-occurrence (n = {len(hubness.neighbors):,})")
    panel.set_ylabel(
        f"{accuracy.ways}-way {f'{accuracy.shots}-shot ' * bool(accuracy.shots)}accuracy (%)"
    )
    panel.xaxis.set_major_locator(MaxNLocator(5))
    keys = {
        name: Line2D([], [], color="0.4", marker=look["marker"], linestyle="")
        for name, look in markers.items()
    }
    if len(colours) > 1:
        keys |= {
            name: Line2D([], [], color=look["color"], linestyle=look["linestyle"])
            for name, look in colours.items()
        }
    figure.legend(
        list(keys.values()),
        [style.text(name, 22, 1) for name in keys],
        loc="outside lower center",
        ncols=2,
        labelspacing=0.3,
    )
    return figure
