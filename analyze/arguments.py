"""Arguments as Python callers and the command line give them: one value, a list or `a,b`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..data.errors import InputError, choose
from ..data.usercode import is_function_name, load_function


def as_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def whole_number(name: str, value: Any, least: int = 1, most: int = 1_000_000) -> int:
    number = int(value) if isinstance(value, str) and value.isdecimal() else value
    if not isinstance(number, int | np.integer) or not least <= number <= most:
        raise InputError(f"{name} is {value}. Give a whole number from {least:,} to {most:,}.")
    return int(number)


def whole_numbers(name: str, values: Any, least: int = 1, most: int = 1_000_000) -> list[int]:
    numbers = [whole_number(name, value, least, most) for value in as_list(values) or ["empty"]]
    return list(dict.fromkeys(numbers))


def seed_number(value: Any) -> int:
    return whole_number("seed", value, 0, 2**63 - 1)


@dataclass(frozen=True)
class Choice:
    """A built-in normalization or classifier, or the user's own."""

    name: str  # as printed
    kind: str | None  # the built-in's name
    own: Callable[..., Any] | str | None = None  # a function, or FILE.py:function

    def function(self) -> Callable[..., Any]:
        assert self.own is not None
        return load_function(self.own) if isinstance(self.own, str) else self.own


def choices(
    what: str, value: Any, valid: Iterable[str], aliases: Mapping[str, str] | None = None
) -> list[Choice]:
    """A mapping, or `NAME=CHOICE` in text, gives the printed names."""
    pairs = (
        list(value.items()) if isinstance(value, Mapping) else [(None, v) for v in as_list(value)]
    )
    found: dict[str, Choice] = {}
    for name, item in pairs:
        if name is None and isinstance(item, str) and "=" in item.partition("/")[0]:
            name, _, item = item.partition("=")
        if callable(item):
            choice = Choice(name or getattr(item, "__name__", type(item).__name__), None, item)
        elif is_function_name(str(item)):
            choice = Choice(name or item.rpartition(":")[2], None, item)
            choice.function()  # a wrong file or name is refused before any work
        else:
            kind = choose(what, str(item), valid, aliases)
            choice = Choice(name or kind, kind)
        if choice.own and not name and choice.name in valid:
            choice = Choice(f"own:{choice.name}", None, choice.own)  # never pass for the built-in
        if found.setdefault(choice.name, choice) != choice:
            raise InputError(f"Two {what}s are called {choice.name}. Name them, as NAME=CHOICE.")
    if not found:
        raise InputError(f"No {what} was given. Choose from: {', '.join(valid)}.")
    return list(found.values())


def call_own(name: str, function: Callable[..., Any], *arrays: Any, **more: Any) -> np.ndarray:
    try:
        with np.errstate(all="ignore"):  # the caller refuses what isn't finite
            return np.asarray(function(*arrays, **more), np.float64)
    except Exception as error:
        raise InputError(f"Your function {name} failed: {error!r}. Mend it.") from error
