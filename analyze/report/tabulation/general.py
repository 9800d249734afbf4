"""The general tables of accuracy and of hubness, whose rows and columns the user chooses."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ....common.errors import InputError, listed
from ...results.accuracy_tables import MEASURE_TITLES
from ...results.grouping import grouped
from ...results.records import Accuracy, Record
from ...results.searches import Search
from ..cells import make_cell
from ..options import TablesOptions
from ..papers import has_head
from ..results import Results
from ..titles import joined
from .annotations import describe
from .data_sets import add_means, networks
from .differences import add_differences
from .placement import DATA_FIELDS, PROTOCOL_FIELDS, Placement, field_text, field_value
from .row_labels import name_rows
from .table import Header, Row, Table, mark_best

_NAMES = {"accuracy": "accuracy", "class_mean_accuracy": "class-mean", "macro_f1": "macro-f1"}


def accuracy_tables(results: Results, options: TablesOptions) -> Iterator[Table]:
    """A table for each measure, and one across the data sets if the first doesn't average them."""
    are_classes_even = all(map(_has_even_classes, results.accuracy))
    for measure, name in _NAMES.items():
        records = [record for record in results.accuracy if measure in record.measures()]
        if not records or (measure == "class_mean_accuracy" and are_classes_even):
            continue
        general = _GeneralTable(records, results, options, measure)
        table = general.build(name)
        if measure == "accuracy" and are_classes_even:
            table.notes.append("Class-mean accuracy equals accuracy here.")
        if options.baseline:
            add_differences(table, options.baseline, general.results)
        has_means = add_means(table, general.columns_across_data())
        yield table
        if measure == "accuracy" and not has_means:
            yield from _across_data_sets(results, options)


def _has_even_classes(record: Accuracy) -> bool:
    """Whether it has a class-mean accuracy that only repeats its accuracy."""
    return len(record.class_mean) > 0 and np.allclose(record.class_mean, record.percentages)


def hubness_tables(results: Results, options: TablesOptions) -> Iterator[Table]:
    if results.hubness:
        yield _GeneralTable(results.hubness, results, options, "skewness").build("hubness")


def _across_data_sets(results: Results, options: TablesOptions) -> Iterator[Table]:
    """A column for each data set, and a block for each number of shots."""
    records = results.headline(results.accuracy)
    if len(set(map(results.data_name, records))) < 2:
        return
    rows = ["shots", "network", "norm", "classifier", "val_shots"]
    layout = options.model_copy(update={"rows": rows, "columns": ["dataset"]})
    results = replace(results, networks=networks(records, results))
    general = _GeneralTable(records, results, layout, "accuracy", as_asked=False)
    table = general.build("data-sets")
    if add_means(table, general.columns_across_data()):
        table.title = f"{table.title.removesuffix('.')}, across data sets."
        yield table


class _GeneralTable:
    """Sorts one kind of results into blocks, rows and columns.

    Rows that the user chose are printed `as_asked`, with a column for each field.
    """

    def __init__(
        self,
        records: Sequence[Record],
        results: Results,
        options: TablesOptions,
        measure: str,
        as_asked: bool = True,
    ) -> None:
        shows_splits = "split" in (*options.rows, *options.columns)
        self.measure = measure
        self.records = results.in_given_order(
            records if shows_splits else results.headline(records)
        )
        self.hidden = set(records) - set(self.records)
        self.placement = Placement(self.records, results, options)
        self.results = replace(results, shown=(*self.placement.rows, *self.placement.columns))
        self._splits_labels = as_asked and bool(options.rows)
        self._data = list(dict.fromkeys(self._texts(DATA_FIELDS, r) for r in self.records))

    def build(self, name: str) -> Table:
        headers = self._headers()
        sections = {heading: self._rows(members) for heading, members in self._blocks()}
        for rows in sections.values():
            for column in headers:
                mark_best(rows, column)
        table = Table(name, self._title(), [], list(headers), sections, headers=headers)
        name_rows(table, self.placement.rows, self.results, one_column=not self._splits_labels)
        describe(table, self.results)
        if self.hidden:
            splits = listed(sorted({record.split for record in self.hidden}))
            table.advice.append(
                f"Not shown: {len(self.hidden)} results on the {splits} split. To see them, add "
                "--columns split."
            )
        return table

    def columns_across_data(self) -> dict[str, list[str]]:
        """The groups of columns that differ only in their data sets, by what each group shares."""
        fields = self.placement.columns
        shared = [field for field in fields if field not in ("dataset", "features", "base")]
        groups = {}
        for texts, records in grouped(self.records, lambda r: self._texts(shared, r)).items():
            columns = list(dict.fromkeys(map(self._column_of, records)))
            if "dataset" in fields and len(columns) == len(
                set(map(self.results.data_name, records))
            ):
                groups[joined(*texts)] = columns
        return groups

    def _title(self) -> str:
        """The measure, and what all of the results have in common."""
        results, first = self.results, self.records[0]
        title = self._measure_title()
        if isinstance(first, Accuracy):
            shots = {_shots(record) for record in self.records}
            start = f"{_shots(first)}-shot" if len(shots) == 1 and _shots(first) else "Few-shot"
            title = f"{start} {title[0].lower()}{title[1:]}"
        else:
            title = "Hubness"
        models = {results.show(results.model(record)) for record in self.records}
        if len(models) == 1 and models != {results.data_name(first)}:
            title += f" of {models.pop()}"
        if shared := results.shared_parts(self.records):
            title += f" with {shared}"
        return (
            f"{title}."
            if isinstance(first, Accuracy)
            else f"{title}, as the skewness of k-occurrence."
        )

    def _measure_title(self) -> str:
        return "Skewness" if self.measure == "skewness" else f"{MEASURE_TITLES[self.measure]} (%)"

    def _texts(self, fields: Sequence[str], record: Record) -> tuple[str, ...]:
        return tuple(field_text(field, record, self.results) for field in fields)

    def _data_order(self, record: Record) -> int:
        return self._data.index(self._texts(DATA_FIELDS, record))

    def _column_texts(self, record: Record) -> list[str]:
        return [
            self.results.marked(record, field)
            if field in record.methods
            else field_text(field, record, self.results)
            for field in self.placement.columns
        ]

    def _column_of(self, record: Record) -> str:
        return joined(*self._column_texts(record)) or self.measure

    def _headers(self) -> dict[str, Header]:
        """The columns in their order. The last field that varies heads each, below the others."""
        fields = self.placement.columns
        records = self.records
        if set(fields) <= set(PROTOCOL_FIELDS):
            records = sorted(records, key=_protocol_order)
            if not set(fields).isdisjoint(DATA_FIELDS):
                records = sorted(records, key=self._data_order)
        texts = {self._column_of(record): self._column_texts(record) for record in records}
        varying = [i for i in range(len(fields)) if len({own[i] for own in texts.values()}) > 1]
        headers = {}
        for column, own in texts.items():
            *above, last = [own[i] for i in varying if own[i]] or [column]
            headers[column] = Header(joined(*above) or self._measure_title(), last)
        by_group = grouped(headers, lambda column: headers[column].group)
        return {column: headers[column] for columns in by_group.values() for column in columns}

    def _blocks(self) -> Iterator[tuple[str, list[Record]]]:
        """Each block's heading and results. Transductive rows have blocks of their own."""
        records = self.records
        if "shots" in self.placement.blocks:
            first = [field for field in DATA_FIELDS if field in self.placement.blocks]
            records = sorted(
                records, key=lambda r: (self._data_order(r) if first else 0, _shots(r))
            )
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
            cells = {column: make_cell(runs, self.measure) for column, runs in by_column.items()}
            rows.append(Row([], cells, fields=dict(zip(self.placement.rows, labels, strict=True))))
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
