"""The two figures of Wang et al. 2019."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...results.records import Accuracy
from ..results import NORM_TITLES, Results
from . import style


def validation_curves(history: list[dict[str, float]]) -> Figure:
    """Figure 1: one-shot validation accuracy by epoch, under each normalization."""
    figure, [[panel]] = style.panels(1, 1, style.COLUMN, 2.2)
    epochs = [row["epoch"] for row in history]
    for (norm, title), look in zip(NORM_TITLES.items(), style.looks(), strict=False):
        accuracies = [row[f"val_{norm}"] for row in history]
        panel.plot(epochs, accuracies, label=title, markevery=max(1, len(epochs) // 10), **look)
    panel.set(xlabel="epoch", ylabel="1-shot validation accuracy (%)")
    panel.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    figure.legend(loc="outside upper center", ncols=5, columnspacing=0.8, handletextpad=0.4)
    return figure


def gains_by_class_size(plain: Accuracy, others: list[Accuracy], results: Results) -> Figure:
    """Figure 2: the mean gain over no normalization, in classes grouped by their supports."""
    figure, [[panel]] = style.panels(1, 1, style.COLUMN, 2.3)
    sizes = plain.supports
    edges = np.unique(np.geomspace(sizes.min(), sizes.max() + 1, 6).round().astype(int))
    bins = np.digitize(sizes, edges) - 1
    filled = np.unique(bins)
    before = 100 * np.divide(*plain.class_totals())
    looks, handles = style.looks(), []
    panel.axhline(0, color=next(looks)["color"], linewidth=0.6)
    for record, look in zip(others, looks, strict=False):
        gains = 100 * np.divide(*record.class_totals()) - before
        handles += panel.plot([gains[bins == b].mean() for b in filled], **look)
    labels = [f"{edges[b]}–{edges[b + 1] - 1}\n({np.sum(bins == b)})" for b in filled]
    panel.set_xticks(range(len(filled)), labels)
    panel.set(xlabel="supports in the class (number of classes)", ylabel="gain over None (points)")
    titles = [style.text(results.title(record), 12, 1) for record in others]
    figure.legend(
        handles,
        titles,
        loc="outside upper center",
        ncols=4 if max(map(len, titles)) <= 6 else 3,
        columnspacing=0.8,
    )
    return figure
