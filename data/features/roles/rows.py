"""Steps that arrange a raw split's rows: joining them to labels, turning them, dividing them."""

import math
from dataclasses import replace

import numpy as np

from ....common.errors import InputError, log
from ...splits import split_name
from ..containers.arrays import Array, loaded
from ..containers.contents import Contents
from ..conversion import as_column, wrong_count_error
from ..hints import two_readings
from .clues import Clues
from .label_files import LabelSource, read_labels
from .labels import all_agree, repeats, which_labels
from .raw import RawSplit, Reading


def _possible_counts(raw: RawSplit) -> tuple[int, ...]:
    """How many images it may have. A matrix may have them in its rows or in its columns."""
    return raw.features.shape if raw.features.ndim == 2 else raw.features.shape[:1]


def labelled(raw: RawSplit, source: LabelSource, split: str) -> RawSplit:
    """The rows with labels from outside their file."""
    labels, origin = source.for_rows(_possible_counts(raw), raw.ids, split)
    return replace(
        raw, labels=labels, labels_origin=origin, labels_file=source.file, labels_are_ours=False
    )


def labelled_from_nearby(raw: RawSplit, clues: Clues, split: str) -> RawSplit:
    """The rows with the labels that lie beside their file. Several such files must agree."""
    try:
        found = {path.name: labelled(raw, read_labels(path), split) for path in clues.labels_nearby}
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
    """Rows without ids get their numbers in the whole table as ids."""
    count = len(raw.features)
    spellings, codes = np.unique(as_column(loaded(words), count, "splits"), return_inverse=True)
    split_of_row = np.array([split_name(str(word)) for word in spellings])[codes]
    features = loaded(raw.features)
    labels = _one_for_each_row(raw.labels, count, "labels")
    ids = _one_for_each_row(np.arange(count) if raw.ids is None else raw.ids, count, "ids")
    support = _one_for_each_row(raw.support, count, "support marks")

    def part(split: str) -> RawSplit:
        rows = split_of_row == split
        return replace(
            raw,
            features=features[rows],
            name=f"{raw.name}, where split is {split}",
            labels=None if labels is None else labels[rows],
            ids=None if ids is None else ids[rows],
            support=None if support is None else support[rows],
            splits=None,
        )

    return {split: part(split) for split in np.unique(split_of_row).tolist()}


def _one_for_each_row(array: Array | None, count: int, what: str) -> np.ndarray | None:
    """The values with the rows as their first axis. Gaps stay, as a split may go without labels."""
    if array is None:
        return None
    values = loaded(array)
    if values.size == count:
        return values.ravel()
    if len(values) != count:
        raise wrong_count_error(what, values.shape, count)
    return values
