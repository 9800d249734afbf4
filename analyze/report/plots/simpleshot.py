"""The two figures of Wang et al. 2019."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...results.grouping import grouped
from ...results.records import Accuracy
from ..notes import caveat_notes
from ..papers import has_papers_classifier, is_unnormalized
from ..results import Results
from ..titles import NORM_TITLES
from . import style
from .style import Draft

_SIZE_BINS = 5


def validation_drafts(results: Results) -> Iterator[Draft]:
    """Figure 1, for each model whose pre-training recorded its validation."""
    for family, records in grouped(results.records, results.family).items():
        training = records[0].training
        if history := [epoch for epoch in training.get("history", []) if "val_cl2n" in epoch]:
            settings = training["settings"]
            yield Draft(
                f"simpleshot-figure1-{style.slug(family)}",
                f"{results.show(family)}: accuracy during pre-training, on "
                f"{settings['val_episodes']:,} {settings['val_ways']}-way validation episodes.",
                partial(_validation_curves, history),
            )


def class_size_drafts(results: Results) -> Iterator[Draft]:
    """Figure 2, for each single task with given supports."""
    records = [
        r for r in results.accuracy if r.tasks.has_given_supports and has_papers_classifier(r)
    ]
    by_task = grouped(records, lambda record: (results.features(record), results.question(record)))
    for (name, _), (first, *others) in by_task.items():
        if others and is_unnormalized(first):
            about = (
                f"{results.show(name)}: the gain in per-class accuracy, by the size of the class."
            )
            yield Draft(
                f"simpleshot-figure2-{style.slug(name)}",
                about,
                partial(_gains_by_class_size, first, others, results),
                list(caveat_notes([first, *others], results)),
            )


def _validation_curves(history: list[dict[str, float]]) -> Figure:
    """One-shot validation accuracy by epoch, under each normalization."""
    figure, [[panel]] = style.panels(1, 1, style.COLUMN, 2.2)
    epochs = [row["epoch"] for row in history]
    between_marks = max(1, len(epochs) // 10)
    for norm, look in style.looks_for(NORM_TITLES).items():
        accuracies = [row[f"val_{norm}"] for row in history]
        panel.plot(epochs, accuracies, label=NORM_TITLES[norm], markevery=between_marks, **look)
    panel.set(xlabel="epoch", ylabel="1-shot validation accuracy (%)")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside upper center", ncols=5, columnspacing=0.8, handletextpad=0.4)
    return figure


def _gains_by_class_size(plain: Accuracy, others: list[Accuracy], results: Results) -> Figure:
    """The mean gain over no normalization, in classes grouped by their numbers of supports."""
    sizes = plain.supports
    edges = np.geomspace(sizes.min(), sizes.max() + 1, _SIZE_BINS + 1)
    edges = np.unique(edges.round().astype(int))
    bins = np.digitize(sizes, edges) - 1
    filled = np.unique(bins)

    figure, [[panel]] = style.panels(1, 1, style.COLUMN, 2.3)
    looks = style.looks()
    panel.axhline(0, color=next(looks)["color"], linewidth=0.6)
    lines = []
    for record, look in zip(others, looks, strict=False):
        gains = record.class_percentages() - plain.class_percentages()
        lines += panel.plot([gains[bins == b].mean() for b in filled], **look)
    labels = [f"{edges[b]}–{edges[b + 1] - 1}\n({np.sum(bins == b)})" for b in filled]
    panel.set_xticks(range(len(filled)), labels)
    panel.set(xlabel="supports in the class (number of classes)", ylabel="gain over None (points)")
    titles = [style.text(results.title(record), 12, 1) for record in others]
    columns = 4 if max(map(len, titles)) <= 6 else 3
    figure.legend(lines, titles, loc="outside upper center", ncols=columns, columnspacing=0.8)
    return figure
