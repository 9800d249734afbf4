"""Tables of what the records say beside their main numbers: tuning, and hubness in small sets."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ...results.grouping import grouped
from ...results.intervals import student_interval
from ...results.records import Accuracy, Chosen
from ..cells import Cell, make_cell
from ..notes import data_notes, place_text, protocols, transductive_notes
from ..papers import is_zn
from ..results import Results
from ..subsets import ENOUGH_SUBSETS, FOREIGN, LARGEST, subset_counts, verdict
from ..titles import joined, short_protocol
from .table import Header, Row, Table

_EPISODE_MEASURES = {"skewness": "skewness", "hub_occurrence": "to hubs"}


def tuning_tables(results: Results) -> Iterator[Table]:
    """What was chosen. A method that kept its defaults, as nothing could be tried, has no row."""
    choices = {r: r.chosen for r in results.accuracy if r.chosen and r.chosen.candidates > 1}
    if not choices:
        return
    results = replace(results, shown=["val_shots"])  # which the count of labels tells
    tuned = sorted(results.in_given_order(choices), key=lambda record: record.transductive)
    subjects = {r: _subject(r, results) for r in tuned}
    places = {r: place_text(choices[r].where) for r in tuned}
    table = Table(
        "tuning", "What tuning chose.", ["Method", "Tasks", "Chosen", "Tried"], ["accuracy"]
    )
    table.headers["accuracy"] = Header("", "Accuracy (%)")
    if len(set(places.values())) == 1:
        table.title = f"What tuning chose on {places[tuned[0]]}."
        places = {}
    if len(set(subjects.values())) == 1:
        subjects = {}
    for record in tuned:
        chosen, method = choices[record], results.title(record)
        fields = {
            "method": method,
            "protocol": short_protocol(record),
            "chosen": chosen.spelling,
            "chosen on": chosen.where,
            "candidates": chosen.candidates,
            "share": chosen.share if chosen.share < 1 else None,
        }
        labels = [
            method,
            _tasks_text(record, tuned, results),
            _choice_text(chosen, record),
            f"{chosen.candidates:,}",
        ]
        heading = joined(subjects.get(record), f"chosen on {places[record]}" if places else "")
        row = Row(labels, {"accuracy": make_cell([record])}, fields=fields)
        table.sections.setdefault(heading, []).append(row)
    table.notes.append(f"Accuracy is measured on {protocols(tuned, results)}.")
    if any(chosen.share < 1 for chosen in choices.values()):
        table.notes.append(
            "Where each task chose for itself, the commonest choice is shown with its share."
        )
    yield table


def _subject(record: Accuracy, results: Results) -> str:
    names = dict.fromkeys([results.show(results.features(record)), results.data_name(record)])
    return joined(*names, f"{record.split} split")


def _tasks_text(record: Accuracy, tuned: list[Accuracy], results: Results) -> str:
    """As little of the protocol as tells it from the others on its data set."""
    data, short = results.data_name(record), short_protocol(record)
    others = [other for other in tuned if results.data_name(other) == data]
    if record.tasks.shots and len(set(map(results.protocol, others))) == 1:
        return f"{record.tasks.shots}-shot"
    if len({results.protocol(other) for other in others if short_protocol(other) == short}) == 1:
        return short
    return f"{short}: {results.protocol(record)}"


def _choice_text(chosen: Chosen, record: Accuracy) -> str:
    """`within=1, between=0.3` for a single method, whose name the row has already."""
    text = chosen.spelling
    steps = [step for part in record.tuned_parts for step in record.methods[part].steps]
    if len(steps) == 1 and text.startswith(f"{steps[0]}("):
        text = text.removeprefix(f"{steps[0]}(").removesuffix(")").replace(",", ", ")
    elif steps == [text]:
        text = "the defaults"
    return f"{text} ({100 * chosen.share:.0f} %)" if chosen.share < 1 else text


def episode_hubness_tables(results: Results) -> Iterator[Table]:
    def place(record: Accuracy) -> str:
        return protocols([record], results)

    def block(record: Accuracy) -> str:
        return joined(
            place(record) if several else "", "transductive" if record.transductive else ""
        )

    measured = [record for record in results.accuracy if record.episode_hubness]
    records = results.in_given_order(results.headline(measured))
    if not records:
        return
    table = Table("episode-hubness", "Hubness within episodes.", ["Method"])
    several = len(set(map(place, records))) > 1
    table.protocol = "" if several else f"Measured on {place(records[0])}."
    for heading, members in grouped(sorted(records, key=lambda r: r.transductive), block).items():
        lines = grouped(members, lambda r: (results.model(r), *results.names(r).values()))
        table.sections[heading] = [_episode_row(line, results) for line in lines.values()]
    for measure in (*_EPISODE_MEASURES.values(), "accuracy"):
        for shots in sorted({record.tasks.shots or 0 for record in records}):
            table.headers[f"{shots}-shot {measure}"] = Header(measure.capitalize(), f"{shots}-shot")
    table.columns = list(table.headers)
    counts = sorted({int(record.episode_hubness["episodes"]) for record in records})
    table.notes = [
        "The skewness of 5-occurrence, and the share of neighbours that are hubs, among an "
        "episode's supports and queries after normalization, as in Trosten et al. (2023). They are "
        f"means over the first {' or '.join(map(str, counts))} episodes, with 95 % intervals. "
        "Accuracy is in %.",
        *transductive_notes(records, results),
        *data_notes(records, results),
    ]
    yield table


def _episode_row(line: list[Accuracy], results: Results) -> Row:
    cells = {}
    for shots, runs in grouped(line, lambda record: record.tasks.shots).items():
        for measure, title in _EPISODE_MEASURES.items():
            cells[f"{shots}-shot {title}"] = _episode_cell(runs, measure)
        cells[f"{shots}-shot accuracy"] = make_cell(runs)
    model, method = results.show(results.model(line[0])), results.method(line[0])
    has_several_models = len(set(map(results.model, results.accuracy))) > 1
    fields = {"features": model, "method": method}
    return Row([method], cells, group=model if has_several_models else "", fields=fields)


def _episode_cell(runs: list[Accuracy], measure: str) -> Cell:
    values = np.array([run.episode_hubness.get(measure, math.nan) for run in runs])
    if len(runs) > 1:
        interval = student_interval(values)
    else:
        interval = runs[0].episode_hubness.get(f"{measure}_ci95", math.nan)
    return Cell(values.mean(), interval, decimals=3)


def subset_tables(results: Results) -> Iterator[Table]:
    title = "Neighbours within random subsets: the counts behind Figure 3 of Fei et al. (2021)."
    columns = [FOREIGN, f"Δ {FOREIGN}", LARGEST, f"Δ {LARGEST}"]
    table = Table("zn-figure3-counts", title, ["Method", "Subsets"], columns)
    for name in (FOREIGN, LARGEST):
        table.headers[name] = Header(name.capitalize(), "Mean")
        table.headers[f"Δ {name}"] = Header(name.capitalize(), "Δ")
    table.notes = [
        "Each subset has five classes of 50 samples, or as many as there are. ± is Student's 95 % "
        f"interval over the subsets of one run, if there are at least {ENOUGH_SUBSETS}. Δ is the "
        "difference from no normalization, paired over the subsets that both have."
    ]
    for comparison, lines in subset_counts(results):
        first = lines[0].record
        heading = f"{comparison}: k = {first.k}, n = {first.subset_rows.shape[1]}"
        while heading in table.sections:  # the same method on other samples
            heading += "′"
        rows = []
        for method, namesakes in grouped(lines, lambda line: results.title(line.record)).items():
            for line in namesakes:
                owner = f" ({results.features(line.record)})" if len(namesakes) > 1 else ""
                fields = {"Method": method + owner, "subsets": line.subsets}
                rows.append(Row([method + owner, str(line.subsets)], line.cells, fields=fields))
                if is_zn(line.record) and f"Δ {FOREIGN}" in line.cells:
                    table.notes.append(f"For {comparison}: {verdict(line)}.")
        table.sections[heading] = rows
        table.notes += transductive_notes([line.record for line in lines], results)
    if table.sections:
        yield table
