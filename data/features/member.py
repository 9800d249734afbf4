"""From what one file holds to checked splits, and the words that say how."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, concerning, listed, log, reading
from ..splits import SPLITS, split_name
from .containers.contents import Lazy, loaded
from .featureset import FeatureSet, Split, as_column, make_split, mean_of, to_matrix, to_numpy
from .hints import HOMES, SECONDARY
from .roles.arrays import turned
from .roles.labels import Labels, checked, one_of, read_labels, repeats, same_classes
from .roles.reading import UNSTATED, Asked, Block, Reading, not_found, two_readings


@dataclass(frozen=True)
class Place:
    """What is known of a file from outside it."""

    name: str
    split: str  # of rows whose split the file doesn't state
    home: str  # the split in which the role's rows are wanted
    wanted: Collection[str]
    plays: bool = False  # whether it was named in the role
    only: Collection[str] = SPLITS  # a sibling supplies nothing but these
    labels_nearby: Sequence[Path] = ()
    form: str = "memory"
    needs_mean: bool = True


@dataclass(frozen=True)
class Member:
    features: FeatureSet  # with the wanted splits
    held: dict[str, str]  # every split that it supplies, with where its rows came from
    unused: list[str]
    inferred: bool


def settle(found: Reading, asked: Asked, place: Place) -> Member:
    blocks, unused = dict(found.blocks), list(found.unused)
    main = _main_block(found, asked, place)
    files: list[Path] = []
    for split, block in blocks.items():
        with concerning(f"split '{split}'" if len(blocks) > 1 and split else ""):
            if split == main and asked.labels and not _are_for_part(asked.labels, block):
                block = _labelled(block, asked.labels, split or place.split)
            elif split == main and not asked.labels and block.labels is None:
                block, files = _with_labels_nearby(block, asked, place)
            blocks[split] = _upright(block, asked, place)
    blocks = _divided(blocks, asked, place)
    if UNSTATED in blocks and place.split in blocks and found.chosen != UNSTATED:
        unused.append(blocks.pop(UNSTATED).name)
    elif UNSTATED in blocks:
        blocks[place.split] = blocks.pop(UNSTATED)
    mean = found.facts.train_mean
    if (moved := _moved(blocks, found, asked, place)) is not None:
        blocks[place.home] = blocks.pop(moved)
        mean = None if "train" in (moved, place.home) else mean
    blocks = {split: blocks[split] for split in SPLITS if split in blocks and split in place.only}
    splits = {
        split: _read(block, split, asked, place, found.ours)
        for split, block in blocks.items()
        if split in place.wanted
    }
    if "train" not in place.only:
        mean = None
    elif mean is None and "train" in blocks and place.needs_mean:
        mean = _mean(splits["train"].features if "train" in splits else blocks["train"], place)
    held = {split: _origin(block, place) for split, block in blocks.items()}
    features = replace(found.facts, splits=splits, train_mean=mean, files=tuple(files))
    inferred = not found.ours or moved is not None or bool(files)
    return Member(features, held, unused, inferred)


def _main_block(found: Reading, asked: Asked, place: Place) -> str | None:
    """The block to which labels from outside the file belong."""
    if len(found.blocks) < 2:
        return next(iter(found.blocks), None)
    if found.chosen is not None:
        return found.chosen
    main = next((split for split in (place.home, UNSTATED) if split in found.blocks), None)
    if main is None and asked.labels:
        raise InputError(f"It has no {place.home} split for --labels. Choose one with --key.")
    return main


def _counts(block: Block) -> tuple[int, ...]:
    return block.features.shape if block.features.ndim == 2 else block.features.shape[:1]


def _are_for_part(labels: Labels, block: Block) -> bool:
    """Whether the user's labels are for one split of a table that holds several."""
    columns = labels.columns.values()
    return block.homes is not None and all(len(c) < len(block.features) for c in columns)


def _labelled(block: Block, given: Labels, split: str) -> Block:
    labels, origin = given.for_rows(_counts(block), block.ids, split)
    return replace(block, labels=labels, labels_name=origin)


def _with_labels_nearby(block: Block, asked: Asked, place: Place) -> tuple[Block, list[Path]]:
    paths = list(place.labels_nearby)
    try:
        found = {path.name: _labelled(block, read_labels(path), place.split) for path in paths}
        fitting = {n: b.labels for n, b in found.items() if np.size(b.labels) in _counts(block)}
        name = one_of(fitting, "--labels {}") if fitting else next(iter(found), None)
        return found[name] if name else block, paths
    except InputError as error:
        if asked.needs_labels:
            raise
        log.warning(f"{place.name} is read without labels. {error}")
        return block, paths


def _upright(block: Block, asked: Asked, place: Place) -> Block:
    """With one image in each row. The labels' shape shows where it is otherwise, as in MATLAB."""
    if block.labels is None or place.form == "memory":
        return block
    shape = block.labels.shape if isinstance(block.labels, Lazy) else np.shape(block.labels)
    if block.features.ndim == 3 and shape == block.features.shape[:2]:  # in batches of one size
        features = to_matrix(loaded(block.features)).reshape(-1, block.features.shape[2])
        return replace(block, features=features, labels=to_matrix(loaded(block.labels)).ravel())
    if block.features.ndim != 2:
        return block
    rows, columns = block.features.shape
    matlab = place.form.startswith("matlab")
    if matlab and rows == columns and not asked.key.features:
        readings = [("an image a row", block.name), ("an image a column", f"{block.name}.T")]
        raise two_readings("Its square matrix", [(text, f"--key {key}") for text, key in readings])
    if rows == columns or np.prod(shape) != columns or place.form in ("text", "parquet"):
        return block
    if not repeats(loaded(block.labels)):  # the names of the columns, say
        return block
    if not matlab:
        log.warning(f"{place.name} has a label for each column, so its columns are the images.")
    return turned(block)


def _divided(blocks: dict[str, Block], asked: Asked, place: Place) -> dict[str, Block]:
    """By the column that gives each row's split. Rows without ids keep their numbers as such."""
    result = {split: block for split, block in blocks.items() if block.homes is None}
    for block in (block for block in blocks.values() if block.homes is not None):
        count = len(block.features)
        words = as_column(loaded(block.homes), count, "splits").astype(str)
        names, codes = np.unique(words, return_inverse=True)
        homes = np.array([split_name(word) for word in names])[codes]
        ids = np.arange(count) if block.ids is None else block.ids
        arrays = {"features": block.features, "labels": block.labels, "ids": ids}
        arrays = {k: to_numpy(loaded(v)) for k, v in arrays.items() if v is not None}
        arrays |= {} if block.support is None else {"support": to_numpy(loaded(block.support))}
        for part, values in arrays.items():
            if part != "features" and values.size == count:
                arrays[part] = values.ravel()
            elif len(values) != count:
                as_column(values, count, part)
        for home in map(str, np.unique(homes)):
            parts = {part: values[homes == home] for part, values in arrays.items()}
            rows = replace(block, name=f"{block.name}, where split is {home}", homes=None, **parts)
            if home == place.home and asked.labels and _are_for_part(asked.labels, block):
                rows = _labelled(rows, asked.labels, home)
            result[home] = rows
    return result


def _moved(blocks: dict[str, Block], found: Reading, asked: Asked, place: Place) -> str | None:
    """The split that the file states for rows that were named in another role."""
    if not place.plays:
        return None
    if found.chosen:
        if found.chosen not in blocks:
            raise not_found("--key", found.chosen, blocks)
        return found.chosen if found.chosen != place.home else None
    if asked.role == "support" and not found.ours and {"train", "test"} <= blocks.keys():
        if blocks["test"].labels is None:
            return "train"
        log.warning(
            f"The supports are the test split of {place.name}. For the other, pass --key train."
        )
    # Results are filed under their split, so one that a file states is never scored as another.
    free = asked.role != "scored" and place.home == HOMES[str(asked.role)]
    has_mean = asked.role == "base" and found.facts.train_mean is not None
    if free and not has_mean and len(blocks) == 1 and place.home not in blocks:
        return next(iter(blocks))
    return None


def _read(block: Block, split: str, asked: Asked, place: Place, ours: bool) -> Split:
    with concerning(f"split '{split}'" if ours else ""):
        double = place.form == "memory" and asked.role != "base"
        rows = make_split(
            loaded(block.features), None, loaded(block.ids), loaded(block.support), double
        )
        if (labels := loaded(block.labels)) is None:
            return rows
        try:
            with concerning(block.labels_name if "." in block.labels_name else ""):
                column = (
                    as_column(labels, len(rows), "labels") if ours else checked(labels, len(rows))
                )
        except InputError as error:
            optional = asked.role in (*SECONDARY, "gallery") or (asked.role and split != place.home)
            given = asked.labels and split == place.home and np.size(labels) != len(rows)
            if given or not optional:
                raise
            log.warning(f"The {split} rows of {place.name} are read without labels. {error}")
            return rows
        if not ours:
            _warn_of_bookkeeping(rows.features, column, place.name)
        return replace(rows, labels=column)


def _warn_of_bookkeeping(features: np.ndarray, labels: np.ndarray, name: str) -> None:
    """A table that was turned into an array may still have its row numbers or labels at an end."""
    for end, values in {"first": features[:, 0], "last": features[:, -1]}.items():
        if features.shape[1] > 2 and len(values) >= 20 and not (values % 1).any():
            counts = (np.diff(values) == 1).all()
            apart = np.ptp(values) and (features[:20] % 1).any()  # from the other features
            if counts or (apart and same_classes(values, labels)):
                fault = "counts the rows" if counts else "repeats the labels"
                log.warning(f"The {end} feature of {name} {fault}. Remove it if it is no feature.")


def _mean(rows: Any, place: Place) -> np.ndarray:
    if not isinstance(rows, Block):
        return mean_of(rows)
    if isinstance(rows.features, Lazy) and rows.features.stream:
        with reading(place.name, "this kind of file"):
            return mean_of(rows.features.stream())
    return mean_of(make_split(loaded(rows.features)).features)


def _origin(block: Block, place: Place) -> str:
    name = f" [{block.name}]" if block.name else ""
    labels = "no labels" if block.labels is None else f"labels {block.labels_name}"
    return f"{place.name}{name} {block.features.shape}, {labels}"


def unused_text(members: Sequence[Member]) -> list[str]:
    names = list(dict.fromkeys(name for member in members for name in member.unused))
    return [f"not used: {listed(names, 6)}"] if names else []
