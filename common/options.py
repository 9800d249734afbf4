"""What a command was asked, declared once and validated once.

A subclass of `Options` declares each option's name, type, default, range and help. The keywords of
the public function, its `help()`, the command's flags and a recipe's keys are all made from that.
A module that declares options imports nothing heavy, so that `--help` is instant.
"""

import functools
import inspect
import os
import textwrap
import typing
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, Self, TypeVar, cast

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    field_validator,
)

from .errors import InputError

T = TypeVar("T")
Result = TypeVar("Result", covariant=True)

REQUIRED: Any = ...  # the default of an option that must be given
# For pydantic's errors whose own words speak of parsing.
_PLAIN_RULES = {
    "int_parsing": "Give a whole number",
    "int_from_float": "Give a whole number",
    "float_parsing": "Give a number",
}


@dataclass(frozen=True)
class Option:
    """One option, as the command line and the help describe it."""

    default: Any
    help: str
    takes: str = ""  # its type in words, where the annotation isn't readable
    metavar: str = ""  # what stands for its value in `--help`
    argument: bool = False  # on the command line it has no flag
    comma_list: bool = False  # `--flag a --flag b` means `--flag a,b`
    repeated: bool = False  # on the command line it may be given several times, and becomes a list
    name: str = ""
    annotation: Any = None

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def type_in_words(self) -> str:
        return self.takes or _type_in_words(self.annotation)


def option(default: Any, help: str, **details: Any) -> Any:
    """Declare an option. `details` are fields of `Option`, or pydantic's limits such as `ge=1`."""
    shown = {key: details.pop(key) for key in list(details) if key in Option.__annotations__}
    field = Field(default, description=help, **details)
    field.metadata.append(Option(default, help, **shown))
    return field


class Options(BaseModel):
    """The base of each command's options."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        arbitrary_types_allowed=True,
        validate_default=True,
        defer_build=True,
    )

    _given: dict[str, Any] = PrivateAttr(default_factory=dict)

    @field_validator("*", mode="wrap")
    @classmethod
    def _with_home_folder(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        """Expand `~` in every path, as a shell would have. Code keeps its name as it was given."""
        if isinstance(value, str) and value.startswith(("~/", "~\\")) and ".py:" not in value:
            value = os.path.expanduser(value)
        return _expanded(validate(_expanded(value)))

    def __eq__(self, other: object) -> bool:
        """Options are equal if they mean the same, however they were given."""
        return type(other) is type(self) and vars(other) == vars(self)

    @property
    def given(self) -> dict[str, Any]:
        """The values as `checked` got them, before any was converted."""
        return self._given

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Validate the values. A wrong one raises an `InputError` that names it."""
        try:
            options = cls(**values)
        except ValidationError as error:
            raise _input_error(error, values) from None
        options._given = values
        return options

    @classmethod
    def declared(cls) -> dict[str, Option]:
        """Every option by its name: the class's own first, and then those that it shares."""
        names = [name for base in cls.__mro__ for name in inspect.get_annotations(base)]
        found = {}
        for name in names:
            if field := cls.model_fields.get(name):
                [declared] = [item for item in field.metadata if isinstance(item, Option)]
                found[name] = replace(declared, name=name, annotation=field.annotation)
        return found


def _expanded(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], Path):
        return [_expanded(item) for item in value]
    return Path(os.path.expanduser(value)) if isinstance(value, Path) else value


def _input_error(error: ValidationError, values: dict[str, Any]) -> InputError:
    first = error.errors()[0]
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):  # one of our validators has worded it
        return cause
    name = str(first["loc"][0])
    if name not in values:
        return InputError(f"{name} is missing. Give it a value.")
    message = _PLAIN_RULES.get(first["type"]) or str(cause or first["msg"])
    rule = message.replace("Input should", "It should").rstrip(".")
    return InputError(f"{name} is {textwrap.shorten(repr(first['input']), 80)}. {rule}.")


def as_list(value: Any) -> list[Any]:
    """The items of one value, of a list, or of a text such as `1,5`."""
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return list(value) if isinstance(value, Iterable) else [value]


def _distinct(values: list[T]) -> list[T]:
    if not values:
        raise ValueError("Give at least one value")
    return list(dict.fromkeys(values))


def _not_a_bool(value: Any) -> Any:
    if isinstance(value, bool):  # pydantic would read True as 1
        raise ValueError("Give a whole number")
    return value


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


AnyCase = Annotated[T, BeforeValidator(_lower_case)]
Several = Annotated[list[T], BeforeValidator(as_list), AfterValidator(_distinct)]
Count = Annotated[int, Field(ge=1, le=1_000_000), BeforeValidator(_not_a_bool)]
Seed = Annotated[int, Field(ge=0, lt=2**63)]
Device = AnyCase[Literal["auto", "cpu", "cuda"]]


def _type_in_words(annotation: Any) -> str:
    origin, parts = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return _type_in_words(parts[0])
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin is list:
        return f"{_type_in_words(parts[0])}, or a list of them"
    if parts:
        return " or ".join(_type_in_words(part) for part in parts if part is not type(None))
    return "path" if annotation is Path else str(annotation.__name__)


class PublicFunction(Protocol[Result]):
    """A function whose keywords are the options of a command."""

    run: Callable[..., Any]  # the same function, for options that have been validated

    def __call__(self, *arguments: Any, **keywords: Any) -> Result: ...


def takes(
    kind: type[Options], positional: Sequence[str] = ()
) -> Callable[[Callable[..., T]], PublicFunction[T]]:
    """Turn `function(options)` into a function with a documented keyword for each option."""
    declared = kind.declared()
    ordered = [declared[name] for name in dict.fromkeys([*positional, *declared])]
    signature = inspect.Signature([_parameter(o, o.name in positional) for o in ordered])

    def decorate(function: Callable[..., T]) -> PublicFunction[T]:
        @functools.wraps(function)
        def public(*arguments: Any, **keywords: Any) -> T:
            return function(kind.checked(**signature.bind(*arguments, **keywords).arguments))

        public.__doc__ = _with_parameters(inspect.getdoc(function) or "", ordered)
        vars(public).update(__signature__=signature, run=function)
        return cast(PublicFunction[T], public)

    return decorate


def _parameter(declared: Option, positional: bool) -> inspect.Parameter:
    Parameter = inspect.Parameter
    kind = Parameter.POSITIONAL_OR_KEYWORD if positional else Parameter.KEYWORD_ONLY
    default = Parameter.empty if declared.default is REQUIRED else declared.default
    return Parameter(declared.name, kind, default=default)


def _with_parameters(docstring: str, options: Iterable[Option]) -> str:
    """Insert a numpydoc section `Parameters`, before `Returns` if there is one."""
    lines = ["Parameters", "----------"]
    for declared in options:
        heading = f"{declared.name} : {declared.type_in_words}"
        if declared.default is None:
            heading += ", optional"
        elif declared.default is not REQUIRED:
            heading += f", default {declared.default!r}"
        lines += [heading, textwrap.indent(textwrap.fill(declared.help, 92), "    ")]
    introduction, returns, rest = docstring.partition("\n\nReturns\n")
    return "\n".join([introduction, "", *lines]) + returns + rest
