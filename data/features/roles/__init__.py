"""Giving roles to what a file holds: by what the user said, and then by what the file says."""

from ....common.errors import InputError, log
from ..containers.contents import Contents
from .arrays import from_arrays
from .columns import from_table
from .layouts import RULES, bare, dictionary, easy, ours
from .reading import Asked, Reading

__all__: list[str] = []


def interpret(contents: Contents, asked: Asked, name: str) -> Reading:
    """Hints that were meant for this file, and can't apply to it, are noted or refused."""
    found, rule = _by_rules(contents, asked)
    if not asked.main:
        return found
    if rule not in (from_table, from_arrays) and (part := asked.key.labels or asked.key.ids):
        raise InputError(f"There is no file '{part}', nor an array of that name. Check the name.")
    overruled = contents.table and asked.columns and not found.chosen
    idle = {
        "--class-split": asked.class_split and rule is not easy,
        "--columns": asked.columns and rule is not from_table,
        "--key": asked.key.features and (rule in (bare, easy) or overruled),
    }
    for flag in (flag for flag, given in idle.items() if given):
        log.warning(f"{flag} has no effect on {name}.")
    return found


def _by_rules(contents: Contents, asked: Asked) -> tuple[Reading, object]:
    if contents.table:
        return from_table(contents.table, asked, contents.form == "memory"), from_table
    # A key sets aside the publishers' layouts, unless it names just what they would take.
    picked = asked.key.firm and asked.key.features not in (("all_feats",), ("embeddings",), ())
    has_keys = () not in contents.arrays or asked.key.features == (".T",)
    for rule in (ours, dictionary) if picked and has_keys else RULES:
        if found := rule(contents, asked):
            return found, rule
    return from_arrays(contents.arrays, asked), from_arrays
