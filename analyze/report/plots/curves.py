"""Accuracy against a method's parameter, and against the imbalance of the queries."""

import math
from collections.abc import Iterator, Mapping
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...methods.base import literal
from ...results.identity import grouped
from ...results.records import Accuracy
from ..cells import Cell, make_cell
from ..layout import imbalance
from ..notes import method_notes, protocols, short_protocol
from ..results import Results
from ..sweeps import Sweep, find_sweeps
from . import style

_MOST_LINES, _MOST_ACROSS = 6, 4


def _panels(
    count: int, names: list[str], **options: bool
) -> tuple[Figure, list[Axes], dict[str, style.Look]]:
    """A panel for each protocol, and below them a legend with a look for each name."""
    across, width = min(count, _MOST_ACROSS), style.COLUMN if count == 1 else style.PAGE
    looks = dict(zip(names, style.looks(), strict=False))
    texts = [style.text(name, 56, 2) for name in names]
    longest = max(len(line) for text in texts for line in text.splitlines())
    columns = max(1, int(width / (0.55 + 0.056 * longest)))
    height = 0.16 * math.ceil(len(names) / columns) * max(t.count("\n") + 1 for t in texts)
    down = math.ceil(count / across)
    figure, axes = style.panels(down, across, width, 2.1 * down + height, **options)
    for spare in axes.flat[count:]:
        spare.remove()
    handles = [Line2D([], [], **look) for look in looks.values()]
    figure.legend(handles, texts, loc="outside lower center", ncols=columns, handlelength=3)
    axes[0, 0].set_ylabel("accuracy (%)")
    return figure, list(axes.flat[:count]), looks


def _curve(panel: Axes, cells: Mapping[float, Cell], look: style.Look) -> None:
    values, intervals = zip(*((cell.value, cell.interval) for cell in cells.values()), strict=True)
    panel.errorbar(list(cells), values, intervals, elinewidth=0.6, capsize=1.5, **look)


def _line_name(sweep: Sweep) -> str:
    base = f", base {sweep.first.base}" * bool(sweep.first.base)
    return f"{sweep.context}{base}, {sweep.first.split} split"


def sweep_curves(sweeps: list[Sweep]) -> Figure:
    tasks = grouped(sweeps, lambda sweep: short_protocol(sweep.first))
    figure, axes, looks = _panels(len(tasks), list(dict.fromkeys(map(_line_name, sweeps))))
    for panel, (task, same) in zip(axes, tasks.items(), strict=True):
        for sweep in same:
            _curve(panel, sweep.cells, looks[_line_name(sweep)])
            if sweep.validation:
                ring = {"marker": "o", "markersize": 9, "fillstyle": "none", "color": "0.3"}
                panel.plot(sweep.choice, sweep.cells[sweep.choice].value, **ring)  # type: ignore[arg-type]
        values = sorted({value for sweep in same for value in sweep.cells})
        least = min(abs(value) for value in values if value)
        if values[0] >= 0 and values[-1] >= 20 * least:
            panel.set_xscale("symlog", linthresh=least)  # logarithmic, with room for a zero
            panel.minorticks_off()
        if len(values) <= 7:
            panel.set_xticks(values, [f"{value:g}" for value in values])
        panel.set(title=task, xlabel=style.text(same[0].parameter))
    return figure


def sweep_drafts(results: Results) -> Iterator[style.Draft]:
    def subject(sweep: Sweep) -> tuple[str, ...]:
        return results.model(sweep.first), sweep.method, sweep.parameter

    for (model, method, parameter), found in grouped(
        find_sweeps(results, results.accuracy), subject
    ).items():
        # A line stands once in a panel, so another number of episodes gets another figure.
        repeats = grouped(found, lambda s: (_line_name(s), short_protocol(s.first))).values()
        for turn in range(max(map(len, repeats))):
            lines = grouped((same[turn] for same in repeats if same[turn:]), _line_name)
            for some in style.at_most(list(lines.values()), _MOST_LINES):
                sweeps = [sweep for line in some for sweep in line]
                records = [sweep.first for sweep in sweeps]
                notes = [
                    f"{results.show(model)}: accuracy against the {parameter} of {method}, with "
                    f"95 % intervals, on {protocols(records, results)}.",
                    *["A ring marks validation's choice."] * any(s.validation for s in sweeps),
                    *dict.fromkeys(sweep.warning for sweep in sweeps if sweep.warning),
                ]
                name = f"sweep-{style.slug(f'{model}-{method}-{parameter}')}"
                yield name, " ".join(notes), partial(sweep_curves, sweeps)


def imbalance_curves(records: list[Accuracy], results: Results) -> Figure:
    levels = sorted({record.dirichlet or math.inf for record in records}, reverse=True)
    tasks = grouped(sorted(records, key=lambda r: r.shots or 0), lambda r: r.shots)
    titles = [results.title(r) for r in sorted(records, key=lambda r: r.transductive)]
    figure, axes, looks = _panels(len(tasks), list(dict.fromkeys(titles)))
    for panel, (shots, same) in zip(axes, tasks.items(), strict=True):
        for title, line in grouped(same, results.title).items():
            points = grouped(line, lambda record: levels.index(record.dirichlet or math.inf))
            _curve(panel, {x: make_cell(points[x]) for x in sorted(points)}, looks[title])
        panel.set_xticks(
            range(len(levels)), [literal(x).replace("inf", "balanced") for x in levels]
        )
        panel.set(title=f"{same[0].ways}-way {shots}-shot", xlabel="Dirichlet concentration")
    return figure


def imbalance_drafts(results: Results) -> Iterator[style.Draft]:
    def setting(r: Accuracy) -> tuple[object, ...]:
        episodes = (r.ways, r.asked, len(r.correct), r.seed, results.draw(r))
        return results.model(r), results.data_name(r), r.split, episodes

    drawn = (r for r in results.accuracy if imbalance(r) not in (None, "imbalanced"))
    for (model, *_), same in grouped(drawn, setting).items():
        lines = grouped(same, lambda r: (r.shots, *results.names(r).values())).values()
        records = [r for line in lines if len({r.dirichlet for r in line}) > 1 for r in line]
        if records:
            caption = (
                f"{results.show(model)}: accuracy as the queries' classes grow more uneven, with "
                f"95 % intervals, on {protocols(records, results)}."
            )
            yield (
                f"imbalance-{style.slug(str(model))}",
                " ".join([caption, *method_notes(records, results)]),
                partial(imbalance_curves, records, results),
            )
