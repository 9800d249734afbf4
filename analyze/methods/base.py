"""A method is a frozen value with declared parameters, and a registry gives it its name."""

import importlib
import inspect
import numbers
import typing
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from enum import Flag, auto
from functools import cache, cached_property
from importlib.util import resolve_name
from typing import Annotated, Any, ClassVar, Self, TypeVar

from pydantic import BeforeValidator, Field, FiniteFloat, StrictBool, TypeAdapter, ValidationError

from ...common.errors import InputError, choose

T = TypeVar("T")

_REGISTERED_NAMES: dict[str, str] = {}  # from `module:attribute` to its name in a registry


class Registry(Mapping[str, T]):
    """The names of a package's methods. A method's file is imported when it is first used.

    An entry is `file:Class`, or `..file:Class` for a file in the package above. `what` is the
    word for one entry in messages, such as "classifier".
    """

    def __init__(
        self,
        what: str,
        package: str,
        entries: Mapping[str, str],
        aliases: Mapping[str, str] | None = None,
    ) -> None:
        self.what = what
        self.aliases = dict(aliases or {})
        self._locations: dict[str, str] = {}
        for name, entry in entries.items():
            location = resolve_name(entry if entry.startswith(".") else f".{entry}", package)
            self._locations[name] = location
            _REGISTERED_NAMES[location] = name

    def __getitem__(self, name: str) -> T:
        module, _, attribute = self._locations[name].partition(":")
        return getattr(importlib.import_module(module), attribute)

    def __contains__(self, name: object) -> bool:
        return name in self._locations

    def __iter__(self) -> Iterator[str]:
        return iter(self._locations)

    def __len__(self) -> int:
        return len(self._locations)

    def find(self, name: str) -> T:
        """Look up a name as people type it. A wrong one is an error that lists the valid ones."""
        return self[choose(self.what, name, self, self.aliases)]


class Unsuitable(InputError):
    """A method doesn't go with another, a protocol or the features. Tuning passes over it."""


class Needs(Flag):
    """What a method reads beside the split that it is applied to."""

    NOTHING = 0
    MEAN = auto()  # the mean of the training features
    ROWS = auto()  # the training features themselves
    LABELS = auto()  # the training features and their classes
    HEAD = auto()  # the head of a meta-trained model
    TEXT = auto()  # a vector for the name of each class


_NEEDS_IN_WORDS = {
    Needs.MEAN: "the training mean",
    Needs.ROWS: "training features",
    Needs.LABELS: "labelled training features",
    Needs.HEAD: "a meta-trained model",
    Needs.TEXT: "the class names' vectors",
}


@dataclass(frozen=True)
class Parameter:
    """One parameter of a method, as `parameter` declared it."""

    default: Any
    help: str
    above: float | None
    least: float | None
    most: float | None
    grid: tuple[Any, ...]
    unset: str
    type: Any = float  # or int or bool, from the field's annotation

    @property
    def annotation(self) -> Any:
        """Its type and range, for pydantic to check."""
        if self.type is bool:
            return StrictBool
        kind = int if self.type is int else FiniteFloat
        limits = Field(gt=self.above, ge=self.least, le=self.most)
        number: Any = Annotated[kind, limits, BeforeValidator(_require_a_number)]
        return number | None if self.default is None else number

    @cached_property
    def validator(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation)

    @property
    def range(self) -> str:
        """The values that it takes, in words: "a number above 0 and at most 10"."""
        if self.type is bool:
            return "True or False"
        noun = "a whole number" if self.type is int else "a number"
        limits = {"above": self.above, "at least": self.least, "at most": self.most}
        phrases = [f"{words} {limit:g}" for words, limit in limits.items() if limit is not None]
        if not phrases:
            return noun
        if self.above is None:
            noun += " of"
        return f"{noun} {' and '.join(phrases)}"


def _require_a_number(value: Any) -> Any:
    """Pydantic would read "1" and True as 1, and its strict mode would refuse 5.0 as a count."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real):
        raise ValueError("It should be a number")
    return value


def parameter(
    default: Any,
    help: str = "",
    *,
    above: float | None = None,
    least: float | None = None,
    most: float | None = None,
    grid: tuple[Any, ...] = (),
    unset: str = "",
) -> Any:
    """Declare a field of a method, annotated float, int or bool, as one of its parameters.

    `help` is one sentence, which `hubless list` shows. `above`, `least` and `most` give the range,
    and `grid` the values that --tune tries. A default of None is settled later, by `for_protocol`
    or `fit`, and `unset` says how in a few words, such as "the number of queries".
    """
    declared = Parameter(
        default=default, help=help, above=above, least=least, most=most, grid=grid, unset=unset
    )
    return field(default=default, metadata={"parameter": declared})


def reads_text(methods: Iterable["Method"]) -> bool:
    """Whether any of the methods reads the vectors of the class names."""
    return any(Needs.TEXT in method.needs for method in methods)


def learned() -> Any:
    """Declare a field that `fit` fills in. It is no part of the method's identity."""
    return field(default=None, compare=False, repr=False)


def literal(value: Any) -> str:
    """Write a value as it is spelled: 5 for 5.0, and lists without spaces."""
    if isinstance(value, list):
        return f"[{','.join(map(literal, value))}]"
    return repr(value).removesuffix(".0") if isinstance(value, float) else repr(value)


def call_text(name: str, settings: Mapping[str, Any]) -> str:
    """Write `name(key=value,…)`, or the name alone if there are no settings."""
    arguments = ",".join(f"{key}={literal(value)}" for key, value in settings.items())
    return f"{name}({arguments})" if arguments else name


@dataclass(frozen=True)
class Method:
    """A normalization, classifier, hubness reduction or training method.

    The first line of a subclass's docstring is what `hubless list` says of it.
    """

    citation: ClassVar[str] = ""
    needs: ClassVar[Needs] = Needs.NOTHING
    transductive: ClassVar[bool] = False  # whether one query's answer depends on the other queries
    # Groups of parameters to tune one after another. By default, the whole grid is one group.
    stages: ClassVar[tuple[tuple[str, ...], ...]] = ()

    def __post_init__(self) -> None:
        for key, declared in self.parameters().items():
            given = getattr(self, key)
            try:
                value = declared.validator.validate_python(given)
            except ValidationError:
                message = f"{self.name}'s {key} is {given!r}. Give {declared.range}."
                raise InputError(message) from None
            object.__setattr__(self, key, value)

    @classmethod
    @cache
    def parameters(cls) -> dict[str, Parameter]:
        """Its parameters by name, in the order of their declaration."""
        found = {}
        for item in fields(cls):
            if declared := item.metadata.get("parameter"):
                alternatives = typing.get_args(item.type) or [item.type]  # as in `float | None`
                found[item.name] = replace(declared, type=alternatives[0])
        return found

    @classmethod
    def summary(cls) -> str:
        return (inspect.getdoc(cls) or "").partition("\n")[0]

    @classmethod
    def notes(cls) -> list[str]:
        """What a user should know before choosing it, in a short sentence each."""
        notes = [f"Needs {words}." for need, words in _NEEDS_IN_WORDS.items() if need in cls.needs]
        if cls.transductive:
            notes.append("Transductive.")
        return notes

    @property
    def name(self) -> str:
        """Its name in a registry, or else that of its class in lower case."""
        kind = type(self)
        return _REGISTERED_NAMES.get(f"{kind.__module__}:{kind.__name__}", kind.__name__.lower())

    @property
    def call(self) -> str:
        """What one types to ask for it, which for a user's function includes the file."""
        return self.name

    @property
    def settings(self) -> dict[str, Any]:
        """The value of each parameter."""
        return {key: getattr(self, key) for key in self.parameters()}

    @property
    def changed(self) -> dict[str, Any]:
        """The settings that differ from the defaults."""
        declared = self.parameters()
        return {key: v for key, v in self.settings.items() if v != declared[key].default}

    @property
    def code(self) -> str | None:
        """The fingerprint of the user's own code. A built-in method has none."""
        return None

    def using(self, settings: Mapping[str, Any]) -> Self:
        """The same method with these settings, which are checked."""
        self._refuse_unknown(settings, list(self.parameters()))
        return replace(self, **settings)

    def _refuse_unknown(self, settings: Mapping[str, Any], valid: list[str]) -> None:
        for key in settings:
            if key not in valid:
                mend = f"Choose from: {', '.join(valid)}." if valid else "It takes none."
                raise InputError(f"{self.name} has no parameter '{key}'. {mend}")

    def __str__(self) -> str:
        """Its spelling, with every parameter that is settled."""
        settled = {key: value for key, value in self.settings.items() if value is not None}
        return call_text(self.name, settled)
