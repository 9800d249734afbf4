"""Reading our own feature file, which `docs/formats.md` describes and `features.hdf5` writes."""

import json
from dataclasses import fields
from typing import Any

import numpy as np

from ....common.errors import InputError, listed, reading
from ....common.storage import check_version
from ...splits import split_of
from ..containers.arrays import Array, Arrays, Lazy, loaded
from ..containers.contents import Contents
from ..containers.hdf5 import VERSION
from ..conversion import as_text
from ..featureset import FeatureSet, Head
from ..hdf5 import FORMAT_VERSION
from ..hints import PickedNames, not_found
from .clues import Clues
from .raw import RawSplit, Reading


def ours(contents: Contents, clues: Clues) -> Reading | None:
    """Our file, also as people write it by hand: a group for each split, and no version."""
    if not contents.is_hdf5:
        return None
    arrays = contents.arrays
    groups = [address[0] for address in arrays if address[1:] == ("features",)]
    groups = [group for group in groups if split_of(group)]
    version = arrays.get((VERSION,))
    # A later format may have other groups. Another program's version is seldom a whole number.
    if version is not None and (groups or version.dtype.kind == "i"):
        check_version("It", loaded(version)[()], FORMAT_VERSION)
    elif clues.key or not all((group, "labels") in arrays for group in groups):
        return None
    is_names_alone = ("provenance",) in arrays and all(a.ndim < 2 for a in arrays.values())
    if not groups and not is_names_alone:
        return None
    splits = {str(split_of(group)): _split(arrays, group) for group in groups}
    if len(splits) < len(groups):
        raise InputError(f"Two of the groups {listed(groups)} name one split. Keep one of them.")
    return Reading(splits, _picked_split(clues.key, splits), facts=_facts(arrays), inferred=False)


def _picked_split(key: PickedNames, splits: dict[str, RawSplit]) -> str | None:
    if key.allows("features"):
        return None
    group = key.features[0].strip("/").removesuffix("/features")
    if split_of(group) not in splits:
        raise not_found("--key", group, splits)
    return split_of(group)


def _split(arrays: Arrays, group: str) -> RawSplit:
    labels = arrays.get((group, "labels"))
    class_names = arrays.get((group, "class_names"))
    if labels is not None and class_names is not None:
        labels = _as_names(labels, class_names)
    return RawSplit(
        arrays[group, "features"],
        name=group,
        labels=labels,
        labels_origin="[labels]",
        labels_are_ours=True,
        ids=arrays.get((group, "ids")),
        support=arrays.get((group, "support")),
    )


def _as_names(positions: Array, class_names: Array) -> Lazy:
    """The labels as text. The position −1, which marks a row without a label, stays "-1"."""

    def read() -> np.ndarray:
        codes = loaded(positions).astype(np.int64)
        names = [as_text(name) for name in loaded(class_names).ravel()]
        if codes.min() < -1 or codes.max() >= len(names):
            raise InputError("Its labels aren't all positions in `class_names`. Write it again.")
        return np.array([*names, "-1"])[codes]

    return Lazy(positions.shape, np.dtype(str), read)


def _facts(arrays: Arrays) -> FeatureSet:
    mean = arrays.get(("train_mean",))
    return FeatureSet(
        splits={},
        train_mean=None if mean is None else loaded(mean).ravel(),
        head=_head(_json(arrays, "head", dict)),
        provenance=_json(arrays, "provenance", dict) or {},
        method=_json(arrays, "method", dict),
        columns=_json(arrays, "columns", tuple),
    )


def _json(arrays: Arrays, name: str, kind: type) -> Any:
    if (name,) not in arrays:
        return None
    text = loaded(arrays[name,]).ravel()[0]
    with reading(f"Its `{name}`", "JSON"):
        return kind(json.loads(text))


def _head(stored: dict[str, Any] | None) -> Head | None:
    if not stored:
        return None
    if unknown := stored.keys() - {field.name for field in fields(Head)}:
        raise InputError(f"Its head has {listed(unknown)}, unknown here. Upgrade hubless.")
    with reading("Its `head`", "complete"):
        return Head(**stored)
