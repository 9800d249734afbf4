"""Sweeps: the results of one method that differ in one parameter."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ..methods.base import call_text
from ..results.grouping import grouped
from ..results.identity import UNKNOWN
from ..results.records import Accuracy
from .cells import Cell, make_cell, on_validation
from .results import Results
from .titles import TRANSDUCTIVE_MARK


@dataclass(frozen=True)
class ParameterSweep:
    """One method's accuracies at several values of a parameter."""

    method: str
    parameter: str
    context: str  # the rest of the method, which is the same at every value
    cells: dict[float, Cell]  # by value, rising
    results: Results

    @property
    def first(self) -> Accuracy:
        return next(iter(self.cells.values())).first

    @cached_property
    def validation(self) -> dict[float, Cell]:
        """The same sweep on validation, if this one is on test and that has every value."""
        found = on_validation(self.cells, self.results)
        return found if self.first.split == "test" and len(found) == len(self.cells) else {}

    @property
    def choice(self) -> float:
        """The best value on validation, or else on the sweep's own split."""
        cells = self.validation or self.cells
        return max(cells, key=lambda value: cells[value].value)

    @property
    def warning(self) -> str | None:
        if self.first.split != "test":
            return None
        read = f"The best {self.parameter} of {self.method} here is read off the test split"
        if not self.validation:
            return f"{read}, so its accuracy is optimistic."
        if self.cells[self.choice].value < max(cell.value for cell in self.cells.values()):
            return f"{read}, and validation chooses another."
        return None


class _SweepPoint(NamedTuple):
    """A result, seen as one value of one of its parameters."""

    record: Accuracy
    method: str
    parameter: str
    value: float
    context: str
    code: str | None


def find_sweeps(results: Results, records: Sequence[Accuracy]) -> Iterator[ParameterSweep]:
    def line(point: _SweepPoint) -> Hashable:
        record = point.record
        where = (results.family(record), results.question(record), record.base)
        return point.method, point.parameter, point.context, point.code, where

    points = [point for record in records for point in _points(record, results)]
    for same_line in grouped(points, line).values():
        for version in _versions(same_line, results):
            by_value = grouped(version, lambda point: point.value)
            if len(by_value) > 1:
                cells = {v: make_cell([p.record for p in by_value[v]]) for v in sorted(by_value)}
                first = version[0]
                yield ParameterSweep(first.method, first.parameter, first.context, cells, results)


def _points(record: Accuracy, results: Results) -> Iterator[_SweepPoint]:
    """Yield a point for each number among the parameters that weren't tuned."""
    for part, method in record.methods.items():
        if method.tuned:
            continue
        for position, step in enumerate(record.ran[part]):
            for parameter, value in step.settings.items():
                if type(value) in (int, float):  # and so not True or False
                    context = _context(record, part, (position, parameter), results)
                    yield _SweepPoint(record, step.name, parameter, value, context, method.code)


def _context(record: Accuracy, part: str, swept: tuple[int, str], results: Results) -> str:
    """The whole method, less one parameter of the step at one position of one part."""
    steps = []
    for position, step in enumerate(record.ran[part]):
        others = {name: v for name, v in step.settings.items() if (position, name) != swept}
        steps.append(call_text(step.name, others))
    texts = {other: results.marked(record, other) for other in record.methods}
    mark = TRANSDUCTIVE_MARK if part in record.caveats.transductive_parts else ""
    texts[part] = "+".join(steps) + mark
    return " / ".join(texts.values())


def _versions(points: list[_SweepPoint], results: Results) -> list[list[_SweepPoint]]:
    """Where one file's points read other inputs, or disagree at a value, they are several lines."""
    files = grouped(points, lambda point: results.features(point.record)).values()
    if any(len({_inputs(point) for point in file} - {()}) > 1 for file in files):
        return list(grouped(points, _inputs).values())
    for file in files:
        outcomes = {(point.value, point.record.outcome) for point in file}
        if len(outcomes) > len({point.value for point in file}):
            return list(grouped(points, lambda p: results.origins[p.record].folder).values())
    return [points]


def _inputs(point: _SweepPoint) -> tuple[tuple[str, str | None], ...]:
    """The known fingerprints of what a result read."""
    inputs = sorted(point.record.identity.inputs.items())
    return tuple((role, read.fingerprint) for role, read in inputs if read.fingerprint != UNKNOWN)
