"""A command's flags, made from the declaration of its options."""

import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any

import typer

from ...common.options import REQUIRED, Option, Options

_METAVARS = {"int": "N", "float": "NUMBER", "path": "PATH"}


def with_flags(
    kind: type[Options], required: Collection[str] = ()
) -> Callable[[Callable[[Any], None]], Callable[..., None]]:
    """Turn `function(options)` into a function that typer reads a flag from for each option.

    Values arrive as text, and the options convert and check them as they do a Python caller's.
    `required` names options that only a Python caller may leave out.
    """
    declared = kind.declared()

    def decorate(function: Callable[[Any], None]) -> Callable[..., None]:
        def command(**flags: Any) -> None:
            given = {
                name: ",".join(value) if declared[name].comma_list else value
                for name, value in flags.items()
                if value not in (None, False, [])
            }
            function(kind.checked(**given))

        parameters = [
            _parameter(option, option.default is REQUIRED or option.name in required)
            for option in declared.values()
        ]
        vars(command)["__signature__"] = inspect.Signature(parameters)
        return command

    return decorate


def _parameter(option: Option, required: bool) -> inspect.Parameter:
    value: Any = list[str] if option.comma_list or option.repeated else str
    default: Any = inspect.Parameter.empty if required else None
    if option.annotation is bool:
        value, default, flag = bool, False, typer.Option(option.flag, help=option.help)
    elif option.argument:
        flag = typer.Argument(metavar=option.metavar or None, help=option.help)
    else:
        flag = typer.Option(option.flag, metavar=_metavar(option), help=_help(option))
    kind = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(option.name, kind, default=default, annotation=Annotated[value, flag])


def _metavar(option: Option) -> str:
    if option.metavar:
        return option.metavar
    if option.comma_list:
        return "LIST"
    words = option.type_in_words
    if words.startswith("'"):  # a choice among a few words
        return words.replace("'", "").replace(" or ", "|")
    return _METAVARS.get(words, "NAME")


def _help(option: Option) -> str:
    if option.default is None or option.default is REQUIRED:
        return option.help
    values = option.default if isinstance(option.default, tuple) else [option.default]
    if not values:
        return option.help
    return f"{option.help} [default: {','.join(map(str, values))}]"
