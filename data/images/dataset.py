"""Opening a data set by name or folder, and dividing it into checked splits."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, listed, log, unknown
from ..splits import SPLITS
from . import audit
from .assignment import assign_splits
from .benchmarks import BENCHMARKS, Benchmark
from .cache import ImageCache
from .decoding import check_unreadable
from .forms import fetch, folders, glyphs, recognize
from .options import DatasetOptions
from .source import Source
from .split import ImageSplit


class MissingDataError(InputError):
    """A benchmark isn't where it was looked for."""


@dataclass(frozen=True)
class DataSpec:
    """Which data set to open. It holds plain values, so that a run's plan can store it."""

    dataset: str = "glyphs"
    data: str | None = None
    download: bool = False
    skip_unreadable: bool = False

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
        folder = Path(self.dataset).expanduser().resolve().name
        return f"{folder}-folder" if folder in BENCHMARKS else folder

    def check_name(self) -> None:
        """Refuse what is neither a benchmark nor a folder, without reading any image."""
        if not self.benchmark and not Path(self.dataset).expanduser().is_dir():
            message = unknown("data set", self.dataset, BENCHMARKS)
            raise InputError(f"{message} It isn't a folder of images either.")
        if self.data and (not self.benchmark or self.name == "glyphs"):
            raise InputError(
                f"--data says where a benchmark lies, and '{self.dataset}' takes none. "
                "Use --dataset NAME --data PATH for a benchmark, or --dataset FOLDER alone."
            )


@dataclass(frozen=True)
class Dataset:
    """The checked splits of a benchmark or of a folder."""

    name: str
    root: Path | None
    form: str
    splits: dict[str, ImageSplit]
    deviations: list[str] = field(default_factory=list)  # from the standard benchmark
    split_seed: int | None = None  # set when we divided a folder's classes ourselves

    @property
    def is_benchmark(self) -> bool:
        return self.name in BENCHMARKS

    @property
    def shares_classes(self) -> bool:
        """Whether the splits divide the images of the same classes, and not the classes."""
        return audit.share_classes(self.splits)

    @property
    def side(self) -> int | None:
        """The side of the stored images, if they are small squares of one size."""
        shape = next(iter(self.splits.values())).cache.index.shape
        return int(shape[0]) if shape.size and shape[0] == shape[1] else None

    def split(self, name: str) -> ImageSplit:
        if name not in self.splits:
            raise InputError(
                f"{self.name} has no {name} split, only {listed(self.splits)}. "
                "Choose one of those, or add it to the data."
            )
        return self.splits[name]

    def provenance(self) -> dict[str, Any]:
        """What a feature set records of its images."""
        return {
            "dataset": self.name,
            "data": str(self.root) if self.root else None,
            "form": self.form,
            "image_side": self.side,
            "deviations": self.deviations,
            "split_seed": self.split_seed,
            "images": {name: split.fingerprint for name, split in self.splits.items()},
        }


def open_dataset(
    spec: DataSpec, split_seed: int | None = None, quiet: bool = False, names_only: bool = False
) -> Dataset:
    """Find a data set, fill its image cache if need be, and divide it into splits.

    A folder without splits is all `test`, unless `split_seed` is given to divide its classes.
    `quiet` leaves out the warnings, for a data set that has been reported on already.
    `names_only` is quick and writes nothing, but gives only the splits, their labels and ids.
    """
    spec.check_name()
    benchmark = spec.benchmark
    root, source = _find_benchmark(spec, benchmark) if benchmark else _find_folder(spec, quiet)
    # The place's exact text names the cache's folder, and a change would leave the old one behind.
    place = f"{benchmark.name if benchmark else None}:{root}:False"
    cache = ImageCache(source, place, upright=benchmark is None, names_only=names_only)
    check_unreadable(cache.index.faults.tolist(), spec.skip_unreadable, root, quiet)
    if len(cache.index.id) == 0:
        raise InputError(f"{root} holds no readable image. Check the folder.")
    if spec.name == "tiered":
        _name_numbered_classes(cache)
    for wrong, right in benchmark.misspellings.items() if benchmark else ():
        labels = cache.index.label
        cache.index = cache.index._replace(label=np.where(labels == wrong, right, labels))

    if benchmark or cache.index.split[0]:
        split_seed = None  # there is nothing for us to divide
    assigned = assign_splits(cache.index.split, cache.index.label, benchmark, split_seed)
    rows = {name: np.flatnonzero(assigned == name) for name in SPLITS}
    splits = {name: ImageSplit(cache, rows[name]) for name in SPLITS if len(rows[name])}
    if not splits:
        raise InputError(
            f"None of the classes in {root} belongs to {spec.name}. Check --data, or use "
            "--dataset FOLDER for images of your own."
        )
    if benchmark or not audit.share_classes(splits):
        audit.refuse_shared_classes(splits)

    deviations = audit.deviations_from(splits, benchmark) if benchmark else []
    if spec.name == "cub" and not names_only and audit.is_uncropped(cache):
        deviations.append("the images aren't cropped to their boxes")
    dataset = Dataset(
        name=spec.name,
        root=root,
        form=source.form,
        splits=splits,
        deviations=deviations,
        split_seed=split_seed,
    )
    if not quiet:
        _warn_of_oddities(dataset)
    return dataset


def _find_folder(spec: DataSpec, quiet: bool) -> tuple[Path | None, Source]:
    root = Path(spec.dataset).expanduser().resolve()
    if not quiet:
        folders.report_unread_images(root)
    if source := recognize(root, None):
        return root, source
    raise InputError(
        f"Found no images in {root}. Use {{train,val,test}}/<class>/ folders, "
        "<class>/ folders, CSV lists beside an image folder, or loose images."
    )


def _find_benchmark(spec: DataSpec, benchmark: Benchmark) -> tuple[Path | None, Source]:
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
    raise MissingDataError(
        f"Found no {benchmark.title} in {' or '.join(map(str, places))}. Point --data at it, or "
        f"put it in $HUBLESS_DATA/{benchmark.name}. Forms that work: {benchmark.forms}. "
        f"Get it from {benchmark.origin}\nTo see the pipeline run without any data, use "
        "--dataset glyphs, which draws its own images."
    )


def _name_numbered_classes(cache: ImageCache) -> None:
    """Put the split before labels that are bare numbers.

    SimpleShot's and FRN's exports of tieredImageNet number the classes anew in each split.
    """
    index = cache.index
    if np.char.isdigit(np.char.replace(index.label, "_", "")).all():
        cache.index = index._replace(label=np.char.add(np.char.add(index.split, "-"), index.label))


def _warn_of_oddities(dataset: Dataset) -> None:
    if dataset.deviations:
        log.warning(
            f"This is not the standard {dataset.name}: {'; '.join(dataset.deviations)}. "
            "Its results carry that mark."
        )
    audit.report_identical_images(dataset.splits)
    if not dataset.is_benchmark:
        audit.report_similar_classes(dataset.splits)
