"""The three figures of Fei et al. 2021."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...methods import equations
from ...nearest import occurrence
from ...results.records import Hubness
from ..results import Results
from . import style


def width_for(count: int) -> float:
    return style.COLUMN if count <= 2 else style.PAGE


def title_for(record: Hubness, count: int, results: Results) -> str:
    return style.text(results.title(record), min(20, 84 // count))


def occurrences_and_cosines(records: list[Hubness], results: Results) -> Figure:
    """Figure 1: k-occurrence above, and below, the cosines between class centres."""
    counts = [occurrence.k_occurrence(record.neighbors) for record in records]
    k, n, labelled = records[0].k, len(counts[0]), len(records[0].centres) > 0
    figure, axes = style.panels(
        1 + labelled,
        len(records),
        width_for(len(records)),
        3.5 if labelled else 1.9,
        sharex="row",
        sharey="row",
    )
    largest = max(map(np.max, counts))
    step = -(-(largest + 1) // 45)
    for panel, record, count in zip(axes[0], records, counts, strict=True):
        heights, edges = np.histogram(count, np.arange(0, largest + step + 1, step) - 0.5)
        panel.stairs(heights, edges, fill=True, color=style.BLUE)
        panel.set(yscale="log", ylim=(0.7, 2 * n), title=title_for(record, len(records), results))
        panel.set_xlabel(f"{k}-occurrence")
        panel.xaxis.set_major_locator(MaxNLocator(4, integer=True))
        note = f"skewness {occurrence.skewness(count):.3f}\nn = {n:,}"
        panel.text(1, 1, note, transform=panel.transAxes, ha="right", va="top", size=6.5)
    axes[0, 0].set_ylabel("samples")
    if not labelled:
        return figure
    with np.errstate(all="ignore"):
        units = [equations.l2(record.centres.astype(np.float64)) for record in records]
    cosines = [unit @ unit.T for unit in units]
    scale = Normalize(min(np.nanmin(cosine, initial=0.99) for cosine in cosines), 1)
    for panel, record, cosine in zip(axes[1], records, cosines, strict=True):
        ends = (0.5, len(cosine) + 0.5)
        image = panel.imshow(
            cosine, "viridis", scale, interpolation="none", extent=(*ends, *ends[::-1])
        )
        to_mean = record.cosine_to_mean
        panel.set_title(f"μ = {to_mean.mean():.3f}, σ = {to_mean.std():.3f}", size=6.5)
        panel.set(xlabel="class", xticks=[1, len(cosine)], yticks=[1, len(cosine)])
        panel.set_anchor("N")
    axes[1, 0].set_ylabel("class")
    bar = axes[1, -1].inset_axes((1.06, 0, 0.06, 1))
    figure.colorbar(image, cax=bar, label="cosine of centres").ax.tick_params(
        labelsize=6.5, length=2
    )
    return figure


def geometry() -> Figure:
    """Figure 2: ZN sends points near the vector of ones to a circle about the origin."""
    points = 1.4 + 0.3 * np.random.default_rng(0).standard_normal((120, 3))
    figure, axes = style.panels(1, 2, style.COLUMN, 1.95, subplot_kw={"projection": "3d"})
    for panel, name, moved in zip(
        axes[0], ("ZN", "L2"), (equations.zn(points), equations.l2(points)), strict=True
    ):
        plain = {"depthshade": False, "linewidths": 0}
        panel.scatter(*points.T, s=5, c=style.BLUE, marker="o", label="before", **plain)
        panel.scatter(*moved.T, s=6, c=style.ORANGE, marker="^", label="after", **plain)
        panel.scatter(0, 0, 0, s=14, c="black", marker="s", label="origin", **plain)
        panel.plot(
            *[[0, 2]] * 3, color="grey", linewidth=0.6, linestyle="--", label="vector of ones"
        )
        limits, ticks = (-1.6, 2.2), [0, 2]
        panel.set(xlim=limits, ylim=limits, zlim=limits, xticks=ticks, yticks=ticks, zticks=ticks)
        panel.set_title(name, y=0.97)
        panel.tick_params(pad=-4, labelsize=5.5)
        panel.view_init(16, -22)
        panel.set_box_aspect((1, 1, 1), zoom=0.95)
    figure.legend(
        *axes[0, 0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=4,
        columnspacing=1,
        handletextpad=0.3,
    )
    return figure


def knn_matrices(records: list[Hubness], results: Results) -> Figure:
    """Figure 3: a dot at (i, j) where i is among the k nearest of j, within each of two subsets."""
    columns, size = len(records), records[0].subset_rows.shape[1]
    width = width_for(columns)
    side = min(1.6, (width - 0.5) / columns)
    figure, axes = style.panels(2, columns, width, 2 * side + 0.95, sharex=True, sharey=True)
    counts = [[occurrence.k_occurrence(part) for part in r.subset_neighbors[:2]] for r in records]
    scale = Normalize(0, np.max(counts))
    shades = ListedColormap(colormaps["magma_r"](np.linspace(0.15, 1, 256)))  # none near white
    for (subset, column), panel in np.ndenumerate(axes):
        record = records[column]
        hits = record.subset_neighbors[subset].ravel()
        order = np.argsort(counts[column][subset][hits], kind="stable")  # hubs on top
        dots = panel.scatter(
            hits[order] + 0.5,
            order // record.k + 0.5,
            c=counts[column][subset][hits[order]],
            s=max(0.9, (60 * side / size) ** 2),
            marker="s",
            linewidths=0,
            cmap=shades,
            norm=scale,
        )
        codes = record.codes[record.subset_rows[subset]]
        borders = [0, *(np.flatnonzero(np.diff(codes)) + 1), size]
        panel.set(xlim=(0, size), ylim=(size, 0), xticks=borders, yticks=borders, aspect="equal")
        panel.tick_params(labelsize=5.5)
        panel.grid(color="0.85", linewidth=0.4)
        panel.set_axisbelow(True)
        panel.spines[:].set_visible(True)
        if subset == 0:
            panel.set_title(title_for(record, columns, results))
        else:
            panel.set_xlabel("neighbour")
        if column == 0:
            panel.set_ylabel(f"sample of subset {subset + 1}")
    label = f"{records[0].k}-occurrence of the neighbour (n = {size})"
    bar = figure.colorbar(
        dots,
        ax=axes,
        location="bottom",
        label=label,
        aspect=40,
        pad=0.02,
        shrink=0.7,
        ticks=MaxNLocator(6, integer=True),
    )
    bar.ax.tick_params(labelsize=6.5, length=2)
    return figure
