"""CSV lists, one for each split, that name the images of a folder."""

from collections import Counter
from pathlib import Path

from ....common.errors import InputError, listed
from ....common.storage import is_hidden
from ...delimited import read_rows
from ...splits import split_of
from ..benchmarks import Benchmark
from ..source import Entry, Source
from .folders import file_source, images_below, subfolders

_FILE_COLUMNS = ("filename", "file_name", "image_name", "file", "path", "image")
_LABEL_COLUMNS = ("label", "class_name", "class")


def split_lists(root: Path) -> dict[Path, str]:
    """Each list in `root` or its `split` folder, with the split that it names."""
    for folder in (root, root / "split"):
        files = sorted(folder.iterdir()) if folder.is_dir() else []
        tables = [f for f in files if f.suffix.lower() == ".csv" and not is_hidden(f.name)]
        if found := {f: split for f in tables if (split := split_of(f.stem))}:
            return found
    return {}


def read_list(path: Path) -> list[tuple[str, str]]:
    """The file and the label of each image in a list."""
    file, label, rows = _after_header(read_rows(path))
    if not rows:
        raise InputError(f"{path} lists no images. Add them, or remove the file.")
    if short := [row for row in rows if len(row) <= max(file, label) or not row[label]]:
        raise InputError(f"{path} has a row without a file and a label: {short[0]}. Mend it.")
    pairs = [(row[file].replace("\\", "/"), row[label]) for row in rows]
    if len(set(pairs)) < len(pairs):
        twice = Counter(pairs).most_common(1)[0][0]
        raise InputError(f"{path} lists {twice[0]} twice. Remove one of the rows.")
    return pairs


def _after_header(rows: list[list[str]]) -> tuple[int, int, list[list[str]]]:
    """The columns of the files and of the labels, and the rows below the header.

    SimpleShot's lists have no header. Then those are the first two columns, and every row counts.
    """
    for number, row in enumerate(rows[:10]):
        header = [cell.lower().replace(" ", "_") for cell in row]
        files = [i for i, name in enumerate(header) if name in _FILE_COLUMNS]
        labels = [i for i, name in enumerate(header) if name in _LABEL_COLUMNS]
        if files and labels:
            return files[0], labels[0], rows[number + 1 :]
    return 0, 1, rows


def _by_ending(images: list[str]) -> dict[str, str | None]:
    """Each image under every ending of its path. An ending that several share leads to None."""
    known: dict[str, str | None] = {}
    for image in images:
        parts = image.split("/")
        for start in range(len(parts)):
            ending = "/".join(parts[start:])
            known[ending] = None if ending in known else image
    return known


def csv_lists(root: Path, benchmark: Benchmark | None) -> Source | None:
    """The images below `root` that its lists name."""
    lists = split_lists(root)
    images = images_below(root) if lists and subfolders(root) else []
    if not images:
        return None
    # A list may give a path, a bare name, or a name within its class's folder.
    known = _by_ending(images)
    entries, missing = [], []
    for path, split in lists.items():
        for name, label in read_list(path):
            if found := known.get(f"{label}/{name}") or known.get(name.removeprefix("./")):
                entries.append(Entry(split, label, found, f"{root}/{found}"))
            else:
                missing.append(f"{name} ({path.name})")
    if missing:
        raise InputError(
            f"{len(missing)} images of the lists in {root} are missing, or share their name with "
            f"another: {listed(missing, 5)}. The columns should be `filename` and `label`."
        )
    return file_source("CSV lists with an image folder", entries, lists)
