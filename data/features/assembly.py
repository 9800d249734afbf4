"""One feature set from its files. A sibling supplies only the splits that are still missing."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, concerning, listed, log
from ..splits import SPLITS
from .containers import open_container
from .discovery import FeatureFiles
from .featureset import FeatureSet
from .hints import SECONDARY, Hints, two_readings
from .loading import LoadedFile, load_file
from .matching import as_sibling_of
from .roles.assign import further_files, give_roles, leading_file, plays_role
from .roles.clues import Clues, Need
from .text_files import with_text


def load_set(files: FeatureFiles, hints: Hints, need: Need | None = None) -> FeatureSet:
    """Load what is needed of a set. The result's `reading` says where its rows came from."""
    need = need or Need()
    lead = leading_file(files, need)
    clues = replace(_clues(lead, files, hints, need, leads=True), plays=plays_role(files, need))
    parts = {lead: _load(lead, clues)}
    first = parts[lead].features
    unread: dict[str, str] = {}
    for path in further_files(files, need, hints):
        split = files.split_of(path)
        taken = set() if files.is_asked_for(path) else _splits_asked_for(parts, files)
        is_for_mean = split == "train" and need.mean and first.train_mean is None
        if split in taken:
            continue
        if split not in need.wanted and not is_for_mean:
            unread.setdefault(split, f"{files.short_name(path)}, by its name (not needed)")
            continue
        try:
            clues = _clues(path, files, hints, replace(need, like=first.columns), leads=False)
            part = _load(path, clues, without=taken)
            if not _shared_splits(part, parts):
                part = replace(part, features=as_sibling_of(part.features, path, first, lead))
        except InputError as error:
            if files.is_asked_for(path) or need.role is None:
                raise
            log.warning(f"{path.name} lies beside {lead.name}, but is left out. {error}")
            continue
        _refuse_shared_splits(path, part, parts, need)
        if split not in part.origins:
            log.warning(
                f"{path.name} is named like a {split} split, but says inside that it isn't."
            )
        parts[path] = part
    features = combined(list(parts.values()), need, files.name, unread)
    features = replace(features, files=_all_files(files, parts, hints, need))
    if features.text or need.role in SECONDARY:
        return features
    return _with_text_nearby(features, files.text_nearby)


def _with_text_nearby(features: FeatureSet, paths: tuple[Path, ...]) -> FeatureSet:
    if len(paths) > 1:
        names = listed(path.name for path in paths)
        log.info(f"{features.name} has several texts beside it: {names}. Choose one with --text.")
    if len(paths) != 1:
        return features
    try:
        features = with_text(features, paths[0])
    except InputError as error:
        log.warning(f"{features.name} is read without text. {error}")
        return features
    reading = f"{features.reading.removesuffix('.')}; text = {paths[0].name}."
    return replace(features, reading=reading)


def _clues(path: Path, files: FeatureFiles, hints: Hints, need: Need, leads: bool) -> Clues:
    return replace(
        Clues.from_hints(files.short_name(path), need, hints, leads),
        split_by_name=files.splits_by_name.get(path),
        labels_nearby=files.labels_nearby[path],
    )


def _load(path: Path, clues: Clues, without: Collection[str] = ()) -> LoadedFile:
    """Load one file, `without` the splits that another supplies."""
    with concerning(path), open_container(path) as contents:
        roles = give_roles(contents, clues)
        splits = {name: raw for name, raw in roles.splits.items() if name not in without}
        facts = replace(roles.facts, train_mean=None) if "train" in without else roles.facts
        return load_file(replace(roles, splits=splits, facts=facts), clues)


def _splits_asked_for(parts: dict[Path, LoadedFile], files: FeatureFiles) -> set[str]:
    """The splits that come from files which the user named, and so from no sibling."""
    return {name for path in parts if files.is_asked_for(path) for name in parts[path].origins}


def _shared_splits(part: LoadedFile, parts: dict[Path, LoadedFile]) -> dict[str, Path]:
    """The splits of `part` that another file holds too, each with that file."""
    return {name: path for path in parts for name in parts[path].origins if name in part.origins}


def _refuse_shared_splits(
    path: Path, part: LoadedFile, parts: dict[Path, LoadedFile], need: Need
) -> None:
    shared = _shared_splits(part, parts)
    if not shared:
        return
    split, other = next(iter(shared.items()))
    if need.role and split == "train":
        flags = {f"from {file}": f"--base {file}" for file in (other, path)}
        raise two_readings("The training split", flags)
    raise InputError(
        f"{other} and {path} both hold a {split} split. Name one of them, or put two networks' "
        "features of the same images side by side with `hubless import --join`."
    )


def _all_files(
    files: FeatureFiles, parts: dict[Path, LoadedFile], hints: Hints, need: Need
) -> tuple[Path, ...]:
    """The files of the set and of its labels, which no output may replace."""
    paths = list(files.paths)
    labels = need.labels
    if labels is None and need.role not in SECONDARY:
        labels = hints.labels
    if isinstance(labels, str | Path) and Path(labels).expanduser().exists():
        paths.append(Path(labels).expanduser())
    paths += [path for part in parts.values() for path in part.features.files]
    return tuple(dict.fromkeys(paths))


def combined(
    parts: list[LoadedFile], need: Need, name: str, unread: dict[str, str] | None = None
) -> FeatureSet:
    """One set from what its files supply. Where their facts differ, the first one's prevail.

    `unread` describes the splits whose files weren't opened.
    """
    sets = [part.features for part in parts]
    splits = {split: rows for features in sets for split, rows in features.splits.items()}
    origins = dict(unread or {})
    provenance: dict[str, Any] = {}
    for part in reversed(parts):
        origins |= part.origins
        provenance |= part.features.provenance
    features = replace(
        sets[0],
        splits={split: splits[split] for split in SPLITS if split in splits},
        train_mean=next((s.train_mean for s in sets if s.train_mean is not None), None),
        head=next((s.head for s in sets if s.head), None),
        text=next((s.text for s in sets if s.text), None),
        train_classes=next((s.train_classes for s in sets if s.train_classes), None),
        provenance=provenance | {"splits": [split for split in SPLITS if split in origins]},
        name=name,
    )
    _check(features)
    # Of our own file, only the choice of a split for a role is worth a line.
    chose_a_split = need.role in ("support", "query") and len(origins) > 1
    if len(parts) == 1 and not parts[0].inferred and not chose_a_split:
        return features
    unused = list(dict.fromkeys(name for part in parts for name in part.unused))
    return replace(features, reading=_reading_line(features, origins, unused, need))


def _check(features: FeatureSet) -> None:
    mean = features.train_mean
    sizes = {split.features.shape[1] for split in features.splits.values()}
    if mean is not None:
        sizes.add(len(mean))
    if len(sizes) > 1:
        raise InputError(
            f"{features.name} mixes feature sizes: {listed(sorted(sizes))}. Write it again."
        )
    if mean is not None and not np.isfinite(mean).all():
        raise InputError(
            f"The training features of {features.name} hold NaN or infinity. Embed them again."
        )


def _reading_line(
    features: FeatureSet, origins: dict[str, str], unused: list[str], need: Need
) -> str:
    """Such as `Read query = new.npy (30, 64), no labels.`"""
    items = []
    for split in SPLITS:
        if split in origins and (split in need.wanted or need.mean):
            is_in_role = split == need.split and need.role not in (None, "scored")
            items.append(f"{need.role if is_in_role else split} = {origins[split]}")
    if features.train_mean is not None and "train" not in origins and need.mean:
        items.append(f"training mean {features.train_mean.shape}")
    if features.text and need.role not in SECONDARY:
        items.append(f"text {features.text.vectors.shape}")
    if not items:
        return ""
    if unused:
        items.append(f"not used: {listed(unused, 6)}")
    return f"Read {'; '.join(items)}."
