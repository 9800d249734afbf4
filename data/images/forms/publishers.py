"""Data sets in their publishers' own folder layouts: CUB, meta-iNat and Omniglot."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ....common.errors import InputError, listed, reading
from ..benchmarks import Benchmark
from ..source import Box, Entry, Source
from .folders import class_entries, file_source, image_names, subfolders


def cub(root: Path, benchmark: Benchmark | None) -> Source | None:
    """The folder `CUB_200_2011`. For `cub`, each image is cropped to its box."""
    listing = root / "images.txt"
    boxes = root / "bounding_boxes.txt"
    if not benchmark or not benchmark.name.startswith("cub") or not listing.is_file():
        return None
    cropped = benchmark.name == "cub"
    corners: dict[str, Box] = {}
    if cropped:
        with reading(boxes, "CUB's list of boxes"):
            for number, *values in _records(boxes):
                x, y, width, height = map(float, values)
                corners[number] = (x, y, x + width, y + height)
    entries = []
    with reading(listing, "CUB's list of images"):
        for number, name in _records(listing):
            box = corners[number] if cropped else None
            entries.append(Entry(None, name.split("/")[0], name, f"{root}/images/{name}", box=box))
    form = "CUB_200_2011 cropped to its boxes" if cropped else "CUB_200_2011"
    return file_source(form, entries, [listing, boxes])


def _records(path: Path) -> Iterator[list[str]]:
    """The words of each line that isn't empty."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return (line.split() for line in lines if line.strip())


def inat(root: Path, benchmark: Benchmark | None) -> Source | None:
    """meta-iNat's folders, whose references say which test images are supports."""
    references = next((root / name for name in ("refr", "repr") if (root / name).is_dir()), None)
    if references is None or not (root / "test").is_dir():
        return None
    # The references are links into `test` that break on a move. Their names are enough.
    supports = {f"test/{f.name}/{name}" for f in subfolders(references) for name in image_names(f)}
    test = class_entries(root, subfolders(root / "test"), "test")
    if missing := supports - {entry.id for entry in test}:
        raise InputError(
            f"{references} names images that {root / 'test'} lacks: {listed(sorted(missing), 3)}. "
            "Restore them."
        )
    train = subfolders(root / "train") if (root / "train").is_dir() else []
    entries = class_entries(root, train, "train")
    entries += [entry._replace(support=entry.id in supports) for entry in test]
    return file_source("meta-iNat folders", entries, subfolders(references))


def omniglot(root: Path, benchmark: Benchmark | None) -> Source | None:
    """Omniglot's two folders of alphabets. A class is a character under one rotation."""
    parts = [root / "images_background", root / "images_evaluation"]
    if not benchmark or benchmark.name != "omniglot" or not all(map(Path.is_dir, parts)):
        return None
    entries = [
        entry._replace(label=f"{alphabet.name}/{entry.label}")
        for part in parts
        for alphabet in subfolders(part)
        for entry in class_entries(part, subfolders(alphabet), None)
    ]
    source = file_source("Omniglot folders", entries)
    return replace(source, side=benchmark.side, rotations=True) if source else None
