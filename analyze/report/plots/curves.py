"""Accuracy against a method's parameter, and against the imbalance of the queries."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...methods.base import literal
from ...results.grouping import grouped
from ...results.records import Accuracy
from ..cells import Cell, difference, make_cell
from ..fields import imbalance
from ..notes import caveat_notes, protocols
from ..results import Results
from ..sweeps import ParameterSweep, find_sweeps
from ..titles import joined, short_protocol
from . import style
from .style import Draft, Look

_MOST_LINES = 6
_MOST_ACROSS = 4
_MOST_TICKS = 7
_AROUND: Look = {
    "markersize": 9,
    "fillstyle": "none",
    "color": "0.3",
    "linestyle": "",
    "clip_on": False,
}
_PAIRED = "paired 95 % interval from the marked value"


def sweep_drafts(results: Results) -> Iterator[Draft]:
    def subject(sweep: ParameterSweep) -> tuple[str, str, str]:
        return results.model(sweep.first), sweep.method, sweep.parameter

    by_subject = grouped(find_sweeps(results, results.accuracy), subject)
    for (model, method, parameter), found in by_subject.items():
        for sweeps in _in_figures(found):
            records = [run for sweep in sweeps for c in sweep.cells.values() for run in c.records]
            caption = (
                f"Accuracy of {results.show(model)} against the {parameter} of {method}. Measured "
                f"on {protocols([sweep.first for sweep in sweeps], results)}."
            )
            notes = list(dict.fromkeys(sweep.warning for sweep in sweeps if sweep.warning))
            notes += caveat_notes(records, results)
            name = "sweep-" + style.slug(f"{model}-{method}-{parameter}")
            yield Draft(name, caption, partial(_sweep_curves, sweeps), notes)


def _in_figures(sweeps: list[ParameterSweep]) -> Iterator[list[ParameterSweep]]:
    """A line stands once in a panel, so another number of episodes gets another figure."""
    namesakes = grouped(sweeps, lambda sweep: (_line_name(sweep), short_protocol(sweep.first)))
    for one_of_each in zip_longest(*namesakes.values()):
        lines = grouped((sweep for sweep in one_of_each if sweep is not None), _line_name)
        for some in style.at_most(list(lines.values()), _MOST_LINES):
            yield [sweep for line in some for sweep in line]


def _line_name(sweep: ParameterSweep) -> str:
    base = sweep.first.base
    return joined(sweep.context, base and f"base {base}", f"{sweep.first.split} split")


def _mark_of_choice(sweep: ParameterSweep) -> tuple[str, Look]:
    if sweep.validation:
        return "chosen on validation", _AROUND | {"marker": "o"}
    return "best on the split shown", _AROUND | {"marker": "s"}


def _sweep_curves(sweeps: list[ParameterSweep]) -> Figure:
    """All values met the same tasks, so each bar is that of its difference from the chosen one."""
    by_task = grouped(sweeps, lambda sweep: short_protocol(sweep.first))
    marks = dict(map(_mark_of_choice, sweeps))
    marks[_PAIRED] = {"color": "0.3", "marker": "|", "markersize": 8, "linestyle": ""}
    figure, panels, looks = curve_panels(len(by_task), map(_line_name, sweeps), marks)
    for panel, (task, same) in zip(panels, by_task.items(), strict=True):
        for sweep in same:
            chosen = sweep.cells[sweep.choice]
            paired = {
                value: replace(cell, interval=difference(cell, chosen).interval)
                for value, cell in sweep.cells.items()
            }
            draw_curve(panel, paired, looks[_line_name(sweep)])
            _, look = _mark_of_choice(sweep)
            panel.plot(sweep.choice, chosen.value, **look)
        values = sorted({value for sweep in same for value in sweep.cells})
        least = min(abs(value) for value in values if value)
        if values[0] >= 0 and values[-1] >= 20 * least:
            panel.set_xscale("symlog", linthresh=least)  # logarithmic, with room for a zero
            panel.minorticks_off()
        if len(values) <= _MOST_TICKS:
            panel.set_xticks(values, [f"{value:g}" for value in values])
        panel.set(title=task, xlabel=style.text(same[0].parameter))
    return figure


def imbalance_drafts(results: Results) -> Iterator[Draft]:
    def setting(record: Accuracy) -> Hashable:
        tasks = record.tasks
        episodes = (tasks.ways, tasks.asked, tasks.count, tasks.seed, results.draw(record))
        return results.model(record), results.data_name(record), record.split, episodes

    drawn = [record for record in results.accuracy if imbalance(record) not in (None, "imbalanced")]
    for same in grouped(drawn, setting).values():
        records = []
        for line in grouped(same, lambda r: (r.tasks.shots, *results.names(r).values())).values():
            if len(set(map(_concentration, line))) > 1:
                records += line
        if records:
            model = results.model(records[0])
            caption = (
                f"Accuracy of {results.show(model)} as the queries' classes grow more uneven, with "
                f"95 % intervals. Measured on {protocols(records, results)}."
            )
            yield Draft(
                f"imbalance-{style.slug(model)}",
                caption,
                partial(_imbalance_curves, records, results),
                list(caveat_notes(records, results)),
            )


def _concentration(record: Accuracy) -> float:
    """Balanced episodes are those of an infinite concentration."""
    return record.tasks.dirichlet or math.inf


def _imbalance_curves(records: list[Accuracy], results: Results) -> Figure:
    levels = sorted(set(map(_concentration, records)), reverse=True)
    ticks = ["balanced" if level == math.inf else literal(level) for level in levels]
    by_shots = grouped(records, lambda record: record.tasks.shots or 0)
    inductive_first = sorted(records, key=lambda record: record.transductive)
    figure, panels, looks = curve_panels(len(by_shots), map(results.title, inductive_first))
    for panel, shots in zip(panels, sorted(by_shots), strict=True):
        for title, line in grouped(by_shots[shots], results.title).items():
            points = grouped(line, lambda record: levels.index(_concentration(record)))
            draw_curve(panel, {x: make_cell(points[x]) for x in sorted(points)}, looks[title])
        panel.set_xticks(range(len(levels)), ticks)
        ways = records[0].tasks.ways
        panel.set(title=f"{ways}-way {shots}-shot", xlabel="Dirichlet concentration")
    return figure


def curve_panels(
    count: int, names: Iterable[str], marks: Mapping[str, Look] | None = None
) -> tuple[Figure, list[Axes], dict[str, Look]]:
    """A panel for each protocol, and below them a legend with a look for each name and mark."""
    looks = style.looks_for(names)
    width = style.COLUMN if count == 1 else style.PAGE
    entries = [*looks.items(), *(marks or {}).items()]
    texts = [style.text(name, 50, 2) for name, _ in entries]
    longest = max(len(line) for text in texts for line in text.splitlines())
    entry_width = 0.55 + 0.056 * longest  # inches, for the line and the characters
    entry_lines = max(len(text.splitlines()) for text in texts)
    legend_columns = max(1, int(width / entry_width))
    legend_height = 0.16 * math.ceil(len(texts) / legend_columns) * entry_lines

    down = math.ceil(count / _MOST_ACROSS)
    across = math.ceil(count / down)
    figure, axes = style.panels(down, across, width, 2.1 * down + legend_height)
    for spare in axes.flat[count:]:
        spare.remove()
    keys = [Line2D([], [], **look) for _, look in entries]
    figure.legend(keys, texts, loc="outside lower center", ncols=legend_columns, handlelength=3)
    axes[0, 0].set_ylabel("accuracy (%)")
    return figure, list(axes.flat[:count]), looks


def draw_curve(panel: Axes, cells: Mapping[float, Cell], look: Look) -> None:
    values = [cell.value for cell in cells.values()]
    intervals = [cell.interval for cell in cells.values()]
    panel.errorbar(list(cells), values, intervals, elinewidth=0.6, capsize=1.5, **look)
