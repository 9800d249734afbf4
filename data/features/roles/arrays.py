"""Which named arrays are features, labels and ids: by --key, by their names, by their shapes."""

import re
import shlex
from collections import defaultdict

import numpy as np

from ....common.errors import InputError, listed, log
from ...splits import split_of
from ..containers.arrays import Arrays, loaded
from ..featureset import FeatureSet
from ..hints import not_found, two_readings
from ..names import FEATURE_NAMES, FEATURE_WORD, LABEL_NAMES, OTHER_PARTS
from .array_names import KeyChoice, NamedArray, apply_key, named_arrays
from .clues import Clues
from .dictionaries import by_class, by_id
from .labels import all_agree, named_as_labels, repeats, which_labels
from .raw import UNSTATED, RawSplit, Reading

_VAGUE = ("", "x", "data")  # these keys name the features unless something else may be them
_FIRST = ("0", "arr_0")  # of the first item of a tuple, and the first array of `np.savez`
_BOOKKEEPING = re.compile(r"(^|_)(ids?|idxs?|index|indices|folds?|mask|loc|count)($|_)")


def from_arrays(arrays: Arrays, clues: Clues) -> Reading:
    """Read a file of named arrays. Those whose names state one split are read together."""
    choice = apply_key(named_arrays(arrays), clues.key)
    _check_picked_parts(choice.arrays, clues)
    groups: dict[str, list[NamedArray]] = defaultdict(list)
    for named in choice.arrays:
        groups[named.split].append(named)
    splits = {}
    used: set[NamedArray] = set()
    for split, group in groups.items():
        if choice.features is None and (raw := _as_dictionary(group)):
            splits[split] = raw
            used.update(group)
        elif features := _features(group, choice, clues):
            parts = _parts(features, group, choice, clues)
            raw = _raw_split(features, parts)
            splits[split] = raw.turned() if choice.turn else raw
            used.update([features, *parts.values()])
    _check_splits(splits, choice)
    mean = next((a for a in groups.get("train", []) if a.key == "mean"), None)
    train_mean = None if mean is None else loaded(mean.array).astype(np.float64).ravel()
    unused = [str(a) for a in choice.arrays if a not in used and a is not mean and a.array.ndim]
    return Reading(splits, choice.split, unused, FeatureSet({}, train_mean))


def _check_picked_parts(arrays: list[NamedArray], clues: Clues) -> None:
    for name in (clues.key.labels, clues.key.ids):
        if name and clues.is_main and not any(_is_called(named, name) for named in arrays):
            raise not_found(clues.key.flag, name, arrays)


def _is_called(named: NamedArray, name: str) -> bool:
    return named.name == name or named.key == name.lower()


def _check_splits(splits: dict[str, RawSplit], choice: KeyChoice) -> None:
    """Refuse a file without features, or one in which training rows could pass for test rows."""
    if not splits:
        raise InputError(
            f"There are no features in it, only {listed(choice.arrays) or 'plain values'}. "
            "Store (n, D) `features` and (n,) `labels`."
        )
    if choice.split is None and UNSTATED in splits and "val" in splits and "test" not in splits:
        names = [splits[UNSTATED].name, splits["val"].name]
        raise two_readings(
            "What is beside its validation split may be for training, so it",
            {f"use {name}": f"--key {shlex.quote(name)}" for name in names},
        )
    marks = [a.name for a in choice.arrays if a.split and a.is_vector and a.key != "mean"]
    if marks and list(splits) == [UNSTATED] and splits[UNSTATED].splits is None:
        log.warning(
            f"All rows count as one split, despite {listed(marks)}. A `split` array divides them."
        )


def _as_dictionary(group: list[NamedArray]) -> RawSplit | None:
    """One split that is itself a dictionary, from class to vectors or from id to vector."""
    if not all(len(a.address) == 2 and split_of(str(a.address[0])) for a in group):
        return None
    inner = {a.address[1:]: a.array for a in group}
    return by_class(inner) or by_id(inner)


def _matrices(arrays: list[NamedArray]) -> list[NamedArray]:
    """The arrays that could be features. A single row or column counts only where none is wider."""
    numeric = [a for a in arrays if a.array.ndim > 1 and a.array.dtype.kind in "fiub"]
    numeric = [a for a in numeric if a.key not in LABEL_NAMES and a.key != "mean"]
    return [a for a in numeric if not a.is_vector] or [a for a in numeric if a.is_float]


def _features(group: list[NamedArray], choice: KeyChoice, clues: Clues) -> NamedArray | None:
    """The features among the arrays of one split."""
    if choice.features is not None:
        return next((a for a in group if a.key == choice.features), None)
    found = _features_by_name(group, clues) or _features_by_shape(group, choice, clues)
    if len(found) == 1 and not found[0].roles:
        found += _other_labelled_rows(found[0], group)
    if len(found) > 1:
        role = clues.need.role
        prefix = f"{role}=" if role and not clues.is_main else ""
        flags = {f"features {a}": f"--key {prefix}{shlex.quote(a.name)}" for a in found}
        raise two_readings("It", flags)
    return found[0] if found else None


def _features_by_name(group: list[NamedArray], clues: Clues) -> list[NamedArray]:
    for_role = [a for a in _matrices(group) if clues.need.role in a.roles]
    if for_role and not clues.is_main:  # `query_features`, beside the gallery's `features`
        return for_role
    return [a for a in group if a.key in FEATURE_NAMES and a.array.ndim]


def _features_by_shape(
    group: list[NamedArray], choice: KeyChoice, clues: Clues
) -> list[NamedArray]:
    """Pick the features among the matrices. Each clue narrows them, unless it would leave none."""
    lengths = {max(a.array.shape) for a in group if a.is_vector}
    if clues.labels is not None:
        lengths |= clues.labels.lengths
    found = _matrices(group)
    if group[0].split == UNSTATED and _matrices([a for a in choice.arrays if a.split]):
        # Beside stated splits, a matrix needs a name or labels to count as features.
        found = [a for a in found if a.key in _VAGUE or len(a.array) in lengths]
    found = [a for a in found if clues.need.role in a.roles] or found
    if clues.need.role != "query":  # queries are just the rows that may lack labels
        found = [a for a in found if len(a.array) in lengths] or found
    found = [a for a in found if a.is_float] or found
    return [a for a in found if a.key in _VAGUE or FEATURE_WORD.search(a.key)] or found


def _other_labelled_rows(features: NamedArray, group: list[NamedArray]) -> list[NamedArray]:
    """Labelled rows of the same width, as `Xt` beside `X`. Either may be the test split."""
    return [
        other
        for other in _matrices(group)
        if other.array.shape[1:] == features.array.shape[1:]
        and len(other.array) != len(features.array)
        and not other.roles
        and any(a.is_vector_of(len(other.array)) and repeats(a.array) for a in group)
    ]


def _parts(
    features: NamedArray, group: list[NamedArray], choice: KeyChoice, clues: Clues
) -> dict[str, NamedArray]:
    """The labels, ids, splits and support marks that go with these features."""
    others = [a for a in group if a is not features]
    _refuse_batches(features, others)
    parts = {}
    for part, names in OTHER_PARTS.items():
        if found := [a for name in names for a in others if a.key == name and a.is_vector]:
            parts[part] = found[0]
    for part, name in {"labels": clues.key.labels, "ids": clues.key.ids}.items():
        if name and (picked := _picked_part(name, features, choice, clues)):
            parts[part] = picked
    free = [a for a in others if a not in parts.values()]
    if "labels" not in parts and (labels := _labels(features, free, clues)):
        parts["labels"] = labels
        free.remove(labels)
    if "ids" not in parts and (ids := _ids_by_value(features, free)):
        parts["ids"] = ids
    return parts


def _refuse_batches(features: NamedArray, others: list[NamedArray]) -> None:
    """Refuse a list of batches, each of which would otherwise pass for one image's feature map."""
    shape = features.array.shape
    if len(shape) != 3 or any(a.is_vector_of(shape[0]) for a in others):
        return
    if any(a.array.shape == shape[:2] for a in others):
        raise InputError(
            f"It holds its features in batches, {features}. Concatenate them into one (n, D) "
            "array, and the labels likewise."
        )


def _picked_part(
    name: str, features: NamedArray, choice: KeyChoice, clues: Clues
) -> NamedArray | None:
    """The array that `labels=NAME` or `ids=NAME` means for these features, if it is about them."""
    others = [a for a in choice.arrays if a is not features]
    found = [a for a in others if a.split == features.split and _is_called(a, name)]
    if not found and features.split == (choice.split or UNSTATED):
        found = [a for a in others if a.name == name]
    if not clues.is_main:
        found = [a for a in found if len(features.array) in a.array.shape]
    return found[0] if found else None


def _labels(features: NamedArray, others: list[NamedArray], clues: Clues) -> NamedArray | None:
    """The labels among the `others`, leaving out what belongs to another matrix."""
    matrices = [a for a in _matrices(others) if not a.is_vector]
    other_families = {a.family for a in matrices} - {features.family, ""}
    other_lengths = {len(a.array) for a in matrices} - set(features.array.shape)
    others = [a for a in others if a.array.ndim and a.family not in other_families]
    others = [a for a in others if len(a.array) not in other_lengths]
    found = _labels_by_name(features, others)
    is_clear = True
    if not found:
        found = _labels_by_value(features, others, clues)
        # Another matrix's labels may group the rows alike, and still be other classes.
        is_clear = len(found) < 2 or all(len(a.array) != len(features.array) for a in matrices)
    if is_clear and all_agree(a.array for a in found):
        return found[0] if found else None
    if clues.needs_labels:
        prefix = ",".join([*clues.key.features, "labels="])
        raise which_labels([a.name for a in found], "--key", prefix)
    return None


def _labels_by_name(features: NamedArray, others: list[NamedArray]) -> list[NamedArray]:
    fitting = [a for a in others if a.is_vector_of(len(features.array))]
    own_family = [a for a in fitting if features.family and a.family == features.family]
    # Under a usual name, labels count in any shape. They may be one-hot, or else are reported.
    candidates = own_family or [a for a in others if a in fitting or a.key in LABEL_NAMES]
    named = named_as_labels(candidates, lambda a: a.key)
    return [a for a in named if a in fitting] or named


def _labels_by_value(
    features: NamedArray, others: list[NamedArray], clues: Clues
) -> list[NamedArray]:
    """The vectors, as long as the features' rows or else columns, whose values repeat."""
    rows, columns = features.array.shape[0], features.array.shape[-1]
    vectors = [a for a in others if a.is_vector_of(rows)]
    vectors = vectors or [a for a in others if a.is_vector_of(columns)]
    vectors = [a for a in vectors if not _BOOKKEEPING.search(a.key) and not _has_fractions(a)]
    may_be_one_of_each_class = clues.need.role == "support" or features.key in _FIRST
    if len(vectors) == 1 and may_be_one_of_each_class:
        return vectors
    return [a for a in vectors if repeats(a.array)]


def _has_fractions(named: NamedArray) -> bool:
    return named.is_float and bool((loaded(named.array) % 1 > 0).any())


def _ids_by_value(features: NamedArray, others: list[NamedArray]) -> NamedArray | None:
    """The one vector of distinct texts, in a file whose arrays don't have the usual names."""
    if features.key in (*FEATURE_NAMES, *_VAGUE, "arr_0"):
        return None
    vectors = [a for a in others if a.is_vector_of(len(features.array))]
    texts = [a for a in vectors if a.array.dtype.kind in "OSU" and not repeats(a.array)]
    return texts[0] if len(texts) == 1 else None


def _raw_split(features: NamedArray, parts: dict[str, NamedArray]) -> RawSplit:
    arrays = {part: named.array for part, named in parts.items()}
    return RawSplit(
        features.array,
        name=features.name,
        labels=arrays.get("labels"),
        labels_origin=f"[{parts['labels'].name}]" if "labels" in parts else "",
        ids=arrays.get("ids"),
        support=arrays.get("support"),
        splits=arrays.get("splits"),
    )
