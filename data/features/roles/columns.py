"""Which columns are features, labels and ids: by --columns, by their names, by their values."""

import re
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np

from ....common.errors import InputError, listed, log
from ...splits import split_of
from ..containers.arrays import Array, loaded
from ..containers.table import DataColumn, DataTable
from ..conversion import is_whole
from ..featureset import FeatureSet
from ..hints import PickedNames, not_found, two_readings
from ..names import (
    FEATURE_NAMES,
    OTHER_PARTS,
    SPLIT_NAMES,
    are_predictions,
    column_key,
    column_part,
    says_labels,
    split_in,
    without_digits,
)
from .clues import Clues
from .labels import all_agree, named_as_labels, repeats, which_labels
from .numbers import columns_flag, feature_columns
from .raw import UNSTATED, RawSplit, Reading

# What pandas calls an index that was saved or reset.
_INDEX = re.compile(r"|index|unnamed:_[\d.]+|__index_level_\d+__|level_\d+")
_MOST_NAMES = 10  # of more columns, only the first and the last are shown

Parts = dict[str, DataColumn]  # the columns of the labels, ids, splits and support marks


def from_table(table: DataTable, clues: Clues, in_memory: bool) -> Reading:
    """Read a table. One `in_memory` is what the caller means as features, in that order."""
    picked, picked_split = _picked(table, clues)
    if are_predictions(table.names) and not (picked.features and picked.firm):
        raise InputError(
            "It is a table that `hubless predict` wrote, and holds no features. To use its labels, "
            "name the photos or features that it is about, and give it as --labels."
        )
    features = _picked_features(table, picked) or _like_the_other_table(table, clues.need.like)
    taken = set(features)
    others = [column for column in table.columns if column not in taken]
    parts = _picked_parts(table, picked, clues)
    if parts.get("labels") in taken:
        raise InputError(f"{picked.flag} names {picked.labels} as a feature and as the labels.")
    others = [column for column in others if column not in parts.values()]
    parts = _parts_by_name(others, parts, clues)
    others = [column for column in others if not _is_named_as_a_part(column)]
    parts = _parts_by_value(table, others, parts, clues)
    others = [c for c in others if c not in parts.values() and not _INDEX.fullmatch(c.key)]
    features = features or _column_of_vectors(table, others)
    if not features:
        labels = _labels_to_compare(table, parts, clues)
        features = feature_columns(table, others, labels, clues, in_memory)
    return Reading(
        {UNSTATED: _raw_split(table, features, parts, picked.flag)},
        picked_split,
        _unused(table, features, parts),
        FeatureSet({}, columns=_feature_names(table, features)),
    )


def _picked(table: DataTable, clues: Clues) -> tuple[PickedNames, str | None]:
    """The columns and the split that the user named. --key may name either."""
    key = clues.key
    has_splits = any(column.key in SPLIT_NAMES for column in table.columns)
    split = split_of(key.features[0]) if key.features and has_splits else None
    if split:
        key = replace(key, features=())
    if clues.columns and key.features and clues.is_main:
        log.warning(f"--key has no effect on {clues.name}.")
    picked = clues.columns or key
    return replace(picked, labels=picked.labels or key.labels), split if key.firm else None


def _picked_features(table: DataTable, picked: PickedNames) -> list[DataColumn]:
    parts = {column for name in (picked.labels, picked.ids) if name for column in table.find(name)}
    features = []
    for item in picked.features:
        columns = table.find(item) or [c for c in _matching(table, item) if c not in parts]
        if not columns and picked.firm:
            raise not_found(picked.flag, item, table.names)
        if not columns:  # the flag is about another file
            return []
        features += columns
    return list(dict.fromkeys(features))


def _matching(table: DataTable, item: str) -> list[DataColumn]:
    """The columns of a range such as `f0:f511`, with both ends, or of a pattern such as `f*`."""
    ends = [table.find(end) for end in item.split(":")]
    if len(ends) == 2 and all(ends):
        first, last = table.columns.index(ends[0][0]), table.columns.index(ends[1][-1])
        return table.columns[first : last + 1]
    pattern = column_key(item)
    return [
        c for c in table.columns if c.key and fnmatchcase(c.key, pattern) and not column_part(c.key)
    ]


def _like_the_other_table(table: DataTable, like: tuple[str, ...] | None) -> list[DataColumn]:
    """The columns that the features to be matched have, if this table has just those."""
    by_key = {column.key: column for column in table.columns}
    has_distinct_names = table.has_header and len(by_key) == len(table.columns)
    if not like or not has_distinct_names or not by_key.keys() >= set(like):
        return []
    # With more numbered columns of the same kind, it is a wider model's, and isn't cut to fit.
    kinds = {without_digits(name) for name in like}
    if any(key and without_digits(key) in kinds for key in by_key.keys() - set(like)):
        return []
    return [by_key[name] for name in like]


def _picked_parts(table: DataTable, picked: PickedNames, clues: Clues) -> Parts:
    parts = {}
    for part, name in {"labels": picked.labels, "ids": picked.ids}.items():
        if not name:
            continue
        may_lie_elsewhere = not clues.is_main or (part == "labels" and clues.labels is not None)
        if found := table.find(name):
            parts[part] = found[0]
        elif not may_lie_elsewhere:
            raise not_found(picked.flag, name, table.names)
    return parts


def _is_named_as_a_part(column: DataColumn) -> bool:
    return not column.holds_vectors and column_part(column.key) is not None


def _parts_by_name(columns: list[DataColumn], known: Parts, clues: Clues) -> Parts:
    """The `known` parts, and those that are missing if a column has one of their usual names."""
    parts = dict(known)
    named = [column for column in columns if _is_named_as_a_part(column)]
    for part, names in OTHER_PARTS.items():
        if found := [column for name in names for column in named if column.key == name]:
            parts.setdefault(part, found[0])
    if "labels" not in parts:
        candidates = [column for column in named if column_part(column.key) == "labels"]
        if labels := _agreed_labels(named_as_labels(candidates, lambda c: c.key), clues):
            parts["labels"] = labels
    return parts


def _agreed_labels(candidates: list[DataColumn], clues: Clues) -> DataColumn | None:
    """The first candidate, if they all group the rows alike."""
    names = [column.name for column in candidates]
    if len(set(names)) < len(names):
        raise InputError(f"Two of its columns are called {names[0]}. Rename or remove one.")
    if all_agree(column.cells for column in candidates):
        return candidates[0] if candidates else None
    if clues.needs_labels:
        raise which_labels(names, "--columns", "labels=")
    return None


def _parts_by_value(
    table: DataTable, columns: list[DataColumn], known: Parts, clues: Clues
) -> Parts:
    """The `known` parts, and those that are missing if a column's values show it."""
    parts = dict(known)
    texts = [column for column in columns if _holds_text(column)]
    of_splits = [column for column in texts if _holds_split_names(column)]
    if len(of_splits) == 1:
        parts.setdefault("splits", of_splits[0])
    if "labels" in parts:
        return parts
    texts = [column for column in texts if column not in of_splits]
    candidates = _labels_by_word(table, columns, texts) or [c for c in texts if repeats(c.cells)]
    if not candidates and clues.need.role == "support" and clues.labels is None:
        candidates = texts  # a single example of each class repeats no label
    if labels := _agreed_labels(candidates, clues):
        parts["labels"] = labels
    distinct = [
        column for column in texts if column not in candidates and not repeats(column.cells)
    ]
    if len(distinct) == 1:
        parts.setdefault("ids", distinct[0])
    return parts


def _holds_text(column: DataColumn) -> bool:
    if column.holds_vectors or column.is_numeric:
        return False
    return any(str(cell) for cell in loaded(column.cells))


def _holds_split_names(column: DataColumn) -> bool:
    """Whether the column names splits. One word in every row, such as `valid`, is a status."""
    cells = loaded(column.cells)
    return all(split_of(str(cell)) for cell in cells) and len(set(cells)) > 1


def _labels_by_word(
    table: DataTable, columns: list[DataColumn], texts: list[DataColumn]
) -> list[DataColumn]:
    """Columns such as `label_name` and `class_id`, those of text first."""
    named = [c for c in columns if says_labels(c.key) and c.key == without_digits(c.key)]
    if table.find("x"):  # then `y` is a coordinate
        named = [column for column in named if column.key != "y"]
    numbered = [c for c in named if c.is_numeric and is_whole(table.numbers([c]))]
    return [column for column in named if column in texts] + numbered


def _column_of_vectors(table: DataTable, columns: list[DataColumn]) -> list[DataColumn]:
    """The column whose cells are the feature vectors, if the table is of that kind."""
    found = [c for c in columns if c.holds_vectors and c.cells.dtype.kind in "fiub"]
    named = [column for column in found if column.key in (*FEATURE_NAMES, "x", "data")]
    readings = {f"{column.name} {column.cells.shape}": [column] for column in named or found}
    if found and not named:  # it may be a bounding box, beside a column for each feature
        numeric = [column for column in columns if column.is_numeric]
        if len(numeric) >= found[0].cells.shape[1]:
            readings[f"in {len(numeric)} columns"] = numeric
    if len(readings) > 1:
        flags = {f"features {text}": columns_flag(table, c) for text, c in readings.items()}
        raise two_readings("It", flags)
    return named or found


def _cells(parts: Parts, part: str) -> Array | None:
    return parts[part].cells if part in parts else None


def _labels_to_compare(table: DataTable, parts: Parts, clues: Clues) -> Array | None:
    """The labels that the rows will have, which no feature may merely repeat."""
    if clues.labels is None:
        return _cells(parts, "labels")
    count = len(table.columns[0].cells) if table.columns else 0
    labels, _ = clues.labels.for_rows((count,), _cells(parts, "ids"), clues.need.split)
    return labels


def _raw_split(table: DataTable, features: list[DataColumn], parts: Parts, flag: str) -> RawSplit:
    if not any(column.holds_vectors for column in features):
        matrix: Array = table.numbers(features)
    elif len(features) == 1:
        matrix = features[0].cells
    else:
        raise InputError(f"{flag} names a column of vectors among others. Name it alone.")
    names = [column.name for column in features]
    if len(names) > _MOST_NAMES:
        names = [names[0], f"{names[1]} … {names[-1]}"]
    return RawSplit(
        matrix,
        name=", ".join(names),
        labels=_cells(parts, "labels"),
        labels_origin=f"[{_shown(parts['labels'])}]" if "labels" in parts else "",
        ids=_cells(parts, "ids"),
        support=_support_marks(parts["support"]) if "support" in parts else None,
        splits=_cells(parts, "splits"),
    )


def _shown(column: DataColumn) -> str:
    return column.name or "the unnamed column"


def _support_marks(column: DataColumn) -> np.ndarray:
    cells = loaded(column.cells)
    if cells.dtype.kind not in "OU":
        return cells
    return np.array([str(cell).lower() in ("1", "1.0", "true", "yes") for cell in cells])


def _unused(table: DataTable, features: list[DataColumn], parts: Parts) -> list[str]:
    used = {*features, *parts.values()}
    unused = [_shown(column) for column in table.columns if column not in used]
    marks = [name for name in unused if split_in(name)]
    if marks and "splits" not in parts:
        log.warning(
            f"All rows count as one split, despite {listed(marks)}. A `split` column divides them."
        )
    return unused


def _feature_names(table: DataTable, features: list[DataColumn]) -> tuple[str, ...] | None:
    """The names by which another table's columns are matched to these, if they are distinct."""
    if not table.has_header or features[0].holds_vectors:
        return None
    keys = tuple(column.key for column in features)
    exact = tuple(column.name for column in features)
    return next((names for names in (keys, exact) if len(set(names)) == len(names)), None)
