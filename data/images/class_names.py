"""What classes are called in words, for a network that reads text."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ...common.errors import InputError, listed, log, reading
from ...common.options import as_list
from .options import file_or_names

_CODE = re.compile(r"((train|val|test)-)?(n|class_?)?[\d_]+")  # a number, or a WordNet id
_NUMBERING = re.compile(r"^\d+\.(?=[^\W\d])")  # as in CUB's 001.Black_footed_Albatross


def is_code(label: str) -> bool:
    """Whether a label only numbers its class, and so says nothing to a text encoder."""
    return _CODE.fullmatch(label) is not None


def in_words(label: str) -> str:
    return _NUMBERING.sub("", label).replace("_", " ").strip()


def read_names(given: Any) -> list[str] | dict[str, str]:
    """The items of a list or of a text such as `wren,robin`, the lines of a file, or a mapping."""
    if isinstance(given := file_or_names(given), Path):
        given = _file_content(given)
    if isinstance(given, Mapping):
        return {str(label): str(name) for label, name in given.items()}
    names = [str(name).strip() for name in as_list(given)]
    if not any(names):
        raise InputError("--names is empty. Give the names with commas between them, or a file.")
    return [name for name in names if name]


def _file_content(path: Path) -> Any:
    with reading(path, "a list of names in UTF-8"):
        text = path.read_text(encoding="utf-8-sig")
        return json.loads(text) if path.suffix.lower() == ".json" else text.splitlines()


def names_of(classes: Sequence[str], given: Any) -> list[str]:
    """The name of each class, from what `--names` was given.

    That pairs labels with names, or else has one name for each class, in the labels' sorted order.
    """
    names = read_names(given)
    paired = names if isinstance(names, dict) else _pairs(names, set(classes))
    if isinstance(names, list) and not paired:
        paired = _in_order(names, classes)
    unnamed = [label for label in classes if label not in paired]
    if len(unnamed) == len(classes) or any(map(is_code, unnamed)):
        raise InputError(f"--names has no name for the classes {listed(unnamed, 4)}. Add them.")
    if unnamed:
        log.warning(f"--names doesn't list {listed(unnamed, 4)}, so their labels are their names.")
    return [paired.get(label, label) for label in classes]


def _pairs(lines: list[str], classes: set[str]) -> dict[str, str]:
    """The lines that begin with a class's label. A space ends only a label that is a code."""
    pairs = {}
    for line in lines:
        for separator in "\t;, ":
            label, _, name = (part.strip(' "') for part in line.partition(separator))
            if name and label in classes and (separator != " " or is_code(label)):
                pairs[label] = name
                break
    return pairs


def _in_order(names: list[str], classes: Sequence[str]) -> dict[str, str]:
    if len(names) != len(classes):
        raise InputError(
            f"--names has {len(names)} names for {len(classes)} classes. Give one for each class "
            f"in sorted order, or lines such as `{classes[0]},its name`."
        )
    are_numbers = all(label.isdecimal() for label in classes)
    ordered = sorted(classes, key=int) if are_numbers else sorted(classes)
    names = [name.strip('"') for name in names]
    if set(names) == set(classes):  # the labels themselves, in whatever order
        names = ordered
    pairs = dict(zip(ordered, names, strict=True))
    log.info(f"Names, in order: {listed((f'{a} is {b}' for a, b in pairs.items()), 4)}.")
    return pairs
