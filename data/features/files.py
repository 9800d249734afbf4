"""Loading and saving feature sets."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...common.errors import InputError, listed, log
from ..splits import SPLITS, split_name
from . import hdf5
from .assembly import Need, combined, load_set
from .containers.contents import Contents, flatten
from .containers.tables import from_frame
from .discovery import FeatureFiles, find_feature_sets
from .featureset import FeatureSet, Split, make_split, mean_of, to_matrix
from .hints import HOMES, SECONDARY, Hints
from .matching import matched, warn_of_test_mean
from .member import Place, settle
from .roles import interpret
from .roles.labels import checked, unlabelled
from .roles.reading import UNSTATED, Block, Reading


def load_features(
    path: str | Path,
    *,
    split: str | Sequence[str] = SPLITS,
    labels: str | Path | None = None,
    class_split: str | None = None,
    key: str | None = None,
    columns: str | Sequence[str] | None = None,
) -> FeatureSet:
    """Read a feature file of any format that `hubless import` reads, with its sibling files.

    `result["test"]` has the arrays `features`, `labels` and `ids`. `split` limits what is kept in
    memory, `labels` names a labels file, and `class_split` says how the classes of a (classes,
    images, D) tensor divide, as in "64,16,20" or "mini". `key` names the array that holds the
    features, and `columns` a table's columns; both take `labels=NAME` as a further item.
    """
    wanted = [split_name(name) for name in ([split] if isinstance(split, str) else split)]
    hints = Hints(Path(labels) if labels else None, class_split, key, columns)
    return announced(load_set(one_set(path), hints, Need(wanted)))


def announced(features: FeatureSet) -> FeatureSet:
    if features.reading:
        log.info(features.reading)
    note_oddities(features)
    return features


def note_oddities(features: FeatureSet) -> None:
    """Of a set that was loaded in no role, and so keeps all of its rows."""
    warn_of_test_mean(features, features)
    for name, rows in features.splits.items():
        if (marked := unlabelled(rows.labels)) is not None:
            log.warning(f"{marked.sum():,} {name} rows are labelled -1, which stands for no label.")


def one_set(path: str | Path, plays: str | None = None) -> FeatureFiles:
    sets = find_feature_sets([path], plays)
    if len(sets) > 1:
        raise InputError(
            f"{path} holds several feature sets: {listed(s.name for s in sets)}. Name one."
        )
    return sets[0]


def load_role(
    source: Any,
    role: str,
    hints: Hints | None = None,
    *,
    labels: Any = None,
    split: str | None = None,
    also: Collection[str] = (),
    like: FeatureSet | None = None,
    mean: bool = True,
    rows: bool = True,
) -> FeatureSet:
    """A path, an array, a (features, labels) pair or a loaded set, in one of the roles of `HOMES`.

    The role's rows come under `split`, or else under the role's usual split. The splits in `also`
    are kept too, and the training mean. `mean` and `rows` waive what isn't needed of a file. `like`
    is the set whose space these features must share.
    """
    home = split_name(split) if split else HOMES[role]
    mean = mean and role not in ("query", "bank")
    hints = hints or Hints()
    need = Need([*[home] * rows, *also], role, home, labels, like.columns if like else None, mean)
    if isinstance(source, str | Path):
        # A split other than the usual one is first looked for among the file's siblings.
        by_name = None if home == HOMES[role] else one_set(source)
        source = by_name if by_name and home in by_name.roles.values() else one_set(source, home)
    if isinstance(source, FeatureFiles):
        features = load_set(source, hints, need)
    else:
        features = _from_memory(source, hints, replace(need, wanted=SPLITS))
    if features.reading:
        log.info(features.reading)
    if role == "base" and features.train_mean is None and not _holds(features, "val"):
        raise InputError(
            f"--base {features.name} has no train split. Embed that too, or choose another of "
            "its splits as in --key base=val."
        )
    if like:
        features = matched(features, like, f"--{role}")
    if role in ("scored", "gallery") or (like and role == "base"):
        warn_of_test_mean(features, like or features)
    return _without_unlabelled(features, need)


def _holds(features: FeatureSet, split: str) -> bool:
    return split in features.provenance.get("splits", features.splits)


def _from_memory(source: Any, hints: Hints, need: Need) -> FeatureSet:
    name = "features" if need.role not in SECONDARY else str(need.role)
    if isinstance(source, tuple) and len(source) in (2, 3) and np.ndim(source[0]) > 1:
        source, need, ids = source[0], replace(need, labels=source[1]), (*source, None)[2]
    else:
        ids = None
    asked = need.asked(hints)
    place = Place(name, need.home, need.home, need.wanted, plays=True, needs_mean=need.mean)
    if isinstance(source, FeatureSet):
        if asked.main and (asked.key or asked.columns or asked.class_split):
            log.warning(
                f"{source.name} is loaded already, so its keys and columns can't be chosen."
            )
        return _in_role(source, need, asked.labels)
    if hasattr(source, "iloc") and hasattr(need.labels, "iloc"):
        ours, theirs = source.index, need.labels.index
        if not ours.equals(theirs) and set(ours) == set(theirs):
            log.warning(
                "The labels have the features' index in another order, and rows go by their "
                "order. To go by the index, pass labels.loc[features.index]."
            )
    if hasattr(source, "iloc") and source.ndim == 2:
        found = interpret(Contents("memory", table=from_frame(source)), asked, "the DataFrame")
        place = replace(place, name="the DataFrame")
    elif isinstance(source, Mapping):
        found = interpret(Contents("memory", dict(flatten(source))), asked, "the dictionary")
        place = replace(place, name="the dictionary")
    else:
        if asked.main and (asked.key or asked.columns or asked.class_split):
            log.warning("An array has no keys, columns or class split to choose.")
        matrix = to_matrix(source.tolist() if hasattr(source, "iloc") else source)
        if need.role == "base" and matrix.ndim == 1:
            return FeatureSet({}, matrix.astype(np.float64), name=name)
        found = Reading({UNSTATED: Block(matrix, ids=ids)})
    member = settle(found, asked, place)
    features = combined([member], member.held, need, name)
    # Results are keyed by the provenance, which an array has none of.
    return replace(features, provenance={}, reading=features.reading * (place.name != name))


def _in_role(features: FeatureSet, need: Need, labels: Any) -> FeatureSet:
    features = replace(features, reading="")
    free = need.role != "scored" and need.home == HOMES[str(need.role)]
    has_mean = need.role == "base" and features.train_mean is not None
    if free and not has_mean and len(features.splits) == 1 and need.home not in features.splits:
        [(stated, rows)] = features.splits.items()
        mean = None if stated == "train" else features.train_mean
        mean = mean_of(rows.features) if need.home == "train" else mean
        features = replace(features, splits={need.home: rows}, train_mean=mean)
    if labels:
        rows = features[need.home]
        column = checked(labels.for_rows((len(rows),), rows.ids, need.home)[0], len(rows))
        features = replace(
            features, splits=features.splits | {need.home: replace(rows, labels=column)}
        )
    return features


def _without_unlabelled(features: FeatureSet, need: Need) -> FeatureSet:
    """Rows marked −1 leave where classes are scored. Elsewhere the rows stay, and the labels go."""
    splits = dict(features.splits)
    for name, rows in features.splits.items():
        if (marked := unlabelled(rows.labels)) is None:
            continue
        fact = f"{marked.sum():,} {name} rows of {features.name} are labelled -1, for no label"
        if need.role in ("scored", "support") and name in (need.home, "val") and not marked.all():
            log.warning(f"{fact}, and are left out. If -1 is a class, give it another number.")
            splits[name] = rows.subset(np.flatnonzero(~marked))
        else:
            if need.role != "query" or not marked.all():
                log.warning(f"{fact}. All the rows are used, and only --truth reads their labels.")
            splits[name] = replace(rows, labels=None, some_labels=rows.labels)
    return replace(features, splits=splits)


def save_features(
    path: str | Path,
    features: ArrayLike | FeatureSet | Mapping[str, ArrayLike | tuple[ArrayLike | None, ...]],
    labels: ArrayLike | None = None,
    *,
    ids: ArrayLike | None = None,
    split: str = "test",
) -> None:
    """Write a feature file, whole or not at all.

    `features` is an (n, D) array or tensor for one split, a mapping such as
    `{"train": (features, labels), "test": (features, labels)}`, or a loaded feature set.
    """
    if isinstance(features, FeatureSet | Mapping) and (labels is not None or ids is not None):
        raise InputError("`labels` and `ids` go with one array. Put them beside each split's own.")
    if not isinstance(features, FeatureSet):
        parts = features if isinstance(features, Mapping) else {split: (features, labels, ids)}
        splits: dict[str, Split] = {}
        first = None
        for name, part in parts.items():
            values, given, names, support = (*_as_tuple(part), None, None, None)[:4]
            if hasattr(values, "iloc"):  # a DataFrame, whose columns are read as a file's are
                table = _from_memory(values, Hints(), Need(role="scored", labels=given))
                if len(table.splits) > 1:
                    raise InputError("Give each split as a DataFrame of its own.")
                first = first or table
                [rows] = matched(table, first, "every split").splits.values()
                values, given, names = (
                    rows.features,
                    rows.labels,
                    rows.ids if names is None else names,
                )
            splits[split_name(name)] = make_split(values, given, names, support)
        if len({part.features.shape[1] for part in splits.values()}) != 1:
            raise InputError("Give at least one split, and the same feature size in each.")
        mean = mean_of(splits["train"].features) if "train" in splits else None
        features = FeatureSet(splits, mean, columns=first.columns if first else None)
    hdf5.write(Path(path), features)


def _as_tuple(part: Any) -> tuple[Any, ...]:
    return part if isinstance(part, tuple) else (part,)
