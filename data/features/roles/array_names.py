"""What the names of a file's arrays say, and which of them `--key` picks."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from ....common.errors import InputError
from ...splits import split_of
from ..containers.arrays import Address, Array, Arrays, spelt
from ..hints import HOMES, PickedNames, not_found
from ..names import FEATURE_WORD, LABEL_WORD, find_split, split_in
from .raw import UNSTATED


@dataclass(frozen=True, eq=False)
class NamedArray:
    """An array, with its name taken apart."""

    address: Address
    array: Array
    split: str  # the one that its name states, or UNSTATED
    key: str  # the rest of its name, in lower case: `x` for `X_train`

    @cached_property
    def name(self) -> str:
        return spelt(self.address)

    @property
    def family(self) -> str:
        """What `query_x` and `query_labels` share."""
        return LABEL_WORD.sub("", FEATURE_WORD.sub("", self.key)).strip("_")

    @property
    def roles(self) -> set[str]:
        """The roles that its name has a word for, as `query_x` has."""
        return HOMES.keys() & self.key.split("_")

    @property
    def is_vector(self) -> bool:
        return self.array.ndim == 1 or (self.array.ndim == 2 and 1 in self.array.shape)

    @property
    def is_float(self) -> bool:
        return self.array.dtype.kind == "f"

    def is_vector_of(self, length: int) -> bool:
        return self.is_vector and max(self.array.shape) == length

    def __str__(self) -> str:
        return f"{self.name} {self.array.shape}".strip()


def _as_key(name: str) -> str:
    return re.sub(r"[_/\-. *]+", "_", name.lower()).strip("_")


def named_arrays(arrays: Arrays) -> list[NamedArray]:
    """The arrays, each with the split that its name states."""
    with_split = [name.lower() for name in map(spelt, arrays) if split_in(name)]
    has_only_base = all(split_in(name) == "train" and "train" not in name for name in with_split)
    found = []
    for address, array in arrays.items():
        name = spelt(address)
        split, rest = find_split(name) or (UNSTATED, name)
        named = NamedArray(address, array, split, _as_key(rest))
        # With no other split beside it, `base_features` is a split, but `vit_base` is a model.
        if has_only_base and named.family not in ("", "mean"):
            named = NamedArray(address, array, UNSTATED, _as_key(name))
        found.append(named)
    return found


@dataclass(frozen=True)
class KeyChoice:
    """What `--key` settles about a file's arrays."""

    arrays: list[NamedArray]  # those that are left to choose from
    features: str | None = None  # the key of the features within each split
    split: str | None = None  # the split that is to play the role
    turn: bool = False  # the name ended in `.T`


def apply_key(arrays: list[NamedArray], key: PickedNames) -> KeyChoice:
    """`--key` may name an array, the arrays of one name in every split, a split, or a group."""
    if not key.features:
        return KeyChoice(arrays)
    if len(key.features) > 1:
        raise InputError("--key names one array of features. Add its labels as labels=NAME.")
    name = key.features[0].strip("/")
    turn = name.endswith(".T")
    name = name.removesuffix(".T")
    if named := next((a for a in arrays if a.name == name), None):
        if key.firm and named.array.ndim < 2:
            raise InputError(f"--key names {named}, which isn't a matrix of features.")
        return KeyChoice(arrays, named.key, named.split if key.firm else None, turn)
    if any(a.key == _as_key(name) for a in arrays):
        return KeyChoice(arrays, _as_key(name), turn=turn)
    if any(a.split == split_of(name) for a in arrays):
        return KeyChoice(arrays, split=split_of(name) if key.firm else None)
    if members := [a for a in arrays if a.name.startswith(f"{name}/")]:
        return KeyChoice(_named_within_group(members, depth=name.count("/") + 1))
    if key.firm:
        raise not_found("--key", name, arrays)
    return KeyChoice(arrays)


def _named_within_group(members: list[NamedArray], depth: int) -> list[NamedArray]:
    """The members, with their splits and keys told from their names below the group."""
    inner = named_arrays({a.address[depth:] or a.address: a.array for a in members})
    return [
        replace(member, split=named.split, key=named.key)
        for member, named in zip(members, inner, strict=True)
    ]
