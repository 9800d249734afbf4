"""The general table, whose rows and columns the user chooses."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from ...common.errors import InputError, listed, log, unknown
from ..results.identity import grouped
from ..results.pairing import find_baselines
from ..results.records import Accuracy, Hubness, Record
from .cells import Cell, Row, Table, difference, make_cell, mark_best
from .layout import FIELDS, Layout, imbalance
from .notes import standard_notes
from .results import Results, has_head, imbalance_title

# Results that differ in one of these can't be compared, so they never share a column unlabelled.
_PROTOCOL = ["dataset", "split", "ways", "shots", "dirichlet", "queries", "episodes", "seed"]
_PROTOCOL += ["k", "n", "draw"]
_DATA = ["dataset", "split"]
_SIDE_BY_SIDE = ("shots", "dirichlet", "k")
_UNITS = {"ways": "{}-way", "shots": "{}-shot", "queries": "{} queries", "episodes": "{} episodes"}
_UNITS |= {"seed": "seed {}", "k": "k={}", "n": "n={}", "shrinkage": "λ={}"}


def _value(name: str, record: Record, results: Results) -> str:
    """A field as the user types it."""
    if name in record.parts:
        return results.names(record)[name]
    if name == "features":
        # Each shot's model has a skewness of its own, but they fill one row of accuracies.
        return results.family(record) if isinstance(record, Hubness) else results.model(record)
    value = {**FIELDS, "dataset": results.data_name, "draw": results.draw}[name](record)
    return "" if value is None else str(value)


def _text(name: str, record: Record, results: Results) -> str:
    """A field as it is printed."""
    if name in record.parts:
        return results.label(record, name)
    value = imbalance_title(record) if name == "dirichlet" else _value(name, record, results)
    return _UNITS[name].format(value) if value and name in _UNITS else results.show(value)


@dataclass(frozen=True)
class _Axes:
    """Where each field goes. Blocks keep other protocols apart, so no best is found across them."""

    records: Sequence[Record]
    results: Results
    layout: Layout

    def varies(self, field: str, records: Sequence[Record] | None = None) -> bool:
        return len({_value(field, r, self.results) for r in records or self.records}) > 1

    def applies(self, field: str) -> bool:
        return any(_value(field, record, self.results) for record in self.records)

    @cached_property
    def _asked_rows(self) -> list[str]:
        # --shrinkage has a column, unless names spell it out.
        spelled = any("shrinkage=" in record.norm for record in self.records)
        more = filter(self.varies, ["classifier", "base", *["shrinkage"] * (not spelled)])
        wanted = self.layout.rows or ["features", "norm", *more]
        return [f for f in wanted if self.applies(f) and f not in self.layout.columns]

    @cached_property
    def _unplaced(self) -> list[str]:
        left = [f for f in _PROTOCOL if f not in (*self._asked_rows, *self.layout.columns)]
        uneven = any(getattr(record, "dirichlet", None) for record in self.records)
        always = ["shots", "k", *["dirichlet"] * uneven]
        return [f for f in left if self.varies(f) or (f in always and self.applies(f))]

    @property
    def rows(self) -> list[str]:
        return [field for field in self._asked_rows if field not in _PROTOCOL]

    @cached_property
    def blocks(self) -> list[str]:
        """By default, also what no row has two of: as columns, it would leave empty cells."""
        asked = [field for field in self._asked_rows if field in _PROTOCOL]
        if self.layout.rows or self.layout.columns:
            return asked
        lines = grouped(
            self.records, lambda r: tuple(_value(f, r, self.results) for f in self.rows)
        )
        fixed = [f for f in self._unplaced if not any(self.varies(f, x) for x in lines.values())]
        blocks = [field for field in fixed if field not in _SIDE_BY_SIDE]
        # Every level of imbalance at every shot wouldn't fit a page.
        crowded = len(set(map(imbalance, self.records)) - {None}) > 2
        return blocks + ["shots"] * crowded

    @cached_property
    def columns(self) -> list[str]:
        asked = [field for field in self.layout.columns if self.applies(field)]
        return asked + [field for field in self._unplaced if field not in self.blocks]


def general_table(
    name: str, title: str, every: Sequence[Record], results: Results, layout: Layout
) -> Table:
    records = every if "split" in (*layout.rows, *layout.columns) else results.headline(every)
    axes = _Axes(records, results, layout)
    results = results.showing([*axes.rows, *axes.columns])

    def texts(fields: list[str], record: Record) -> tuple[str, ...]:
        return tuple(_text(field, record, results) for field in fields)

    def heading(record: Record) -> str:
        parts = (
            results.marked(record, f) if f in record.parts else _text(f, record, results)
            for f in axes.columns
        )
        return ", ".join(filter(None, parts)) or name

    def in_row(record: Record) -> bool:
        return any(part not in axes.columns for part in record.transductive_parts)

    def block(record: Record) -> str:
        return ", ".join(filter(None, texts(axes.blocks, record)))

    sides = list(dict.fromkeys(texts(_DATA, record) for record in records))

    def by_side(record: Record) -> int:
        return sides.index(texts(_DATA, record))

    def block_order(record: Record) -> tuple[int, ...]:
        return (by_side(record), getattr(record, "shots", 0) or 0) if "shots" in axes.blocks else ()

    # Beside a transductive column, no block is simply inductive.
    mixed = {in_row(record) for record in records if record.transductive} == {True}
    ordered = records
    if {*axes.columns} <= {*_PROTOCOL}:
        across = bool({*axes.columns} & {*_DATA})
        ordered = sorted(records, key=lambda r: (by_side(r) * across, _protocol_order(r)))
    table = Table(name, title, axes.rows, list(dict.fromkeys(map(heading, ordered))), {})
    for place, members in grouped(sorted(records, key=block_order), block).items():
        for transductive, same in sorted(grouped(members, in_row).items()):
            kind = "transductive" if transductive else "inductive" * mixed
            table.sections[", ".join(filter(None, [place, kind]))] = rows = []
            for labels, line in grouped(same, lambda r: texts(axes.rows, r)).items():
                cells = grouped(line, heading)
                _check_row(line, list(cells.values()), axes, results)
                rows.append(Row(list(labels), {c: make_cell(runs) for c, runs in cells.items()}))
            for column in table.columns:
                mark_best(rows, column)
    table.notes = standard_notes(table, results)
    if hidden := {*every} - {*records}:
        table.notes.append(
            f"Not shown: {len(hidden)} results on the {listed(sorted({r.split for r in hidden}))} "
            "split (--columns split adds them)."
        )
    if layout.baseline and isinstance(records[0], Accuracy):
        _add_differences(table, layout.baseline, results)
    return table


def _protocol_order(record: Record) -> tuple[float, ...]:
    if not isinstance(record, Accuracy):
        return (getattr(record, "k", 0),)
    return record.ways, record.shots or 0, not record.balanced, 1 / (record.dirichlet or math.inf)


def _check_row(
    line: list[Record], cells: list[list[Record]], axes: _Axes, results: Results
) -> None:
    """A row is one method, and a cell is one result or the runs that repeat it."""

    def differ(field: str, records: list[Record]) -> bool:
        if field == "features":
            return len(set(map(results.family, records))) > 1
        return len({_value(field, record, results) for record in records}) > 1

    fields = (*line[0].parts, "features")
    mixed = [field for field in fields if any(differ(field, runs) for runs in cells)]
    unseen = [part for part in line[0].parts if part not in (*axes.rows, *axes.columns)]
    mixed += [
        f for f in unseen if f not in mixed and differ(f, [r for r in line if not has_head(r)])
    ]
    if mixed:
        raise InputError(
            f"One row would hold results that differ in {listed(mixed)}. Add that to --rows or "
            "--columns, give them different names, narrow them with --only, or say with --repeats "
            "that they repeat one method."
        )


def _add_differences(table: Table, baseline: str, results: Results) -> None:
    """From the cell that has the baseline's name and is otherwise most like each."""
    places: dict[Accuracy, tuple[Row, str]] = {}
    for row in table.rows:
        for column, cell in row.cells.items():
            first = cell.first
            names: dict[str, Any] = results.names(first)
            named = replace(first, features=results.model(first), **names)
            places[named] = row, column

    def cell_of(named: Accuracy) -> Cell:
        row, column = places[named]
        return row.cells[column]

    def aliases(named: Accuracy) -> dict[str, str]:
        """Whatever the table prints of it, and the names that those stand for."""
        record, names = cell_of(named).first, {}
        for field in dict.fromkeys(["features", *table.label_heads, *record.parts]):
            what = field if field in record.parts else "features"
            names[_text(field, record, results)] = "features" if has_head(record) else what
            names[_value(field, record, results)] = what
        return names | {record.norm: "norm", f"{named.features}:{record.norm}": "features"}

    found: dict[Accuracy, Accuracy] = {}
    for same in grouped(places, lambda named: results.question(cell_of(named).first)).values():
        found |= find_baselines(same, baseline, aliases)
    if not found:
        raise unknown(
            "baseline row", baseline, dict.fromkeys(x for r in table.rows for x in r.labels)
        )
    # Where a model is the baseline, each of its rows is.
    pairs = {
        named: base
        for named, base in found.items()
        if named is not base and baseline not in (named.features, results.show(named.features))
    }
    for named, base in pairs.items():
        row, column = places[named]
        row.cells[f"Δ {column}"] = difference(cell_of(named), cell_of(base))
    filled = {f"Δ {places[named][1]}" for named in pairs}
    table.columns = [
        c for own in table.columns for c in (own, f"Δ {own}") if c == own or c in filled
    ]
    if pairs:
        table.notes.append(
            f"Δ is the difference from {results.show(baseline)}, with its paired interval."
        )

    def title(named: Accuracy) -> str:
        base = pairs[named]
        owner = f"{results.show(base.features)}: " * (base.features != named.features)
        return owner + results.title(cell_of(base).first)

    like_for_like = all((a.norm, a.classifier) == (b.norm, b.classifier) for a, b in pairs.items())
    models = grouped(pairs, lambda named: named.features).values()
    if not like_for_like and any(len(set(map(title, same))) > 1 for same in models):
        table.label_heads = [*table.label_heads, "Δ from"]
        for row in table.rows:
            own = (title(named) for named in pairs if places[named][0] is row)
            row.labels.append("; ".join(dict.fromkeys(own)))
    if alone := sorted({results.show(r.features) for r in places if r not in found or not pairs}):
        table.notes.append(
            f"Some results of {listed(alone)} have no difference, as no other row of the baseline "
            f"{results.show(baseline)} met the same episodes of the same images."
        )
        log.warning(table.notes[-1])
