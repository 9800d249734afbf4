"""Images in folders: by split and class, by class, or loose."""

import os
from collections.abc import Iterable
from pathlib import Path

from ....common.errors import InputError, listed, log
from ....common.storage import OUTPUT_MARK, is_hidden, walk
from ...splits import split_of
from ..benchmarks import Benchmark
from ..kinds import is_image, is_unread_image
from ..source import Entry, Source


def subfolders(folder: Path) -> list[Path]:
    """The visible folders in `folder`, sorted."""
    with os.scandir(folder) as entries:
        names = [
            entry.name
            for entry in entries
            if entry.is_dir() and not is_hidden(entry.name) and not _leads_back(entry)
        ]
    return [folder / name for name in sorted(names)]


def _leads_back(entry: os.DirEntry[str]) -> bool:
    """Whether this is a link to a folder above it, which would list its images over and over."""
    return entry.is_symlink() and any(map(Path(entry).samefile, Path(entry).absolute().parents))


def image_names(folder: Path) -> list[str]:
    """The images directly in `folder`, sorted so that the file system's order plays no part."""
    names = os.listdir(folder)
    if OUTPUT_MARK in names:  # a report's figures
        return []
    return sorted(n for n in names if not is_hidden(n) and is_image(f"{folder}/{n}"))


def images_below(folder: Path) -> list[str]:
    """The images in `folder` and in its subfolders, as paths relative to it."""
    deeper = [f"{sub.name}/{name}" for sub in subfolders(folder) for name in images_below(sub)]
    return image_names(folder) + deeper


def report_unread_images(root: Path) -> None:
    """Warn of the images below `root` that no listing holds."""
    unread = [
        path.relative_to(root)
        for path in walk(root)
        if is_unread_image(path) and not (path.parent / OUTPUT_MARK).exists()
    ]
    if unread:
        log.warning(
            f"Left out spare copies, or images of formats that hubless doesn't read, in "
            f"{root.name}: {listed(unread, 4)}. To use them, save them as JPEG."
        )


def class_entries(root: Path, folders: Iterable[Path], split: str | None) -> list[Entry]:
    """The images of `folders`, each of which is a class. An id is the path below `root`."""
    entries = []
    for folder in folders:
        prefix = folder.relative_to(root).as_posix()
        for name in images_below(folder):
            entries.append(Entry(split, folder.name, f"{prefix}/{name}", f"{folder}/{name}"))
    return entries


def file_source(form: str, entries: list[Entry], lists: Iterable[Path] = ()) -> Source | None:
    """A source of image files, and of the `lists` that named them. None if there are no images."""
    files = [*(str(entry.image) for entry in entries), *map(str, lists)]
    return Source(form, files, lambda: iter(entries)) if entries else None


def _refuse_strays(folder: Path) -> None:
    if strays := image_names(folder):
        raise InputError(
            f"{folder} holds class folders, and also images in no class: {listed(strays, 3)}. "
            "Move them into a class folder, or out of the way."
        )


def split_folders(root: Path, benchmark: Benchmark | None) -> Source | None:
    """`{train,val,test}/<class>/` folders."""
    entries, used = [], []
    for folder in subfolders(root):
        split = split_of(folder.name)
        if split and (classes := class_entries(root, subfolders(folder), split)):
            if not benchmark:
                _refuse_strays(folder)
            entries += classes
            used.append(folder.name)
    if used and not benchmark:
        _check_other_folders(root, used)
    if {entry.label for entry in entries} == {"images"}:  # YOLO's layout, with `labels` beside it
        entries = [entry._replace(label=None) for entry in entries]
    return file_source("split folders", entries)


def _check_other_folders(root: Path, splits: list[str]) -> None:
    """Warn of images beside the splits' folders, or refuse a lone split that may be a class."""
    rest = [f.name for f in subfolders(root) if f.name not in splits and images_below(f)]
    if len(splits) == 1 and (classes := [name for name in rest if not split_of(name)]):
        raise InputError(
            f"In {root}, '{splits[0]}' may be a split that holds classes, or one class beside "
            f"{listed(classes, 3)}. For a split, move the others out. For a class, rename it, or "
            "take its images out of their subfolders."
        )
    if rest:
        log.warning(f"Left out the images in {listed(rest)}, which are in no class of a split.")


def class_folders(root: Path, benchmark: Benchmark | None) -> Source | None:
    """`<class>/` folders, or else a user's loose images."""
    if benchmark:
        return _benchmark_classes(root, benchmark)
    if source := _splits_without_classes(root):
        return source
    if entries := class_entries(root, subfolders(root), None):
        _refuse_strays(root)
        return file_source("class folders", entries)
    return loose_images(root)


def _splits_without_classes(root: Path) -> Source | None:
    """`{train,valid,test}/` folders of loose images. A `train` beside `bus` is a class."""
    folders = [folder.name for folder in subfolders(root) if images_below(folder)]
    splits = [name for name in folders if split_of(name)]
    if len(splits) < 2 and splits != folders:
        return None
    _check_other_folders(root, splits)
    entries = [
        Entry(split_of(folder), None, f"{folder}/{name}", f"{root}/{folder}/{name}")
        for folder in splits
        for name in images_below(root / folder)
    ]
    if entries:
        _refuse_strays(root)
    return file_source("split folders without classes", entries)


def _benchmark_classes(root: Path, benchmark: Benchmark) -> Source | None:
    """The folders that the benchmark's list names. They may lie in a folder such as `images`."""
    for place in [root, *subfolders(root)]:
        for parent in filter(Path.is_dir, [place, place / "data"]):
            listed_names = benchmark.split_of_class.keys() | benchmark.misspellings.keys()
            classes = [f for f in subfolders(parent) if f.name in listed_names]
            if classes:
                return file_source("class folders", class_entries(parent, classes, None))
    return None


def loose_images(root: Path) -> Source | None:
    """Every image below `root`, with no classes or splits."""
    entries = [Entry(None, None, name, f"{root}/{name}") for name in images_below(root)]
    return file_source("images without classes", entries)
