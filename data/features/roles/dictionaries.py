"""Dictionaries whose keys are data: from class to vectors, or from id to vector."""

import re
import shlex

from ....common.errors import InputError, listed
from ...splits import split_of
from ..containers.arrays import UNNAMED, Arrays, Lazy, loaded, spelt
from ..containers.contents import Contents
from ..conversion import to_numpy
from ..hints import two_readings
from ..names import FEATURE_NAMES, LABEL_NAMES, split_in
from .clues import Clues
from .raw import UNSTATED, RawSplit, Reading

# Keys that are never a class or an id: NumPy's own, a network's layers, and the plainest parts.
_NOT_DATA = re.compile(r"arr_\d+|.*\.(weight|bias)|(.*_)?(features|feats|embeddings)|labels")


def dictionary(contents: Contents, clues: Clues) -> Reading | None:
    """A file that is one such dictionary. `--key '*'` says that its keys are classes."""
    arrays, key = contents.arrays, clues.key
    if key.features == ("*",):
        raw = None if UNNAMED in arrays else as_classes(arrays)
        if raw is None and key.firm:
            raise InputError("--key '*' takes each array as a class, but they differ in width.")
    elif key.features and (key.firm or key.features[0] in map(spelt, arrays)):
        raw = None
    else:
        raw = by_id(arrays, has_labels=bool(clues.labels_nearby)) or _by_class_alone(arrays, clues)
    return Reading({UNSTATED: raw}) if raw else None


def _by_class_alone(arrays: Arrays, clues: Clues) -> RawSplit | None:
    """The keys as classes, unless labels come from outside or the keys name splits."""
    if clues.labels is not None or clues.labels_nearby:
        return None
    raw = by_class(arrays)
    names = [spelt(address) for address in arrays]
    if raw is None or all(split_in(name) for name in names):
        return None
    # `train` may be a vehicle, and two matrices of one shape may be two layers.
    if any(split_of(name) for name in names) or _may_be_two_layers(arrays):
        flags = {f"each of {listed(sorted(names))} is a class": "--key '*'"}
        for name, array in zip(names, arrays.values(), strict=True):
            flags[f"only {name} {array.shape}"] = f"--key {shlex.quote(name)}"
        raise two_readings("It", flags)
    return raw


def _may_be_two_layers(arrays: Arrays) -> bool:
    """Lists of vectors are how classes are collected, and so are numbers as keys."""
    if any(isinstance(array, Lazy) and array.is_list for array in arrays.values()):
        return False
    have_names = any(isinstance(address[0], str) for address in arrays)
    return have_names and len(arrays) == 2 and len({array.shape for array in arrays.values()}) == 1


def _keys_are_data(arrays: Arrays) -> bool:
    """Whether there are several arrays of numbers, one level deep, under keys that name no part."""
    return len(arrays) > 1 and all(
        len(address) == 1
        and array.dtype.kind in "fiu"
        and not _NOT_DATA.fullmatch(str(address[0]).lower())
        for address, array in arrays.items()
    )


def by_class(arrays: Arrays) -> RawSplit | None:
    """Read vectors by class, the layout of PT-MAP, S2M2 and Distribution Calibration."""
    if not _keys_are_data(arrays):
        return None
    # Among many classes, one may be called `target`.
    usual_names = sum(spelt(address).lower() in FEATURE_NAMES + LABEL_NAMES for address in arrays)
    return as_classes(arrays) if len(arrays) > 2 * usual_names else None


def as_classes(arrays: Arrays) -> RawSplit | None:
    """Each array as the vectors of the class that its key names, if they have one width."""
    row_shapes = {array.shape[1:] for array in arrays.values()}
    if len(row_shapes) != 1 or row_shapes == {()}:
        return None
    labels = [address[-1] for address, array in arrays.items() for _ in range(len(array))]
    features = Lazy(
        shape=(len(labels), *row_shapes.pop()),
        dtype=next(iter(arrays.values())).dtype,
        read=lambda: [row for array in arrays.values() for row in loaded(array)],
    )
    return RawSplit(features, f"{len(arrays):,} classes", to_numpy(labels), "[keys]")


def by_id(arrays: Arrays, has_labels: bool = False) -> RawSplit | None:
    """Read a dictionary from id to vector. A vector of shape (1, D) counts too."""
    if len(arrays) < 3 or not _keys_are_data(arrays):
        return None
    first = next(iter(arrays.values()))
    is_vector = first.ndim == 1 or (first.ndim == 2 and len(first) == 1)
    # With whole numbers among them, they would be the columns of a table.
    are_alike = all(a.shape == first.shape and a.dtype.kind == "f" for a in arrays.values())
    if not is_vector or not are_alike:
        return None
    numbered = [(str(row),) for row in range(len(arrays))]
    if arrays.keys() == set(numbered):  # THUNDER's, which HDF5 lists as 0, 1, 10, 100
        arrays = {address: arrays[address] for address in numbered}
    features = Lazy(
        shape=(len(arrays), *first.shape),
        dtype=first.dtype,
        read=lambda: [loaded(array) for array in arrays.values()],
    )
    keys = to_numpy([address[0] for address in arrays])
    may_be_one_example_of_each_class = first.ndim == 2 and not has_labels
    labels = keys if may_be_one_example_of_each_class else None
    return RawSplit(features, "a vector for each id", labels, "[keys]", ids=keys)
