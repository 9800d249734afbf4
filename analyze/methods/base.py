"""A method is a frozen value with declared parameters, and a registry names it for people."""

import importlib
import inspect
import math
import numbers
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Flag, auto
from functools import cache
from importlib.util import resolve_name
from typing import Any, ClassVar, Self, TypeVar, cast

from ...common.errors import InputError, choose

T = TypeVar("T")

_NAMES: dict[str, str] = {}  # module:attribute → its name in a registry


class Registry(Mapping[str, T]):
    """Names for the `file:attribute` entries of a package. A file is imported on first use."""

    def __init__(
        self,
        what: str,
        package: str,
        entries: Mapping[str, str],
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self.what, self.aliases = what, dict(aliases or {})
        self._homes = {
            name: resolve_name(home if home[0] == "." else f".{home}", package)
            for name, home in entries.items()
        }
        _NAMES.update({home: name for name, home in self._homes.items()})

    def __getitem__(self, name: str) -> T:
        module, _, attribute = self._homes[name].partition(":")
        return getattr(importlib.import_module(module), attribute)

    def __contains__(self, name: object) -> bool:
        return name in self._homes

    def __iter__(self) -> Iterator[str]:
        return iter(self._homes)

    def __len__(self) -> int:
        return len(self._homes)

    def find(self, name: str) -> T:
        """By a name as people type it. A wrong one is an error that lists the valid ones."""
        return self[choose(self.what, name, self, self.aliases)]


class Needs(Flag):
    """What a method reads beside the split that it is applied to."""

    NOTHING = 0
    MEAN = auto()  # of the training features
    ROWS = auto()  # the training features themselves
    LABELS = auto()  # and their classes
    HEAD = auto()  # a meta-trained model's


@dataclass(frozen=True)
class Parameter:
    default: Any
    above: float | None
    least: float | None
    most: float | None
    grid: tuple[Any, ...]
    unset: str
    type: Any = float

    def checked(self, what: str, value: Any) -> Any:
        if value is None and self.default is None:
            return None
        if self.type is bool:
            if isinstance(value, bool):
                return value
        elif isinstance(value, numbers.Real) and not isinstance(value, bool):
            number = float(value) if -1e300 < cast(float, value) < 1e300 else math.nan
            if (
                (number.is_integer() if self.type is int else math.isfinite(number))
                and (self.above is None or number > self.above)
                and (self.least is None or number >= self.least)
                and (self.most is None or number <= self.most)
            ):
                return self.type(value)
        raise InputError(f"{what} is {value!r}. Give {self.range}.")

    @property
    def range(self) -> str:
        limits = {"above": self.above, "of at least": self.least, "of at most": self.most}
        said = " and ".join(f"{k} {v:g}" for k, v in limits.items() if v is not None)
        said = said.replace("and of ", "and ")
        kind = {bool: "True or False", int: "a whole number", float: "a number"}[self.type]
        return f"{kind} {said}".strip()


def parameter(
    default: Any,
    *,
    above: float | None = None,
    least: float | None = None,
    most: float | None = None,
    grid: tuple[Any, ...] = (),
    unset: str = "",
) -> Any:
    """Declare a field, annotated float, int or bool, as a parameter. `grid` is what --tune tries.

    A default of None is settled later, and `unset` says how, as in "by shots".
    """
    declared = Parameter(default, above, least, most, grid, unset)
    return field(default=default, metadata={"parameter": declared})


def learned() -> Any:
    """Declare a field that `fit` fills in. It is no part of the method's identity."""
    return field(default=None, compare=False, repr=False)


def literal(value: Any) -> str:
    """A value as it is spelled: 5 for 5.0, and no spaces."""
    if isinstance(value, list):
        return f"[{','.join(map(literal, value))}]"
    return repr(value).removesuffix(".0") if isinstance(value, float) else repr(value)


def call_text(name: str, settings: Mapping[str, Any]) -> str:
    arguments = ",".join(f"{key}={literal(value)}" for key, value in settings.items())
    return f"{name}({arguments})" if arguments else name


@cache
def _parameters(kind: type) -> dict[str, Parameter]:
    found = {}
    for item in fields(kind):
        if declared := item.metadata.get("parameter"):
            plain = (*typing.get_args(item.type), item.type)[0]  # float, from `float | None`
            found[item.name] = replace(declared, type=plain)
    return found


@dataclass(frozen=True)
class Method:
    """The first line of a subclass's docstring is what `hubless list` says of it."""

    citation: ClassVar[str] = ""
    needs: ClassVar[Needs] = Needs.NOTHING
    transductive: ClassVar[bool] = False  # an answer depends on the other queries
    # Groups of parameters to tune one after another. By default, the whole grid is one group.
    stages: ClassVar[tuple[tuple[str, ...], ...]] = ()

    def __post_init__(self) -> None:
        for key, declared in self.parameters().items():
            value = declared.checked(f"{self.name}'s {key}", getattr(self, key))
            object.__setattr__(self, key, value)

    @classmethod
    def parameters(cls) -> dict[str, Parameter]:
        return _parameters(cast(Any, cls))

    @classmethod
    def summary(cls) -> str:
        return (inspect.getdoc(cls) or "").partition("\n")[0]

    @property
    def name(self) -> str:
        kind = type(self)
        return _NAMES.get(f"{kind.__module__}:{kind.__name__}", kind.__name__.lower())

    @property
    def call(self) -> str:
        """What to type for it."""
        return self.name

    @property
    def settings(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in self.parameters()}

    @property
    def changed(self) -> dict[str, Any]:
        """The settings that differ from the defaults."""
        declared = self.parameters()
        return {k: v for k, v in self.settings.items() if v != declared[k].default}

    @property
    def code(self) -> str | None:
        """The fingerprint of the user's own code. A built-in method has none."""
        return None

    def using(self, settings: Mapping[str, Any]) -> Self:
        self._check_names(settings, list(self.parameters()))
        return replace(self, **settings)

    def _check_names(self, given: Mapping[str, Any], valid: list[str]) -> None:
        if wrong := [key for key in given if key not in valid]:
            mend = f"Choose from: {', '.join(valid)}." if valid else "It takes none."
            raise InputError(f"{self.name} has no parameter '{wrong[0]}'. {mend}")

    def __str__(self) -> str:
        """Its spelling, with every parameter that is settled."""
        return call_text(self.name, {k: v for k, v in self.settings.items() if v is not None})
