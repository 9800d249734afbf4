"""Tables that stand beside the papers': our other methods, and the best published figures."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...common.errors import listed
from ..results.identity import grouped
from ..results.records import Accuracy
from .cells import Cell, Row, Table, difference, make_cell, mark_best
from .layout import imbalance
from .notes import standard_notes
from .papers import image_departures, is_papers_method
from .results import Results, is_untrained


def _comparable(results: Results) -> list[Accuracy]:
    """Inductive, on balanced test episodes, as in the papers."""
    return [
        r
        for r in results.accuracy
        if r.split == "test"
        and imbalance(r) == "balanced"
        and not (r.transductive or is_untrained(r))
    ]


def _rows(records: Sequence[Accuracy], results: Results, with_model: bool = False) -> list[Row]:
    rows = []
    for line in grouped(records, lambda r: (results.model(r), *results.names(r).values())).values():
        labels = [results.show(results.model(line[0]))] * with_model + [results.title(line[0])]
        shots = grouped(line, lambda record: f"{record.shots}-shot")
        rows.append(Row(labels, {column: make_cell(runs) for column, runs in shots.items()}))
    return rows


def _finish(table: Table, results: Results) -> None:
    shots = sorted(
        {r.shots or 0 for row in table.rows for r in row.records if isinstance(r, Accuracy)}
    )
    present = {column for row in table.rows for column in row.cells}
    table.columns = [c for n in shots for c in (f"{n}-shot", f"Δ {n}-shot") if c in present]
    for rows in table.sections.values():
        for n in shots:
            mark_best(rows, f"{n}-shot")
    table.notes = standard_notes(table, results)


def beyond_tables(results: Results) -> Iterator[Table]:
    title = "Other inductive methods beside the best of the papers' own."
    table = Table("beyond-papers", title, ["Method"], [], {})
    models = grouped(
        _comparable(results), lambda r: f"{results.data_name(r)}: {results.show(results.model(r))}"
    )
    for name, same in models.items():
        protocols = grouped(same, results.protocol)
        for protocol, records in protocols.items():
            theirs = _rows([r for r in records if is_papers_method(r)], results)
            ours = _rows([r for r in records if not is_papers_method(r)], results)
            bests = {
                column: max(
                    (r for r in theirs if column in r.cells), key=lambda r: r.cells[column].value
                )
                for column in {column for row in theirs for column in row.cells}
            }
            for row in ours:
                for column in row.cells.keys() & bests:
                    gap = difference(row.cells[column], bests[column].cells[column])
                    row.cells[f"Δ {column}"] = gap
            if theirs and ours:
                kept = [row for row in theirs if any(row is best for best in bests.values())]
                table.sections[name + f", {protocol}" * (len(protocols) > 1)] = kept + ours
    if table.sections:
        _finish(table, results)
        table.notes.append(
            "Δ is the paired difference from whichever of the papers' methods is highest on test "
            "in that column."
        )
        yield table


def _aims_past_the_papers(record: Accuracy) -> bool:
    settings = record.training.get("settings", {})
    return bool(
        settings.get("rotation") or settings.get("mixup") or record.provenance.get("joined")
    )


def best_published_tables(results: Results) -> Iterator[Table]:
    """For networks that were trained or joined as EASY's are."""
    with Path(__file__).with_name("best.csv").open(encoding="utf-8", newline="") as file:
        known = grouped(csv.DictReader(file), lambda line: (line["dataset"], line["backbone"]))
    title = "Our strongest features beside the best published inductive results."
    table = Table("best-published", title, ["Model", "Method"], [], {})
    sources: dict[str, None] = {}

    def benchmark(r: Accuracy) -> tuple[str, str]:
        return r.provenance.get("dataset", ""), r.provenance.get("backbone", "")

    ours = [
        r
        for r in _comparable(results)
        if _aims_past_the_papers(r) and r.ways == 5 and r.shots in (1, 5) and benchmark(r) in known
    ]
    for (data, (dataset, backbone)), same in grouped(
        ours, lambda r: (results.data_name(r), benchmark(r))
    ).items():
        protocols = grouped(same, results.protocol)
        for protocol, records in protocols.items():
            heading = f"{data}, {results.show(backbone)}: ours" + f", {protocol}" * (
                len(protocols) > 1
            )
            table.sections[heading] = _rows(records, results, with_model=True)
        table.sections[f"{data}, {results.show(backbone)}: published"] = [
            Row(["", line["method"]], {c: Cell(float(line[c])) for c in ("1-shot", "5-shot")})
            for line in known[dataset, backbone]
        ]
        sources |= dict.fromkeys(line["source"] for line in known[dataset, backbone])
    if ours:
        _finish(table, results)
        table.notes += [note for record in ours for note in image_departures(record)]
        table.notes.append(
            f"Published figures are as printed in {listed(sources)}, on their authors' own images "
            "and episodes. Work after November 2022 is not included."
        )
        yield table
