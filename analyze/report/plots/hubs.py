"""Our own figures of hubness: why hubs arise, and what they cost."""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from ...results.grouping import grouped
from ...results.records import Accuracy
from ...results.searches import Search
from ..cells import make_cell
from ..fields import imbalance
from ..notes import caveat_notes
from ..papers import has_head, has_papers_classifier, is_untrained
from ..results import Results
from ..subsets import main_searches
from ..titles import short_protocol
from . import style
from .style import Draft

_BINS = 20  # of closeness, whose means make the line


class _BothMeasures(NamedTuple):
    """One method's accuracy and hubness."""

    accuracy: Accuracy
    hubness: Search


def closeness_draft(name: str, about: str, records: list[Search], results: Results) -> Draft:
    caption = (
        f"Each sample's {records[0].k}-occurrence by its closeness to the mean, for {about}. The "
        "line joins the means of each twentieth."
    )
    draw = partial(_occurrence_by_closeness, records, results)
    return Draft(name, caption, draw, list(caveat_notes(records, results)))


def _occurrence_by_closeness(records: list[Search], results: Results) -> Figure:
    """Eq. 13 and 17 of Fei et al. predict that the points nearest the mean become hubs."""
    from scipy.stats import spearmanr  # which is slow to import

    width = style.width_for(len(records))
    figure, [axes] = style.panels(1, len(records), width, 2.0, sharex=True, sharey=True)
    for panel, record in zip(axes, records, strict=True):
        # Closeness is a rank, as each normalization has a scale of its own.
        counts = record.counts()[np.argsort(-record.distance_to_mean, kind="stable")]
        closeness = 100 * (np.arange(record.n) + 0.5) / record.n
        panel.scatter(closeness, counts, s=1.5, c="0.6", linewidths=0, rasterized=True)
        bins = np.array_split(np.column_stack([closeness, counts]), min(_BINS, record.n))
        means = np.array([points.mean(0) for points in bins])
        panel.plot(means[:, 0], means[:, 1], color=style.BLUE)
        panel.set(title=style.panel_title(results.title(record), len(records)), xticks=[0, 50, 100])
        if counts.std():
            note = f"Spearman {spearmanr(closeness, counts).statistic:.2f}"
            panel.text(0.04, 1, note, transform=panel.transAxes, va="top", size=6.5)
    axes[0].set_ylim(top=1.12 * axes[0].get_ylim()[1])  # room for the notes
    axes[0].set_ylabel(f"{records[0].k}-occurrence")
    figure.supxlabel(f"closeness to the mean (percentile of n = {records[0].n:,})")
    return figure


def skewness_drafts(results: Results) -> Iterator[Draft]:
    """Accuracy against hubness, for each data set at its fewest shots."""

    def protocols(method: _BothMeasures) -> tuple[object, ...]:
        return results.question(method.accuracy), method.hubness.k, results.protocol(method.hubness)

    by_data = grouped(_measured_in_both(results), lambda m: results.data_name(m.accuracy))
    for data, methods in by_data.items():
        by_shots = grouped(methods, lambda method: method.accuracy.tasks.shots or 0)
        for same in grouped(by_shots[min(by_shots)], protocols).values():
            if len(same) > 1:
                caption = f"Accuracy against hubness on {data}, with 95 % intervals over episodes."
                notes = caveat_notes([method.accuracy for method in same], results)
                yield Draft(
                    f"accuracy-skewness-{style.slug(data)}",
                    caption,
                    partial(_accuracy_by_skewness, same, results),
                    list(notes),
                )


def _measured_in_both(results: Results) -> Iterator[_BothMeasures]:
    searches = grouped(main_searches(results), lambda r: (results.features(r), r.split))
    for accuracy in results.accuracy:
        is_balanced = imbalance(accuracy) in (None, "balanced")
        if is_balanced and has_papers_classifier(accuracy) and not is_untrained(accuracy):
            own = searches.get((results.features(accuracy), accuracy.split), [])
            for hubness in results.counterparts(accuracy, own):
                yield _BothMeasures(accuracy, hubness)


def _accuracy_by_skewness(methods: list[_BothMeasures], results: Results) -> Figure:
    """A marker for each normalization, and a colour for each model."""

    def model(record: Accuracy) -> str:
        return "meta-trained" if has_head(record) else results.show(results.model(record))

    norms = style.looks_for(results.marked(method.accuracy, "norm") for method in methods)
    models = style.looks_for(model(method.accuracy) for method in methods)
    keys = {
        name: Line2D([], [], color="0.4", marker=look["marker"], linestyle="")
        for name, look in norms.items()
    }
    if len(models) > 1:
        for name, look in models.items():
            keys[name] = Line2D([], [], color=look["color"], linestyle=look["linestyle"])

    figure, [[panel]] = style.panels(1, 1, style.COLUMN, 2.1 + 0.15 * math.ceil(len(keys) / 2))
    points: dict[str, list[tuple[float, float]]] = {name: [] for name in models}
    for accuracy, hubness in methods:
        cell, skewness = make_cell([accuracy]), make_cell([hubness]).value
        marker = norms[results.marked(accuracy, "norm")]["marker"]
        colour = models[model(accuracy)]["color"]
        panel.errorbar(
            skewness, cell.value, cell.interval, marker=marker, color=colour, elinewidth=0.6
        )
        if not has_head(accuracy):
            points[model(accuracy)].append((skewness, cell.value))
    for name, look in models.items():  # a line joins one model's points, for print in grey
        x, y = np.reshape(sorted(points[name]), (-1, 2)).T
        panel.plot(x, y, color=look["color"], linestyle=look["linestyle"], linewidth=0.6)

    accuracy, hubness = methods[0]
    panel.set_xlabel(f"skewness of {hubness.k}-occurrence (n = {hubness.n:,})")
    panel.set_ylabel(f"{short_protocol(accuracy)} accuracy (%)")
    panel.xaxis.set_major_locator(MaxNLocator(5))
    names = [style.text(name, 22, 1) for name in keys]
    figure.legend(list(keys.values()), names, loc="outside lower center", ncols=2, labelspacing=0.3)
    return figure
