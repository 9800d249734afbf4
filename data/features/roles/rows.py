"""Steps that arrange a raw split's rows: joining them to labels, turning them, dividing them."""

import math
from dataclasses import replace

import numpy as np

from ....common.errors import InputError, listed, log
from ...splits import split_name
from ..containers.arrays import Array, loaded
from ..containers.contents import Contents
from ..conversion import as_column, to_numpy
from ..hints import two_readings
from .clues import Clues
from .label_files import read_labels
from .label_source import LabelSource
from .labels import all_agree, repeats, which_labels
from .raw import RawSplit, Reading


def _possible_counts(raw: RawSplit) -> tuple[int, ...]:
    """How many images it may have. A matrix may have them in its rows or in its columns."""
    return raw.features.shape if raw.features.ndim == 2 else raw.features.shape[:1]


def labelled(raw: RawSplit, source: LabelSource, split: str, role: str | None) -> RawSplit:
    """The rows with labels from outside their file."""
    labels, origin = source.for_rows(_possible_counts(raw), raw.ids, split)
    raw = replace(raw, labels_origin=origin, labels_file=source.file, labels_are_ours=False)
    covered = covered_rows(source, labels, raw.ids, role)
    if covered is None:
        return replace(raw, labels=labels)
    return replace(replace(raw, labels=None).subset(covered), labels=to_numpy([*labels[covered]]))


def covered_rows(
    source: LabelSource, labels: np.ndarray, ids: Array | None, role: str | None
) -> np.ndarray | None:
    """(n,) which rows a table has labels for, unless that is all. Only examples may be left out."""
    if source.file is None or labels.dtype != object or labels.ndim != 1:
        return None
    covered = np.array([label is not None for label in labels])
    if covered.all():
        return None
    if role != "support":
        names = np.arange(len(labels)) if ids is None else loaded(ids).ravel()
        absent = listed(names[~covered], 4) if len(names) == len(labels) else "of some rows"
        raise InputError(f"{source.file} has no labels for the ids {absent}. Add them.")
    log.info(f"{source.file} labels {covered.sum():,} of {len(covered):,} rows. Only those count.")
    return covered


def labelled_from_nearby(raw: RawSplit, clues: Clues, split: str) -> RawSplit:
    """The rows with the labels that lie beside their file. Several such files must agree."""
    try:
        sources = {path.name: read_labels(path) for path in clues.labels_nearby}
        found = {name: labelled(raw, source, split, None) for name, source in sources.items()}
        fitting = {
            name: candidate.labels
            for name, candidate in found.items()
            if candidate.labels is not None
            and math.prod(candidate.labels.shape) in _possible_counts(raw)
        }
        if not all_agree(fitting.values()):
            raise which_labels(fitting, "--labels")
    except InputError as error:
        if clues.needs_labels:
            raise
        log.warning(f"{clues.name} is read without labels. {error}")
        return raw
    # Where none fits, the first is taken, so that the error in reading it names the counts.
    return found[next(iter(fitting or found))]


def upright(raw: RawSplit, contents: Contents, clues: Clues) -> RawSplit:
    """The split with an image in each row. Its labels show where it is otherwise, as in MATLAB."""
    if raw.labels is None or raw.features.ndim != 2:
        return raw
    if contents.in_memory or contents.table is not None:
        return raw
    rows, columns = raw.features.shape
    if rows == columns:
        if contents.is_matlab and not clues.key.features:
            flags = {
                "an image a row": f"--key {raw.name}",
                "an image a column": f"--key {raw.name}.T",
            }
            raise two_readings("Its square matrix", flags)
        return raw
    # Values that don't repeat are rather the names of the columns.
    if math.prod(raw.labels.shape) != columns or not repeats(raw.labels):
        return raw
    if not contents.is_matlab:
        log.warning(f"{clues.name} has a label for each column, so its columns are the images.")
    return raw.turned()


def are_for_one_split(source: LabelSource, reading: Reading) -> bool:
    """Whether the labels are too few for a table that is yet to be divided into splits."""
    undivided = [raw for raw in reading.splits.values() if raw.splits is not None]
    return any(max(source.lengths) < len(raw.features) for raw in undivided)


def divided(reading: Reading) -> Reading:
    """The reading with its rows divided by the column or array that gives each one's split."""
    splits = {name: raw for name, raw in reading.splits.items() if raw.splits is None}
    for raw in reading.splits.values():
        if raw.splits is not None:
            splits |= _divide(raw, raw.splits)
    return replace(reading, splits=splits)


def _divide(raw: RawSplit, words: Array) -> dict[str, RawSplit]:
    count = len(raw.features)
    spellings, codes = np.unique(as_column(loaded(words), count, "splits"), return_inverse=True)
    split_of_row = np.array([split_name(str(word)) for word in spellings])[codes]
    whole = replace(raw, features=loaded(raw.features), splits=None)
    return {
        split: replace(
            whole.subset(split_of_row == split), name=f"{raw.name}, where split is {split}"
        )
        for split in np.unique(split_of_row).tolist()
    }
