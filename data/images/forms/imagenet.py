"""miniImageNet and tieredImageNet cut from a full ImageNet tree."""

import re
from collections import defaultdict
from pathlib import Path

from ....common.errors import InputError, listed, log
from ..benchmarks import Benchmark
from ..source import Entry, Source
from .folders import class_entries, file_source, image_names, subfolders
from .lists import read_list, split_lists

_FULL_CLASS = 1300  # most of ImageNet's classes; a few are smaller
_FULL_TREE = 1_281_167
_ORIGINAL = re.compile(r"n\d+_(\d+)\.\w+")
_RANKED = re.compile(r"n\d{8}(\d{8})\.jpg")


def tree(root: Path, benchmark: Benchmark | None) -> Source | None:
    """The benchmark's classes within ImageNet, or those of their images that CSV lists name."""
    if not benchmark or benchmark.name not in ("mini", "tiered"):
        return None
    for train in (root / "ILSVRC/Data/CLS-LOC/train", root / "train", root):
        folders = subfolders(train) if train.is_dir() else []
        classes = [folder for folder in folders if folder.name in benchmark.split_of_class]
        # ImageNet keeps the benchmark's test classes among its training classes.
        if any(benchmark.split_of_class[f.name] == "test" and _is_original(f) for f in classes):
            if train.name == "train" and _has_own_splits(root, benchmark):
                return None
            lists = split_lists(root) if benchmark.name == "mini" else {}
            if not lists:
                return file_source("ImageNet tree", class_entries(train, classes, None))
            return file_source("ImageNet tree with CSV lists", _listed(train, lists), lists)
    return None


def _is_original(folder: Path) -> bool:
    """Whether the files have ImageNet's own names."""
    return any(name.startswith(f"{folder.name}_") for name in image_names(folder))


def _has_own_splits(root: Path, benchmark: Benchmark) -> bool:
    """Whether these are split folders after all, with a test class misplaced in `train`."""
    return any((root / "test" / name).is_dir() for name in benchmark.classes["test"])


def _listed(train: Path, lists: dict[Path, str]) -> list[Entry]:
    """The files in the tree `train` that the lists name."""
    wanted = defaultdict(list)
    for path, split in lists.items():
        for name, label in read_list(path):
            wanted[split, label].append(name)
    entries, doubtful = [], []
    for (split, label), names in wanted.items():
        # Ravi's names aren't ImageNet's: they end in a rank, from 1, among the class's files.
        ranks = [int(match[1]) for name in names if (match := _RANKED.fullmatch(name))]
        if ranks:
            files = _by_number(train / label)
            if max(ranks) > len(files):
                raise _incomplete(f"{train / label} has {len(files)} files, not {max(ranks)}+")
            if len(files) < _FULL_CLASS:
                doubtful.append(label)
            names = [files[rank - 1] for rank in ranks]
        entries += [Entry(split, label, f"{label}/{n}", f"{train}/{label}/{n}") for n in names]
    if doubtful:
        _check_total(train, doubtful)
    return entries


def _by_number(folder: Path) -> list[str]:
    """A class's files, in the order of the numbers in their names."""
    names = image_names(folder) if folder.is_dir() else []
    numbered = [(int(match[1]), name) for name in names if (match := _ORIGINAL.fullmatch(name))]
    return [name for _, name in sorted(numbered)]


def _check_total(train: Path, doubtful: list[str]) -> None:
    """Check that the small classes lack no file, which only the whole tree's count can tell."""
    folders = subfolders(train)
    classes = f"{listed(doubtful)} have fewer than {_FULL_CLASS:,} files"
    if len(folders) != 1000:
        log.warning(f"{classes}. If any is missing, the lists' ranks pick the wrong images.")
    elif (total := sum(len(image_names(folder)) for folder in folders)) != _FULL_TREE:
        raise _incomplete(f"{train} has {total:,} images, not {_FULL_TREE:,}, and {classes}")


def _incomplete(cause: str) -> InputError:
    return InputError(
        f"{cause}. miniImageNet's lists pick images by rank, so a missing file shifts the rest. "
        "Restore the missing files."
    )
