"""Roles for named arrays: by what the user picked, by their names, and then by their shapes."""

import re
import shlex
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ....common.errors import InputError, listed, log
from ...splits import SPLIT_WORDS, split_of
from ..containers.contents import Array, Arrays, Lazy, Name, loaded, shown, spelt
from ..featureset import FeatureSet, to_numpy
from ..hints import HOMES, Picked
from ..names import FEATURES, LABELS, NAMES, split_word
from .classes import by_class, by_id
from .labels import by_rank, one_of, repeats
from .reading import UNSTATED, Asked, Block, Reading, not_found, two_readings

_VAGUE = ("", "x", "data")  # these name the features unless something else may be them
_BOOKKEEPING = re.compile(r"(^|_)(ids?|idxs?|index|indices|folds?|mask|loc|count)($|_)")


@dataclass(frozen=True, eq=False)
class _Entry:
    name: Name
    array: Array
    split: str
    rest: str  # the name in lower case, less the word for the split

    @property
    def is_vector(self) -> bool:
        return self.array.ndim == 1 or (self.array.ndim == 2 and 1 in self.array.shape)

    @property
    def family(self) -> str:
        """What `query_x` and `query_labels` share."""
        return LABELS.sub("", FEATURES.sub("", self.rest)).strip("_")

    def __str__(self) -> str:
        return shown(self.name, self.array)


def _entries(arrays: Arrays) -> list[_Entry]:
    words = {name: split_word(spelt(name)) for name in arrays}
    several = len({word[0].lower() for word in words.values() if word}) > 1
    found = []
    for name, array in arrays.items():
        text, word = spelt(name).lower(), words[name]
        rest = _tidy(f"{text[: word.start()]}_{text[word.end() :]}" if word else text)
        entry = _Entry(name, array, SPLIT_WORDS[word[0].lower()] if word else UNSTATED, rest)
        if word and word[0].lower() == "base" and not several and entry.family not in ("", "mean"):
            entry = _Entry(name, array, UNSTATED, _tidy(text))  # vit_base is a model
        found.append(entry)
    return found


def _tidy(text: str) -> str:
    return re.sub(r"[_/\-. ]+", "_", text).strip("_")


def from_arrays(arrays: Arrays, asked: Asked) -> Reading:
    key = asked.key
    if len(key.features) == 2 and not key.labels:
        key = replace(key, features=key.features[:1], labels=key.features[1])
    if len(key.features) > 1:
        raise InputError("--key names one array of features. Add its labels as labels=NAME.")
    entries, wanted, chosen, turn = _picked(_entries(arrays), key, asked)
    groups: dict[str, list[_Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.split].append(entry)
    blocks, used = {}, set()
    for split, group in groups.items():
        # Beside stated splits, an array of no split needs a name or labels to count as features.
        aside = split == UNSTATED and any(map(_matrices, (groups[s] for s in groups if s)))
        if not wanted and (block := _collection(group)):
            blocks[split] = block
            used |= set(group)
        elif features := _features(group, wanted, asked, aside):
            given = key if split == (chosen or UNSTATED) or len(groups) == 1 else Picked()
            parts = _parts(features, group, entries, given, replace(asked, key=key))
            blocks[split] = _block(features, parts, turn)
            used |= {features, *parts.values()}
    if not blocks:
        raise InputError(
            f"There are no features in it, only {listed(map(str, entries)) or 'plain values'}. "
            "Store (n, D) `features` and (n,) `labels`."
        )
    if chosen is None and UNSTATED in blocks and "val" in blocks and "test" not in blocks:
        names = [blocks[split].name for split in (UNSTATED, "val")]
        raise two_readings(
            "What is beside its validation split may be for training, so it",
            [(f"use {name}", f"--key {shlex.quote(name)}") for name in names],
        )
    marks = [spelt(e.name) for e in entries if e.split and e.is_vector and e.rest != "mean"]
    if marks and list(blocks) == [UNSTATED] and blocks[UNSTATED].homes is None:
        log.warning(
            f"All rows count as one split, despite {listed(marks)}. A `split` array divides them."
        )
    mean = next((e for e in groups.get("train", []) if e.rest == "mean"), None)
    facts = FeatureSet(
        {}, to_numpy(loaded(mean.array)).astype(np.float64).ravel() if mean else None
    )
    unused = [str(e) for e in entries if e not in used and e is not mean and e.array.ndim]
    return Reading(blocks, chosen, unused, facts)


def _picked(
    entries: list[_Entry], key: Picked, asked: Asked
) -> tuple[list[_Entry], str | None, str | None, bool]:
    """What is left to choose from, the features' name within each split, its split, and `.T`."""
    if not key.features:
        return entries, None, None, False
    text = key.features[0].strip("/")
    name = text.removesuffix(".T")
    below = [e for e in entries if spelt(e.name).startswith(f"{name}/")]
    named = [e for e in entries if spelt(e.name) == name]
    if named:
        rest = named[0].rest
        if key.firm and named[0].array.ndim < 2:
            raise InputError(f"--key names {named[0]}, which isn't a matrix of features.")
        return entries, rest or "/", named[0].split if key.firm else None, name != text
    if any(e.rest == _tidy(name.lower()) for e in entries):
        return entries, _tidy(name.lower()), None, name != text
    if (split := split_of(name)) and any(e.split == split for e in entries):
        return entries, None, split if key.firm else None, False
    if below:
        inner = _entries({e.name[name.count("/") + 1 :] or e.name: e.array for e in below})
        return (
            [replace(e, name=b.name) for e, b in zip(inner, below, strict=True)],
            None,
            None,
            False,
        )
    if key.firm:
        raise not_found("--key", name, map(str, entries))
    return entries, None, None, False


def _collection(group: list[_Entry]) -> Block | None:
    """One split that is itself a dictionary, from class to vectors or from id to vector."""
    if any(len(entry.name) != 2 or not split_of(str(entry.name[0])) for entry in group):
        return None
    inner = {entry.name[1:]: entry.array for entry in group}
    return by_class(inner) or by_id(inner)


def _matrices(group: list[_Entry]) -> list[_Entry]:
    numeric = [e for e in group if e.array.ndim > 1 and e.array.dtype.kind in "fiub"]
    numeric = [e for e in numeric if e.rest not in NAMES["labels"] and e.rest != "mean"]
    return [e for e in numeric if not e.is_vector] or [e for e in numeric if _is_float(e)]


def _is_float(entry: _Entry) -> bool:
    return entry.array.dtype.kind == "f"


def _features(group: list[_Entry], wanted: str | None, asked: Asked, aside: bool) -> _Entry | None:
    if wanted:
        return next((e for e in group if (e.rest or "/") == wanted), None)
    counts = {max(e.array.shape) for e in group if e.is_vector}
    counts |= {len(column) for column in asked.labels.columns.values()} if asked.labels else set()

    def is_paired(entry: _Entry) -> bool:
        return len(entry.array) in counts

    found = [e for e in _matrices(group) if asked.role in e.rest.split("_") and not asked.main]
    found = found or [e for e in group if e.rest in NAMES["features"] and e.array.ndim]
    if not found:
        found = [e for e in _matrices(group) if not aside or e.rest in _VAGUE or is_paired(e)]
        clues: list[Callable[[_Entry], Any]] = [
            lambda e: asked.role in e.rest.split("_"),
            lambda e: asked.role != "query" and is_paired(e),
            _is_float,
            lambda e: e.rest in _VAGUE or FEATURES.search(e.rest),
        ]
        for clue in clues:
            found = list(filter(clue, found)) or found
    if len(found) == 1 and not _has_role(found[0]):
        found += _other_pairs(found[0], group)
    if len(found) > 1:
        part = f"{asked.role}=" if asked.role and not asked.main else ""
        readings = [(f"features {e}", f"--key {part}{shlex.quote(spelt(e.name))}") for e in found]
        raise two_readings("It", readings)
    return found[0] if found else None


def _has_role(entry: _Entry) -> bool:
    return not HOMES.keys().isdisjoint(entry.rest.split("_"))


def _other_pairs(features: _Entry, group: list[_Entry]) -> list[_Entry]:
    """Other labelled rows of the same width, as `Xt` beside `X`: either may be the test split."""
    return [
        e
        for e in _matrices(group)
        if e.array.shape[1:] == features.array.shape[1:]
        and len(e.array) != len(features.array)
        and not _has_role(e)
        and any(repeats(loaded(vector.array)) for vector in _vectors(e, group))
    ]


def _parts(
    features: _Entry, group: list[_Entry], entries: list[_Entry], given: Picked, asked: Asked
) -> dict[str, _Entry]:
    """The labels, ids and other columns that go with these features."""
    others = [entry for entry in group if entry is not features]
    parts = {
        part: entry
        for part in ("ids", "split", "support")
        for name in reversed(NAMES[part])
        for entry in others
        if entry.rest == name and entry.is_vector
    }
    for part in ("labels", "ids"):
        if name := getattr(asked.key, part):
            found = [e for e in others if spelt(e.name) == name or e.rest == name.lower()]
            found = found or [e for e in entries if spelt(e.name) == name and getattr(given, part)]
            if found and (asked.main or max(found[0].array.shape) == len(features.array)):
                parts[part] = found[0]
            elif asked.main and not any(name in (spelt(e.name), e.rest) for e in entries):
                raise not_found("--key", name, map(str, entries))
    free = [entry for entry in others if entry not in parts.values()]
    if "labels" not in parts and (labels := _labels(features, free, asked)):
        parts["labels"] = labels
    if "ids" not in parts and features.rest not in (*NAMES["features"], *_VAGUE, "arr_0"):
        texts = [e for e in _vectors(features, free) if e.array.dtype.kind in "OSU"]
        texts = [e for e in texts if e is not parts.get("labels") and not repeats(loaded(e.array))]
        parts |= {"ids": texts[0]} if len(texts) == 1 else {}
    return parts


def _vectors(features: _Entry, others: list[_Entry], axis: int = 0) -> list[_Entry]:
    return [e for e in others if e.is_vector and max(e.array.shape) == features.array.shape[axis]]


def _labels(features: _Entry, others: list[_Entry], asked: Asked) -> _Entry | None:
    matrices = [e for e in _matrices(others) if not e.is_vector]
    theirs = {e.family for e in matrices} - {features.family, ""}
    others = [e for e in others if e.array.ndim and e.family not in theirs]
    kin = [e for e in others if features.family and e.family == features.family]
    fitting = _vectors(features, others)
    pool = {spelt(e.name): e for e in others if e in fitting or e.rest in NAMES["labels"]}
    pool = {spelt(e.name): e for e in kin if e in fitting} or pool
    names = by_rank({name: entry.rest for name, entry in pool.items()})
    names = [name for name in names if pool[name] in fitting] or names
    if not names:
        vectors = fitting or _vectors(features, others, -1)
        pool = {spelt(e.name): e for e in vectors if not _BOOKKEEPING.search(e.rest)}
        pool = {name: e for name, e in pool.items() if not _has_fractions(e.array)}
        if len(pool) > 1:  # ids and paths
            pool = {name: e for name, e in pool.items() if repeats(loaded(e.array))} or pool
        if rivals := [e for e in matrices if len(e.array) == len(features.array)]:
            pool = _own_vectors(features, rivals, pool, asked)
        # A single example of each class repeats no label.
        lone = len(pool) == 1 and (asked.role == "support" or features.rest in ("0", "arr_0"))
        names = [name for name, e in pool.items() if lone or repeats(loaded(e.array))]
    try:
        columns = {shlex.quote(name): loaded(pool[name].array) for name in names}
        picked = ",".join([*asked.key.features, "labels={}"])
        return pool[shlex.split(one_of(columns, f"--key {picked}"))[0]] if names else None
    except InputError:
        if asked.needs_labels:
            raise
        return None


def _own_vectors(
    features: _Entry, rivals: list[_Entry], pool: dict[str, _Entry], asked: Asked
) -> dict[str, _Entry]:
    """Among several unnamed pairs of one length, other names may group the rows just the same."""
    places = {
        e: re.fullmatch(r"(?:arr_)?(\d+)", e.rest) for e in (features, *rivals, *pool.values())
    }
    numbers = {entry: int(place[1]) for entry, place in places.items() if place}
    if len(numbers) == len(places) and not any(numbers[e] % 2 for e in (features, *rivals)):
        return {name: e for name, e in pool.items() if numbers[e] == numbers[features] + 1}
    if len(pool) < 2 or not asked.needs_labels:
        return pool if len(pool) < 2 else {}
    flag = f"--key {shlex.quote(spelt(features.name))},labels="
    raise two_readings(
        "The labels", [(f"from {e}", flag + shlex.quote(n)) for n, e in pool.items()]
    )


def _has_fractions(array: Array) -> bool:
    return array.dtype.kind == "f" and bool((to_numpy(loaded(array)) % 1 > 0).any())


def _block(features: _Entry, parts: dict[str, _Entry], turn: bool) -> Block:
    arrays = {part: entry.array for part, entry in parts.items()}
    block = Block(
        features.array,
        spelt(features.name),
        arrays.get("labels"),
        f"[{spelt(parts['labels'].name)}]" if "labels" in parts else "",
        arrays.get("ids"),
        arrays.get("support"),
        arrays.get("split"),
    )
    return turned(block) if turn else block


def turned(block: Block) -> Block:
    """For a matrix with one image in each column."""
    matrix = block.features
    rows = Lazy(matrix.shape[::-1], matrix.dtype, lambda: to_numpy(loaded(matrix)).T)
    return replace(block, features=rows, name=f"{block.name}.T")
