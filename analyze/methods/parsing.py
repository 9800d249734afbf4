"""The one parser of methods' spellings, for flags, recipes and Python. Nothing is evaluated."""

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
from .spelling import Spelling, distinct
from .user_functions import UserClassifier, UserFunction, UserNorm

Function = Callable[..., Any]
Spelled = str | Function | Iterable[str | Function] | Mapping[str, str | Function]

MOST_COMBINATIONS = 10_000
_MOST_CHARACTERS = 20_000
_BUILT_IN = re.compile(r"\s*([\w-]+)\s*(\(.*\))?\s*", re.S)
_OWN = re.compile(r"\s*(.*?\.py:\w+)\s*(\(.*\))?\s*", re.S)


def parse_norms(value: Spelled | None) -> list[Spelling] | None:
    return None if value is None else choices(value, NORMS, UserNorm)


def parse_norm(text: str) -> Spelling:
    """The one normalization that `text` spells."""
    [norm] = choices([text], NORMS, UserNorm)
    return norm


def parse_classifiers(value: Spelled) -> list[Spelling]:
    return choices(value, CLASSIFIERS, UserClassifier, after=parse_norms)


def choices(
    value: Spelled,
    registry: Registry[type[Method]],
    own: type[UserFunction] | None = None,
    after: Callable[[str], list[Spelling] | None] | None = None,
) -> list[Spelling]:
    """Each method that `value` names. A mapping, or `NAME=…` in text, gives the printed names.

    `own` wraps the user's functions. `after` reads what may stand before a slash.
    """
    items: Iterable[tuple[Any, Any]]
    if isinstance(value, Mapping):
        items = value.items()
    elif isinstance(value, str):
        items = [(None, item) for item in split(value, ",") if item.strip()]
    else:
        items = [(None, item) for item in (value if isinstance(value, Iterable) else [value])]
    found = []
    for label, item in items:
        label = None if label is None else str(label)
        if callable(item) and own:
            found.append(Spelling((own.wrap(item),), label))
        else:
            found.append(_choice(str(item).strip(), label, registry, own, after))
    if not found:
        raise InputError(f"No {registry.what} was given. Choose from: {', '.join(registry)}.")
    found = [
        replace(choice, label=f"own:{choice.name}")  # never pass for the built-in
        if choice.has_user_code and not choice.label and choice.methods[0].name in registry
        else choice
        for choice in found
    ]
    return distinct(found, registry.what, lambda choice: (choice.methods, choice.lists))


def split(text: str, mark: str) -> list[str]:
    """`text.split(mark)`, but not within brackets."""
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"A spelling has over {_MOST_CHARACTERS:,} characters. Shorten it.")
    parts, depth, quote = [""], 0, ""
    for character in text:
        if quote:
            quote = "" if character == quote else quote
        elif character in "'\"" and depth:
            quote = character
        else:
            depth = max(0, depth + (character in "([{") - (character in ")]}"))
        if character == mark and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return parts


def _choice(
    text: str,
    label: str | None,
    registry: Registry[type[Method]],
    own: type[UserFunction] | None,
    after: Callable[[str], list[Spelling] | None] | None,
) -> Spelling:
    first, *rest = split(text, "=")
    if label is None and rest and "/" not in first:
        label, text = first.strip() or None, "=".join(rest)
    norm = None
    parts = split(text, "/")
    if after and (cut := _slash(parts)):
        [norm, *more], text = after("/".join(parts[:cut])) or [], "/".join(parts[cut:])
        if more:
            raise InputError(f"Give one normalization before /{text}.")
    methods, given, lists = [], set(), {}
    for position, (method, settings) in enumerate(_terms(text, registry, own)):
        for key, value in settings.items():
            given.add((position, key))
            # Each value is checked now, and takes its parameter's type.
            values = value if isinstance(value, list) else [value]
            checked = [method.using({key: v}).settings[key] for v in values]
            if not checked:
                raise InputError(f"{method.name}'s list of {key} is empty. Give some values.")
            if isinstance(value, list):
                lists[position, key] = list({repr(v): v for v in checked}.values())
            method = method.using({key: checked[0]})
        methods.append(method)
    if len(methods) > 1 and (registry is not NORMS or any(isinstance(m, Auto) for m in methods)):
        raise InputError(f"In {text}, + can join only named normalizations. Use commas.")
    if (count := math.prod(map(len, lists.values()))) > MOST_COMBINATIONS:
        raise InputError(f"{text} has {count:,} combinations. Give at most {MOST_COMBINATIONS:,}.")
    return Spelling(
        tuple(methods), label, frozenset(given), lists, frozenset(i for i, _ in lists), norm=norm
    )


def _slash(parts: list[str]) -> int:
    """How many of these parts of NORM/CLASSIFIER are the first's, as a slash may be a path's."""
    if not is_function_name(parts[-1]):
        return len(parts) - 1
    for count, part in enumerate(() if _is_own("/".join(parts)) else parts[:-1], 1):
        call = _BUILT_IN.fullmatch(split(part, "+")[-1])
        named = call and call[1].lower() in (*NORMS, *NORMS.aliases)
        if (named or is_function_name(part)) and _is_own("/".join(parts[count:])):
            return count
    return 0


def _is_own(text: str) -> bool:
    call = _OWN.fullmatch(text)
    return bool(call) and os.path.isfile(text.strip().rpartition(".py:")[0] + ".py")


def _terms(
    text: str, registry: Registry[type[Method]], own: type[UserFunction] | None
) -> Iterator[tuple[Method, dict[str, Any]]]:
    pieces = [text] if _is_own(text) else split(text, "+")
    while pieces:
        piece = pieces.pop(0)
        call = _BUILT_IN.fullmatch(piece)
        known = call and call[1].lower() in (*registry, *registry.aliases)
        while not known and not is_function_name(piece) and any(map(is_function_name, pieces)):
            piece, call = f"{piece}+{pieces.pop(0)}", None  # the + was in a path
        method: Method
        if call:
            method = registry.find(call[1])()
        elif own and is_function_name(piece):
            call = _OWN.fullmatch(piece)
            method = own.wrap(call[1] if call else piece.strip())
        if not call:
            raise InputError(
                f"Can't read the {registry.what} '{text}'. Write NAME or NAME(KEY=VALUE), with "
                f"every bracket closed. Choose from: {listed(registry, 30)}."
            )
        yield method, _arguments(call[2], method) if call[2] else {}


def _arguments(text: str, method: Method) -> dict[str, Any]:
    valid = method.parameters()
    try:
        call = ast.parse(f"f{text}", mode="eval").body
        if not isinstance(call, ast.Call) or call.args or not isinstance(call.func, ast.Name):
            raise ValueError
        found = {str(word.arg): _value(word.value) for word in call.keywords}
        found = {key.lower() if key.lower() in valid else key: v for key, v in found.items()}
        if len(found) < len(call.keywords):
            raise ValueError
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        names = f" Its parameters are: {listed(valid)}." if valid else ""
        raise InputError(
            f"Can't read {method.name}{text}. Give each parameter once, as KEY=VALUE or "
            f"KEY=[VALUE,VALUE], with plain numbers, True, False or quoted text.{names}"
        ) from None
    return found


def _value(node: ast.expr) -> Any:
    if isinstance(node, ast.List):
        return [_value(item) for item in node.elts]
    if isinstance(node, ast.Name) and node.id.lower() in ("true", "false"):  # as TOML has them
        return node.id.lower() == "true"
    return ast.literal_eval(node)
