"""Matching the names in a user's table to the ids of images, however the table spells them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ....common.errors import InputError, listed

Parts = tuple[str, ...]  # a path's folders, and then its file

_ENDING = re.compile(r"(?<=.)\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)


class NameMatch(NamedTuple):
    """The id that a name stands for."""

    id: str
    looseness: tuple[int, int]  # how far the spelling is off, and by how many folders


def match_names(names: Sequence[str], ids: Sequence[str]) -> dict[str, NameMatch]:
    """The id of each name that has one. A name that fits two ids equally is refused.

    A name may have backslashes, more or fewer leading folders, no ending, or other letter case.
    """
    distinct = dict.fromkeys(ids)
    matches = {name: NameMatch(name, (0, 0)) for name in names if name in distinct}
    endings = [(True, True), (True, False), (False, True)]  # whether the name and the id keep it
    cases: list[Callable[[str], str]] = [str, str.casefold]
    spellings = product(cases, endings)
    for step, (in_case, (name_keeps_ending, id_keeps_ending)) in enumerate(spellings, 1):
        rest = [name for name in names if name not in matches]
        if not rest:
            break
        index = _PathIndex({item: _parts(item, in_case, id_keeps_ending) for item in distinct})
        for name in rest:
            found, folders = index.find(_parts(name, in_case, name_keeps_ending))
            if len(found) > 1:
                raise InputError(
                    f"The name {name} fits {listed(found, 3)}. Write it with its folder and ending."
                )
            if found:
                matches[name] = NameMatch(found[0], (step, folders))
    return matches


def of_other_folders(names: Sequence[str], ids: Sequence[str], folder: Path) -> set[str]:
    """The names that lead into another folder, in a table where some lead into this one.

    So `train/1.jpg` isn't taken for the `1.jpg` of the folder `test`.
    """
    own = _parts(folder.resolve().name, str.casefold)
    within = {part for item in ids for part in _parts(item, str.casefold)[:-1]}
    folders = {name: set(_parts(name, str.casefold)[:-1]) for name in names}
    elsewhere = {name for name in names if folders[name] - within and not folders[name] & set(own)}
    leads_here = any(found & set(own) for found in folders.values())
    return elsewhere if leads_here else set()


def _parts(name: str, in_case: Callable[[str], str], keep_ending: bool = True) -> Parts:
    text = in_case(unicodedata.normalize("NFC", name.strip()))
    if not keep_ending:
        text = _ENDING.sub("", text)
    return tuple(part for part in re.split(r"[/\\]", text) if part not in ("", "."))


class _PathIndex:
    """Finds the ids that end as a path does, in a time that doesn't grow with their number."""

    def __init__(self, paths: dict[str, Parts]) -> None:
        self._whole: dict[Parts, list[str]] = defaultdict(list)
        self._ends: dict[Parts, list[str]] = defaultdict(list)
        for item, parts in paths.items():
            self._whole[parts].append(item)
            for start in range(1, len(parts)):
                self._ends[parts[start:]].append(item)

    def find(self, path: Parts) -> tuple[list[str], int]:
        """The nearest ids, and 0 if they have the path's own folders, or else 1."""
        if path in self._whole:
            return self._whole[path], 0
        if path in self._ends:
            return self._ends[path], 1
        shortened = (path[start:] for start in range(1, len(path)))
        return next((self._whole[end] for end in shortened if end in self._whole), []), 1
