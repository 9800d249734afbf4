"""Checks of a data set: leaks between its splits, and departures from its benchmark."""

import unicodedata
from collections import defaultdict

import numpy as np

from ...common.errors import InputError, listed, log
from .benchmarks import Benchmark, unturned
from .cache import ImageCache
from .split import ImageSplit


def share_classes(splits: dict[str, ImageSplit]) -> bool:
    """Whether most classes of each later split are the first one's. A few would be a leak."""
    labelled = [set(split.classes) for split in splits.values() if split.classes]
    if len(labelled) < 2:
        return False
    first, *others = labelled
    return all(2 * len(other & first) > len(other) for other in others)


def refuse_shared_classes(splits: dict[str, ImageSplit]) -> None:
    homes = defaultdict(list)
    for name, split in splits.items():
        for label in split.classes:
            homes[label].append(name)
    shared = [
        f"{label} ({' and '.join(names)})" for label, names in homes.items() if len(names) > 1
    ]
    if shared:
        raise InputError(
            f"These classes are in two splits: {listed(shared)}. Few-shot splits share no class, "
            "so keep each in one. For --protocol train-test, give every class to every split."
        )


def deviations_from(splits: dict[str, ImageSplit], benchmark: Benchmark) -> list[str]:
    """How the counts and the classes differ from the benchmark's standard ones."""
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
    """Warn of images that are in two splits, byte for byte."""
    first: dict[str, tuple[str, str]] = {}  # the split and the id under which a digest was met
    groups = {}
    for name, split in splits.items():
        for digest, image in zip(split.digests, split.ids.tolist(), strict=True):
            home, twin = first.setdefault(digest, (name, image))
            if home != name and digest:  # an image that was only listed has none
                groups[digest] = f"{twin} = {image}"
    if groups:
        log.warning(
            f"{len(groups)} groups of identical images span two splits: {listed(groups.values())}."
        )


def report_similar_classes(splits: dict[str, ImageSplit]) -> None:
    """Warn of labels such as 'wren', 'Wren' and 'wren.', which may have been meant as one."""
    spellings = defaultdict(list)
    for label in dict.fromkeys(label for split in splits.values() for label in split.classes):
        spellings[unicodedata.normalize("NFKC", label).casefold().strip(" .")].append(repr(label))
    if alike := [" and ".join(labels) for labels in spellings.values() if len(labels) > 1]:
        log.warning(f"These are taken as different classes: {listed(alike, 4)}.")


def is_uncropped(cache: ImageCache) -> bool:
    """Whether these are CUB's whole photos, nearly all of which are 500 px on the longer side."""
    if cache.index.box.any():
        return False
    sample = np.linspace(0, len(cache.index.id) - 1, 20).astype(int)
    return sum(max(cache.open(row).size) == 500 for row in sample) > 10
