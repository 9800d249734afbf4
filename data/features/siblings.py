"""What lies beside a feature file: the files of its other splits, and those of its labels."""

import os
import re
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from functools import cache
from pathlib import Path

import h5py

from ...common.storage import is_hidden
from ..splits import SPLIT_WORDS, split_of
from . import clip_caches
from .containers.hdf5 import open_file
from .names import find_split, split_in

_ANY_SPLIT = "|".join(SPLIT_WORDS)
_AFTER_A_SPLIT = "|".join(f"(?<={word})" for word in SPLIT_WORDS)
# The word for features in a file's name, on its own or joined as in `testfeat` and `Xtrain`.
FEATURES_IN_NAME = re.compile(
    rf"""
    (?: (?<![a-z]) | {_AFTER_A_SPLIT} )
    (features? | feats? | embeddings? | embs? | tensors | vectors | vecs | x)
    (?= [^a-z] | $ | {_ANY_SPLIT} )
    """,
    re.IGNORECASE | re.VERBOSE,
)
_VAGUE_ENDING = re.compile(r"(?<![a-z])(data|embeds|f)$", re.IGNORECASE)  # as in `test_f.pt`
_LABEL_WORDS = ("labels", "label", "targets", "y", "Y", "Labels")
_LABEL_SUFFIXES = (".npy", ".pt", ".txt", ".csv")


class FolderIndex:
    """Finds a file's neighbours. Each folder is listed once, so the work is linear in the files."""

    def __init__(self, named: Collection[Path] = ()) -> None:
        self._named = named
        self.training_file_of_cache = cache(self._find_training_file)
        self._names = cache(_names_in)
        self._is_whole_set = cache(_is_whole_set)
        self._families = cache(self._list_families)
        self._split_folders = cache(self._list_split_folders)
        self._labels_files = cache(self._list_labels_files)

    def splits_by_name(self, path: Path) -> dict[Path, str]:
        """The file and those that differ from it only in the word for a split, with their splits.

        The word is in the file's name or else is its folder. Without one, the result is empty.
        """
        training = self.training_file_of_cache(path.parent)
        if clip_caches.shots_in(path.name):
            return self._scored_splits_of_cache(path.parent) | {path: "train"}
        splits = self._family_of(path)
        if training and clip_caches.is_scored_split(path.name) and "train" not in splits.values():
            splits[training] = "train"
        return splits

    def text_beside(self, path: Path) -> tuple[Path, ...]:
        """The files in which a cache of CLIP's features keeps the vectors of its class names."""
        if not clip_caches.shots_in(path.name) and not clip_caches.is_scored_split(path.name):
            return ()
        return tuple(
            map(path.with_name, sorted(filter(clip_caches.is_text, self._names(path.parent))))
        )

    def _find_training_file(self, folder: Path) -> Path | None:
        named = [path.name for path in self._named if path.parent == folder]
        name = clip_caches.training_file(self._names(folder), named)
        return folder / name if name else None

    def _scored_splits_of_cache(self, folder: Path) -> dict[Path, str]:
        """Its validation and test splits, if it has just one of each."""
        paths = [folder / name for name in self._names(folder) if clip_caches.is_scored_split(name)]
        splits = {p: str(split_in(p.name)) for p in sorted(paths) if not self.holds_labels(p)}
        return splits if len(set(splits.values())) == len(splits) else {}

    def _family_of(self, path: Path) -> dict[Path, str]:
        if _split_by_name(path) is None or self._is_whole_set(path):
            return {}
        if in_name := find_split(path.name):
            _, pattern = in_name
            nearby = self._families(path.parent).get(pattern, [])
        else:
            nearby = [folder / path.name for folder in self._split_folders(path.parent.parent)]
        siblings = [other for other in nearby if other.is_file() and not self._is_whole_set(other)]
        return {member: str(_split_by_name(member)) for member in [*siblings, path]}

    def labels_beside(self, path: Path) -> tuple[Path, ...]:
        """Files such as `test_labels.pt` for `test_features.pt` or for `test.pt`."""
        present = self._names(path.parent)
        suffixes = dict.fromkeys([path.suffix, *_LABEL_SUFFIXES])
        names = (stem + suffix for stem in _label_stems(path) for suffix in suffixes)
        return tuple(path.with_name(name) for name in names if name in present)

    def holds_labels(self, path: Path) -> bool:
        """Whether the file is that of some neighbour's labels."""
        return path in self._labels_files(path.parent)

    def _list_families(self, folder: Path) -> dict[str, list[Path]]:
        """The files whose names have a word for a split, by what the rest of the name is."""
        families = defaultdict(list)
        for name in sorted(self._names(folder)):
            if in_name := find_split(name):
                _, pattern = in_name
                families[pattern].append(folder / name)
        return families

    def _list_split_folders(self, folder: Path) -> list[Path]:
        return [folder / name for name in sorted(self._names(folder)) if split_of(name)]

    def _list_labels_files(self, folder: Path) -> set[Path]:
        return {path for name in self._names(folder) for path in self.labels_beside(folder / name)}


def _names_in(folder: Path) -> set[str]:
    with suppress(OSError):  # a folder may let its files be read, and not be listed
        return {name for name in os.listdir(folder) if not is_hidden(name)}
    return set()


def _split_by_name(path: Path) -> str | None:
    return split_in(path.name) or split_of(path.parent.name)


def _is_whole_set(path: Path) -> bool:
    """Whether it is an HDF5 file with several splits, whose name therefore means nothing."""
    with suppress(OSError, KeyError, RuntimeError):  # a damaged file is reported when it is loaded
        if h5py.is_hdf5(path):
            with open_file(path) as file:
                return sum(f"{group}/features" in file for group in file if split_of(group)) > 1
    return False


def _label_stems(path: Path) -> list[str]:
    """What the file of a feature file's labels may be called, less its suffix."""
    stem = path.stem
    stems = []
    if FEATURES_IN_NAME.search(stem):
        stems += [FEATURES_IN_NAME.sub(word, stem) for word in _LABEL_WORDS]
        if path.suffix == ".tsv":  # TensorBoard's projector
            stems.append(FEATURES_IN_NAME.sub("metadata", stem))
    if _VAGUE_ENDING.search(stem):
        stems += [_VAGUE_ENDING.sub(word, stem) for word in (*_LABEL_WORDS, "l")]
    if clip_caches.TIP_ADAPTER_KEYS.fullmatch(path.name):
        stems.append(stem.replace("keys", "values"))
    stems += [f"{stem}{joint}labels" for joint in "_-."]
    return list(dict.fromkeys(stems))
