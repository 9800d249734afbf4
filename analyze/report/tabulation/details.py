"""Tables of what the records say beside their main numbers: tuning, and hubness in small sets."""

import math
from collections.abc import Iterator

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
    def block(record: Accuracy) -> str:
        names = dict.fromkeys([results.show(results.features(record)), results.data_name(record)])
        return joined(*names, f"{record.split} split")

    tuned = results.in_given_order(record for record in results.accuracy if record.chosen)
    if not tuned:
        return
    table = Table(
        "tuning", "What tuning chose.", ["Method", "Tasks", "Chosen", "Tried"], ["accuracy"]
    )
    table.headers["accuracy"] = Header("", "Accuracy (%)")
    blocks = grouped(tuned, block)
    for heading, records in blocks.items():
        table.sections[heading if len(blocks) > 1 else ""] = list(_tuning_rows(records, results))
    table.notes.append(f"Accuracy is measured on {protocols(tuned, results)}.")
    places = {row.fields["chosen on"] for row in table.rows}
    if len(places) == 1:
        table.title = f"What tuning chose on {place_text(places.pop())}."
    else:
        table.label_heads.append("Chosen on")
        for row in table.rows:
            row.labels.append(row.fields["chosen on"])
    yield table


def _tuning_rows(records: list[Accuracy], results: Results) -> Iterator[Row]:
    inductive_first = sorted(records, key=lambda record: record.transductive)
    by_labels = grouped(inductive_first, lambda r: (results.title(r), short_protocol(r)))
    for (method, task), namesakes in by_labels.items():
        for record in namesakes:
            protocol = f"{task}: {results.protocol(record)}" if len(namesakes) > 1 else task
            chosen = record.chosen
            assert chosen is not None
            fields = {
                "method": method,
                "protocol": protocol,
                "chosen": chosen.spelling,
                "chosen on": chosen.where,
                "candidates": chosen.candidates,
                "share": chosen.share if chosen.share < 1 else None,
            }
            labels = [
                method,
                protocol.removeprefix(f"{record.tasks.name} "),
                _choice_text(chosen),
                f"{chosen.candidates:,}",
            ]
            yield Row(labels, {"accuracy": make_cell([record])}, fields=fields)


def _choice_text(chosen: Chosen) -> str:
    if chosen.candidates == 1:
        return f"{chosen.spelling}, the default"
    share = f"in {100 * chosen.share:.0f} % of tasks" if chosen.share < 1 else ""
    return joined(chosen.spelling, share)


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
