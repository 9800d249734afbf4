"""Reading a recipe from its file, from those that it extends, and from `--set`."""

import re
import tomllib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...analyze.methods.parsing import split
from ...common.errors import InputError, choose, concerning, reading, unknown
from ...common.storage import check_version
from ...data.images.benchmarks import BENCHMARKS
from ...extract.backbones import BACKBONES
from ...extract.training.methods import METHODS
from . import upgrade
from .recipe import Recipe, RecipeLayer
from .schema import full_key

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}


class _Assignment(NamedTuple):
    """One value as it was written, such as that of `rows.protonet.meta.lr`."""

    path: list[str]
    value: Any


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    """Read a shipped recipe or a file, with `KEY=VALUE` overrides, and check every value."""
    files = _read_with_parents(_find(name, Path()), extended_by=[])
    with concerning("--set"):
        overridden = _layer(map(_parse_override, overrides), upgrade.FORMAT_VERSION)
    recipe = Recipe(Path(name).stem, files, overridden)
    _check_conditions(recipe)
    _check_overridden_rows(recipe)
    return recipe


def _find(name: str, folder: Path) -> Path:
    if name.lower().endswith(".toml") or (folder / name).is_file():
        return (folder / name).resolve()
    return SHIPPED[choose("recipe", name, SHIPPED)]


def _read_with_parents(path: Path, extended_by: list[Path]) -> list[RecipeLayer]:
    """The layers of the files that this one extends, and then its own."""
    if path in extended_by:
        raise InputError(f"{path} extends itself. Remove one `extends`.")
    table = _read_toml(path)
    with concerning(path):
        if not table:
            raise InputError('It is empty. Start it with extends = "standard".')
        version = table.pop("format_version", 1)
        if not isinstance(version, int):
            raise InputError(f"format_version is {version!r}. Write a whole number, unquoted.")
        check_version(path, version, upgrade.FORMAT_VERSION)
        parent = table.pop("extends", None)
        layer = _layer(_assignments(table, []), version)
    layer.path = path
    if parent is None:
        return [layer]
    return [*_read_with_parents(_find(str(parent), path.parent), [*extended_by, path]), layer]


def _read_toml(path: Path) -> dict[str, Any]:
    with reading(path, "a recipe in UTF-8"):
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path} is not valid TOML: {error}. Mend that line.") from error
    return {key.lower(): value for key, value in table.items()}


def _assignments(table: dict[str, Any], path: list[str]) -> Iterator[_Assignment]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _assignments(value, [*path, key])
        else:
            yield _Assignment([*path, key], value)


def _layer(assignments: Iterable[_Assignment], version: int) -> RecipeLayer:
    keys = upgrade.keys_of(version)
    layer = RecipeLayer()
    for path, value in assignments:
        match [part.lower() for part in path]:
            case ["when", condition, *parts] if parts:
                table = layer.when.setdefault(condition, {})
            case ["rows", row, *parts] if parts:
                table = layer.rows.setdefault(row, {})
            case parts:
                table = layer.top
        name = ".".join(parts)
        upgrade.refuse_removed_key(name, version)
        key = full_key(name, keys)
        table[key] = keys[key].checked(key, value)
    return layer


def _parse_override(text: str) -> _Assignment:
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"'{text}' has no value. Write KEY=VALUE, such as pretrain.epochs=10.")
    return _Assignment([part.strip(' "') for part in key.split(".")], _parse_value(value.strip()))


def _parse_value(text: str) -> Any:
    """A value as in TOML, except that quotes, and the brackets of a list, may be left out."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        pass
    has_brackets = text.startswith("[")
    items = split(text[1:].removesuffix("]") if has_brackets else text, ",")
    if has_brackets or len(items) > 1:
        return [_parse_value(item.strip()) for item in items if item.strip()]
    if re.fullmatch(r"\.\d+", text):
        return float(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _check_conditions(recipe: Recipe) -> None:
    """Refuse a `when` table that could never apply."""
    known = [*BENCHMARKS, "folder", *BACKBONES, *METHODS, *recipe.rows]
    for layer in recipe.layers:
        for condition in layer.when:
            for word in condition.split("/"):
                if word not in known and not re.fullmatch(r"\d+shot", word):
                    raise unknown(f"word in [when.{condition}]:", word, known)


def _check_overridden_rows(recipe: Recipe) -> None:
    """Refuse a misspelled row in `--set`, which adds a row only by giving its method."""
    known = Recipe(recipe.name, recipe.files, RecipeLayer()).rows
    for row, table in recipe.overrides.rows.items():
        if row not in known and "method" not in table:
            raise unknown("row", row, known)
