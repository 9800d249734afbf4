"""Roles for a table's columns: by what the user picked, by their names, and by their values."""

import re
import shlex
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from ....common.errors import InputError, listed, log
from ...splits import split_of
from ..containers.contents import loaded
from ..containers.tables import Table
from ..featureset import FeatureSet
from ..hints import Picked
from ..names import NAMES, column_key, column_role, says_labels, split_word, stem
from .labels import by_rank, one_of, repeats
from .numbers import is_whole, number_columns, spelling
from .reading import UNSTATED, Asked, Block, Reading, not_found, two_readings

# What pandas calls an index that was saved or reset.
_INDEX = re.compile(r"|index|unnamed:_[\d.]+|__index_level_\d+__|level_\d+")


def from_table(table: Table, asked: Asked, in_memory: bool = False) -> Reading:
    """A table `in_memory` is what the caller means as features, in the order that they have."""
    keys, key = list(map(column_key, table.names)), asked.key
    # In a table, a key names the columns too, or else a value of the `split` column.
    chosen = split_of(key.features[0]) if key.features and {*keys} & {*NAMES["split"]} else None
    key = replace(key, features=()) if chosen else key
    picked = asked.columns or key
    picked = replace(picked, labels=picked.labels or key.labels)
    features = _selected(table, keys, picked) or _as_like(table, keys, asked.like)
    parts = _named_parts(table, keys, picked, features, asked)
    free = [i for i in range(len(keys)) if i not in (*features, *parts.values())]
    free = [i for i in free if not _is_a_part(table, keys, i)]
    parts |= _parts_by_value(table, keys, free, parts, asked)
    free = [i for i in free if i not in parts.values() and not _INDEX.fullmatch(keys[i])]
    cells = {part: loaded(table.columns[i]) for part, i in parts.items()}
    if not features:
        features = _vector_column(table, keys, free)
    if not features:
        labels = cells.get("labels")
        if asked.labels:
            labels = asked.labels.for_rows((len(table.columns[0]),), cells.get("ids"), "test")[0]
        features = number_columns(table, keys, free, labels, asked, in_memory)
    names = [table.names[i] for i in features]
    if table.columns[features[0]].ndim > 1 and len(features) == 1:
        matrix, columns = table.columns[features[0]], None
    elif any(table.columns[i].ndim > 1 for i in features):
        raise InputError(f"{picked.flag} names a column of vectors among others. Name it alone.")
    else:
        matrix, columns = table.numbers(features), _identities(table, keys, features)
    support = cells.get("support")
    if support is not None and support.dtype.kind in "OU":
        support = np.array([str(cell).lower() in ("1", "1.0", "true", "yes") for cell in support])
    block = Block(
        matrix,
        ", ".join(names) if len(names) <= 10 else f"{names[0]}, {names[1]} … {names[-1]}",
        cells.get("labels"),
        f"[{table.names[parts['labels']] or 'the unnamed column'}]" if "labels" in parts else "",
        cells.get("ids"),
        support,
        cells.get("split"),
    )
    taken = {*features, *parts.values()}
    unused = [name or "the unnamed column" for i, name in enumerate(table.names) if i not in taken]
    if "split" not in parts and (marks := list(filter(split_word, unused))):
        log.warning(
            f"All rows count as one split, despite {listed(marks)}. A `split` column divides them."
        )
    facts = FeatureSet({}, columns=columns)
    return Reading({UNSTATED: block}, chosen if key.firm else None, unused, facts)


def _identities(table: Table, keys: list[str], features: list[int]) -> tuple[str, ...] | None:
    """The names by which another table's columns are matched to these."""
    for names in (keys, table.names):
        if table.headed and len({names[i] for i in features}) == len(features):
            return tuple(names[i] for i in features)
    return None


def _find(table: Table, keys: list[str], name: str) -> list[int]:
    exact = [i for i, theirs in enumerate(table.names) if theirs == name]
    return exact or [i for i, key in enumerate(keys) if key == column_key(name)]


def _selected(table: Table, keys: list[str], picked: Picked) -> list[int]:
    """Names, patterns such as `f*`, and ranges such as `f0:f511`, which include both ends."""
    others = {i for name in (picked.labels, picked.ids) if name for i in _find(table, keys, name)}
    found: list[int] = []
    for item in picked.features:
        columns = _find(table, keys, item)
        if not columns:
            ends = [_find(table, keys, end) for end in item.split(":")]
            if len(ends) == 2 and all(ends):
                columns = list(range(ends[0][0], ends[1][-1] + 1))
            else:
                columns = [i for i, key in enumerate(keys) if fnmatchcase(key, column_key(item))]
                columns = [i for i in columns if not column_role(keys[i]) and keys[i]]
            columns = [i for i in columns if i not in others]
        if not columns and picked.firm:
            raise not_found(picked.flag, item, table.names)
        if not columns:
            return []
        found += columns
    return list(dict.fromkeys(found))


def _as_like(table: Table, keys: list[str], like: tuple[str, ...] | None) -> list[int]:
    """The other table's columns, unless this one has more of their kind: it is another model's."""
    places = {key: i for i, key in enumerate(keys)}
    if not like or not table.headed or len(places) < len(keys) or not places.keys() >= set(like):
        return []
    stems = set(map(stem, like))
    if any(key and stem(key) in stems for key in places.keys() - set(like)):
        return []
    return [places[name] for name in like]


def _is_a_part(table: Table, keys: list[str], column: int) -> bool:
    return table.columns[column].ndim == 1 and column_role(keys[column]) is not None


def _named_parts(
    table: Table, keys: list[str], picked: Picked, features: list[int], asked: Asked
) -> dict[str, int]:
    parts = {}
    for part in ("labels", "ids"):
        if (name := getattr(picked, part)) and (found := _find(table, keys, name)):
            parts[part] = found[0]
        elif name and asked.main and not (part == "labels" and asked.labels):
            raise not_found(picked.flag, name, table.names)
    if parts.get("labels") in features:
        raise InputError(f"{picked.flag} names {picked.labels} as a feature and as the labels.")
    taken = {*features, *parts.values()}
    named = [i for i in range(len(keys)) if i not in taken and _is_a_part(table, keys, i)]
    for part in ("ids", "split", "support"):
        if found := [i for name in NAMES[part] for i in named if keys[i] == name]:
            parts.setdefault(part, found[0])
    ranked = by_rank({str(i): keys[i] for i in named if column_role(keys[i]) == "labels"})
    return _one_label_column(table, list(map(int, ranked)) * ("labels" not in parts), asked) | parts


def _one_label_column(table: Table, columns: list[int], asked: Asked) -> dict[str, int]:
    names = [table.names[i] for i in columns]
    if len(set(names)) < len(names):
        raise InputError(f"Two of its columns are called {names[0]}. Rename or remove one.")
    try:
        if columns:
            cells = {shlex.quote(table.names[i]): table.columns[i] for i in columns}
            one_of(cells, "--columns labels={}")
    except InputError:
        if asked.needs_labels:
            raise
        return {}
    return {"labels": columns[0]} if columns else {}


def _parts_by_value(
    table: Table, keys: list[str], free: list[int], parts: dict[str, int], asked: Asked
) -> dict[str, int]:
    """Text that names splits is the split. Without a `label`, text that repeats is the labels."""
    plain = [i for i in free if table.columns[i].ndim == 1]
    texts = [
        i for i in plain if not table.is_numeric(i) and any(map(str, loaded(table.columns[i])))
    ]
    homes = [i for i in texts if all(split_of(str(cell)) for cell in loaded(table.columns[i]))]
    homes = [i for i in homes if len(set(loaded(table.columns[i]))) > 1]  # not a status, "valid"
    found = {"split": homes[0]} if len(homes) == 1 and "split" not in parts else {}
    if "labels" in parts:
        return found
    texts = [i for i in texts if i not in homes]
    named = [i for i in plain if says_labels(keys[i]) and not re.search(r"\d", keys[i])]
    named = [i for i in named if i in texts or is_whole(table.numbers([i]))]
    named = [i for i in named if keys[i] != "y" or "x" not in keys]
    named.sort(key=lambda i: i not in texts)  # `label_name` before `label_id`
    labels = named or [i for i in texts if repeats(table.columns[i])]
    if not labels and asked.role == "support" and not asked.labels:
        labels = texts  # a single example of each class repeats no label
    ids = [i for i in texts if i not in labels and not repeats(table.columns[i])]
    found |= {"ids": ids[0]} if len(ids) == 1 and "ids" not in parts else {}
    return found | _one_label_column(table, labels, asked)


def _vector_column(table: Table, keys: list[str], free: list[int]) -> list[int]:
    found = [i for i in free if table.columns[i].ndim > 1 and table.columns[i].dtype.kind in "fiub"]
    named = [i for i in found if keys[i] in (*NAMES["features"], "x", "data")]
    readings = {f"{table.names[i]} {table.columns[i].shape}": [i] for i in named or found}
    if found and not named:  # such as a bounding box, beside a column for each feature
        numbers = [i for i in free if table.is_numeric(i)]
        if len(numbers) >= table.columns[found[0]].shape[1]:
            readings[f"in {len(numbers)} columns"] = numbers
    if len(readings) > 1:
        flags = [(f"features {n}", f"--columns {spelling(table, c)}") for n, c in readings.items()]
        raise two_readings("It", flags)
    return named or found
