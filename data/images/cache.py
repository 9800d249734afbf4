"""The image cache: each source is read and checked once, then mapped into memory.

A source's folder holds `index.npz`, written last, and one of three stores. Small images of one
size are decoded into `pixels.bin`. Other files stay where they are. Other images that came
inside a container are copied, still encoded, into `encoded.bin`.
"""

import hashlib
import io
import itertools
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import joblib
import numpy as np
import platformdirs
from filelock import FileLock
from PIL import Image

from ..errors import reading
from ..progress import track
from ..resources import prefetch, require_disk
from ..storage import atomic, fingerprint, make_folder
from .source import Entry, Source, View, decode

REVISION = 1
LARGEST_FIXED_SIDE = 128  # above this, decoded pixels would dwarf the files
_BLOCK = 32


def cache_root() -> Path:
    return Path(os.environ.get("HUBLESS_CACHE") or platformdirs.user_cache_dir("hubless"))


class ImageCache:
    """Every readable image of one source, by row number."""

    def __init__(self, source: Source, place: str, upright: bool) -> None:
        self.upright = upright
        home = make_folder(cache_root() / "images" / fingerprint(place))
        stamps = [_stamp(file) for file in source.files]
        self.folder = home / fingerprint(REVISION, source.form, source.settings, upright, stamps)
        index = self.folder / "index.npz"
        if not index.exists():
            with FileLock(home / "lock"):
                if not index.exists():
                    for outdated in filter(Path.is_dir, list(home.iterdir())):
                        shutil.rmtree(outdated, ignore_errors=True)
                    _build(source, self.folder, upright)
        with reading(f"{index} (delete its folder)", "an image cache"), np.load(index) as arrays:
            self.index = dict(arrays)

    @cached_property
    def pixels(self) -> np.ndarray | None:
        """(n, H, W, 3) for a fixed-size source."""
        if not self.index["shape"].size:
            return None
        shape = (len(self.index["id"]), *self.index["shape"])
        return np.memmap(self.folder / "pixels.bin", np.uint8, "r", shape=shape)

    def open(self, row: int) -> Image.Image:
        if self.pixels is not None:
            return Image.fromarray(self.pixels[row])
        image = str(self.index["path"][row])
        box = tuple(self.index["box"][row]) if self.index["box"][row].any() else None
        if image:
            with reading(image, "an image"):
                return decode(image, box, self.upright)
        start, stop = self.index["span"][row]
        content = np.fromfile(self.folder / "encoded.bin", np.uint8, stop - start, offset=start)
        return decode(content.tobytes(), box, self.upright)

    def view(self, rows: np.ndarray, view: View) -> "Pixels":
        """The rows in their evaluation view, which is computed once if it is small."""
        shape = (view.size, view.size, 3)
        pixels = self.pixels
        if pixels is not None and pixels.shape[1:] == shape and view.resize == view.size:
            return Pixels(len(rows), lambda positions: np.asarray(pixels[rows[positions]]))
        fresh = Pixels(
            len(rows), lambda positions: np.stack([view.of(self.open(r)) for r in rows[positions]])
        )
        if view.size > LARGEST_FIXED_SIDE:
            return fresh
        path = self.folder / f"view-{fingerprint(view, rows)}.bin"
        if not path.exists():
            with FileLock(path.with_suffix(".lock")):
                if not path.exists():
                    require_disk(len(rows) * int(np.prod(shape)), self.folder)
                    with atomic(path) as temporary, temporary.open("wb") as file:
                        for block in fresh.batches(_BLOCK, "Resizing images"):
                            file.write(block.data)
        stored = np.memmap(path, np.uint8, "r", shape=(len(rows), *shape))
        return Pixels(len(rows), lambda positions: np.asarray(stored[positions]))


@dataclass(frozen=True)
class Pixels:
    """Images of one size, read on demand."""

    count: int
    take: Callable[[np.ndarray], np.ndarray]  # positions → a new uint8 (n, H, W, 3) array

    def subset(self, positions: np.ndarray) -> "Pixels":
        return Pixels(len(positions), lambda chosen: self.take(positions[chosen]))

    def batches(self, size: int, description: str) -> Iterator[np.ndarray]:
        blocks = np.split(np.arange(self.count), range(size, self.count, size))
        return track(prefetch(self.take, blocks, joblib.cpu_count()), description, len(blocks))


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
        joblib.cpu_count(),
    )
    # Only a source of loose files knows its length ahead.
    total = len(source.files) * (4 if source.rotations else 1) if len(source.files) > 99 else None
    return track(itertools.chain.from_iterable(results), "Reading images", total)


class _NotFixed(Exception):
    """The source turned out to hold large images, or several sizes."""


def _build(source: Source, folder: Path, upright: bool) -> None:
    try:
        with atomic(folder / "pixels.bin") as temporary, temporary.open("wb") as file:
            index = _scan(source, upright, file, fixed=True)
    except _NotFixed:
        with atomic(folder / "encoded.bin") as temporary, temporary.open("wb") as file:
            index = _scan(source, upright, file, fixed=False)
    with atomic(folder / "index.npz") as temporary:
        np.savez_compressed(temporary, **index)


def _scan(source: Source, upright: bool, store: BinaryIO, fixed: bool) -> dict[str, Any]:
    rows: list[tuple[Any, ...]] = []
    faults = []
    shape: tuple[int, ...] = ()
    for entry, digest, pixels, fault in _read_all(source, upright):
        if fault:
            faults.append(fault)
            continue
        path, start = "", store.tell()
        if fixed:
            if pixels is None or pixels.shape != (shape := shape or pixels.shape):
                raise _NotFixed
            if not rows:  # at the least: loose files are an image each, and containers only grow
                packed = sum(_stamp(file)[1] for file in source.files)
                require_disk(max(packed, pixels.nbytes * len(source.files)), cache_root())
            store.write(pixels.tobytes())
        elif isinstance(entry.image, str):
            path = entry.image
        else:
            store.write(_encoded(entry.image))
        support = -1 if entry.support is None else int(entry.support)
        box, span = entry.box or (0, 0, 0, 0), (start, store.tell())
        rows.append(
            (entry.split or "", entry.label or "", entry.id, digest, support, path, box, span)
        )
    names = ("split", "label", "id", "digest", "support", "path", "box", "span")
    columns = {name: np.array([row[i] for row in rows]) for i, name in enumerate(names)}
    return columns | {"shape": np.array(shape, int), "faults": np.array(faults, str)}


def _encoded(image: bytes | np.ndarray) -> bytes:
    if isinstance(image, bytes):
        return image
    buffer = io.BytesIO()
    Image.fromarray(image).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
