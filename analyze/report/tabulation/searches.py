"""Tables of searches: how good the answers are, and how evenly they cover the gallery."""

from collections.abc import Iterator

from ...nearest import occurrence
from ...results.grouping import grouped
from ...results.intervals import student_interval
from ...results.searches import Search
from ..cells import Cell
from ..notes import data_notes
from ..results import Results
from ..titles import joined
from .table import TIE, Row, Table


def search_tables(results: Results) -> Iterator[Table]:
    if scored := [record for record in results.searches if record.setup.truth]:
        yield _table("search", "Search.", scored, results)
    if unscored := [record for record in results.searches if not record.setup.truth]:
        yield _table("search-hubness", "Hubness of searches.", unscored, results)


def _table(name: str, title: str, records: list[Search], results: Results) -> Table:
    table = Table(name, title, ["Normalization", "Reduction"])
    for heading, same in grouped(records, lambda record: _heading(record, results)).items():
        table.sections[heading] = _rows(same, results)
    table.columns = sorted(table.filled_columns, key=_column_order)
    table.notes = list(_notes(records, results))
    return table


def _heading(record: Search, results: Results) -> str:
    setup = record.setup
    parts = [results.search_title(record)]
    if setup.query_split != record.split:
        parts.append(f"queries of the {setup.query_split} split")
    parts.append(f"k = {setup.k}")
    if setup.truth:
        parts.append(f"truth {setup.truth}, {(record.ranks >= 0).sum():,} scored")
    if setup.seed is not None:
        parts.append(f"seed {setup.seed}")
    return joined(*parts)


def _column_of(measure: str) -> str:
    """R@1 for recall@1, and MRR@10 for mrr@10."""
    return measure.replace("recall", "R").upper()


def _column_order(column: str) -> tuple[bool, bool, int, bool]:
    """Recalls by depth and then MRR, each followed by its gain, and then hubness."""
    measure, _, depth = column.removeprefix("Δ ").partition("@")
    return not depth, measure == "MRR", int(depth or 0), column.startswith("Δ")


def _rows(records: list[Search], results: Results) -> list[Row]:
    # `search` and `hubness` may both have stored a method's answers, and it gets one row.
    by_labels = {(results.marked(r, "norm"), results.reduction_title(r)): r for r in records}
    rows = {record: Row(list(labels), _cells(record)) for labels, record in by_labels.items()}
    for rivals in grouped(rows, lambda r: (r.transductive, r.scored_queries)).values():
        if len(rivals) > 1:
            _mark_best({record: rows[record] for record in rivals})
    return list(rows.values())


def _cells(record: Search) -> dict[str, Cell]:
    cells = {}
    plain = record.measures(plain=True)
    for measure, values in record.measures().items():
        column = _column_of(measure)
        decimals = 3 if measure.startswith("mrr") else 1
        cells[column] = Cell(float(values.mean()), decimals=decimals, records=[record])
        if not record.is_plain:
            gains = values - plain[measure]
            interval = student_interval(gains)
            cells[f"Δ {column}"] = Cell(float(gains.mean()), interval, decimals, signed=True)
    counts = record.counts()
    cells["Skewness"] = Cell(occurrence.skewness(counts), records=[record])
    cells["Never found (%)"] = Cell(100 * float((counts == 0).mean()), decimals=1)
    return cells


def _mark_best(rivals: dict[Search, Row]) -> None:
    """The rivals scored the same queries, so their differences are paired over those."""
    measures = {record: record.measures() for record in rivals}
    for measure in next(iter(measures.values())):
        best = max((own[measure] for own in measures.values()), key=lambda values: values.mean())
        for record, row in rivals.items():
            own, cell = measures[record][measure], row.cells[_column_of(measure)]
            gaps = best - own
            cell.best = bool(own.mean() == best.mean())
            cell.tied = not cell.best and bool(gaps.mean() <= student_interval(gaps))


def _notes(records: list[Search], results: Results) -> Iterator[str]:
    if records[0].setup.truth:
        yield (
            "R@k is the percentage of queries with a right answer among their first k, and MRR@k "
            "counts a later one as 0. Δ is the gain over no reduction under the same "
            "normalization, with a paired 95 % interval over the queries."
        )
        yield (
            f"Bold is the best of its block, and {TIE} is within the paired interval of it. "
            "Transductive rows compete among themselves."
        )
    yield "Skewness is of the gallery's k-occurrence; a row that no query finds has 0."
    if any(record.transductive for record in records):
        yield "Transductive rows learned from the test queries themselves."
    for place in dict.fromkeys(record.chosen.where for record in records if record.chosen):
        yield f"Tuned rows took the parameters of the highest MRR@10 on {place}."
    for record in records:  # one at a time, as no two galleries are compared
        yield from data_notes([record], results)
