"""The general table, whose rows and columns the user chooses."""

import fnmatch
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...data.errors import InputError, choose, listed, unknown
from ..arguments import as_list
from ..methods.norms import NORMS
from ..results.records import Accuracy, Hubness, Record
from .cells import Row, Table, difference, make_cell, mark_best, standard_notes
from .results import Results, grouped

FIELDS: dict[str, Callable[[Any], Any]] = {
    "features": lambda r: r.features,
    "norm": lambda r: r.norm,
    "classifier": lambda r: getattr(r, "classifier", None),
    "base": lambda r: r.base,
    "shrinkage": lambda r: r.shrinkage,
    "backbone": lambda r: r.provenance.get("backbone"),
    "method": lambda r: r.training.get("method"),
    "train_norm": lambda r: r.training.get("norm"),
    "train_shots": lambda r: r.training.get("shots"),
    "dataset": lambda r: r.provenance.get("dataset"),
    "split": lambda r: r.split,
    "ways": lambda r: getattr(r, "ways", None),
    "shots": lambda r: getattr(r, "shots", None),
    "queries": lambda r: getattr(r, "queries", None),
    "episodes": lambda r: len(r.correct) if isinstance(r, Accuracy) else None,
    "seed": lambda r: r.seed if isinstance(r, Accuracy) else None,
    "k": lambda r: getattr(r, "k", None),
    "n": lambda r: len(r.neighbors) if isinstance(r, Hubness) else None,
}
# Results that differ in one of these can't be compared, so they never share a column unlabelled.
_PROTOCOL = ("dataset", "split", "ways", "shots", "queries", "episodes", "seed", "k", "n")
_UNITS = {"ways": "{}-way", "shots": "{}-shot", "queries": "{} queries", "episodes": "{} episodes"}
_UNITS |= {"seed": "seed {}", "k": "k={}", "n": "n={}", "shrinkage": "λ={}"}
_ONE_KIND = ("classifier", "ways", "shots", "queries", "episodes", "seed", "k", "n")


@dataclass(frozen=True)
class Layout:
    rows: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    baseline: str | None = None
    only: list[tuple[str, str]] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    repeats: list[tuple[str, str]] = field(default_factory=list)

    @classmethod
    def make(
        cls,
        rows: Any = None,
        columns: Any = None,
        baseline: str | None = None,
        only: Any = None,
        name: Any = None,
        repeats: Any = None,
    ) -> "Layout":
        axes = [
            [choose("field", item, FIELDS) for item in as_list(a or [])] for a in (rows, columns)
        ]
        filters = [(choose("field", key, FIELDS), pattern) for key, pattern in _pairs("only", only)]
        return cls(
            axes[0],
            axes[1],
            baseline,
            filters,
            dict(_pairs("name", name)),
            _pairs("repeats", repeats),
        )

    def keeps(self, record: Record) -> bool:
        """Patterns for one field are alternatives. One for `shots` leaves hubness alone."""
        for name, patterns in grouped(self.only, lambda pair: pair[0]).items():
            value = FIELDS[name](record)
            shapes = [shape for _, pattern in patterns for shape in (pattern, *pattern.split(","))]
            matches = str(value) in shapes or any(
                fnmatch.fnmatchcase(str(value), s) for s in shapes
            )
            if not matches and not (value is None and name in _ONE_KIND):
                return False
        return True


def _pairs(flag: str, given: Mapping[str, Any] | Sequence[str] | None) -> list[tuple[str, str]]:
    if isinstance(given, Mapping):
        return [(key, str(value)) for key, value in given.items()]
    items = [given] if isinstance(given, str) else given or []
    if odd := [item for item in items if "=" not in item[1:]]:
        raise InputError(f"--{flag} {odd[0]} has no '='. Write it as A=B.")
    cuts = [item.index("=", 1) for item in items]  # a name may itself start with "="
    return [(item[:cut], item[cut + 1 :]) for item, cut in zip(items, cuts, strict=True)]


def _value(name: str, record: Record, results: Results) -> str:
    """A field as the user types it."""
    if name == "features":
        # Each shot's model has a skewness of its own, but they fill one row of accuracies.
        return results.family(record) if isinstance(record, Hubness) else results.model(record)
    value = results.data_name(record) if name == "dataset" else FIELDS[name](record)
    return "" if value is None else str(value)


def _text(name: str, record: Record, results: Results) -> str:
    """A field as it is printed."""
    value = _value(name, record, results)
    if name == "norm":
        return results.norm_title(record)
    return _UNITS[name].format(value) if value and name in _UNITS else results.show(value)


def general_table(
    name: str, title: str, records: Sequence[Record], results: Results, layout: Layout
) -> Table:
    def varies(field: str) -> bool:
        return len({_value(field, record, results) for record in records}) > 1

    def applies(field: str) -> bool:
        return any(_value(field, record, results) for record in records)

    if any(r.split == "test" for r in records) and "split" not in (*layout.rows, *layout.columns):
        records = [record for record in records if record.split == "test"]
    column_fields = [f for f in layout.columns if applies(f)]
    usual = ["features", "norm", *filter(varies, ("classifier", "base", "shrinkage"))]
    row_fields = [f for f in layout.rows or usual if applies(f) and f not in column_fields]
    placed = (*row_fields, *column_fields)
    column_fields += [
        f
        for f in _PROTOCOL
        if f not in placed and (varies(f) or (f in ("shots", "k") and applies(f)))
    ]
    column_fields.sort(key=lambda f: f in _PROTOCOL and f not in layout.columns)

    def texts(fields: list[str], record: Record) -> tuple[str, ...]:
        return tuple(_text(f, record, results) for f in fields)

    def heading(record: Record) -> str:
        return ", ".join(filter(None, texts(column_fields, record))) or name

    # Rows of different protocols are separate blocks, so that no best is found across them.
    block_fields = [f for f in row_fields if f in _PROTOCOL]
    row_fields = [f for f in row_fields if f not in _PROTOCOL]
    columns = list(dict.fromkeys(map(heading, records)))
    table = Table(name, title, row_fields, columns, {})
    for block, members in grouped(records, lambda r: ", ".join(texts(block_fields, r))).items():
        table.sections[block] = rows = []
        for labels, line in grouped(members, lambda r: texts(row_fields, r)).items():
            cells = {
                c: make_cell(_one_method(rs, results)) for c, rs in grouped(line, heading).items()
            }
            rows.append(Row(list(labels), cells))
        for column in columns:
            mark_best(rows, column)
    table.notes = standard_notes(table, results)
    if layout.baseline and isinstance(records[0], Accuracy):
        _add_differences(table, layout.baseline, results)
    return table


def _one_method(records: list[Record], results: Results) -> list[Record]:
    fields = ("norm", "classifier", "base", "shrinkage")
    mixed = [f for f in fields if len({FIELDS[f](record) for record in records}) > 1]
    mixed += ["features"] * (len({results.family(record) for record in records}) > 1)
    if mixed:
        raise InputError(
            f"One cell would hold results that differ in {listed(mixed)}. Add that to --rows or "
            "--columns, narrow them with --only, or say with --repeats that they repeat one method."
        )
    # The same features, scored on other episodes of the same size, are no repeat.
    return list({record.content: record for record in reversed(records)}.values())[::-1]


def _add_differences(table: Table, baseline: str, results: Results) -> None:
    """From the row that has the baseline's name and, where possible, the same other labels."""
    wanted = {baseline, NORMS.aliases.get(baseline.lower(), baseline.lower())}

    def is_baseline(row: Row) -> bool:
        record = next(iter(row.cells.values())).records[0]
        pair = f"{results.model(record)}:{record.norm}"
        names = {pair, *row.labels, *(_value(f, record, results) for f in table.label_heads)}
        return bool(wanted & names)

    every = [row for rows in table.sections.values() for row in rows]
    if not any(map(is_baseline, every)):
        raise unknown(
            "baseline row", baseline, dict.fromkeys(x for row in every for x in row.labels)
        )
    for rows in table.sections.values():
        bases = list(filter(is_baseline, rows))
        telling = [
            i for i in range(len(table.label_heads)) if len({b.labels[i] for b in bases}) > 1
        ]
        for row in rows:
            base = next(
                (b for b in bases if all(b.labels[i] == row.labels[i] for i in telling)), row
            )
            for column in table.columns if base is not row else []:
                if column in row.cells and column in base.cells:
                    row.cells[f"Δ {column}"] = difference(row.cells[column], base.cells[column])
    table.columns = [name for column in table.columns for name in (column, f"Δ {column}")]
    table.notes.append(
        f"Δ is the difference from {results.show(baseline)}, with its paired interval."
    )
