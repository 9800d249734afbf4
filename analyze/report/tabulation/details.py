"""Tables of what the records say beside their main numbers: tuning, and hubness in small sets."""

import math
from collections.abc import Iterator

import numpy as np

from ...results.grouping import grouped
from ...results.intervals import student_interval
from ...results.records import Accuracy
from ..cells import Cell, make_cell
from ..notes import caveat_notes, data_notes, protocols
from ..results import Results
from ..subsets import ENOUGH_SUBSETS, FOREIGN, LARGEST, subset_counts
from ..titles import short_protocol
from .table import Row, Table

_EPISODE_MEASURES = {"skewness": "skewness", "hub_occurrence": "to hubs"}


def tuning_tables(results: Results) -> Iterator[Table]:
    def block(record: Accuracy) -> str:
        features = results.show(results.features(record))
        return f"{features}, {results.data_name(record)}, {record.split} split"

    tuned = [record for record in results.accuracy if record.chosen]
    if not tuned:
        return
    heads = ["method", "protocol", "chosen", "chosen on", "candidates"]
    table = Table("tuning", "What tuning chose.", heads, ["accuracy"])
    for heading, records in grouped(tuned, block).items():
        table.sections[heading] = list(_tuning_rows(records, results))
    table.notes = [f"Accuracy in % on {protocols(tuned, results)}."]
    yield table


def _tuning_rows(records: list[Accuracy], results: Results) -> Iterator[Row]:
    inductive_first = sorted(records, key=lambda record: record.transductive)
    by_labels = grouped(inductive_first, lambda r: (results.title(r), short_protocol(r)))
    for (method, task), namesakes in by_labels.items():
        for record in namesakes:
            protocol = f"{task}: {results.protocol(record)}" if len(namesakes) > 1 else task
            chosen = record.chosen
            assert chosen is not None
            labels = [method, protocol, chosen.spelling, chosen.where, str(chosen.candidates)]
            yield Row(labels, {"accuracy": make_cell([record])})


def episode_hubness_tables(results: Results) -> Iterator[Table]:
    def block(record: Accuracy) -> str:
        heading = f"{results.data_name(record)}, {record.split} split, {results.protocol(record)}"
        return f"{heading}, transductive" if record.transductive else heading

    records = results.headline([record for record in results.accuracy if record.episode_hubness])
    if not records:
        return
    table = Table("episode-hubness", "Hubness within episodes.", ["features", "method"])
    for heading, members in grouped(sorted(records, key=lambda r: r.transductive), block).items():
        lines = grouped(members, lambda r: (results.model(r), *results.names(r).values()))
        table.sections[heading] = [_episode_row(line, results) for line in lines.values()]
    table.columns = table.filled_columns
    counts = sorted({int(record.episode_hubness["episodes"]) for record in records})
    table.notes = [
        "The skewness of 5-occurrence, and the share of neighbours that are hubs, among an "
        "episode's supports and queries after normalization, as in Trosten et al. (2023). They are "
        f"means over the first {' or '.join(map(str, counts))} episodes, with 95 % intervals. "
        "Accuracy is in %.",
        *caveat_notes(records, results),
        *data_notes(records, results),
    ]
    yield table


def _episode_row(line: list[Accuracy], results: Results) -> Row:
    cells = {}
    for shots, runs in grouped(line, lambda record: record.tasks.shots).items():
        for measure, title in _EPISODE_MEASURES.items():
            cells[f"{shots}-shot {title}"] = _episode_cell(runs, measure)
        cells[f"{shots}-shot accuracy"] = make_cell(runs)
    return Row([results.show(results.model(line[0])), results.title(line[0])], cells)


def _episode_cell(runs: list[Accuracy], measure: str) -> Cell:
    values = np.array([run.episode_hubness.get(measure, math.nan) for run in runs])
    if len(runs) > 1:
        interval = student_interval(values)
    else:
        interval = runs[0].episode_hubness.get(f"{measure}_ci95", math.nan)
    return Cell(values.mean(), interval, decimals=3, records=runs)


def subset_tables(results: Results) -> Iterator[Table]:
    title = "Neighbours within random subsets: the counts behind Figure 3 of Fei et al. (2021)."
    columns = [FOREIGN, f"Δ {FOREIGN}", LARGEST, f"Δ {LARGEST}"]
    table = Table("zn-figure3-counts", title, ["Method", "subsets"], columns)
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
                rows.append(Row([method + owner, str(line.subsets)], line.cells))
        table.sections[heading] = rows
        table.notes += caveat_notes([line.record for line in lines], results)
    if table.sections:
        yield table
