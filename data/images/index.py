"""Reading every image of a source once, into the cache's index and its file of images."""

import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...common.errors import InputError, reading
from ...common.progress import track
from ...common.resources import free_cores, prefetch, require_disk
from . import decoding, stores
from .source import Entry, Picture, Source

INDEX, PIXELS, ENCODED = "index.npz", "pixels.bin", "encoded.bin"
LARGEST_FIXED_SIDE = 128  # above this, decoded pixels would dwarf the files
BLOCK = 32  # images that a thread reads at a time


class ImageIndex(NamedTuple):
    """The readable images of a source. All but the last two arrays have a row for each."""

    split: np.ndarray  # "" where the source doesn't say
    label: np.ndarray  # likewise
    id: np.ndarray
    digest: np.ndarray
    support: np.ndarray  # 1 or 0, or -1 where the source doesn't say
    path: np.ndarray  # "" for an image that the cache holds
    box: np.ndarray  # (n, 4), with zeros for a whole image
    span: np.ndarray  # (n, 2): where its bytes start and end in the cache's file
    shape: np.ndarray  # (H, W, 3) if the images are stored decoded, and else empty
    faults: np.ndarray  # a line for each unreadable image


def read_index(folder: Path) -> ImageIndex | None:
    """The index, or None if it is missing or fails the checksums that every zip file has."""
    path = folder / INDEX
    try:
        with reading(path, "an index"), path.open("rb") as file, np.load(file) as arrays:
            return ImageIndex(*(arrays[name] for name in ImageIndex._fields))
    except InputError:
        return None


def build_index(source: Source, folder: Path, upright: bool) -> ImageIndex:
    """Read and store the images, decoded if they are small and of one size. The index goes last."""
    try:
        with stores.writing(folder / PIXELS) as append:
            index = _scan(source, folder, upright, append, decoded=True)
    except _SizesVaryError:
        with stores.writing(folder / ENCODED) as append:
            index = _scan(source, folder, upright, append, decoded=False)
    with stores.replacing(folder / INDEX) as file:
        np.savez_compressed(file, **index._asdict())
    return index


def listed_index(source: Source, upright: bool) -> ImageIndex:
    """An index that names the images, and judges their size by the first. None is stored."""
    entries: list[Entry] = []
    shape: tuple[int, ...] = ()
    for entry in source.entries():
        if not entries and (pixels := _decode(entry, source, upright)[0].pixels) is not None:
            shape = pixels.shape
        entries.append(entry._replace(image=""))
    return _index(entries, [""] * len(entries), [0] * (len(entries) + 1), shape, faults=[])


def file_state(file: str) -> tuple[str, int, int, int]:
    """A file's name, size and times, which change if its content does."""
    try:
        status = os.stat(file)
    except OSError:
        return file, 0, 0, 0
    # The change time catches what keeps size and modification time, such as a swap of two files.
    return file, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class _SizesVaryError(Exception):
    """The source turned out to hold large images, or several sizes."""


class _Scanned(NamedTuple):
    """One entry, after an attempt to decode it."""

    entry: Entry
    digest: str = ""
    pixels: np.ndarray | None = None  # None for an image too large to store decoded
    fault: str = ""


def _scan(
    source: Source, folder: Path, upright: bool, append: stores.Append, decoded: bool
) -> ImageIndex:
    entries, digests, ends, faults = [], [], [0], []
    shape: tuple[int, ...] = ()
    for entry, digest, pixels, fault in _decode_all(source, upright):
        if fault:
            faults.append(fault)
            continue
        if decoded:
            if pixels is None or (shape and pixels.shape != shape):
                raise _SizesVaryError
            if not shape:
                shape = pixels.shape
                _require_room(source, pixels.nbytes, folder)
            content = pixels.tobytes()
        else:
            content = b"" if entry.path else _encoded(entry.image)
        ends.append(append(content))
        # Only the path of a file that stays in use is kept, so memory doesn't fill with images.
        entries.append(entry._replace(image="" if decoded else entry.path or ""))
        digests.append(digest)
    return _index(entries, digests, ends, shape, faults)


def _index(
    entries: list[Entry],
    digests: list[str],
    ends: list[int],
    shape: tuple[int, ...],
    faults: list[str],
) -> ImageIndex:
    return ImageIndex(
        split=np.array([entry.split or "" for entry in entries]),
        label=np.array([entry.label or "" for entry in entries]),
        id=np.array([entry.id for entry in entries]),
        digest=np.array(digests),
        support=np.array([-1 if e.support is None else int(e.support) for e in entries]),
        path=np.array([entry.path for entry in entries]),
        box=np.array([entry.box or (0, 0, 0, 0) for entry in entries]),
        span=np.column_stack([ends[:-1], ends[1:]]),
        shape=np.array(shape, int),
        faults=np.array(faults, str),
    )


def _require_room(source: Source, image_bytes: int, folder: Path) -> None:
    """Check for the least that decoding needs: an image for each file, and the files' own size."""
    packed = sum(size for _, size, _, _ in map(file_state, source.files))
    require_disk(max(packed, image_bytes * len(source.files)), folder)


def _decode_all(source: Source, upright: bool) -> Iterator[_Scanned]:
    """Every image of the source in order, decoded ahead on threads under a bar."""

    def blocks() -> Iterator[list[Entry]]:
        entries = source.entries()
        while block := list(itertools.islice(entries, BLOCK)):
            yield block

    def decode_block(block: list[Entry]) -> list[_Scanned]:
        return [image for entry in block for image in _decode(entry, source, upright)]

    # Only a source of loose files knows its length ahead, and containers are never this many.
    total = None
    if len(source.files) >= 100:
        total = 4 * len(source.files) if source.rotations else len(source.files)
    images = itertools.chain.from_iterable(prefetch(decode_block, blocks(), free_cores()))
    return track(images, "Reading images", total)


def _decode(entry: Entry, source: Source, upright: bool) -> list[_Scanned]:
    """The entry's image, or its four quarter turns if those are classes of their own."""
    try:
        loaded = decoding.in_memory(entry)
        picture = decoding.read(loaded, upright)
    except decoding.UnreadableImageError as cause:
        return [_Scanned(entry, fault=decoding.fault_line(entry, cause))]
    digest = decoding.digest(loaded)
    if source.side:
        picture = picture.resize((source.side, source.side), Image.Resampling.LANCZOS)
    if max(picture.size) > LARGEST_FIXED_SIDE:
        return [_Scanned(entry, digest)]
    pixels = np.asarray(picture)
    if not source.rotations:
        return [_Scanned(entry, digest, pixels)]
    turned = []
    for angle in (0, 90, 180, 270):
        suffix = f"/rot{angle:03}"
        renamed = entry._replace(label=f"{entry.label}{suffix}", id=f"{entry.id}{suffix}")
        turned.append(_Scanned(renamed, f"{digest}{angle}", np.rot90(pixels, angle // 90)))
    return turned


def _encoded(image: Picture) -> bytes:
    if isinstance(image, bytes):
        return image
    buffer = io.BytesIO()
    decoding.decode(image, box=None, upright=False).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
