"""What one spelling asks for: methods in order, perhaps with lists of values, under a name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from ...common.errors import InputError
from .base import Method, call_text

Settings = Mapping[tuple[int, str], Any]  # (a method's position, its parameter) → a value


@dataclass(frozen=True)
class Spelling:
    methods: tuple[Method, ...]
    label: str | None = None  # the name to print, if the user gave one
    given: frozenset[tuple[int, str]] = frozenset()  # the parameters that were spelled out
    lists: Settings = field(default_factory=dict)
    listed: frozenset[int] = frozenset()  # the methods that had lists, which replace their grids
    norm: "Spelling | None" = None  # of a classifier that was spelled NORM/CLASSIFIER

    @property
    def name(self) -> str:
        """As printed: with the parameters that differ from the defaults."""
        shown = [method.changed for method in self.methods]
        return self.label or self._text(shown)

    @property
    def definition(self) -> str:
        """What the name stands for, with every parameter that is settled."""
        return self._text(
            [{k: v for k, v in m.settings.items() if v is not None} for m in self.methods]
        )

    @property
    def spelling(self) -> str:
        """With the parameters that were given or can be tuned, even at their defaults."""
        shown = [
            {
                key: value
                for key, value in method.settings.items()
                if key in method.changed
                or (i, key) in self.given
                or (method.parameters()[key].grid and value is not None)
            }
            for i, method in enumerate(self.methods)
        ]
        return "+".join(call_text(m.call, own) for m, own in zip(self.methods, shown, strict=True))

    @property
    def kind(self) -> str | None:
        """The built-in methods' names alone, or None if any is the user's own."""
        return None if self.has_user_code else "+".join(method.name for method in self.methods)

    @property
    def has_user_code(self) -> bool:
        return any(method.code for method in self.methods)

    def setting(self, key: str) -> Any:
        """The value of a built-in method's parameter of that name, if there is one."""
        return next((m.settings[key] for m in self.methods if key in m.parameters()), None)

    def _text(self, settings: Sequence[Mapping[str, Any]]) -> str:
        return "+".join(
            call_text(m.name, {**own, **{k: v for (j, k), v in self.lists.items() if j == i}})
            for i, (m, own) in enumerate(zip(self.methods, settings, strict=True))
        )

    def using(self, settings: Settings) -> "Spelling":
        methods = tuple(
            method.using({key: value for (j, key), value in settings.items() if j == i})
            for i, method in enumerate(self.methods)
        )
        lists = {place: values for place, values in self.lists.items() if place not in settings}
        return replace(self, methods=methods, lists=lists)

    def sweep(self) -> list["Spelling"]:
        """One choice for each combination of its lists' values."""
        found = []
        for settings in combinations(self.lists):
            values = {key: value for (_, key), value in settings.items()}
            found.append(
                replace(self.using(settings), label=self.label and call_text(self.label, values))
            )
        return found

    def grids(self) -> list[Settings]:
        """For each method without a list, its own grid of what wasn't given, stage by stage."""
        found = []
        for i, method in enumerate(self.methods):
            if i in self.listed:
                continue
            free = {
                key: list(declared.grid)
                for key, declared in method.parameters().items()
                if declared.grid and (i, key) not in self.given
            }
            for stage in method.stages or [tuple(free)]:
                found.append({(i, key): free[key] for key in stage if key in free})
        return [grid for grid in found if grid]


def combinations(lists: Mapping[Any, Sequence[Any]]) -> list[dict[Any, Any]]:
    return [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]


def distinct(
    choices: Iterable[Spelling], what: str, meaning: Callable[[Spelling], object]
) -> list[Spelling]:
    """Without repeats. Two that would print alike and differ in their `meaning` are refused."""
    found: list[Spelling] = []
    for choice in choices:
        twins = [c for c in found if (c.name, c.norm) == (choice.name, choice.norm)]
        if any(meaning(twin) != meaning(choice) for twin in twins):
            raise InputError(f"Two {what}s are called {choice.name}. Name them, as NAME=CHOICE.")
        found += [choice] * (choice not in twins)
    return found


def swept(choices: Iterable[Spelling], what: str) -> list[Spelling]:
    """The rows of their sweeps, each once."""
    rows = distinct((row for c in choices for row in c.sweep()), what, lambda row: row.methods)
    return list({(row.name, row.norm and row.norm.name): row for row in rows}.values())
