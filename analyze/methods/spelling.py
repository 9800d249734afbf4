"""The one parser of methods' spellings, for flags, recipes and Python. Nothing is evaluated."""

import ast
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from ...data.errors import InputError, listed, log
from ...data.usercode import is_function_name
from .auto import Auto
from .base import Method, Registry
from .choice import Choice
from .classifiers import CLASSIFIERS
from .norms import NORMS, SHRINKAGE
from .own import Own, OwnClassifier, OwnNorm

Function = Callable[..., Any]
Spelling = str | Function | Iterable[str | Function] | Mapping[str, str | Function]

MOST_COMBINATIONS = 10_000
_MOST_CHARACTERS = 20_000
_BUILT_IN = re.compile(r"\s*([\w-]+)\s*(\(.*\))?\s*", re.S)
_OWN = re.compile(r"\s*(.*?\.py:\w+)\s*(\(.*\))?\s*", re.S)


def norm_choices(value: Spelling | None, shrinkage: float = SHRINKAGE) -> list[Choice] | None:
    found = None if value is None else choices(value, NORMS, OwnNorm)
    return found and [_shrunk(choice, shrinkage) for choice in found]


def classifier_choices(value: Spelling, shrinkage: float = SHRINKAGE) -> list[Choice]:
    found = choices(value, CLASSIFIERS, OwnClassifier, after=norm_choices)
    return [replace(c, norm=c.norm and _shrunk(c.norm, shrinkage)) for c in found]


def _shrunk(choice: Choice, shrinkage: float) -> Choice:
    """--shrinkage is the default of any parameter of that name."""
    places = {
        (i, "shrinkage") for i, m in enumerate(choice.methods) if "shrinkage" in m.parameters()
    }
    places = places - choice.given if shrinkage != SHRINKAGE else set()
    return replace(choice.using(dict.fromkeys(places, shrinkage)), by_flag=frozenset(places))


def note_unused_shrinkage(shrinkage: float, norms: Iterable[Choice | None]) -> None:
    if shrinkage != SHRINKAGE and not any(norm and norm.by_flag for norm in norms):
        log.warning("--shrinkage has no effect, as no normalization here takes it from the flag.")


def choices(
    value: Spelling,
    registry: Registry[type[Method]],
    own: type[Own] | None = None,
    after: Callable[[str], list[Choice] | None] | None = None,
) -> list[Choice]:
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
    found: dict[tuple[str, str], Choice] = {}
    for label, item in items:
        if callable(item) and own:
            choice = Choice((own.wrap(item),), label)
        else:
            choice = _choice(str(item).strip(), label, registry, own, after)
        if choice.is_own and not choice.label and choice.methods[0].name in registry:
            choice = replace(choice, label=f"own:{choice.name}")  # never pass for the built-in
        other = found.setdefault((choice.name, choice.norm.name if choice.norm else ""), choice)
        if (other.methods, other.lists) != (choice.methods, choice.lists):
            raise InputError(
                f"Two {registry.what}s are called {choice.name}. Name them, as NAME=CHOICE."
            )
    if not found:
        raise InputError(f"No {registry.what} was given. Choose from: {', '.join(registry)}.")
    return list(found.values())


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
    own: type[Own] | None,
    after: Callable[[str], list[Choice] | None] | None,
) -> Choice:
    first, *rest = split(text, "=")
    if label is None and rest and "/" not in first:
        label, text = first.strip() or None, "=".join(rest)
    norm = None
    *before, last = split(text, "/")
    # A slash is part of a path, unless a built-in method follows it.
    if after and before and not is_function_name(last):
        [norm], text = after("/".join(before)) or [], last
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
    return Choice(
        tuple(methods), label, frozenset(given), lists, frozenset(i for i, _ in lists), norm=norm
    )


def _terms(
    text: str, registry: Registry[type[Method]], own: type[Own] | None
) -> Iterator[tuple[Method, dict[str, Any]]]:
    pieces = split(text, "+")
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
