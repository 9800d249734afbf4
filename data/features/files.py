"""Loading and saving feature sets."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError, listed, log
from ..splits import SPLITS, split_name
from ..storage import file_fingerprint
from . import hdf5
from .discovery import FeatureFiles, find_feature_sets, labels_file
from .featureset import FeatureSet, Split, make_split, mean_of
from .formats import read_file
from .formats.layouts import UNSTATED, Hints


def load_features(
    path: str | Path,
    *,
    split: str | Sequence[str] = SPLITS,
    labels: str | Path | None = None,
    class_split: str | None = None,
) -> FeatureSet:
    """Read a feature file of any format that `hubless import` reads, with its sibling files.

    `result["test"]` has the arrays `features`, `labels` and `ids`. `split` limits what is kept in
    memory, `labels` names the labels file of a bare array, and `class_split` says how the
    classes of a (classes, images, D) tensor divide, as in "64,16,20" or "mini".
    """
    wanted = [split_name(name) for name in ([split] if isinstance(split, str) else split)]
    return load_set(one_set(path), Hints(Path(labels) if labels else None, class_split), wanted)


def import_files(paths: Sequence[str], hints: Hints, out: Path) -> FeatureSet:
    """Write the files, and their siblings, as one feature file."""
    sets = find_feature_sets(paths)
    roles = {path: role for files in sets for path, role in files.roles.items()}
    if out.resolve() in (path.resolve() for path in roles):
        raise InputError(f"--out would overwrite the input {out}. Choose another name.")
    features = load_set(FeatureFiles(sets[0].name, roles), hints, SPLITS)
    origins = {path.name: file_fingerprint(path) for path in roles}
    features = replace(features, provenance=features.provenance | {"imported_from": origins})
    hdf5.write(out, features)
    return features


def load_role(
    source: Any,
    role: str,
    hints: Hints | None = None,
    *,
    labels: Any = None,
    split: str | None = None,
    also: Collection[str] = (),
    like: FeatureSet | None = None,
) -> FeatureSet:
    """A path, an array, a (features, labels) pair or a loaded set, in a role."""
    home = split_name(split) if split else "train" if role in ("base", "bank") else "test"
    if isinstance(source, str | Path):
        hints = replace(hints or Hints(), labels=Path(labels)) if labels else hints or Hints()
        files = one_set(source)
        if Path(source).is_file():
            files = FeatureFiles(Path(source).name, {Path(source).absolute(): home})
        return load_set(files, hints, [home, *also])
    if isinstance(source, FeatureSet):
        return source
    parts = source if isinstance(source, tuple) else (source, labels)
    rows = make_split(*parts, double=role != "base")
    return FeatureSet({home: rows}, mean_of(rows.features) if home == "train" else None, name=role)


def one_set(path: str | Path) -> FeatureFiles:
    sets = find_feature_sets([path])
    if len(sets) > 1:
        raise InputError(
            f"{path} holds several feature sets: {listed(s.name for s in sets)}. Name one."
        )
    return sets[0]


def load_set(files: FeatureFiles, hints: Hints, wanted: Collection[str]) -> FeatureSet:
    """The wanted splits, and the training mean whether or not that split is wanted."""
    splits: dict[str, Split] = {}
    origins: dict[str, Path] = {}
    whole = FeatureSet({})
    sizes: dict[int, str] = {}
    # Training files go first, so that one can be dropped before the next is loaded.
    for path, role in sorted(files.roles.items(), key=lambda item: SPLITS.index(item[1])):
        if role == "val" and "val" not in wanted and len(files.roles) > 1:
            origins.setdefault(role, path)
            continue
        part = _read_member(path, role, hints, wanted, alone=len(files.roles) == 1)
        for name in part.provenance.get("splits", part.splits):
            if origins.setdefault(name, path) != path:
                raise InputError(
                    f"{origins[name]} and {path} both hold a {name} split. Move one of them away."
                )
        sizes |= {split.features.shape[1]: path.name for split in part.splits.values()}
        sizes |= {} if part.train_mean is None else {len(part.train_mean): path.name}
        splits |= {name: split for name, split in part.splits.items() if name in wanted}
        whole = _merged(whole, part, path)
        del part
    if len(sizes) > 1:
        raise InputError(
            f"{files.name} mixes feature sizes: {listed(f'{d} in {p}' for d, p in sizes.items())}. "
            "Keep the files of different models in different folders."
        )
    if whole.train_mean is not None:
        _check_mean(files.name, whole.train_mean, splits.get("test"))
    provenance = whole.provenance | {"splits": [name for name in SPLITS if name in origins]}
    ordered = {name: splits[name] for name in SPLITS if name in splits}
    return replace(
        whole, splits=ordered, provenance=provenance, name=files.name, files=tuple(files.roles)
    )


def _read_member(
    path: Path, role: str, hints: Hints, wanted: Collection[str], alone: bool
) -> FeatureSet:
    given = hints.labels if alone or role == "test" else None
    part = read_file(path, replace(hints, labels=given), wanted, labels_file(path))
    splits = {role if name == UNSTATED else name: split for name, split in part.splits.items()}
    if alone and UNSTATED in part.splits and role != "test":
        log.info(f"By its name, {path.name} is a {role} split. Rename it if it isn't.")
    if role != "test" and part.provenance.get("splits", list(part.splits)) == ["test"]:
        log.warning(f"{path.name} is named like a {role} split, but says inside that it is test.")
    mean = part.train_mean
    if mean is None and "train" in splits:
        mean = mean_of(splits["train"].features)
    return replace(part, splits=splits, train_mean=mean)


def _merged(whole: FeatureSet, part: FeatureSet, path: Path) -> FeatureSet:
    for key in ("weights", "preprocess"):
        if len({str(side.provenance[key]) for side in (whole, part) if key in side.provenance}) > 1:
            raise InputError(f"{path} and its sibling files differ in their {key}. Separate them.")
    mean = whole.train_mean if part.train_mean is None else part.train_mean
    return FeatureSet(
        {}, mean, part.head or whole.head, whole.provenance | part.provenance, method=part.method
    )


def _check_mean(name: str, mean: np.ndarray, test: Split | None) -> None:
    if not np.isfinite(mean).all():
        raise InputError(f"The training features of {name} hold NaN or infinity. Embed them again.")
    # Some published code saves the novel features a second time as the base ones.
    if test and np.array_equal(mean, mean_of(test.features)) and np.ptp(test.features, 0).any():
        log.warning(f"The training mean of {name} equals its test mean, so `cl2n` sees test data.")


def save_features(
    path: str | Path,
    features: Any,
    labels: Any = None,
    *,
    ids: Any = None,
    split: str = "test",
) -> None:
    """Write a feature file, whole or not at all.

    `features` is an (n, D) array or tensor for one split, a mapping such as
    `{"train": (features, labels), "test": (features, labels)}`, or a loaded feature set.
    """
    if not isinstance(features, FeatureSet):
        parts = features if isinstance(features, Mapping) else {split: (features, labels, ids)}
        splits = {
            split_name(name): make_split(*part) if isinstance(part, tuple) else make_split(part)
            for name, part in parts.items()
        }
        if len({part.features.shape[1] for part in splits.values()}) != 1:
            raise InputError("Give at least one split, and the same feature size in each.")
        features = FeatureSet(
            splits, mean_of(splits["train"].features) if "train" in splits else None
        )
    hdf5.write(Path(path), features)
