"""Giving roles to what a file holds: by what the user said, and then by what the file says."""

from dataclasses import replace

from ...errors import log
from ..containers.contents import Contents
from ..hints import Picked
from .arrays import from_arrays
from .columns import from_table
from .layouts import RULES, dictionary, easy, ours
from .reading import Asked, Reading

__all__: list[str] = []


def interpret(contents: Contents, asked: Asked, name: str) -> Reading:
    """Hints that were meant for this file, and can't apply to it, are noted."""
    idle: dict[str, object] = {"--class-split": asked.class_split and asked.main}
    if contents.table:
        found = from_table(contents.table, asked, contents.form == "memory")
        idle["--key"] = asked.key and asked.columns and asked.main
    else:
        idle["--columns"] = asked.columns and asked.main
        if () in contents.arrays and asked.key.features != (".T",):  # a bare array has no keys
            idle["--key"] = asked.key.features and asked.main
            asked = replace(asked, key=Picked())
        found, rule = _by_rules(contents, asked)
        if rule is easy:
            del idle["--class-split"]
    for flag in (flag for flag, given in idle.items() if given):
        log.warning(f"{flag} has no effect on {name}.")
    return found


def _by_rules(contents: Contents, asked: Asked) -> tuple[Reading, object]:
    picked = asked.key.firm and asked.key.features not in (("all_feats",), ("embeddings",), ())
    for rule in (ours, dictionary) if picked else RULES:
        if found := rule(contents, asked):
            return found, rule
    return from_arrays(contents.arrays, asked), None
