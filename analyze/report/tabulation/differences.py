"""The columns of differences that `--baseline` adds to the general table of accuracies."""

from typing import NamedTuple

from ....common.errors import listed, log, unknown
from ...results.baselines import NamedRow, find_baselines
from ...results.grouping import grouped
from ...results.records import Accuracy
from ..cells import Cell, difference
from ..papers import has_head
from ..results import Results
from .placement import PROTOCOL_FIELDS, field_text, field_value
from .table import Header, Row, Table


class _CellPlace(NamedTuple):
    row: Row
    column: str

    @property
    def cell(self) -> Cell:
        return self.row.cells[self.column]


def add_differences(table: Table, baseline: str, results: Results) -> None:
    """Compare each cell with the one that has the baseline's name and is otherwise most like it."""
    places = {
        _named(cell.first, results): _CellPlace(row, column)
        for row in table.rows
        for column, cell in row.cells.items()
    }
    found: dict[NamedRow, NamedRow] = {}
    for comparable in grouped(places, lambda named: results.question(named.record)).values():
        found |= find_baselines(comparable, baseline)
    if not found:
        labels = dict.fromkeys(
            name for row in places for name in (row.norm, row.classifier, row.features)
        )
        raise unknown("baseline row", baseline, labels)
    # Where a model is the baseline, each of its rows is.
    pairs = {
        named: other
        for named, other in found.items()
        if named is not other and baseline not in (named.features, results.show(named.features))
    }

    for named, other in pairs.items():
        place = places[named]
        place.row.cells[f"Δ {place.column}"] = difference(place.cell, places[other].cell)
    served = {results.method(other.record) for other in pairs.values()}
    is_a_method = len(served) == 1 and all(a.features == b.features for a, b in pairs.items())
    name = served.pop() if is_a_method else results.show(baseline)
    has_one_group = len(table.header_groups()) == 1
    for column in [own for own in table.columns if f"Δ {own}" in table.filled_columns]:
        group, text = table.header(column)
        table.headers[f"Δ {column}"] = Header(
            f"Δ from {name}" if has_one_group else f"Δ {group}", text
        )
        table.columns.append(f"Δ {column}")
    if pairs:
        table.notes.append(f"Δ is the difference from {name}, with its paired 95 % interval.")
    _say_which_served(table, pairs, places, results)
    alone = {results.show(named.features) for named in places if named not in found or not pairs}
    if alone:
        note = (
            f"Some results of {listed(sorted(alone))} have no difference, as no other row of the "
            f"baseline {results.show(baseline)} met the same episodes of the same images."
        )
        table.notes.append(note)
        log.warning(note)


def _named(record: Accuracy, results: Results) -> NamedRow:
    """A result answers to whatever the table prints of it, and to the names behind that."""
    aliases = {}
    of_rows = [field for field in results.shown if field not in PROTOCOL_FIELDS]
    for field in dict.fromkeys(["features", *of_rows, *record.methods]):
        what = field if field in record.methods else "features"
        # A meta-trained model is its own method, so its printed method names the model.
        aliases[field_text(field, record, results)] = "features" if has_head(record) else what
        aliases[field_value(field, record, results)] = what
    aliases.setdefault(results.method(record), "features" if has_head(record) else "method")
    names = results.names(record)
    return NamedRow(record, results.model(record), names["norm"], names["classifier"], aliases)


def _say_which_served(
    table: Table,
    pairs: dict[NamedRow, NamedRow],
    places: dict[NamedRow, _CellPlace],
    results: Results,
) -> None:
    """Add a column that names each row's baseline, if one model's rows have several."""
    if all((a.norm, a.classifier) == (b.norm, b.classifier) for a, b in pairs.items()):
        return
    titles = {}
    for named, other in pairs.items():
        owner = "" if other.features == named.features else f"{results.show(other.features)}: "
        titles[named] = owner + results.title(other.record)
    models = grouped(pairs, lambda named: named.features).values()
    if all(len({titles[named] for named in model}) == 1 for model in models):
        return
    table.label_heads = [*table.label_heads, "Δ from"]
    for row in table.rows:
        own = [title for named, title in titles.items() if places[named].row is row]
        row.fields["Δ from"] = "; ".join(dict.fromkeys(own))
        row.labels.append(row.fields["Δ from"])
