"""The general tables of accuracy and of hubness, whose rows and columns the user chooses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ....common.errors import InputError, listed
from ...results.grouping import grouped
from ...results.records import Accuracy, Record
from ...results.searches import Search
from ..cells import make_cell
from ..options import TablesOptions
from ..papers import has_head
from ..results import Results
from ..titles import joined
from .differences import add_differences
from .placement import DATA_FIELDS, PROTOCOL_FIELDS, Placement, field_text, field_value
from .table import Row, Table, mark_best, standard_notes


def general_tables(results: Results, options: TablesOptions) -> Iterator[Table]:
    if results.accuracy:
        accuracy = _GeneralTable("accuracy", results.accuracy, results, options)
        table = accuracy.build("Few-shot classification.")
        if options.baseline:
            add_differences(table, options.baseline, accuracy.results)
        yield table
    if results.hubness:
        yield _GeneralTable("hubness", results.hubness, results, options).build("Hubness.")


class _GeneralTable:
    """Sorts one kind of results into blocks, rows and columns."""

    def __init__(
        self, name: str, records: Sequence[Record], results: Results, options: TablesOptions
    ) -> None:
        shows_splits = "split" in (*options.rows, *options.columns)
        self.name = name
        self.records = list(records) if shows_splits else results.headline(records)
        self.hidden = set(records) - set(self.records)
        self.placement = Placement(self.records, results, options)
        shows_base = "base" in (*self.placement.rows, *self.placement.columns)
        self.results = replace(results, base_is_shown=shows_base)
        self._data = list(dict.fromkeys(self._texts(DATA_FIELDS, r) for r in self.records))

    def build(self, title: str) -> Table:
        columns = self._columns()
        sections = {heading: self._rows(members) for heading, members in self._blocks()}
        for rows in sections.values():
            for column in columns:
                mark_best(rows, column)
        table = Table(self.name, title, self.placement.rows, columns, sections)
        table.notes = standard_notes(table, self.results)
        if self.hidden:
            splits = listed(sorted({record.split for record in self.hidden}))
            table.notes.append(
                f"Not shown: {len(self.hidden)} results on the {splits} split (--columns split "
                "adds them)."
            )
        return table

    def _texts(self, fields: Sequence[str], record: Record) -> tuple[str, ...]:
        return tuple(field_text(field, record, self.results) for field in fields)

    def _data_order(self, record: Record) -> int:
        return self._data.index(self._texts(DATA_FIELDS, record))

    def _column_of(self, record: Record) -> str:
        texts = [
            self.results.marked(record, field)
            if field in record.methods
            else field_text(field, record, self.results)
            for field in self.placement.columns
        ]
        return joined(*texts) or self.name

    def _columns(self) -> list[str]:
        """Columns of protocols are sorted. Others keep the order of the methods."""
        fields = set(self.placement.columns)
        records = self.records
        if fields <= set(PROTOCOL_FIELDS):
            records = sorted(records, key=_protocol_order)
            if not fields.isdisjoint(DATA_FIELDS):
                records = sorted(records, key=self._data_order)
        return list(dict.fromkeys(map(self._column_of, records)))

    def _blocks(self) -> Iterator[tuple[str, list[Record]]]:
        """Each block's heading and results. Transductive rows have blocks of their own."""
        records = self.records
        if "shots" in self.placement.blocks:
            records = sorted(records, key=lambda record: (self._data_order(record), _shots(record)))
        # Beside a transductive column, no block is simply inductive.
        transductive = [record for record in records if record.transductive]
        all_in_rows = bool(transductive) and all(map(self._row_is_transductive, transductive))
        by_place = grouped(records, lambda r: joined(*self._texts(self.placement.blocks, r)))
        for place, members in by_place.items():
            kinds = grouped(members, self._row_is_transductive)
            if False in kinds:
                yield joined(place, "inductive" if all_in_rows else ""), kinds[False]
            if True in kinds:
                yield joined(place, "transductive"), kinds[True]

    def _row_is_transductive(self, record: Record) -> bool:
        parts = record.caveats.transductive_parts
        return any(part not in self.placement.columns for part in parts)

    def _rows(self, records: list[Record]) -> list[Row]:
        rows = []
        for labels, line in grouped(records, lambda r: self._texts(self.placement.rows, r)).items():
            by_column = grouped(line, self._column_of)
            self._check_row(line, list(by_column.values()))
            cells = {column: make_cell(runs) for column, runs in by_column.items()}
            rows.append(Row(list(labels), cells))
        return rows

    def _check_row(self, line: list[Record], cells: list[list[Record]]) -> None:
        """A row must be one method, and a cell one result or the runs that repeat it."""
        parts = list(line[0].methods)
        mixed = [f for f in (*parts, "features") if any(self._differ(f, runs) for runs in cells)]
        shown = {*self.placement.rows, *self.placement.columns}
        frozen = [record for record in line if not has_head(record)]
        mixed += [part for part in parts if part not in shown and self._differ(part, frozen)]
        if mixed:
            raise InputError(
                f"One row would hold results that differ in {listed(dict.fromkeys(mixed))}. Add "
                "that to --rows or --columns, give them different names, narrow them with --only, "
                "or say with --repeats that they repeat one method."
            )

    def _differ(self, field: str, records: list[Record]) -> bool:
        if field == "features":
            return len(set(map(self.results.family, records))) > 1
        return len({field_value(field, record, self.results) for record in records}) > 1


def _shots(record: Record) -> int:
    return (record.tasks.shots or 0) if isinstance(record, Accuracy) else 0


def _protocol_order(record: Record) -> tuple[float, ...]:
    if isinstance(record, Search):
        return (record.k,)
    assert isinstance(record, Accuracy)
    tasks = record.tasks
    unevenness = 1 / (tasks.dirichlet or math.inf)
    return tasks.ways or 0, tasks.shots or 0, not tasks.balanced, unevenness
