"""The figures that open a report: each method's main measure, or accuracy against shots."""

from collections.abc import Collection, Hashable, Iterator
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...results.grouping import grouped
from ...results.intervals import student_interval
from ...results.measures import Measure
from ...results.records import Accuracy
from ...results.searches import Search
from ..cells import Cell, make_cell
from ..notes import caveat_notes, protocols
from ..papers import has_head, is_untrained
from ..results import Results
from ..tabulation.searches import method_label
from . import style
from .curves import curve_panels, draw_curve
from .style import Draft

_FEWEST_SHOTS_FOR_A_CURVE = 3
_MOST_CURVES = 8
_MOST_DOTS = 16

Lines = dict[str, list[Accuracy]]  # the results of each method, by its name


def accuracy_drafts(results: Results) -> Iterator[Draft]:
    """A figure for each data set and protocol, beginning with one that has the user's method."""

    def setting(record: Accuracy) -> Hashable:
        return results.data_name(record), record.split, results.protocol(record)

    records = results.in_given_order(results.headline(results.accuracy))
    own = set(results.own(records))
    for same in sorted(grouped(records, setting).values(), key=own.isdisjoint):
        # An untrained network would squeeze all the others into a corner.
        lines = _lines([record for record in same if not is_untrained(record)] or same, results)
        data = style.slug(results.data_name(same[0]))
        if len({record.tasks.shots for record in same}) >= _FEWEST_SHOTS_FOR_A_CURVE:
            name, subject, most = f"shots-{data}", "Accuracy against shots", _MOST_CURVES
            draw = _curves
        else:
            name, subject, most = f"methods-{data}", "Each method's accuracy", _MOST_DOTS
            draw = partial(_accuracy_dots, own=own)
        # Where one figure can't hold them all, those with equal labels for tuning stay together.
        kinds = [list(lines.items())]
        if len(lines) > most:
            kinds = list(
                grouped(lines.items(), lambda item: item[1][0].identity.val_shots).values()
            )
        parts = [dict(some) for kind in kinds for some in style.at_most(kind, most)]
        for part in sorted(parts, key=lambda part: all(map(own.isdisjoint, part.values()))):
            shown = [record for line in part.values() for record in line]
            caption = f"{subject}, with 95 % intervals. Measured on {protocols(shown, results)}."
            yield Draft(name, caption, partial(draw, part), list(caveat_notes(shown, results)))


def search_drafts(results: Results) -> Iterator[Draft]:
    """A figure for each search that has right answers, of the measure that decides it."""

    def problem(record: Search) -> Hashable:
        return results.search_title(record), record.scored_queries, record.main_measure

    for same in grouped((r for r in results.searches if r.setup.truth), problem).values():
        measure = same[0].main_measure
        cells = {}
        for record in same:
            if (values := record.measures().get(measure)) is not None:
                cell = Cell(float(values.mean()), student_interval(values))
                cells[method_label(record, same, results)] = cell
        if not cells:
            continue
        title = Measure.named(measure).title
        caption = f"{results.search_title(same[0])}: {title}, with 95 % intervals."
        name = f"reductions-{style.slug(results.features(same[0]))}"
        for some in style.at_most(list(cells.items()), _MOST_DOTS):
            yield Draft(name, caption, partial(_dots, {"": dict(some)}, list(dict(some)), title))


def _lines(records: list[Accuracy], results: Results) -> Lines:
    """A method's name has its model's only where that tells it from another."""
    methods = grouped(records, lambda r: (results.model(r), *results.names(r).values())).values()
    frozen = {results.model(record) for record in records if not has_head(record)}
    lines = {}
    for title, namesakes in grouped(methods, lambda line: results.title(line[0])).items():
        for line in namesakes:
            needs_model = len(namesakes) > 1 or (len(frozen) > 1 and not has_head(line[0]))
            model = results.show(results.model(line[0]))
            lines[f"{title}, {model}" if needs_model else title] = line
    return lines


def _curves(lines: Lines) -> Figure:
    figure, [panel], looks = curve_panels(1, lines)
    for name, line in lines.items():
        by_shots = grouped(line, lambda record: record.tasks.shots or 0)
        draw_curve(
            panel, {shots: make_cell(by_shots[shots]) for shots in sorted(by_shots)}, looks[name]
        )
    every = sorted({record.tasks.shots or 0 for line in lines.values() for record in line})
    panel.set(xscale="log", xlabel="shots")
    panel.set_xticks(every, list(map(str, every)))
    panel.minorticks_off()
    panel.grid(axis="y", color="0.9", linewidth=0.5)
    return figure


def _accuracy_dots(lines: Lines, own: set[Accuracy]) -> Figure:
    panels = {}
    for shots in sorted({record.tasks.shots or 0 for line in lines.values() for record in line}):
        runs = {name: [r for r in lines[name] if (r.tasks.shots or 0) == shots] for name in lines}
        cells = {name: make_cell(runs[name]) for name in lines if runs[name]}
        panels[f"{shots}-shot" if shots else ""] = cells
    stressed = [name for name, line in lines.items() if line[0] in own]
    return _dots(panels, list(lines), "accuracy (%)", stressed)


def _dots(
    panels: dict[str, dict[str, Cell]], names: list[str], measure: str, own: Collection[str] = ()
) -> Figure:
    """A line for each name across the panels, on which its cells are dots with their intervals."""
    texts = [style.text(name, 24, 2) for name in names]
    pitch = 0.26 if any("\n" in text for text in texts) else 0.16  # inches
    height = 0.65 + pitch * len(names)
    figure, [axes] = style.panels(1, len(panels), style.COLUMN, height, sharey=True)
    for panel, (title, cells) in zip(axes, panels.items(), strict=True):
        for name, cell in cells.items():
            colour, marker = (style.ORANGE, "D") if name in own else (style.BLUE, "o")
            place = names.index(name)
            panel.errorbar(cell.value, place, xerr=cell.interval, color=colour, marker=marker)
        panel.set_title(title)
        panel.margins(x=0.12)
        panel.xaxis.set_major_locator(MaxNLocator(6 // len(panels)))
        panel.grid(axis="y", color="0.9", linewidth=0.5)
    axes[0].set_yticks(range(len(names)), texts)
    axes[0].set_ylim(len(names) - 0.5, -0.5)
    for label, name in zip(axes[0].get_yticklabels(), names, strict=True):
        label.set_fontweight("bold" if name in own else "normal")
    figure.supxlabel(measure)
    return figure
