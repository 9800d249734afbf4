"""Sweeps: the results of one method that differ in one parameter."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from ..methods.base import call_text, literal
from ..results.identity import answer, code_of, grouped
from ..results.records import Accuracy
from .cells import Cell, make_cell, on_validation
from .results import MARK, Results

_Points = list[tuple[float, Accuracy]]  # a parameter's value, and a result at it


@dataclass(frozen=True)
class Sweep:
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
        """For a sweep on the test split: the same on validation, if that has every value."""
        found = on_validation(self.cells, self.results)
        return found if self.first.split == "test" and len(found) == len(self.cells) else {}

    @property
    def choice(self) -> float:
        cells = self.validation or self.cells
        return max(cells, key=lambda value: cells[value].value)

    @property
    def warning(self) -> str | None:
        if self.first.split != "test":
            return None
        read = f"The best {self.parameter} of {self.method} here is read off the test split"
        if not self.validation:
            return f"{read}, so its accuracy is optimistic; --tune chooses on validation."
        if self.cells[self.choice].value < max(cell.value for cell in self.cells.values()):
            return f"{read}, and validation chooses another."
        return None

    def setting(self, value: float) -> str:
        return f"{self.parameter}={literal(value)}"


def find_sweeps(results: Results, records: Sequence[Accuracy]) -> Iterator[Sweep]:
    lines: dict[tuple[str, str, str, object], _Points] = defaultdict(list)
    for record in records:
        where = (results.family(record), results.question(record), record.base)
        for part in record.parts:
            for swept, value, rest in _parameters(record, part):
                others = [
                    rest if other == part else results.label(record, other)
                    for other in record.parts
                ]
                marks = [MARK * (p in record.transductive_parts) for p in record.parts]
                context = " / ".join(map(str.__add__, others, marks))
                lines[*swept, context, (code_of(record, part), where)].append((value, record))
    for (method, parameter, context, _), points in lines.items():
        for version in _versions(points, results):
            values = grouped(sorted(version, key=lambda point: point[0]), lambda point: point[0])
            if len(values) > 1:
                cells = {value: make_cell([r for _, r in same]) for value, same in values.items()}
                yield Sweep(method, parameter, context, cells, results)


def _parameters(record: Accuracy, part: str) -> Iterator[tuple[tuple[str, str], float, str]]:
    """Each number that was set by hand: its method and name, its value, and the part without it."""
    methods = [] if part in record.tuned else record.methods.get(part, [])
    for i, (name, settings) in enumerate(methods):
        for key, value in settings.items():
            if type(value) in (int, float):
                rest = [
                    call_text(n, {k: v for k, v in own.items() if (j, k) != (i, key)})
                    for j, (n, own) in enumerate(methods)
                ]
                yield (name, key), value, "+".join(rest)


def _versions(points: _Points, results: Results) -> list[_Points]:
    """Where one file's points read other inputs, or disagree at a value, they are several lines."""
    files = grouped(points, lambda point: point[1].features).values()
    if any(len({str(r.reads) for _, r in same if r.reads}) > 1 for same in files):
        return list(grouped(points, lambda point: str(point[1].reads)).values())
    if any(len({(v, answer(r)) for v, r in same}) > len(dict(same)) for same in files):
        return list(grouped(points, lambda point: results.places[point[1]].own).values())
    return [points]
