"""Tables of what the records say beside accuracy: what was tuned, and hubness within episodes."""

import math
from collections.abc import Iterator

import numpy as np

from ..results.identity import grouped
from ..results.intervals import student_interval
from ..results.records import Accuracy
from .cells import Cell, Row, Table, make_cell
from .notes import data_notes, method_notes, protocols, short_protocol
from .results import Results

_MEASURES = {"skewness": "skewness", "hub_occurrence": "to hubs"}


def tuning_tables(results: Results) -> Iterator[Table]:
    heads = ["method", "protocol", "chosen", "chosen on", "candidates"]
    table = Table("tuning", "What tuning chose.", heads, ["accuracy"], {})
    tuned = [record for record in results.accuracy if record.chosen]

    def block(r: Accuracy) -> str:
        return f"{results.show(r.features)}, {results.data_name(r)}, {r.split} split"

    def labels(r: Accuracy) -> tuple[str, ...]:
        return results.title(r), short_protocol(r)

    for heading, records in grouped(tuned, block).items():
        table.sections[heading] = rows = []
        for (method, task), same in grouped(
            sorted(records, key=lambda r: r.transductive), labels
        ).items():
            for r in same:
                protocol = f"{task}: {results.protocol(r)}" if same[1:] else task
                texts = [method, protocol, r.chosen, r.chosen_on, r.candidates]
                rows.append(Row(list(map(str, texts)), {"accuracy": make_cell([r])}))
    if tuned:
        table.notes = [f"Accuracy in % on {protocols(tuned, results)}."]
        yield table


def _measure(runs: list[Accuracy], name: str) -> Cell:
    values = np.array([run.episode_hubness.get(name, math.nan) for run in runs])
    own = runs[0].episode_hubness.get(f"{name}_ci95", math.nan)
    return Cell(values.mean(), student_interval(values) if runs[1:] else own, 3, records=runs)


def episode_hubness_tables(results: Results) -> Iterator[Table]:
    records = results.headline([record for record in results.accuracy if record.episode_hubness])
    table = Table("episode-hubness", "Hubness within episodes.", ["features", "method"], [], {})

    def block(r: Accuracy) -> str:
        kind = ", transductive" * r.transductive
        return f"{results.data_name(r)}, {r.split} split, {results.protocol(r)}{kind}"

    def row(r: Accuracy) -> tuple[str, ...]:
        return results.model(r), *results.names(r).values()

    for heading, members in grouped(sorted(records, key=lambda r: r.transductive), block).items():
        table.sections[heading] = rows = []
        for (model, *_), line in grouped(members, row).items():
            cells: dict[str, Cell] = {}
            for shots, runs in grouped(line, lambda r: r.shots).items():
                cells |= {f"{shots}-shot {t}": _measure(runs, n) for n, t in _MEASURES.items()}
                cells[f"{shots}-shot accuracy"] = make_cell(runs)
            rows.append(Row([results.show(model), results.title(line[0])], cells))
    table.columns = list(dict.fromkeys(column for row in table.rows for column in row.cells))
    counts = sorted({int(record.episode_hubness["episodes"]) for record in records})
    table.notes = [
        "The skewness of 5-occurrence, and the share of neighbours that are hubs, among an "
        "episode's supports and queries after normalization, as in Trosten et al. (2023). They are "
        f"means over the first {' or '.join(map(str, counts))} episodes, with 95 % intervals. "
        "Accuracy is in %.",
        *method_notes(records, results),
        *data_notes(records, results),
    ]
    if records:
        yield table
