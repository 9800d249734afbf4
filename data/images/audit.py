"""Checks of a data set: leaks between its splits, and departures from its benchmark."""

import unicodedata
from collections import defaultdict

import numpy as np

from ...common.errors import InputError, listed, log
from .benchmarks import Benchmark
from .cache import ImageCache
from .split import ImageSplit


def refuse_shared_classes(splits: dict[str, ImageSplit]) -> None:
    homes = defaultdict(list)
    for name, split in splits.items():
        for label in split.classes:
            homes[label].append(name)
    shared = [f"{label} ({' and '.join(names)})" for label, names in homes.items() if names[1:]]
    if shared:
        raise InputError(
            f"These classes are in two splits: {listed(shared)}. Few-shot splits share no class, "
            "so keep each in one."
        )


def deviations_from(splits: dict[str, ImageSplit], benchmark: Benchmark) -> list[str]:
    found = []
    counts = {name: len(split) for name, split in splits.items()}
    counts["all"] = sum(counts.values())
    for name, standard in benchmark.images.items():
        if counts.get(name, 0) != standard:
            found.append(f"{name} has {counts.get(name, 0):,} images, not {standard:,}")
    for name, classes in benchmark.classes.items():
        labels = set(map(unturned, splits[name].classes)) if name in splits else set()
        if len(labels) != len(classes):
            found.append(f"{name} has {len(labels)} classes, not {len(classes)}")
        # Pickles only number their classes, and then the counts are all that can be compared.
        if labels & benchmark.split_of_class.keys() and (strays := labels - set(classes)):
            found.append(f"{name} holds other classes ({listed(sorted(strays), 3)})")
    return found


def report_identical_images(splits: dict[str, ImageSplit]) -> None:
    first: dict[str, tuple[str, str]] = {}
    groups = {}
    for name, split in splits.items():
        digests = split.cache.index["digest"][split.rows].tolist()
        for digest, image in zip(digests, split.ids.tolist(), strict=True):
            home, twin = first.setdefault(digest, (name, image))
            if home != name:
                groups[digest] = f"{twin} = {image}"
    if groups:
        log.warning(
            f"{len(groups)} groups of identical images span two splits: {listed(groups.values())}."
        )


def report_similar_classes(splits: dict[str, ImageSplit]) -> None:
    """Typed lists hold 'wren', 'Wren' and 'wren.', which may or may not be one class."""
    spellings = defaultdict(list)
    for label in (label for split in splits.values() for label in split.classes):
        spellings[unicodedata.normalize("NFKC", label).casefold().strip(" .")].append(repr(label))
    if alike := [" and ".join(labels) for labels in spellings.values() if labels[1:]]:
        log.warning(f"These are taken as different classes: {listed(alike, 4)}.")


def is_uncropped(cache: ImageCache) -> bool:
    """CUB's original photos are nearly all 500 px on their longer side; few boxes are."""
    sample = np.linspace(0, len(cache.index["id"]) - 1, 20).astype(int)
    return sum(max(cache.open(row).size) == 500 for row in sample) > 10


def unturned(label: str) -> str:
    return label.partition("/rot")[0]
