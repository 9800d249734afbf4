"""The one parser of methods' spellings, for flags, recipes and Python. Nothing is evaluated.

    list     = item, item, …
    item     = [LABEL=] [chain/] chain      only a classifier has a normalization before a slash
    chain    = call+call+…                  only normalizations are chained
    call     = NAME[(KEY=VALUE, …)]  or  FILE.py:function[(KEY=VALUE, …)]

A file's path may hold a slash or a plus sign, so which files exist can decide how a text is read.
"""

import ast
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...common.errors import InputError, listed
from ...common.usercode import is_function_name
from .auto import Auto
from .base import Method, Registry
from .classifiers import CLASSIFIERS
from .norms import NORMS
from .spelling import ParameterPlace, Spelling, distinct
from .user_functions import UserClassifier, UserFunction, UserNorm

Function = Callable[..., Any]
Spelled = str | Function | Iterable[str | Function] | Mapping[str, str | Function]
Methods = Registry[type[Method]]

MOST_COMBINATIONS = 10_000
_MOST_CHARACTERS = 20_000
_BUILT_IN_CALL = re.compile(r"\s*(?P<name>[\w-]+)\s*(?P<arguments>\(.*\))?\s*", re.S)
_USER_CALL = re.compile(r"\s*(?P<name>.*?\.py:\w+)\s*(?P<arguments>\(.*\))?\s*", re.S)


def parse_norms(value: Spelled | None) -> list[Spelling] | None:
    return None if value is None else choices(value, NORMS, UserNorm)


def parse_norm(text: str) -> Spelling:
    """The one normalization that `text` spells."""
    [norm] = choices([text], NORMS, UserNorm)
    return norm


def parse_classifiers(value: Spelled) -> list[Spelling]:
    return choices(value, CLASSIFIERS, UserClassifier)


def choices(
    value: Spelled, registry: Methods, wrapper: type[UserFunction] | None = None
) -> list[Spelling]:
    """Each of the registry's methods that `value` spells.

    A mapping's keys are the names to print. The user's own functions are taken only if there is a
    `wrapper` to make methods of them.
    """
    spellings = []
    for label, item in _labelled_items(value):
        if callable(item) and wrapper:
            spelling = Spelling((wrapper.wrap(item),), label)
        else:
            spelling = _parse_item(str(item).strip(), label, registry, wrapper)
        if spelling.has_user_code and not spelling.label and spelling.methods[0].name in registry:
            spelling = replace(spelling, label=f"own:{spelling.name}")  # lest it pass for ours
        spellings.append(spelling)
    if not spellings:
        raise InputError(f"No {registry.what} was given. Choose from: {', '.join(registry)}.")
    return distinct(spellings, registry.what, lambda spelling: (spelling.methods, spelling.lists))


def split(text: str, mark: str) -> list[str]:
    """`text.split(mark)`, but not within brackets."""
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"A spelling has over {_MOST_CHARACTERS:,} characters. Shorten it.")
    parts = [""]
    depth = 0
    open_quote = None
    for character in text:
        if open_quote:
            if character == open_quote:
                open_quote = None
        elif character in "'\"" and depth > 0:  # outside brackets, it is a label's apostrophe
            open_quote = character
        elif character in "([{":
            depth += 1
        elif character in ")]}" and depth > 0:
            depth -= 1
        if character == mark and depth == 0:
            parts.append("")
        else:
            parts[-1] += character
    return parts


def _labelled_items(value: Spelled) -> list[tuple[str | None, Any]]:
    if isinstance(value, Mapping):
        return [(None if key is None else str(key), item) for key, item in value.items()]
    if isinstance(value, str):
        return [(None, item) for item in split(value, ",") if item.strip()]
    return [(None, item) for item in (value if isinstance(value, Iterable) else [value])]


def _parse_item(
    text: str, label: str | None, registry: Methods, wrapper: type[UserFunction] | None
) -> Spelling:
    before_sign, *after_sign = split(text, "=")
    if label is None and after_sign and "/" not in before_sign:
        label = before_sign.strip() or None
        text = "=".join(after_sign)
    norm = None
    if registry is CLASSIFIERS:
        norm, text = _split_off_norm(text)
    return replace(_parse_chain(text, registry, wrapper), label=label, norm=norm)


def _split_off_norm(text: str) -> tuple[Spelling | None, str]:
    """The normalization of `NORM/CLASSIFIER`, if there is one, and the classifier's text."""
    parts = split(text, "/")
    count = _count_parts_of_norm(parts)
    if count == 0:
        return None, text
    norms = choices("/".join(parts[:count]), NORMS, UserNorm)
    classifier = "/".join(parts[count:])
    if len(norms) > 1:
        raise InputError(f"Give one normalization before /{classifier}.")
    return norms[0], classifier


def _count_parts_of_norm(parts: list[str]) -> int:
    """How many of the parts between slashes are the normalization's, as a slash may be a path's."""
    if not is_function_name(parts[-1]):
        return len(parts) - 1
    if _names_a_file("/".join(parts)):
        return 0
    for count, part in enumerate(parts[:-1], 1):
        ends_a_norm = _is_built_in(split(part, "+")[-1], NORMS) or is_function_name(part)
        if ends_a_norm and _names_a_file("/".join(parts[count:])):
            return count
    return 0


def _is_built_in(text: str, registry: Methods) -> bool:
    call = _BUILT_IN_CALL.fullmatch(text)
    return call is not None and call["name"].lower() in (*registry, *registry.aliases)


def _names_a_file(text: str) -> bool:
    """Whether the text is `FILE.py:function`, and that file exists."""
    path = text.strip().rpartition(".py:")[0] + ".py"
    return _USER_CALL.fullmatch(text) is not None and os.path.isfile(path)


def _parse_chain(text: str, registry: Methods, wrapper: type[UserFunction] | None) -> Spelling:
    methods = []
    given: set[ParameterPlace] = set()
    lists: dict[ParameterPlace, list[Any]] = {}
    for position, call in enumerate(_calls(text, registry)):
        method, arguments = _parse_call(call, text, registry, wrapper)
        for key, value in arguments.items():
            values = _checked_values(method, key, value)
            method = method.using({key: values[0]})
            given.add((position, key))
            if isinstance(value, list):
                lists[position, key] = values
        methods.append(method)

    can_be_chained = registry is NORMS and not any(isinstance(m, Auto) for m in methods)
    if len(methods) > 1 and not can_be_chained:
        raise InputError(f"In {text}, + can join only named normalizations. Use commas.")
    count = math.prod(len(values) for values in lists.values())
    if count > MOST_COMBINATIONS:
        raise InputError(f"{text} has {count:,} combinations. Give at most {MOST_COMBINATIONS:,}.")
    with_lists = frozenset(position for position, _ in lists)
    return Spelling(tuple(methods), given=frozenset(given), lists=lists, listed=with_lists)


def _calls(text: str, registry: Methods) -> Iterator[str]:
    """Split a chain at each plus sign that isn't part of a path."""
    pieces = [text] if _names_a_file(text) else split(text, "+")
    while pieces:
        piece = pieces.pop(0)
        if not _is_built_in(piece, registry):
            while not is_function_name(piece) and any(map(is_function_name, pieces)):
                piece += "+" + pieces.pop(0)
        yield piece


def _parse_call(
    call: str, chain: str, registry: Methods, wrapper: type[UserFunction] | None
) -> tuple[Method, dict[str, Any]]:
    """One method of a chain, with its defaults, and the arguments that were written for it."""
    method: Method
    if match := _BUILT_IN_CALL.fullmatch(call):
        method = registry.find(match["name"])()
    elif wrapper and is_function_name(call):
        match = _USER_CALL.fullmatch(call)
        # Where the text doesn't match, loading it is what explains best what is wrong.
        method = wrapper.wrap(match["name"] if match else call.strip())
    if not match:
        raise InputError(
            f"Can't read the {registry.what} '{chain}'. Write NAME or NAME(KEY=VALUE), with every "
            f"bracket closed. Choose from: {listed(registry, 30)}."
        )
    return method, _parse_arguments(match["arguments"], method) if match["arguments"] else {}


def _parse_arguments(text: str, method: Method) -> dict[str, Any]:
    """Read `(KEY=VALUE, …)` with Python's parser. A built-in method's keys may be in any case."""
    valid = method.parameters()
    try:
        call = ast.parse(f"f{text}", mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name) or call.args:
            raise ValueError("it isn't one call with keywords")
        arguments = {}
        for keyword in call.keywords:
            key = str(keyword.arg)
            arguments[key.lower() if key.lower() in valid else key] = _literal(keyword.value)
        if len(arguments) < len(call.keywords):
            raise ValueError("a key is repeated")
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        names = f" Its parameters are: {listed(valid)}." if valid else ""
        raise InputError(
            f"Can't read {method.name}{text}. Give each parameter once, as KEY=VALUE or "
            f"KEY=[VALUE,VALUE], with plain numbers, True, False or quoted text.{names}"
        ) from None
    return arguments


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.List):
        return [_literal(item) for item in node.elts]
    if isinstance(node, ast.Name) and node.id.lower() in ("true", "false"):  # as TOML has them
        return node.id.lower() == "true"
    return ast.literal_eval(node)


def _checked_values(method: Method, key: str, value: Any) -> list[Any]:
    """The distinct values of one argument, each in its parameter's range and of its type."""
    if value == []:
        raise InputError(f"{method.name}'s list of {key} is empty. Give some values.")
    values = value if isinstance(value, list) else [value]
    checked = [method.using({key: item}).settings[key] for item in values]
    return list({repr(item): item for item in checked}.values())  # they needn't be hashable
