"""Tables of searches: how good the answers are, and how evenly they cover the gallery."""

from collections.abc import Iterator

from ...nearest import occurrence
from ...results.grouping import grouped
from ...results.intervals import student_interval
from ...results.measures import SUCCESS_NOTE, Measure
from ...results.search_tables import name_hubs
from ...results.searches import Search, measure_groups
from ..cells import TIE, Cell
from ..notes import data_notes
from ..results import Results
from ..titles import TRANSDUCTIVE_MARK, joined
from .table import Header, Row, Table

_SKEWNESS = "Skewness"
_NEVER_FOUND = "Never found (%)"
_NAMES_SHOWN = 5
# For each group of measures: the table's name, and its caption.
_TABLES = {
    "recall": ("search", "Recall of each search: the percentage of right answers in the first k."),
    "success": ("search-success", f"Success of each search. {SUCCESS_NOTE}"),
    "ranking": ("search-ranking", "How well each search orders its answers, from 0 to 1."),
}


def search_tables(results: Results) -> Iterator[Table]:
    scored = [record for record in results.searches if record.setup.truth]
    for place, (group, measures) in enumerate(measure_groups(scored).items()):
        name, title = _TABLES[group]
        is_first = place == 0  # which is that of success, for records that have no recall
        table = Table("search" if is_first else name, title, ["Method"])
        yield _filled(table, scored, measures, results, with_hubness=is_first)
    unscored = [r for r in results.searches if not r.setup.truth and r.shows_hubness]
    if unscored:
        table = Table("search-hubness", "Hubness of each search.", ["Method"])
        yield _filled(table, unscored, [], results, with_hubness=True)
    if named := [record for record in results.hubness if len(record.name_confusions)]:
        yield _name_table(named, results)


def _filled(
    table: Table, records: list[Search], measures: list[str], results: Results, with_hubness: bool
) -> Table:
    if measures:
        records = [record for record in records if record.measures().keys() & set(measures)]
    for heading, same in grouped(records, lambda record: _heading(record, results)).items():
        rows = _rows(same, measures, results)
        for record, row in rows.items():
            if with_hubness and record.shows_hubness:
                row.cells |= _hubness_cells(record)
        table.sections[joined(heading, *_shared_method(same, results))] = list(rows.values())
    if len(table.sections) == 1:
        [(heading, only_rows)] = table.sections.items()
        table.sections, table.protocol = {"": only_rows}, f"{heading}."
    pairs = [_columns_of(name) for name in measures]
    table.headers = {column: Header("Answers", column) for column, _ in pairs}
    table.headers |= {column: Header("Hubness", column) for column in (_SKEWNESS, _NEVER_FOUND)}
    table.headers |= {gain: Header("Δ from no reduction", column) for column, gain in pairs}
    table.columns = [column for column in table.headers if column in table.filled_columns]
    table.notes = list(_notes(table, records, results))
    return table


def _heading(record: Search, results: Results) -> str:
    setup = record.setup
    parts = [results.search_title(record)]
    if setup.query_split != record.split:
        parts.append(f"queries of the {setup.query_split} split")
    parts.append(f"k = {setup.k}")
    if setup.truth:
        by_rule = {"rows": "with one right answer each", "labels": "by their classes"}
        how = by_rule.get(setup.truth, f"by the judgements in {setup.truth}")
        parts.append(f"{(record.ranks >= 0).sum():,} queries scored {how}")
    if setup.seed is not None:
        parts.append(f"seed {setup.seed}")
    return joined(*parts)


def _shared_method(records: list[Search], results: Results) -> Iterator[str]:
    """The normalization and the metric, where all of a section's rows have the same."""
    if len(norms := {results.marked(record, "norm") for record in records}) == 1:
        yield f"under {norms.pop()}"
    if len(metrics := {record.metric_title for record in records} - {""}) == 1:
        yield f"by {metrics.pop()}"


def method_label(record: Search, records: list[Search], results: Results) -> str:
    """The reduction, with whatever else tells it from the others of its section."""
    label = results.reduction_title(record)
    if len({results.marked(other, "norm") for other in records}) > 1:
        label = f"{results.marked(record, 'norm')} / {label}"
    if record.metric and len({other.metric for other in records} - {None}) > 1:
        label += f", by {record.metric_title}"
    return label


def _columns_of(name: str) -> tuple[str, str]:
    """The columns of a measure and of its gain, such as R@1 and Δ R@1."""
    title = Measure.named(name).title.replace("recall", "R").replace("success", "S")
    return title, f"Δ {title}"


def _rows(records: list[Search], measures: list[str], results: Results) -> dict[Search, Row]:
    # `search` and `hubness` may both have stored a method's answers, and it gets one row.
    by_label = {method_label(record, records, results): record for record in records}
    rows = {record: Row([label], _cells(record, measures)) for label, record in by_label.items()}
    for record, row in rows.items():
        if record.transductive:  # a heading says so
            row.fields, row.group = {"Method": row.labels[0]}, "transductive"
            row.labels = [row.labels[0].replace(TRANSDUCTIVE_MARK, "")]
    for rivals in grouped(rows, lambda r: (r.transductive, r.scored_queries)).values():
        for name in measures:
            column, _ = _columns_of(name)
            cells = {r: rows[r].cells[column] for r in rivals if column in rows[r].cells}
            if len(cells) > 1:
                _mark_best(cells, name)
    return rows


def _cells(record: Search, measures: list[str]) -> dict[str, Cell]:
    cells = {}
    plain = record.measures(plain=True)
    for name, values in record.measures().items():
        if name not in measures:
            continue
        column, gain_column = _columns_of(name)
        decimals = Measure.named(name).decimals
        cells[column] = Cell(float(values.mean()), decimals=decimals, records=[record])
        if not record.is_plain:
            gains = values - plain[name]
            interval = student_interval(gains)
            cells[gain_column] = Cell(float(gains.mean()), interval, decimals, signed=True)
    return cells


def _hubness_cells(record: Search) -> dict[str, Cell]:
    counts = record.counts()
    return {
        _SKEWNESS: Cell(occurrence.skewness(counts), records=[record]),
        _NEVER_FOUND: Cell(100 * float((counts == 0).mean()), decimals=1),
    }


def _mark_best(rivals: dict[Search, Cell], measure: str) -> None:
    """The rivals scored the same queries, so their differences are paired over those."""
    values = {record: record.measures()[measure] for record in rivals}
    best = max(values.values(), key=lambda own: own.mean())
    for record, cell in rivals.items():
        gaps = best - values[record]
        cell.best = bool(values[record].mean() == best.mean())
        cell.tied = not cell.best and bool(gaps.mean() <= student_interval(gaps))


def _notes(table: Table, records: list[Search], results: Results) -> Iterator[str]:
    cells = [cell for row in table.rows for cell in row.cells.values()]
    if any(cell.signed for cell in cells):
        yield (
            "Δ is the gain over no reduction under the same normalization, with a paired 95 % "
            "interval over the queries."
        )
    if any(cell.best for cell in cells):
        yield f"Bold is the best of its block, and {TIE} is within the paired interval of it."
    if _SKEWNESS in table.columns:
        yield "Skewness is of the gallery's k-occurrence; a row that no query finds has 0."
    if any(record.transductive for record in records):
        yield "Transductive rows learned from the test queries, and compete among themselves."
    for record in records:
        if record.chosen:
            measure = Measure.named(record.main_measure).title
            yield f"Tuning chose by {measure} on {record.chosen.where}."
    for record in records:  # one at a time, as no two galleries are compared
        yield from data_notes([record], results)


def _name_table(records: list[Search], results: Results) -> Table:
    title = (
        "The class names that attract most images of other classes, when each image takes the "
        "name of the largest cosine."
    )
    columns = {"Images": "images", "Attracts": "occurrence", "Of other classes": "other_classes"}
    table = Table("name-hubs", title, ["Name", "Mostly from"], list(columns))
    for record in records:
        table.sections[results.search_title(record)] = [
            Row(
                [hub["name"], hub["mostly_from"] or ""],
                {column: Cell(hub[key], decimals=0) for column, key in columns.items()},
            )
            for hub in name_hubs(record)[:_NAMES_SHOWN]
        ]
    return table
