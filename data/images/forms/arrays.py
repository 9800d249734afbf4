"""Images packed into pickles, `.npz` and HDF5 files."""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from ....common.errors import InputError, reading
from ...splits import SPLITS, split_of
from ...unpickle import load_pickle
from ..benchmarks import Benchmark
from ..source import Entry, Source

_SPLIT = "(train|val|validation|test)"
# MetaOptNet's train_phase_val and train_phase_test hold more base images, so they don't match.
_PICKLE = re.compile(
    rf"(?:mini-imagenet-cache-|miniImageNet_category_split_(?:train_phase_(?=train))?|FC100_|"
    rf"CIFAR_FS_|){_SPLIT}\.(?:pkl|pickle)"
)


def _find(root: Path, pattern: re.Pattern[str]) -> dict[str, Path]:
    """The file of each split, among those whose names match. The pattern's group is the split."""
    matches = {path: pattern.fullmatch(path.name) for path in sorted(root.iterdir())}
    found = {split_of(match[1]): path for path, match in matches.items() if match}
    return {split: found[split] for split in SPLITS if split in found}


def _source(
    form: str,
    files: dict[str, Path],
    read: Callable[[str, Path], Iterator[Entry]],
    also_read: Iterable[Path] = (),
) -> Source | None:
    """A source whose entries are `read(split, path)` of each file, or None if there are none."""
    if not files:
        return None

    def entries() -> Iterator[Entry]:
        for split, path in files.items():
            with reading(path, "this kind of file"):
                yield from read(split, path)

    return Source(form, [str(path) for path in (*files.values(), *also_read)], entries)


def _text(value: Any) -> str:
    return value.decode() if isinstance(value, bytes) else str(value)


def _numbered(split: str, labels: Sequence[str], images: Iterable[Any]) -> Iterator[Entry]:
    """Entries whose ids are their row numbers."""
    for row, (label, image) in enumerate(zip(labels, images, strict=True)):
        if isinstance(image, np.ndarray) and (image.dtype != np.uint8 or image.shape[2:] != (3,)):
            raise ValueError(f"expected uint8 RGB images, found {image.dtype} {image.shape}")
        yield Entry(split, label, f"{split}/{row}", image)


def _bare_numbers(split: str, labels: Iterable[Any]) -> list[str]:
    """Names for classes that have only numbers, which may start again in each split."""
    return [f"{split}-{_text(label)}" for label in labels]


def split_pickles(root: Path, benchmark: Benchmark | None) -> Source | None:
    """A pickle of arrays for each split, as Ren, MetaOptNet and RFS publish them."""

    def read(split: str, path: Path) -> Iterator[Entry]:
        content = load_pickle(path)
        if "class_dict" in content:  # Ren's cache of miniImageNet
            classes = content["class_dict"].items()
            names = {row: _text(name) for name, rows in classes for row in rows}
            images = content["image_data"]
            return _numbered(split, [names[row] for row in range(len(images))], images)
        labels = _bare_numbers(split, content["labels"])
        if numbers := content.get("catname2label"):
            names = {number: _text(name) for name, number in numbers.items()}
            labels = [names[number] for number in content["labels"]]
        return _numbered(split, labels, content["data"])

    files = _find(root, _PICKLE)
    # FC100's and CIFAR-FS's pickles often share a folder.
    prefix = {"fc100": "FC100_", "cifar-fs": "CIFAR_FS_"}.get(benchmark.name if benchmark else "")
    if prefix and any(path.name.startswith(("FC100_", "CIFAR_FS_")) for path in files.values()):
        files = _find(root, re.compile(rf"{prefix}{_SPLIT}\.pickle"))
    return _source("array pickles", files, read)


def tiered(root: Path, benchmark: Benchmark | None) -> Source | None:
    """tieredImageNet as Ren's pickles of PNGs or as `.npz` arrays, beside pickles of labels."""

    def read(split: str, path: Path) -> Iterator[Entry]:
        content = load_pickle(_label_file(path))
        numbers = content["label_specific" if "label_specific" in content else "labels"]
        # Ren's names aren't unique (there are two cranes), so they can't stand alone.
        labels = _bare_numbers(split, numbers)
        if names := content.get("label_specific_str"):
            labels = [f"{split}-{_text(number)} {_text(names[number])}" for number in numbers]
        if path.suffix == ".npz":  # OpenCV's output, so BGR
            return _numbered(split, labels, (image[..., ::-1] for image in _npz_rows(path)))
        # OpenCV also wrote the PNGs, but a PNG holds true colours: no flip.
        return _numbered(split, labels, (np.asarray(png).tobytes() for png in load_pickle(path)))

    pngs = _find(root, re.compile(rf"{_SPLIT}_images_png\.pkl"))
    arrays = _find(root, re.compile(rf"{_SPLIT}_images\.npz"))
    # The arrays can be streamed, while a pickle has to be loaded whole.
    form, files = ("npz arrays", arrays) if len(arrays) >= len(pngs) else ("PNG pickles", pngs)
    return _source(form, files, read, map(_label_file, files.values()))


def _label_file(images: Path) -> Path:
    return images.with_name(f"{images.name.partition('_')[0]}_labels.pkl")


def _npz_rows(path: Path) -> Iterator[np.ndarray]:
    """Yield one image at a time, as NumPy can't map an `.npz` and the largest is 9.5 GB."""
    with zipfile.ZipFile(path) as archive, archive.open("images.npy") as file:
        version, _ = np.lib.format.read_magic(file)
        readers = {1: np.lib.format.read_array_header_1_0, 2: np.lib.format.read_array_header_2_0}
        (count, *shape), fortran, dtype = readers[version](file)
        if fortran:
            raise InputError(f"{path} is in Fortran order. Save it from a C-ordered array.")
        for _ in range(count):
            content = file.read(int(np.prod(shape)) * dtype.itemsize)
            yield np.frombuffer(content, dtype).reshape(shape)


def cifar(root: Path, benchmark: Benchmark | None) -> Source | None:
    """CIFAR-100's own folder, `cifar-100-python`."""

    def read(part: str, path: Path) -> Iterator[Entry]:
        names = load_pickle(root / "meta")["fine_label_names"]
        content = load_pickle(path)
        images = content["data"].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        labels = [_text(names[number]) for number in content["fine_labels"]]
        # CIFAR's own two parts are merged.
        return (entry._replace(split=None) for entry in _numbered(part, labels, images))

    files = {part: root / part for part in ("train", "test")}
    if not all(path.is_file() for path in [*files.values(), root / "meta"]):
        return None
    return _source("cifar-100-python", files, read, [root / "meta"])


def torchmeta(root: Path, benchmark: Benchmark | None) -> Source | None:
    """Torchmeta's HDF5 files, which hold an array of pixels or of encoded images for each class."""

    def read(split: str, path: Path) -> Iterator[Entry]:
        with h5py.File(path, "r", locking=False) as file:
            for label, images in file["datasets"].items():
                for row, image in enumerate(images):
                    content = image if image.ndim == 3 else image.tobytes()
                    yield Entry(split, label, f"{split}/{label}/{row}", content)

    return _source("Torchmeta HDF5", _find(root, re.compile(rf"{_SPLIT}_data\.hdf5")), read)
