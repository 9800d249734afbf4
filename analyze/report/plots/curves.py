"""Accuracy against a method's parameter, and against the imbalance of the queries."""

import math
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import partial
from itertools import zip_longest

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from ...methods.base import literal
from ...results.grouping import grouped
from ...results.records import Accuracy
from ..cells import Cell, make_cell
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
_RING: Look = {"marker": "o", "markersize": 9, "fillstyle": "none", "color": "0.3"}


def sweep_drafts(results: Results) -> Iterator[Draft]:
    def subject(sweep: ParameterSweep) -> tuple[str, str, str]:
        return results.model(sweep.first), sweep.method, sweep.parameter

    by_subject = grouped(find_sweeps(results, results.accuracy), subject)
    for (model, method, parameter), found in by_subject.items():
        for sweeps in _in_figures(found):
            notes = [
                f"{results.show(model)}: accuracy against the {parameter} of {method}, with 95 % "
                f"intervals, on {protocols([sweep.first for sweep in sweeps], results)}."
            ]
            if any(sweep.validation for sweep in sweeps):
                notes.append("A ring marks validation's choice.")
            notes += dict.fromkeys(sweep.warning for sweep in sweeps if sweep.warning)
            name = "sweep-" + style.slug(f"{model}-{method}-{parameter}")
            yield Draft(name, " ".join(notes), partial(_sweep_curves, sweeps))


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


def _sweep_curves(sweeps: list[ParameterSweep]) -> Figure:
    by_task = grouped(sweeps, lambda sweep: short_protocol(sweep.first))
    figure, panels, looks = _panels(len(by_task), map(_line_name, sweeps))
    for panel, (task, same) in zip(panels, by_task.items(), strict=True):
        for sweep in same:
            _draw_curve(panel, sweep.cells, looks[_line_name(sweep)])
            if sweep.validation:
                panel.plot(sweep.choice, sweep.cells[sweep.choice].value, **_RING)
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
                f"{results.show(model)}: accuracy as the queries' classes grow more uneven, with "
                f"95 % intervals, on {protocols(records, results)}."
            )
            yield Draft(
                f"imbalance-{style.slug(model)}",
                " ".join([caption, *caveat_notes(records, results)]),
                partial(_imbalance_curves, records, results),
            )


def _concentration(record: Accuracy) -> float:
    """Balanced episodes are those of an infinite concentration."""
    return record.tasks.dirichlet or math.inf


def _imbalance_curves(records: list[Accuracy], results: Results) -> Figure:
    levels = sorted(set(map(_concentration, records)), reverse=True)
    ticks = ["balanced" if level == math.inf else literal(level) for level in levels]
    by_shots = grouped(records, lambda record: record.tasks.shots or 0)
    inductive_first = sorted(records, key=lambda record: record.transductive)
    figure, panels, looks = _panels(len(by_shots), map(results.title, inductive_first))
    for panel, shots in zip(panels, sorted(by_shots), strict=True):
        for title, line in grouped(by_shots[shots], results.title).items():
            points = grouped(line, lambda record: levels.index(_concentration(record)))
            _draw_curve(panel, {x: make_cell(points[x]) for x in sorted(points)}, looks[title])
        panel.set_xticks(range(len(levels)), ticks)
        ways = records[0].tasks.ways
        panel.set(title=f"{ways}-way {shots}-shot", xlabel="Dirichlet concentration")
    return figure


def _panels(count: int, names: Iterable[str]) -> tuple[Figure, list[Axes], dict[str, Look]]:
    """A panel for each protocol, and below them a legend with a look for each name."""
    looks = style.looks_for(names)
    width = style.COLUMN if count == 1 else style.PAGE
    texts = [style.text(name, 56, 2) for name in looks]
    longest = max(len(line) for text in texts for line in text.splitlines())
    entry_width = 0.55 + 0.056 * longest  # inches, for the line and the characters
    entry_lines = max(len(text.splitlines()) for text in texts)
    legend_columns = max(1, int(width / entry_width))
    legend_height = 0.16 * math.ceil(len(texts) / legend_columns) * entry_lines

    across = min(count, _MOST_ACROSS)
    down = math.ceil(count / across)
    figure, axes = style.panels(down, across, width, 2.1 * down + legend_height)
    for spare in axes.flat[count:]:
        spare.remove()
    keys = [Line2D([], [], **look) for look in looks.values()]
    figure.legend(keys, texts, loc="outside lower center", ncols=legend_columns, handlelength=3)
    axes[0, 0].set_ylabel("accuracy (%)")
    return figure, list(axes.flat[:count]), looks


def _draw_curve(panel: Axes, cells: Mapping[float, Cell], look: Look) -> None:
    values = [cell.value for cell in cells.values()]
    intervals = [cell.interval for cell in cells.values()]
    panel.errorbar(list(cells), values, intervals, elinewidth=0.6, capsize=1.5, **look)
