"""Reading and checking the values of one file, once its roles are given."""

from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace

import numpy as np

from ...common.errors import InputError, concerning, log, reading
from .containers.arrays import Lazy, loaded
from .conversion import as_labels, is_whole
from .featureset import FeatureSet, Split, make_split, mean_of
from .roles.clues import Clues
from .roles.labels import as_numbered_classes, checked_labels, same_classes
from .roles.raw import RawSplit, Reading


@dataclass(frozen=True)
class LoadedFile:
    """What one file adds to a feature set."""

    features: FeatureSet  # with the splits that are wanted
    origins: dict[str, str]  # every split that it supplies, with where its rows came from
    unused: list[str]
    inferred: bool


def load_file(roles: Reading, clues: Clues, double: bool = False) -> LoadedFile:
    """Load the wanted splits, and the training mean. `double` keeps float64 as it is."""
    splits = {}
    for name, raw in roles.splits.items():
        if name in clues.need.wanted:
            with _concerning(f"split '{name}'" if len(roles.splits) > 1 else None):
                splits[name] = _load_split(raw, name, clues, double)
    mean = roles.facts.train_mean
    if mean is None and clues.need.mean and "train" in splits:
        mean = mean_of(splits["train"].features)
    elif mean is None and clues.need.mean and "train" in roles.splits:
        mean = _mean_without_keeping(roles.splits["train"], clues.name)
    classes = _classes_of(roles.splits.get("train"))
    return LoadedFile(
        features=replace(roles.facts, splits=splits, train_mean=mean, train_classes=classes),
        origins={name: _origin(raw, clues.name) for name, raw in roles.splits.items()},
        unused=roles.unused,
        inferred=roles.inferred,
    )


def _classes_of(raw: RawSplit | None) -> frozenset[str] | None:
    """The classes of a split, from its labels alone. Faulty ones are reported where they matter."""
    if raw is None or raw.labels is None:
        return None
    with suppress(InputError):
        labels = as_labels(as_numbered_classes(loaded(raw.labels)), len(raw.features))
        return frozenset(map(str, set(labels.tolist()))) - {"-1"}
    return None


def _concerning(subject: str | None) -> AbstractContextManager[None]:
    return nullcontext() if subject is None else concerning(subject)


def _load_split(raw: RawSplit, name: str, clues: Clues, double: bool) -> Split:
    split = make_split(
        loaded(raw.features),
        ids=None if raw.ids is None else loaded(raw.ids),
        support=None if raw.support is None else loaded(raw.support),
        double=double,
    )
    if raw.groups is not None:
        split = replace(split, groups=as_labels(loaded(raw.groups), len(split), "groups"))
    if raw.labels is None:
        return split
    values = loaded(raw.labels)
    try:
        if raw.labels_are_ours:
            return replace(split, labels=as_labels(values, len(split)))
        with _concerning(raw.labels_file):
            labels = checked_labels(values, len(split))
    except InputError as error:
        if _must_have_labels(name, clues, count_is_wrong=values.size != len(split)):
            raise
        log.warning(f"The {name} rows of {clues.name} are read without labels. {error}")
        return split
    _check_for_bookkeeping(split.features, labels, clues)
    return replace(split, labels=labels)


def _must_have_labels(split: str, clues: Clues, count_is_wrong: bool) -> bool:
    """Whether faulty labels are an error. Rows whose classes aren't scored can do without."""
    if clues.need.role is None:
        return True
    if split != clues.need.split:
        return False
    is_users_mistake = clues.labels is not None and count_is_wrong
    return is_users_mistake or clues.need.role in ("scored", "support")


def _check_for_bookkeeping(features: np.ndarray, labels: np.ndarray, clues: Clues) -> None:
    """A table that was turned into an array may still have its row numbers or labels at an end."""
    if len(features) < 20 or features.shape[1] < 3:  # a smaller one can look so by chance
        return
    for end, values in {"first": features[:, 0], "last": features[:, -1]}.items():
        if not is_whole(values):
            continue
        stands_out = np.ptp(values) > 0 and not is_whole(features[:20])
        if stands_out and clues.need.role == "scored" and np.array_equal(values, labels):
            raise InputError(
                f"The {end} feature of {clues.name} is its labels, which gives the answers away. "
                "Remove that column."
            )
        if (np.diff(values) == 1).all():
            fault = "counts the rows"
        elif stands_out and same_classes(values, labels):
            fault = "repeats the labels"
        else:
            continue
        log.warning(f"The {end} feature of {clues.name} {fault}. Remove it if it is no feature.")


def _mean_without_keeping(raw: RawSplit, name: str) -> np.ndarray:
    if isinstance(raw.features, Lazy) and raw.features.stream:
        with reading(name, "this kind of file"):
            return mean_of(raw.features.stream())
    return mean_of(make_split(loaded(raw.features)).features)


def _origin(raw: RawSplit, file_name: str) -> str:
    """Such as `a_train.npz (by its name) [pool] (3000, 64), no labels`."""
    words = [file_name]
    if raw.placed_by_name:
        words.append("(by its name)")
    if raw.name:
        words.append(f"[{raw.name}]")
    labels = "no labels" if raw.labels is None else f"labels {raw.labels_origin}"
    return f"{' '.join(words)} {raw.features.shape}, {labels}"
