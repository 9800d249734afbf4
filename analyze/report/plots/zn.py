"""The three figures of Fei et al. 2021."""

import math
from functools import partial

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...methods import equations
from ...nearest import occurrence
from ...results.searches import Search
from ..notes import caveat_notes
from ..results import Results
from . import style
from .style import Draft

_MOST_BARS = 45
_SUBSETS_SHOWN = 2


def occurrence_draft(name: str, about: str, records: list[Search], results: Results) -> Draft:
    """Figure 1."""
    caption = (
        f"The distribution of {records[0].k}-occurrence, and the cosines between class centres, "
        f"for {about}. μ and σ describe the cosine between a sample and the mean."
    )
    draw = partial(_occurrences_and_cosines, records, results)
    return Draft(name, caption, draw, list(caveat_notes(records, results)))


def geometry_draft() -> Draft:
    """Figure 2."""
    caption = (
        "ZN against L2 normalization in three dimensions, on simulated points near the vector of "
        "ones. ZN moves their mean close to the origin, and L2 does not."
    )
    return Draft("zn-figure2", caption, _geometry)


def matrix_draft(name: str, about: str, records: list[Search], results: Results) -> Draft:
    """Figure 3."""
    caption = (
        f"kNN matrices within two random subsets, for {about}. Dots off the classes' diagonal "
        "blocks are neighbours from another class, and dark columns are hubs."
    )
    return Draft(name, caption, partial(_knn_matrices, records, results))


def _occurrences_and_cosines(records: list[Search], results: Results) -> Figure:
    """k-occurrence above, and below it the cosines between class centres if there are classes."""
    has_classes = len(records[0].centres) > 0
    rows, height = (2, 3.5) if has_classes else (1, 1.9)
    width = style.width_for(len(records))
    figure, axes = style.panels(rows, len(records), width, height, sharex="row", sharey="row")
    _draw_histograms(axes[0], records, results)
    if has_classes:
        _draw_cosines(figure, axes[1], records)
    return figure


def _draw_histograms(panels: np.ndarray, records: list[Search], results: Results) -> None:
    k, n = records[0].k, records[0].n
    largest = max(record.counts().max() for record in records)
    step = math.ceil((largest + 1) / _MOST_BARS)
    edges = np.arange(0, largest + step + 1, step) - 0.5
    for panel, record in zip(panels, records, strict=True):
        counts = record.counts()
        panel.stairs(*np.histogram(counts, edges), fill=True, color=style.BLUE)
        title = style.panel_title(results.title(record), len(records))
        panel.set(yscale="log", ylim=(0.7, 2 * n), title=title)
        panel.set_xlabel(f"{k}-occurrence")
        panel.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        note = f"skewness {occurrence.skewness(counts):.3f}\nn = {n:,}"
        panel.text(1, 1, note, transform=panel.transAxes, ha="right", va="top", size=6.5)
    panels[0].set_ylabel("samples")


def _draw_cosines(figure: Figure, panels: np.ndarray, records: list[Search]) -> None:
    with np.errstate(all="ignore"):
        units = [equations.l2(record.centres.astype(np.float64)) for record in records]
    matrices = [unit @ unit.T for unit in units]
    scale = Normalize(min(np.nanmin(matrix, initial=0.99) for matrix in matrices), 1)
    for panel, record, matrix in zip(panels, records, matrices, strict=True):
        classes = len(matrix)
        extent = (0.5, classes + 0.5, classes + 0.5, 0.5)  # so that classes count from 1
        image = panel.imshow(matrix, "viridis", scale, interpolation="none", extent=extent)
        panel.set_title(f"μ = {record.cosine_mean:.3f}, σ = {record.cosine_std:.3f}", size=6.5)
        panel.set(xlabel="class", xticks=[1, classes], yticks=[1, classes])
        panel.set_anchor("N")
    panels[0].set_ylabel("class")
    beside = panels[-1].inset_axes((1.06, 0, 0.06, 1))
    bar = figure.colorbar(image, cax=beside, label="cosine of centres")
    bar.ax.tick_params(labelsize=6.5, length=2)


def _geometry() -> Figure:
    """ZN sends points near the vector of ones to a circle about the origin."""
    points = 1.4 + 0.3 * np.random.default_rng(0).standard_normal((120, 3))
    normalized = {"ZN": equations.zn(points), "L2": equations.l2(points)}
    flat = {"depthshade": False, "linewidths": 0}
    limits, ticks = (-1.6, 2.2), [0, 2]
    figure, [axes] = style.panels(1, 2, style.COLUMN, 1.95, subplot_kw={"projection": "3d"})
    for panel, (name, moved) in zip(axes, normalized.items(), strict=True):
        panel.scatter(*points.T, s=5, c=style.BLUE, marker="o", label="before", **flat)
        panel.scatter(*moved.T, s=6, c=style.ORANGE, marker="^", label="after", **flat)
        panel.scatter(0, 0, 0, s=14, c="black", marker="s", label="origin", **flat)
        dashed = {"color": "grey", "linewidth": 0.6, "linestyle": "--"}
        panel.plot([0, 2], [0, 2], [0, 2], label="vector of ones", **dashed)
        panel.set(xlim=limits, ylim=limits, zlim=limits, xticks=ticks, yticks=ticks, zticks=ticks)
        panel.set_title(name, y=0.97)
        panel.tick_params(pad=-4, labelsize=5.5)
        panel.view_init(16, -22)
        panel.set_box_aspect((1, 1, 1), zoom=0.95)
    figure.legend(
        *axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=4,
        columnspacing=1,
        handletextpad=0.3,
    )
    return figure


def _knn_matrices(records: list[Search], results: Results) -> Figure:
    """A column for each method, and a row for each of two subsets."""
    size = records[0].subset_rows.shape[1]
    width = style.width_for(len(records))
    side = min(1.6, (width - 0.5) / len(records))  # of a panel, in inches
    height = _SUBSETS_SHOWN * side + 0.95
    figure, axes = style.panels(
        _SUBSETS_SHOWN, len(records), width, height, sharex=True, sharey=True
    )
    shown = [found for record in records for found in record.subset_neighbors[:_SUBSETS_SHOWN]]
    scale = Normalize(0, max(occurrence.k_occurrence(found).max() for found in shown))
    dot_area = max(0.9, (60 * side / size) ** 2)
    for subset, panels in enumerate(axes):
        for panel, record in zip(panels, records, strict=True):
            dots = _draw_matrix(panel, record, subset, scale, dot_area)
        panels[0].set_ylabel(f"sample of subset {subset + 1}")
    for top, bottom, record in zip(axes[0], axes[-1], records, strict=True):
        top.set_title(style.panel_title(results.title(record), len(records)))
        bottom.set_xlabel("neighbour")
    bar = figure.colorbar(
        dots,
        ax=axes,
        location="bottom",
        label=f"{records[0].k}-occurrence of the neighbour (n = {size})",
        aspect=40,
        pad=0.02,
        shrink=0.7,
        ticks=MaxNLocator(6, integer=True),
    )
    bar.ax.tick_params(labelsize=6.5, length=2)
    return figure


def _draw_matrix(
    panel: Axes, record: Search, subset: int, scale: Normalize, dot_area: float
) -> PathCollection:
    """A dot at (i, j) where i is among the k nearest of j, darker as i is found more often."""
    neighbors = record.subset_neighbors[subset]
    size = len(neighbors)
    found = neighbors.ravel()
    counts = occurrence.k_occurrence(neighbors)[found]
    order = np.argsort(counts, kind="stable")  # so that hubs are drawn on top
    dots = panel.scatter(
        found[order] + 0.5,
        order // record.k + 0.5,
        c=counts[order],
        s=dot_area,
        marker="s",
        linewidths=0,
        cmap=ListedColormap(colormaps["magma_r"](np.linspace(0.15, 1, 256))),  # none near white
        norm=scale,
    )
    codes = record.codes_of(record.subset_rows[subset])
    borders = [0, *(np.flatnonzero(np.diff(codes)) + 1), size]
    panel.set(xlim=(0, size), ylim=(size, 0), xticks=borders, yticks=borders, aspect="equal")
    panel.tick_params(labelsize=5.5)
    panel.grid(color="0.85", linewidth=0.4)
    panel.set_axisbelow(True)
    panel.spines[:].set_visible(True)
    return dots
