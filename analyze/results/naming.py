"""The names that results are printed under, and the order that they are printed in."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

from ..methods.classifiers import CLASSIFIERS
from ..methods.norms import NORMS
from ..methods.reductions import REDUCTIONS
from .folders import Origin, short_names
from .grouping import grouped
from .identity import INPUT_TITLES, UNKNOWN
from .records import Accuracy, Record
from .searches import Search

_REGISTRIES: dict[str, Collection[str]] = {
    "norm": NORMS,
    "classifier": CLASSIFIERS,
    "reduce": REDUCTIONS,
}


class MethodNames:
    """The name of each part of each result's method, in a table that holds all of them.

    It is the name that the user gave. Where results of one name differ in a field of their
    identities, each one's value is added, as in `ours [code 3f9a]` or `cl2n [base a.h5]`.
    `in_columns` may hold `base`, `val_shots` and `tuned`, for a table that shows those anyway.
    """

    def __init__(self, origins: Mapping[Record, Origin], in_columns: Collection[str] = ()) -> None:
        self._origins = origins
        self._in_columns = in_columns
        self._names = {
            record: {part: method.name for part, method in record.methods.items()}
            for record in origins
        }
        for part in _REGISTRIES:
            self._add_definitions(part)
        if "val_shots" not in in_columns:
            self._add("classifier", value=_val_shots_text, among=self._line)
        self._add_inputs()
        self._add_folders()

    @classmethod
    def for_csv(cls, records: Sequence[Record]) -> "MethodNames":
        """The names for the tables of one command or one folder."""
        origins = {record: Origin.alone(record) for record in records}
        return cls(origins, in_columns=("base", "val_shots", "tuned"))

    def of(self, record: Record) -> dict[str, str]:
        """The name of each part. Results of one feature set that share these are of one method."""
        return self._names[record]

    def _add_definitions(self, part: str) -> None:
        self._add(
            part,
            value=lambda record: record.methods[part].meaning,
            among=lambda record: record.methods[part].tuned,
        )
        if "tuned" not in self._in_columns:
            self._add(part, value=lambda record: "tuned" if record.methods[part].tuned else "")

    def _add_inputs(self) -> None:
        """What a method was fitted on counts as part of its normalization."""
        if "base" not in self._in_columns:
            self._add("norm", value=_base_text, among=self._line)
        for role in INPUT_TITLES:
            self._add("norm", value=partial(_input_text, role), among=partial(self._source, role))

    def _add_folders(self) -> None:
        """Where no field tells two results apart, only their folders or their numbers can.

        That happens when a user's function calls other code, which has changed between them.
        """
        for part in _REGISTRIES:
            self._add(
                part, value=partial(self._folder_text, part, self._unclear(part)), among=self._line
            )
        twins = self._twins()
        self._add(
            "norm",
            value=lambda record: f"version {record.outcome[:6]}" if record in twins else None,
            among=self._cell,
        )

    def _unclear(self, part: str) -> set[Hashable]:
        """The names of this part that need a folder. It goes on all results of such a name."""
        suspects = [record for record in self._twins() if _least_known_part(record) == part]
        return {(self._line(record), self._names[record][part]) for record in suspects}

    def _folder_text(self, part: str, unclear: set[Hashable], record: Record) -> str | None:
        if (self._line(record), self._names[record][part]) in unclear:
            roots = short_names({origin.root for origin in self._origins.values()})
            return f"in {roots[self._origins[record].root]}"
        return None

    def _twins(self) -> set[Record]:
        """The results that would share a cell of a table with another."""
        cells = grouped(self._names, self._cell).values()
        return {record for cell in cells if len(cell) > 1 for record in cell}

    def _line(self, record: Record) -> Hashable:
        """What a reader can tell results apart by, beside their methods and protocols."""
        base = record.base if "base" in self._in_columns else None
        tuned = tuple(record.tuned_parts) if "tuned" in self._in_columns else None
        val_shots = record.identity.val_shots if "val_shots" in self._in_columns else None
        return self._origins[record].features, base, tuned, val_shots

    def _source(self, role: str, record: Record) -> Hashable:
        read = record.identity.inputs.get(role)
        return self._line(record), read and read.source

    def _cell(self, record: Record) -> Hashable:
        names = tuple(self._names[record].values())
        dataset_name = self._origins[record].dataset_name
        return self._line(record), dataset_name, names, record.identity.question

    def _add(
        self,
        part: str,
        value: Callable[[Record], str | None],
        among: Callable[[Record], Hashable] = lambda record: None,
    ) -> None:
        """Add `value` to the names of results that print alike and differ in that value.

        Two results of `cl2n` on different bases become `cl2n [base a]` and `cl2n [base b]`. Only
        results for which `among` is equal are compared. A value of None is unknown, and so differs
        from no other.
        """
        having = [record for record in self._names if part in record.methods]
        for namesakes in grouped(having, lambda r: (self._names[r][part], among(r))).values():
            values = {record: value(record) for record in namesakes}
            if len(set(values.values()) - {None}) > 1:
                for record, own in values.items():
                    self._names[record][part] = _qualified(self._names[record][part], own)


def _qualified(name: str, value: str | None) -> str:
    if not value or value == name:
        return name
    if value.startswith(f"{name}("):  # `whiten` becomes `whiten(shrinkage=5)`
        return value
    return f"{name} [{value.removeprefix(name + ' ')}]"


def _base_text(record: Record) -> str:
    return f"base {record.base}" if record.base else ""


def _val_shots_text(record: Record) -> str:
    val_shots = record.identity.val_shots
    return "" if val_shots is None else f"{val_shots} validation shots"


def _input_text(role: str, record: Record) -> str | None:
    read = record.identity.inputs.get(role)
    if read is None or read.fingerprint is None or read.fingerprint == UNKNOWN:
        return None
    return f"{INPUT_TITLES[role]} {read.fingerprint[:6]}"


def _least_known_part(record: Record) -> str:
    """The part that most likely makes a result differ from another of the same identity."""
    users_parts = [part for part, method in record.methods.items() if method.code]
    return users_parts[0] if users_parts else "norm"


def reading_order(record: Record) -> tuple[Any, ...]:
    """A sort key: the feature set, the method as `hubless list` has them, and the protocol."""
    start = (record.kind, record.features, record.split, _method_order(record, "norm"))
    end = (record.base or "", record.caveats.val_labels, record.identity.key)
    if isinstance(record, Accuracy):
        tasks = record.tasks
        unevenness = 1 / (tasks.dirichlet or math.inf)
        sizes = (tasks.name or "", tasks.ways or 0, tasks.shots or 0, unevenness, tasks.count)
        return *start, _method_order(record, "classifier"), sizes, end
    assert isinstance(record, Search)
    queries = (record.setup.query or "", record.setup.query_split)
    return *start, queries, _method_order(record, "reduce"), record.k, record.n, end


def _method_order(record: Record, part: str) -> tuple[Any, ...]:
    """Built-in methods come first, and the rows of a sweep are in the order of its values."""
    method, known = record.methods[part], list(_REGISTRIES[part])
    first = method.steps[0]
    place = known.index(first) if first in known else len(known)
    steps = [] if method.tuned else record.ran[part]
    values = [v for step in steps for v in step.settings.values() if isinstance(v, int | float)]
    return place, first, values, method.name
