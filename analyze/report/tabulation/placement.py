"""Where each field goes in a general table: into its rows, its columns or its blocks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ...results.grouping import grouped
from ...results.records import Accuracy, Record
from ..fields import FIELDS, imbalance
from ..options import TablesOptions
from ..results import Results
from ..titles import imbalance_title

DATA_FIELDS = ("dataset", "split")
# Results that differ in one of these can't be compared, so they never share a column unlabelled.
PROTOCOL_FIELDS = (
    *DATA_FIELDS,
    *("protocol", "ways", "shots", "dirichlet", "queries", "episodes", "seed"),
    *("k", "n", "draw"),
)
_SIDE_BY_SIDE = ("shots", "dirichlet", "k")
_UNITS = {
    "ways": "{}-way",
    "shots": "{}-shot",
    "queries": "{} queries",
    "episodes": "{} episodes",
    "seed": "seed {}",
    "k": "k={}",
    "n": "n={}",
    "shrinkage": "λ={}",
    "val_shots": "{} validation shots",
}


def field_value(name: str, record: Record, results: Results) -> str:
    """A field as the user types it."""
    if name in record.methods:
        return results.names(record)[name]
    if name == "features":
        # Each shot's model has a skewness of its own, but they fill one row of accuracies.
        return results.model(record) if isinstance(record, Accuracy) else results.family(record)
    if name == "network":
        return results.networks[results.model(record)]
    if name == "dataset":
        return results.data_name(record)
    if name == "draw":
        return results.draw(record)
    value = FIELDS[name](record, results.origins[record])
    return "" if value is None else str(value)


def field_text(name: str, record: Record, results: Results) -> str:
    """A field as it is printed."""
    if name in record.methods:
        return results.label(record, name)
    value = imbalance_title(record) if name == "dirichlet" else field_value(name, record, results)
    if value and name in _UNITS:
        return _UNITS[name].format(value)
    return results.show(value)


@dataclass(frozen=True)
class Placement:
    """The user's choice, completed so that results of other protocols never share a column."""

    records: Sequence[Record]
    results: Results
    options: TablesOptions

    @property
    def rows(self) -> list[str]:
        return [field for field in self._asked_rows if field not in PROTOCOL_FIELDS]

    @cached_property
    def columns(self) -> list[str]:
        asked = [field for field in self.options.columns if self._applies(field)]
        return asked + [field for field in self._unplaced if field not in self.blocks]

    @cached_property
    def blocks(self) -> list[str]:
        """The fields that divide the rows into blocks. No best is found across them."""
        if self.options.rows or self.options.columns:
            return [field for field in self._asked_rows if field in PROTOCOL_FIELDS]
        # What no row has two of would leave empty cells if it were in the columns.
        lines = grouped(self.records, self._row_values).values()
        blocks = [
            field
            for field in self._unplaced
            if field not in _SIDE_BY_SIDE and not any(self._varies(field, line) for line in lines)
        ]
        # Every level of imbalance at every shot wouldn't fit a page.
        if len(set(map(imbalance, self.records)) - {None}) > 2:
            blocks.append("shots")
        return blocks

    @cached_property
    def _asked_rows(self) -> list[str]:
        varying = [
            field for field in ("classifier", "val_shots") if self._varies(field, self.records)
        ]
        wanted = self.options.rows or ["features", "norm", *varying]
        return [f for f in wanted if self._applies(f) and f not in self.options.columns]

    @cached_property
    def _unplaced(self) -> list[str]:
        """The fields of the protocol that must be shown, and that the user hasn't placed."""
        always = ["shots", "k"]
        if any(isinstance(record, Accuracy) and record.tasks.dirichlet for record in self.records):
            always.append("dirichlet")
        placed = {*self._asked_rows, *self.options.columns}
        return [
            field
            for field in PROTOCOL_FIELDS
            if field not in placed
            and (self._divides(field) or (field in always and self._applies(field)))
        ]

    def _divides(self, field: str) -> bool:
        """Whether results differ in a field, other than as their data sets do, like the ways."""
        if field in (*DATA_FIELDS, *_SIDE_BY_SIDE, "protocol"):
            return self._varies(field, self.records)
        by_data = grouped(self.records, self.results.data_name).values()
        return any(self._varies(field, records) for records in by_data)

    def _row_values(self, record: Record) -> tuple[str, ...]:
        return tuple(field_value(field, record, self.results) for field in self.rows)

    def _varies(self, field: str, records: Sequence[Record]) -> bool:
        return len({field_value(field, record, self.results) for record in records}) > 1

    def _applies(self, field: str) -> bool:
        return any(field_value(field, record, self.results) for record in self.records)
