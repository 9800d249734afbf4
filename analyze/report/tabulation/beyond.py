"""Tables that stand beside the papers': our other methods, and the best published figures."""

from collections.abc import Iterator, Sequence

from ....common.errors import listed
from ...results.grouping import grouped
from ...results.records import Accuracy
from ..cells import Cell, difference, make_cell
from ..fields import imbalance
from ..papers import best_published, image_departures, is_papers_method, is_untrained
from ..results import Results
from .annotations import describe
from .table import Header, Row, Table, mark_best


def beyond_tables(results: Results) -> Iterator[Table]:
    def model(record: Accuracy) -> str:
        return f"{results.data_name(record)}: {results.show(results.model(record))}"

    title = "Other inductive methods beside the best of the papers' own."
    table = Table("beyond-papers", title, ["Method"])
    for name, of_model in grouped(_comparable(results), model).items():
        for heading, records in _by_protocol(name, of_model, results).items():
            theirs = _rows([r for r in records if is_papers_method(r)], results)
            ours = _rows([r for r in records if not is_papers_method(r)], results)
            if theirs and ours:
                table.sections[heading] = _beside_the_best(ours, theirs)
    if table.sections:
        _finish(table, results)
        table.notes.append(
            "Δ is the paired difference from whichever of the papers' methods is highest on test "
            "in that column."
        )
        yield table


def best_published_tables(results: Results) -> Iterator[Table]:
    """Set networks that were trained or joined as EASY's are beside the best published figures."""
    known = grouped(best_published(), lambda line: (line["dataset"], line["backbone"]))
    ours = [r for r in _comparable(results) if _aims_past_the_papers(r) and _benchmark(r) in known]
    if not ours:
        return
    title = "Our strongest features beside the best published inductive results."
    table = Table("best-published", title, ["Method"])
    sources = []
    by_benchmark = grouped(ours, lambda record: (results.data_name(record), _benchmark(record)))
    for (data, (dataset, backbone)), same in by_benchmark.items():
        name = f"{data}, {results.show(backbone)}"
        for heading, records in _by_protocol(f"{name}: ours", same, results).items():
            table.sections[heading] = _rows(records, results, with_model=True)
        table.sections[f"{name}: published"] = [
            Row([line["method"]], {c: Cell(float(line[c])) for c in ("1-shot", "5-shot")})
            for line in known[dataset, backbone]
        ]
        sources += [line["source"] for line in known[dataset, backbone]]
    _finish(table, results)
    table.notes += [note for record in ours for note in image_departures(record)]
    table.notes.append(
        f"Published figures are as printed in {listed(dict.fromkeys(sources))}, on their authors' "
        "own images and episodes. Work after November 2022 is not included."
    )
    yield table


def _comparable(results: Results) -> list[Accuracy]:
    """The inductive results on balanced test episodes, as in the papers."""
    return [
        record
        for record in results.accuracy
        if record.split == "test"
        and imbalance(record) == "balanced"
        and not record.transductive
        and not is_untrained(record)
    ]


def _benchmark(record: Accuracy) -> tuple[str, str]:
    return record.provenance.get("dataset", ""), record.provenance.get("backbone", "")


def _aims_past_the_papers(record: Accuracy) -> bool:
    if record.tasks.name or record.tasks.ways != 5 or record.tasks.shots not in (1, 5):
        return False
    settings = record.training.get("settings", {})
    return any([settings.get("rotation"), settings.get("mixup"), record.provenance.get("joined")])


def _by_protocol(name: str, records: list[Accuracy], results: Results) -> dict[str, list[Accuracy]]:
    """Group the results under headings, which name the protocol only if there are several."""
    protocols = grouped(records, results.protocol)
    if len(protocols) == 1:
        return {name: records}
    return {f"{name}, {protocol}": same for protocol, same in protocols.items()}


def _rows(records: Sequence[Accuracy], results: Results, with_model: bool = False) -> list[Row]:
    rows = []
    for line in grouped(records, lambda r: (results.model(r), *results.names(r).values())).values():
        model = results.show(results.model(line[0])) if with_model else ""
        by_shots = grouped(line, lambda record: f"{record.tasks.shots}-shot")
        cells = {column: make_cell(runs) for column, runs in by_shots.items()}
        method = results.title(line[0])
        fields = {"Model": model or None, "Method": method}
        rows.append(Row([method], cells, group=model, fields=fields))
    return rows


def _beside_the_best(ours: list[Row], theirs: list[Row]) -> list[Row]:
    """The published rows that lead a column, and then ours with their differences from these."""
    leaders: dict[str, Row] = {}
    for row in theirs:
        for column, cell in row.cells.items():
            if column not in leaders or cell.value > leaders[column].cells[column].value:
                leaders[column] = row
    for row in ours:
        for column in row.cells.keys() & leaders.keys():
            row.cells[f"Δ {column}"] = difference(row.cells[column], leaders[column].cells[column])
    leading = [row for row in theirs if any(row is leader for leader in leaders.values())]
    return leading + ours


def _finish(table: Table, results: Results) -> None:
    """Order the columns by their shots, mark the best, and write the caption."""
    records = [r for row in table.rows for r in row.records if isinstance(r, Accuracy)]
    columns = [f"{shots}-shot" for shots in sorted({record.tasks.shots or 0 for record in records})]
    for column in columns:
        table.headers[column] = Header("Accuracy (%)", column)
        table.headers[f"Δ {column}"] = Header("Δ", column)
        for rows in table.sections.values():
            mark_best(rows, column)
    possible = [*columns, *(f"Δ {column}" for column in columns)]
    table.columns = [column for column in possible if column in table.filled_columns]
    describe(table, results)
