"""Reading a recipe, those that it extends, and `--set`, into layers of checked settings."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...analyze.methods.parsing import split
from ...common.errors import InputError, choose, concerning, reading, unknown
from ...common.storage import check_version
from ...data.images.benchmarks import BENCHMARKS
from ...extract.backbones import BACKBONES
from ...extract.training.methods import DEFAULT_METHOD, METHODS
from .schema import DEFAULTS, checked, full_key

FORMAT_VERSION = 1
SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}

Scope = tuple[str, str]  # ("", ""), ("when", "tiered/resnet12") or ("rows", "protonet")
Layer = dict[Scope, dict[str, Any]]


@dataclass(frozen=True)
class Recipe:
    name: str
    layers: list[Layer]  # each overrides those before it, and the last is `--set`

    @property
    def rows(self) -> list[str]:
        named = [name for layer in self.layers for kind, name in layer if kind == "rows"]
        return list(dict.fromkeys(named)) or [DEFAULT_METHOD]

    def resolve(self, words: Collection[str], row: str = "") -> dict[str, Any]:
        """Within a layer: the top, then the `when` tables that apply, then the row's own."""
        settings = dict(DEFAULTS)
        for layer in self.layers:
            conditions = [name for kind, name in layer if kind == "when"]
            conditions = [name for name in conditions if set(name.split("/")) <= {*words, row}]
            conditions.sort(key=lambda name: name.count("/"))
            for scope in [("", ""), *(("when", name) for name in conditions), ("rows", row)]:
                values = layer.get(scope, {})
                tags = [*settings["tags"], *listify(values.get("tags", []))]  # these add up
                settings |= values | {"tags": tags}
        return settings


def listify(value: Any) -> list[Any]:
    return list(dict.fromkeys(value)) if isinstance(value, list) else [value]


def is_set(settings: dict[str, Any], key: str) -> bool:
    """Whether it differs from its default."""
    return listify(settings[key]) != listify(DEFAULTS[key])


def load_recipe(name: str, overrides: Sequence[str] = ()) -> Recipe:
    layers = _layers(name, Path(), [])
    with concerning("--set"):
        layers.append(_layer([parse_override(text) for text in overrides]))
    recipe = Recipe(Path(name).stem, layers)
    vocabulary = [*BENCHMARKS, "folder", *BACKBONES, *METHODS, *recipe.rows]
    for kind, condition in (scope for layer in layers for scope in layer):
        for word in condition.split("/") if kind == "when" else []:
            if word not in vocabulary and not re.fullmatch(r"\d+shot", word):
                raise unknown(f"word in [when.{condition}]:", word, vocabulary)
    earlier = Recipe(name, layers[:-1]).rows
    for (kind, row), values in layers[-1].items():
        if kind == "rows" and row not in earlier and "method" not in values:
            raise unknown("row", row, earlier)
    return recipe


def _layers(name: str, folder: Path, children: list[Path]) -> list[Layer]:
    own = name.lower().endswith(".toml") or (folder / name).is_file()
    path = (folder / name).resolve() if own else SHIPPED[choose("recipe", name, SHIPPED)]
    if path in children:
        raise InputError(f"{path} extends itself. Remove one `extends`.")
    with reading(path, "a recipe in UTF-8"):
        try:
            table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path} is not valid TOML: {error}. Mend that line.") from error
    table = {key.lower(): value for key, value in table.items()}
    with concerning(path):
        if not table:
            raise InputError('It is empty. Start it with extends = "standard".')
        if not isinstance(version := table.pop("format_version", 1), int):
            raise InputError(f"format_version is {version!r}. Write a whole number, unquoted.")
        check_version(path, version, FORMAT_VERSION)
        parent = table.pop("extends", None)
        layer = _layer(list(_leaves(table, ())))
    return [
        *([] if parent is None else _layers(str(parent), path.parent, [*children, path])),
        layer,
    ]


def _leaves(table: dict[str, Any], path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _leaves(value, (*path, key))
        else:
            yield (*path, key), value


def _layer(leaves: list[tuple[tuple[str, ...], Any]]) -> Layer:
    layer: Layer = defaultdict(dict)
    for path, value in leaves:
        path = tuple(part.lower() for part in path)
        scoped = path[0] in ("when", "rows") and len(path) > 2
        key = full_key(".".join(path[2:] if scoped else path))
        layer[(path[0], path[1]) if scoped else ("", "")][key] = checked(key, value)
    return dict(layer)


def parse_override(text: str) -> tuple[tuple[str, ...], Any]:
    """`KEY=VALUE`, with VALUE as in TOML, except that quotes and brackets may be left out."""
    key, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"'{text}' has no value. Write KEY=VALUE, such as pretrain.epochs=10.")
    return tuple(part.strip(' "') for part in key.split(".")), _value(value.strip())


def _value(text: str) -> Any:
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        items = split(text[1:].removesuffix("]") if text.startswith("[") else text, ",")
        if len(items) > 1 or text.startswith("["):
            return [_value(item.strip()) for item in items if item.strip()]
        if re.fullmatch(r"\.\d+", text):
            return float(text)
        return {"true": True, "false": False}.get(text.lower(), text)
