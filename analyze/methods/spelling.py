"""Methods as the user wrote them: in order, under a name, with lists and open parameters."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

from ...common.errors import InputError
from .auto import Auto
from .base import Method, call_text

ParameterPlace = tuple[int, str]  # a method's position in the spelling, and its parameter's name
Settings = Mapping[ParameterPlace, Any]


@dataclass(frozen=True)
class Spelling:
    """One item of --norm, --classifier or --reduce, such as `Ours=power(beta=[0.5,1])+cl2n`."""

    methods: tuple[Method, ...]  # a parameter with a list has the list's first value
    label: str | None = None  # the name to print, if the user gave one
    given: frozenset[ParameterPlace] = frozenset()  # the parameters that were spelled out
    lists: Settings = field(default_factory=dict)  # the lists of values that are still open
    listed: frozenset[int] = frozenset()  # the methods that had lists, which replace their grids
    norm: "Spelling | None" = None  # of a classifier that was spelled NORM/CLASSIFIER

    @property
    def name(self) -> str:
        """What is printed: the label, or the methods with the parameters that were changed."""
        return self.label or self._text([method.changed for method in self.methods])

    @cached_property
    def definition(self) -> str:
        """What the name stands for, with every parameter that has a value."""
        settings = [
            {key: value for key, value in method.settings.items() if value is not None}
            for method in self.methods
        ]
        return self._text(settings)

    @property
    def spelling(self) -> str:
        """What to type for it. It spells out all that was given or can be tuned, even defaults."""
        calls = []
        for position, method in enumerate(self.methods):
            shown = {
                key: value
                for key, value in method.settings.items()
                if key in method.changed
                or (position, key) in self.given
                or (method.parameters()[key].grid and value is not None)
            }
            calls.append(call_text(method.call, shown))
        return "+".join(calls)

    @property
    def kind(self) -> str | None:
        """The built-in methods' names alone, or None if any is the user's own."""
        return None if self.has_user_code else "+".join(method.name for method in self.methods)

    @property
    def has_user_code(self) -> bool:
        return any(method.code for method in self.methods)

    @property
    def auto(self) -> Auto | None:
        """The method `auto`, if that is what it spells."""
        first = self.methods[0]
        return first if isinstance(first, Auto) else None

    def using(self, settings: Settings) -> "Spelling":
        """The same with these values, which take the place of their parameters' lists."""
        methods = tuple(
            method.using(_of_method(settings, position))
            for position, method in enumerate(self.methods)
        )
        lists = {place: values for place, values in self.lists.items() if place not in settings}
        return replace(self, methods=methods, lists=lists)

    def sweep(self) -> list["Spelling"]:
        """A spelling for each combination of its lists' values, which a label then shows."""
        found = []
        for settings in combinations(self.lists):
            values = {key: value for (_, key), value in settings.items()}
            label = call_text(self.label, values) if self.label else None
            found.append(replace(self.using(settings), label=label))
        return found

    def grids(self) -> list[Settings]:
        """What --tune tries, stage by stage: the methods' own values of what wasn't given."""
        grids: list[Settings] = []
        for position, method in enumerate(self.methods):
            if position in self.listed:
                continue
            free = {
                key: list(declared.grid)
                for key, declared in method.parameters().items()
                if declared.grid and (position, key) not in self.given
            }
            for stage in method.stages or [tuple(free)]:
                if grid := {(position, key): free[key] for key in stage if key in free}:
                    grids.append(grid)
        return grids

    def _text(self, settings: Sequence[Mapping[str, Any]]) -> str:
        """The methods' names, each with its item of `settings` and its open lists."""
        return "+".join(
            call_text(method.name, {**settings[position], **_of_method(self.lists, position)})
            for position, method in enumerate(self.methods)
        )


def _of_method(settings: Settings, position: int) -> dict[str, Any]:
    return {key: value for (owner, key), value in settings.items() if owner == position}


def combinations(lists: Mapping[Any, Sequence[Any]]) -> list[dict[Any, Any]]:
    """Every way to take one value from each list. With no lists there is one, which is empty."""
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def distinct(
    spellings: Iterable[Spelling], what: str, meaning: Callable[[Spelling], object]
) -> list[Spelling]:
    """Drop repeats, and refuse two spellings that would print alike but differ in `meaning`."""
    found: list[Spelling] = []
    by_name: dict[str, list[Spelling]] = {}
    for spelling in spellings:
        same_name = by_name.setdefault(spelling.name, [])
        namesakes = [other for other in same_name if other.norm == spelling.norm]
        if any(meaning(other) != meaning(spelling) for other in namesakes):
            raise InputError(f"Two {what}s are called {spelling.name}. Name them, as NAME=CHOICE.")
        if spelling not in namesakes:
            same_name.append(spelling)
            found.append(spelling)
    return found


def swept(spellings: Iterable[Spelling], what: str) -> list[Spelling]:
    """The rows of their sweeps, each once."""
    rows = [row for spelling in spellings for row in spelling.sweep()]
    rows = distinct(rows, what, lambda row: row.methods)
    return list({(row.name, row.norm and row.norm.name): row for row in rows}.values())
