"""The image cache: each source is read and checked once, then mapped into memory.

A source's folder holds `index.npz`, and its images are kept in one of three ways. Small images of
one size are decoded into `pixels.bin`. Other files stay where they are. Other images that came
inside a container are copied, still encoded, into `encoded.bin`.
"""

import math
from functools import cached_property

import numpy as np
from filelock import FileLock
from PIL import Image

from ...common.errors import InputError, reading
from ...common.resources import require_disk
from ...common.storage import fingerprint
from . import stores
from .decoding import decode
from .index import (
    BLOCK,
    ENCODED,
    INDEX,
    LARGEST_FIXED_SIDE,
    PIXELS,
    ImageIndex,
    build_index,
    file_state,
    listed_index,
    read_index,
)
from .pixels import Pixels, View
from .places import cache_root
from .source import Source

# Raise one when the same files would be stored otherwise. A benchmark takes long to read again.
_REVISION_OF_BENCHMARKS = 1
_REVISION_OF_FOLDERS = 2


class ImageCache:
    """Every readable image of one source, by row number.

    `place` names the source, whose older versions are removed. `upright` is that of `decode`.
    With `names_only`, a cache that is empty stays so, and no image of it can be opened.
    """

    def __init__(self, source: Source, place: str, upright: bool, names_only: bool = False) -> None:
        self.source = source
        self.upright = upright
        states = [file_state(file) for file in source.files]
        revision = _REVISION_OF_FOLDERS if upright else _REVISION_OF_BENCHMARKS
        version = fingerprint(revision, source.form, source.settings, upright, states)
        self.folder = cache_root() / "images" / fingerprint(place) / version
        self._lock = self.folder / "lock"
        # Turned images get their classes only as they are decoded.
        if names_only and not source.rotations:
            self.index = read_index(self.folder) or listed_index(source, upright)
        else:
            stores.mark_in_use(self.folder)
            self.index = read_index(self.folder) or self._first_index()

    def _first_index(self) -> ImageIndex:
        with FileLock(self._lock):
            if index := read_index(self.folder):  # another process built it while this one waited
                return index
            if (self.folder / INDEX).exists():
                stores.report_damage(self.folder / INDEX)
            return build_index(self.source, self.folder, self.upright)

    def _rebuild(self) -> None:
        rebuilt = build_index(self.source, self.folder, self.upright)
        if not np.array_equal(rebuilt.digest, self.index.digest):
            raise InputError("The images changed while they were in use. Run the command again.")

    @cached_property
    def pixels(self) -> stores.PixelFile | None:
        """All images as (n, H, W, 3), if they are stored decoded."""
        if self.index.shape.size == 0:
            return None
        shape = (len(self.index.id), *self.index.shape.tolist())
        return stores.PixelFile(self.folder / PIXELS, shape, self._rebuild, self._lock)

    @cached_property
    def _encoded(self) -> stores.CheckedFile:
        ends = self.index.span[:, 1]
        return stores.CheckedFile(self.folder / ENCODED, ends, self._rebuild, self._lock)

    def open(self, row: int) -> Image.Image:
        """One image at its full size."""
        if self.pixels is not None:
            return Image.fromarray(self.pixels[row])
        box = tuple(self.index.box[row]) if self.index.box[row].any() else None
        if path := str(self.index.path[row]):
            with reading(path, "an image"):
                return decode(path, box, self.upright)
        return decode(self._encoded.row(row), box, self.upright)

    def view(self, rows: np.ndarray, view: View) -> Pixels:
        """The rows in their evaluation view, which is stored too if it is small."""
        shape = (view.size, view.size, 3)
        pixels = self.pixels
        if pixels is not None and pixels.shape[1:] == shape and view.resize == view.size:
            return Pixels(len(rows), lambda positions: pixels[rows[positions]])

        def resized(positions: np.ndarray) -> np.ndarray:
            return np.stack([view.of(self.open(row)) for row in rows[positions]])

        on_demand = Pixels(len(rows), resized)
        if view.size > LARGEST_FIXED_SIDE:
            return on_demand
        path = self.folder / f"view-{fingerprint(view.key, rows)}.bin"

        def write_view() -> None:
            require_disk(len(rows) * math.prod(shape), self.folder)
            with stores.writing(path) as append:
                for block in on_demand.blocks(BLOCK, "Resizing images"):
                    for image in block:
                        append(image.tobytes())

        stored = stores.PixelFile(path, (len(rows), *shape), write_view, path.with_suffix(".lock"))
        return Pixels(len(rows), lambda positions: stored[positions])
