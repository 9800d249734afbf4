"""Opening a data set by name or folder, and dividing it into checked splits."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, listed, log, unknown
from ...common.storage import fingerprint
from ..splits import SPLITS
from . import audit
from .benchmarks import BENCHMARKS, Benchmark
from .cache import ImageCache
from .forms import fetch, glyphs, recognize
from .forms.folders import loose_images
from .options import DatasetOptions
from .source import Source
from .split import ImageSplit


@dataclass(frozen=True)
class DataSpec:
    """Which images to use, as the command line says it."""

    dataset: str = "glyphs"
    data: str | None = None
    download: bool = False
    skip_unreadable: bool = False
    unlabelled: bool = False  # every image below the folder, with no classes or splits

    @classmethod
    def of(cls, options: DatasetOptions) -> "DataSpec":
        return cls(
            dataset=str(options.dataset),
            data=str(options.data) if options.data else None,
            download=options.download,
            skip_unreadable=options.skip_unreadable,
        )

    @property
    def benchmark(self) -> Benchmark | None:
        return BENCHMARKS.get(self.dataset.lower())

    @property
    def name(self) -> str:
        if self.benchmark:
            return self.benchmark.name
        # A folder that happens to be called `mini` wasn't checked against that benchmark.
        folder = Path(self.dataset).resolve().name
        return f"{folder}-folder" if folder in BENCHMARKS else folder

    def check_name(self) -> None:
        if not self.benchmark and not Path(self.dataset).is_dir():
            message = unknown("data set", self.dataset, BENCHMARKS)
            raise InputError(f"{message} It isn't a folder of images either.")
        if self.data and (not self.benchmark or self.name == "glyphs"):
            raise InputError(
                f"--data says where a benchmark lies, and '{self.dataset}' takes none. "
                "Use --dataset NAME --data PATH for a benchmark, or --dataset FOLDER alone."
            )


@dataclass(frozen=True)
class Dataset:
    name: str
    root: Path | None
    form: str
    splits: dict[str, ImageSplit]
    deviations: list[str] = field(default_factory=list)  # from the standard benchmark
    split_seed: int | None = None  # set when we divided a folder's classes ourselves

    @property
    def side(self) -> int | None:
        """The side of the stored images, if they are small squares of one size."""
        shape = next(iter(self.splits.values())).cache.index["shape"]
        return int(shape[0]) if shape.size and shape[0] == shape[1] else None

    def split(self, name: str) -> ImageSplit:
        if name not in self.splits:
            raise InputError(
                f"{self.name} has no {name} split, only {listed(self.splits)}. "
                "Choose one of those, or add it to the data."
            )
        return self.splits[name]

    def provenance(self) -> dict[str, Any]:
        return {
            "dataset": self.name,
            "data": str(self.root) if self.root else None,
            "form": self.form,
            "image_side": self.side,
            "deviations": self.deviations,
            "split_seed": self.split_seed,
            "images": {name: split.fingerprint for name, split in self.splits.items()},
        }


def open_dataset(spec: DataSpec, split_seed: int | None = None, quiet: bool = False) -> Dataset:
    """A folder without splits is all `test`, unless `split_seed` is given to divide its classes."""
    spec.check_name()
    root, source = _locate(spec)
    cache = ImageCache(
        source, f"{spec.benchmark and spec.name}:{root}:{spec.unlabelled}", not spec.benchmark
    )
    faults = cache.index["faults"].tolist()
    report = f"{len(faults)} unreadable images in {root}:\n  " + "\n  ".join(faults)
    if faults and not spec.skip_unreadable:
        raise InputError(f"{report}\nMend or remove them, or pass --skip-unreadable.")
    if not len(cache.index["id"]):
        raise InputError(f"{root} holds no readable image. Check the folder.")
    if spec.benchmark or cache.index["split"][0]:
        split_seed = None
    labels, given = cache.index["label"], cache.index["split"]
    if spec.name == "tiered" and np.char.isdigit(np.char.replace(labels, "_", "")).all():
        # SimpleShot's and FRN's exports number the classes anew in each split.
        cache.index["label"] = np.char.add(np.char.add(given, "-"), labels)
    assigned = _assign(given, cache.index["label"], spec.benchmark, split_seed)
    splits = {
        name: ImageSplit(cache, rows)
        for name in SPLITS
        if len(rows := np.flatnonzero(assigned == name))
    }
    if not splits:
        raise InputError(
            f"None of the classes in {root} belongs to {spec.name}. Check --data, or use "
            "--dataset FOLDER for images of your own."
        )
    audit.refuse_shared_classes(splits)
    deviations = audit.deviations_from(splits, spec.benchmark) if spec.benchmark else []
    if spec.name == "cub" and "boxes" not in source.form and root and audit.is_uncropped(cache):
        deviations.append("the images aren't cropped to their boxes")
    if not quiet:
        if faults:
            log.warning(f"Skipped {report}")
        if deviations:
            log.warning(
                f"This is not the standard {spec.name}: {'; '.join(deviations)}. "
                "Its results carry that mark."
            )
        audit.report_identical_images(splits)
        if not spec.benchmark:
            audit.report_similar_classes(splits)
    return Dataset(spec.name, root, source.form, splits, deviations, split_seed)


def _locate(spec: DataSpec) -> tuple[Path | None, Source]:
    benchmark = spec.benchmark
    if benchmark is None:
        root = Path(spec.dataset).resolve()
        if source := loose_images(root) if spec.unlabelled else recognize(root, None):
            return root, source
        raise InputError(
            f"Found no images in {root}. Use {{train,val,test}}/<class>/ folders, "
            "<class>/ folders, CSV lists beside an image folder, or loose images."
        )
    if benchmark.name == "glyphs":
        return None, glyphs.source()
    homes = [home for home in (os.environ.get("HUBLESS_DATA"), "datasets") if home]
    places = [Path(spec.data)] if spec.data else [Path(home, benchmark.name) for home in homes]
    places = [place.expanduser().resolve() for place in places]
    for place in places:
        if source := recognize(place, benchmark):
            return place, source
    if spec.download:
        fetch.download(benchmark, places[0])
        if source := recognize(places[0], benchmark):
            return places[0], source
    raise InputError(
        f"Found no {benchmark.title} in {' or '.join(map(str, places))}. Point --data at it, or "
        f"put it in $HUBLESS_DATA/{benchmark.name}. Forms that work: {benchmark.forms}. "
        f"Get it from {benchmark.origin}"
    )


def _assign(
    given: np.ndarray, labels: np.ndarray, benchmark: Benchmark | None, seed: int | None
) -> np.ndarray:
    """The split of each image; '' for one that the benchmark doesn't use."""
    if benchmark and benchmark.classes:
        # CIFAR's and ImageNet's own splits divide each class's images, so they mean nothing here.
        train, others = set(labels[given == "train"]), set(labels[given != "train"])
        if not given[0] or others <= train:
            lookup = benchmark.split_of_class
            names = [lookup.get(audit.unturned(label), "") for label in labels.tolist()]
            if any(names) or not given[0]:
                return np.array(names)
    if given[0]:
        return given
    if seed is None:
        return np.full(len(labels), "test")
    # Ordering by a hash needs no generator, so the split is the same under every NumPy.
    classes = sorted(set(labels.tolist()), key=lambda name: fingerprint(seed, name))
    held = max(5, round(len(classes) / 5))
    if len(classes) < 15:
        raise InputError(
            f"Training on a folder without splits needs 15 classes, and this one has "
            f"{len(set(classes) - {''})}. Add classes, or arrange {{train,val,test}}/<class>/."
        )
    test, val = np.isin(labels, classes[:held]), np.isin(labels, classes[held : 2 * held])
    return np.select([test, val], ["test", "val"], "train")
