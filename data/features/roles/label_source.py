"""Labels that come apart from their features: which column holds them, and whose they are."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ....common.errors import InputError, concerning, listed, log
from ..containers.arrays import Array, loaded
from ..containers.cells import is_number
from ..conversion import as_column, as_text
from ..names import are_predictions, column_key, column_part, split_in
from .labels import all_agree, as_numbered_classes, named_as_labels, repeats, which_labels
from .name_matching import NameMatch, match_names, of_other_folders

_PHOTO_NAME = re.compile(r".+\.(jpe?g|png|webp|tiff?|hei[cf]|bmp|gif)", re.IGNORECASE)


@dataclass(frozen=True)
class LabelSource:
    """The columns or arrays of which one holds the labels, and another perhaps the ids."""

    columns: dict[str, np.ndarray]
    file: str | None = None  # its name, unless a caller gave the labels themselves
    picked: str | None = None  # the column that the user named
    may_have_header: bool = False  # its first row has no usual name, but may still be a header
    folder: Path | None = None  # the one that the ids are paths within

    @property
    def lengths(self) -> set[int]:
        return {len(column) for column in self.columns.values() if column.ndim} or {0}

    def for_rows(
        self, counts: tuple[int, ...], ids: Array | None, split: str
    ) -> tuple[np.ndarray, str]:
        """The labels for features that have one of these `counts` of rows, and their origin.

        Where rows match by id, one that the table lacks or leaves blank gets None.
        """
        if self.file is None:
            return self.columns["labels"], "as given"
        if self._has_unknown_header(counts[0]):
            labels, origin = self._below_header().for_rows(counts, ids, split)
            return labels, origin.replace(self.file, f"{self.file} (below its header)", 1)
        names = list(self.columns)
        names = [n for n in names if n == self.picked or split_in(n) in (None, split)] or names
        with concerning(self.file):
            wanted = self._wanted_ids(ids, counts[0])
            id_name = self._column_of_ids(names, wanted) if wanted else None
            if id_name is not None:
                counts = (self.columns[id_name].size,)
                names.remove(id_name)
            name = self.picked or self._column_of_labels(names, counts, split)
            origin = f"{self.file} [{name}]" if len(self.columns) > 1 else self.file
            if id_name is None:
                return self.columns[name], origin
            return self._by_id(wanted, id_name, name), f"{origin}, matched by id"

    def _has_unknown_header(self, count: int) -> bool:
        """Whether the first row reads like none of those below it, and so names the columns."""
        if not self.may_have_header:
            return False
        columns = list(self.columns.values())
        if len(columns) > 1 and any(map(_is_a_word_above_names, columns)):
            return True
        if self.lengths != {count + 1}:
            return False
        if columns[0][0] == "":  # above the index that pandas writes
            return True
        return not any(is_number(column[0]) or column[0] in column[1:] for column in columns)

    def _below_header(self) -> Self:
        columns = {name: column[1:] for name, column in self.columns.items()}
        return replace(self, columns=columns, may_have_header=False)

    def _wanted_ids(self, ids: Array | None, count: int) -> list[str]:
        """The ids of the features. `predict` calls rows that have none by their numbers."""
        if ids is not None:
            values = loaded(ids)
            return list(as_column(values, values.size, "ids").astype(str).tolist())
        return [str(row) for row in range(count)] if are_predictions(self.columns) else []

    def _column_of_ids(self, names: list[str], wanted: list[str]) -> str | None:
        """The column that names the images. Only without one do rows go by their order."""
        of_labels = [self.picked] if self.picked else named_as_labels(names, column_key)
        others = [n for n in names if n not in of_labels and _is_vector(self.columns[n])]
        others.sort(key=lambda name: column_part(name) != "ids")
        cells = {name: _texts(self.columns[name]) for name in others if len(names) > 1}
        hits = {name: _count_of_matches(name, cells[name], wanted) for name in cells}
        if any(hits.values()):
            return max(hits, key=lambda name: hits[name])
        has_clear_labels = bool(of_labels) or any(repeats(self.columns[name]) for name in names)
        for name in cells:
            if _are_meant_as_names(name, cells[name], has_clear_labels):
                raise InputError(
                    f"None of its names, such as {cells[name][0]}, matches an image, such as "
                    f"{wanted[0]}. Spell them alike. To go by the order of the rows, give the "
                    "labels alone."
                )
        return None

    def _column_of_labels(self, names: list[str], counts: tuple[int, ...], split: str) -> str:
        """Pick the column of labels. Each clue narrows the choice, unless it would leave none."""
        names = [name for name in names if not _lists_files(name, self.columns[name])]
        if not names:
            raise InputError("It names files, and has no labels. Add a column `label`.")
        if len(names) == 1:
            return names[0]
        names = [name for name in names if max(self.columns[name].shape) in counts] or names
        names = [name for name in names if split_in(name) == split] or names
        names = named_as_labels(names, column_key) or names
        names = [name for name in names if any(_texts(self.columns[name]))] or names
        names = [name for name in names if repeats(self.columns[name])] or names
        if not all_agree(self.columns[name] for name in names):
            raise which_labels(names, "--key", "labels=")
        return names[0]

    def _by_id(self, wanted: list[str], id_name: str, labels_name: str) -> np.ndarray:
        names = _texts(self.columns[id_name])
        labels = as_numbered_classes(self.columns[labels_name]).ravel().tolist()
        if len(labels) != len(names):
            raise InputError(f"It has {len(names)} ids and {len(labels)} labels. Give one of each.")
        elsewhere = of_other_folders(names, wanted, self.folder) if self.folder else set()
        rows = [
            (name, label)
            for name, label in zip(names, labels, strict=True)
            if as_text(label) and name not in elsewhere
        ]
        if not rows:
            raise InputError(f"Its column {labels_name} is empty. Fill in the labels.")
        matches = match_names([name for name, _ in rows], wanted)
        label_of = _label_of_each_id(rows, matches)
        strays = [name or "(blank)" for name, _ in rows if name not in matches]
        # With every image labelled, the table is just a larger set's. Otherwise a label is lost.
        if strays and not label_of.keys() >= set(wanted):
            unlabelled = [item for item in wanted if item not in label_of]
            raise InputError(
                f"The names {listed(strays, 4)} match no image, and there are no labels for the "
                f"ids {listed(unlabelled, 4)}. Mend those names, or remove their rows."
            )
        if strays:
            log.info(f"{len(strays):,} rows of {self.file} are about other images.")
        found = [label_of.get(item) for item in wanted]
        return np.array(found, object) if None in found else np.array(found)


def _label_of_each_id(
    rows: list[tuple[str, object]], matches: dict[str, NameMatch]
) -> dict[str, object]:
    """Of several names for one id, the nearest counts. Those that are as near must agree."""
    nearest: dict[str, tuple[str, object]] = {}
    matched = [(name, label) for name, label in rows if name in matches]
    for name, label in sorted(matched, key=lambda row: matches[row[0]].looseness):
        match = matches[name]
        other_name, other_label = nearest.setdefault(match.id, (name, label))
        if other_label != label and matches[other_name] == match:
            raise InputError(
                f"It labels {match.id} twice: {other_name} as {other_label}, and {name} as "
                f"{label}. Keep one of those rows."
            )
    return {item: label for item, (_, label) in nearest.items()}


def _is_vector(column: np.ndarray) -> bool:
    return column.size == max(column.shape)


def _texts(column: np.ndarray) -> list[str]:
    return [as_text(cell) for cell in column.ravel().tolist()]


def _mostly_differ(cells: list[str]) -> bool:
    """Whether the cells are distinct as ids are, although a few rows may have been typed twice."""
    return 2 * len(set(cells) - {""}) > len(cells)


def _count_of_matches(name: str, cells: list[str], wanted: list[str]) -> int:
    """How many of a column's cells name an image, if that can't be by chance."""
    if column_part(name) == "ids" or all(map(_PHOTO_NAME.fullmatch, cells)):
        return len(match_names(cells, wanted))
    if not _mostly_differ(cells):
        return 0
    if not all(map(is_number, cells)):
        return len(match_names(cells, wanted))
    counts_rows = cells == [str(row) for row in range(len(cells))]
    if counts_rows or is_number(wanted[0]):
        return 0
    return len(cells) if match_names(cells, wanted).keys() == set(cells) else 0


def _are_meant_as_names(name: str, cells: list[str], has_clear_labels: bool) -> bool:
    """Whether a column is there to name the images, so that it would be wrong to pass it over."""
    if all(map(_PHOTO_NAME.fullmatch, cells)):
        return True
    if not _mostly_differ(cells):
        return False
    are_words = not any(" " in cell or is_number(cell) for cell in cells)
    is_called_ids = column_part(name) == "ids"
    return is_called_ids or all(map(_is_like_a_name, cells)) or (are_words and has_clear_labels)


def _is_like_a_name(cell: str) -> bool:
    is_code = re.fullmatch(r"(?=.*\d)(?=.*[^\W\d_]{2})\S+", cell)
    return bool(is_code or _PHOTO_NAME.fullmatch(cell))


def _is_a_word_above_names(column: np.ndarray) -> bool:
    """Such as `photo` above `IMG_1` and `IMG_2`."""
    top, *below = _texts(column)
    is_word = top.replace(" ", "").replace("_", "").isalpha()
    return is_word and bool(below) and all(map(_is_like_a_name, below))


def _lists_files(name: str, column: np.ndarray) -> bool:
    """Whether a column only tells images apart. One called `name` may hold the classes' names."""
    if column_part(name) == "labels" or repeats(column):
        return False
    is_called_so = column_part(name) == "ids" and column_key(name) != "name"
    return is_called_so or all(map(_PHOTO_NAME.fullmatch, _texts(column)))
