"""The image cache: each source is read and checked once, then mapped into memory.

A source's folder holds `index.npz`, written last, and one of three stores. Small images of one
size are decoded into `pixels.bin`. Other files stay where they are. Other images that came
inside a container are copied, still encoded, into `encoded.bin`.
"""

import hashlib
import io
import itertools
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import platformdirs
from filelock import FileLock
from PIL import Image

from ...common.errors import InputError, reading
from ...common.progress import track
from ...common.resources import free_cores, prefetch, require_disk
from ...common.storage import fingerprint
from . import stores
from .source import Entry, Source, View, decode

REVISION = 1
LARGEST_FIXED_SIDE = 128  # above this, decoded pixels would dwarf the files
_BLOCK = 32
_COLUMNS = ("split", "label", "id", "digest", "support", "path", "box", "span")


def cache_root() -> Path:
    return Path(os.environ.get("HUBLESS_CACHE") or platformdirs.user_cache_dir("hubless"))


class ImageCache:
    """Every readable image of one source, by row number."""

    def __init__(self, source: Source, place: str, upright: bool) -> None:
        self.source, self.upright = source, upright
        stamps = [_stamp(file) for file in source.files]
        version = fingerprint(REVISION, source.form, source.settings, upright, stamps)
        self.folder = cache_root() / "images" / fingerprint(place) / version
        self._lock = self.folder / "lock"
        stores.claim(self.folder)
        path = self.folder / "index.npz"
        if not (index := _read_index(path)):
            with FileLock(self._lock):
                if not (index := _read_index(path)):
                    if path.exists():
                        stores.report_damage(path)
                    index = _build(source, self.folder, upright)
        self.index = index

    def _rebuild(self) -> None:
        digests = _build(self.source, self.folder, self.upright)["digest"]
        if not np.array_equal(digests, self.index["digest"]):
            raise InputError("The images changed while they were in use. Run the command again.")

    @cached_property
    def pixels(self) -> stores.Decoded | None:
        """(n, H, W, 3) for a fixed-size source."""
        if not self.index["shape"].size:
            return None
        shape = (len(self.index["id"]), *self.index["shape"].tolist())
        return stores.Decoded(self.folder / "pixels.bin", shape, self._rebuild, self._lock)

    @cached_property
    def _encoded(self) -> stores.Store:
        ends = self.index["span"][:, 1]
        return stores.Store(self.folder / "encoded.bin", ends, self._rebuild, self._lock)

    def open(self, row: int) -> Image.Image:
        if self.pixels is not None:
            return Image.fromarray(self.pixels[row])
        image = str(self.index["path"][row])
        box = tuple(self.index["box"][row]) if self.index["box"][row].any() else None
        if image:
            with reading(image, "an image"):
                return decode(image, box, self.upright)
        return decode(self._encoded.row(row), box, self.upright)

    def view(self, rows: np.ndarray, view: View) -> "Pixels":
        """The rows in their evaluation view, which is computed once if it is small."""
        shape = (view.size, view.size, 3)
        pixels = self.pixels
        if pixels is not None and pixels.shape[1:] == shape and view.resize == view.size:
            return Pixels(len(rows), lambda positions: pixels[rows[positions]])
        fresh = Pixels(
            len(rows), lambda positions: np.stack([view.of(self.open(r)) for r in rows[positions]])
        )
        if view.size > LARGEST_FIXED_SIDE:
            return fresh
        path = self.folder / f"view-{fingerprint(view, rows)}.bin"

        def make() -> None:
            require_disk(len(rows) * int(np.prod(shape)), self.folder)
            with stores.writing(path) as append:
                for block in fresh.batches(_BLOCK, "Resizing images"):
                    for image in block:
                        append(image.tobytes())

        stored = stores.Decoded(path, (len(rows), *shape), make, path.with_suffix(".lock"))
        return Pixels(len(rows), stored.__getitem__)


@dataclass(frozen=True)
class Pixels:
    """Images of one size, read on demand."""

    count: int
    take: Callable[[np.ndarray], np.ndarray]  # positions → a new uint8 (n, H, W, 3) array

    def subset(self, positions: np.ndarray) -> "Pixels":
        return Pixels(len(positions), lambda chosen: self.take(positions[chosen]))

    def batches(self, size: int, description: str) -> Iterator[np.ndarray]:
        blocks = np.split(np.arange(self.count), range(size, self.count, size))
        return track(prefetch(self.take, blocks, free_cores()), description, len(blocks))


def _stamp(file: str) -> tuple[str, int, int, int]:
    # The change time catches what keeps size and modification time, such as a swap of two files.
    try:
        status = os.stat(file)
    except OSError:
        return file, 0, 0, 0
    return file, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _Read(NamedTuple):
    entry: Entry
    digest: str
    pixels: np.ndarray | None  # None for an image too large to cache
    fault: str = ""


def _read(entry: Entry, source: Source, upright: bool) -> list[_Read]:
    try:
        image = Path(entry.image).read_bytes() if isinstance(entry.image, str) else entry.image
        picture = decode(image, entry.box, upright)
    except MemoryError:  # no fault of the image's, to be remembered
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        where = entry.image if isinstance(entry.image, str) else entry.id
        cause = "not an image" if isinstance(error, Image.UnidentifiedImageError) else error
        return [_Read(entry, "", None, f"{where} ({cause})")]
    content = image if isinstance(image, bytes) else image.tobytes()
    digest = hashlib.sha256(content + repr(entry.box).encode()).hexdigest()[:20]
    if source.side:
        picture = picture.resize((source.side, source.side), Image.Resampling.LANCZOS)
    pixels = np.asarray(picture) if max(picture.size) <= LARGEST_FIXED_SIDE else None
    if not source.rotations or pixels is None:
        return [_Read(entry, digest, pixels)]
    return [
        _Read(
            entry._replace(label=f"{entry.label}/rot{angle:03}", id=f"{entry.id}/rot{angle:03}"),
            f"{digest}{angle}",
            np.rot90(pixels, angle // 90),
        )
        for angle in (0, 90, 180, 270)
    ]


def _read_all(source: Source, upright: bool) -> Iterator[_Read]:
    entries = source.entries()
    blocks = iter(lambda: list(itertools.islice(entries, _BLOCK)), [])
    results = prefetch(
        lambda block: [read for entry in block for read in _read(entry, source, upright)],
        blocks,
        free_cores(),
    )
    # Only a source of loose files knows its length ahead.
    total = len(source.files) * (4 if source.rotations else 1) if len(source.files) > 99 else None
    return track(itertools.chain.from_iterable(results), "Reading images", total)


class _NotFixed(Exception):
    """The source turned out to hold large images, or several sizes."""


def _read_index(path: Path) -> dict[str, np.ndarray]:
    """Empty if it is missing or damaged, which the checksums of a zip file tell."""
    try:
        with reading(path, "an index"), path.open("rb") as file, np.load(file) as arrays:
            return {name: arrays[name] for name in (*_COLUMNS, "shape", "faults")}
    except InputError:
        return {}


def _build(source: Source, folder: Path, upright: bool) -> dict[str, Any]:
    try:
        with stores.writing(folder / "pixels.bin") as append:
            index = _scan(source, upright, append, fixed=True)
    except _NotFixed:
        with stores.writing(folder / "encoded.bin") as append:
            index = _scan(source, upright, append, fixed=False)
    with stores.replacing(folder / "index.npz") as file:
        np.savez_compressed(file, **index)
    return index


def _scan(source: Source, upright: bool, append: stores.Append, fixed: bool) -> dict[str, Any]:
    rows: list[tuple[Any, ...]] = []
    faults, end = [], 0
    shape: tuple[int, ...] = ()
    for entry, digest, pixels, fault in _read_all(source, upright):
        if fault:
            faults.append(fault)
            continue
        path, start = "", end
        if fixed:
            if pixels is None or pixels.shape != (shape := shape or pixels.shape):
                raise _NotFixed
            if not rows:  # at the least: loose files are an image each, and containers only grow
                packed = sum(_stamp(file)[1] for file in source.files)
                require_disk(max(packed, pixels.nbytes * len(source.files)), cache_root())
            end = append(pixels.tobytes())
        elif isinstance(entry.image, str):
            path, end = entry.image, append(b"")
        else:
            end = append(_encoded(entry.image))
        support = -1 if entry.support is None else int(entry.support)
        box, span = entry.box or (0, 0, 0, 0), (start, end)
        rows.append(
            (entry.split or "", entry.label or "", entry.id, digest, support, path, box, span)
        )
    columns = {name: np.array([row[i] for row in rows]) for i, name in enumerate(_COLUMNS)}
    return columns | {"shape": np.array(shape, int), "faults": np.array(faults, str)}


def _encoded(image: bytes | np.ndarray | Image.Image) -> bytes:
    if isinstance(image, bytes):
        return image
    buffer = io.BytesIO()
    decode(image, None, False).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
