"""A user's own photos: a folder, a list of paths, or PIL images. They are read only on demand."""

import io
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ExifTags, Image

from ...common.errors import InputError, listed, log
from ...common.progress import track
from ...common.resources import free_cores, prefetch
from .decoding import UnreadableImageError, decode, digest, fault_line, read
from .forms import recognize
from .forms.folders import images_below, loose_images, report_unread_images
from .index import LARGEST_FIXED_SIDE
from .kinds import is_image
from .pixels import Pixels, View
from .source import Entry

_BLOCK = 16  # a camera's photos are slow to decode, so small blocks use every core and move the bar


@dataclass(frozen=True)
class Photos:
    """Photos that have been found, and not yet read."""

    root: Path | None  # the ids are paths below it; without one, paths as given or positions
    entries: list[Entry]

    @property
    def name(self) -> str:
        return self.root.name if self.root else "photos"

    @property
    def files(self) -> list[Path]:
        return [Path(entry.path) for entry in self.entries if entry.path]

    @property
    def labels(self) -> list[str] | None:
        """Each photo's class, or None unless all have one."""
        labels = [entry.label for entry in self.entries if entry.label]
        return labels if len(labels) == len(self.entries) else None

    @cached_property
    def side(self) -> int | None:
        """Their side, if they are small squares of one size."""
        side = None
        for entry in self.entries:
            try:
                width, height = read(entry).size
            except UnreadableImageError:
                continue
            if width != height or width > LARGEST_FIXED_SIDE or side not in (None, width):
                return None
            side = width
        return side

    @cached_property
    def times(self) -> np.ndarray:
        """(n,) when each was taken, as `taken_at` gives it, and NaN where that is unknown."""
        return np.array([taken_at(entry) for entry in self.entries], float)

    def provenance(self) -> dict[str, Any]:
        """What a feature set records of its images."""
        return {"dataset": self.name, "data": str(self.root) if self.root else None}


class PhotoReader:
    """Gives an embedder what an `ImageSplit` does, straight from the photos.

    Decoding a camera's photo can take longer than embedding it. So a photo is decoded only when
    its pixels are asked for. One that fails then comes back black, and is listed in `faults`.
    """

    def __init__(self, photos: Photos, depth: int | None = None) -> None:
        self._depth = depth  # as `decode` takes it
        self._entries = photos.entries
        self._causes: dict[str, str] = {}  # why a photo can't be read, by its digest
        # A PIL image loads itself when first read, which two threads mustn't start at once.
        workers = free_cores() if all(entry.path for entry in photos.entries) else 0
        digests = prefetch(self._digest, range(len(photos.entries)), workers)
        self.digests = list(track(digests, "Reading photos", len(photos.entries)))

    def _digest(self, position: int) -> str:
        try:
            return digest(self._entries[position])
        except UnreadableImageError as cause:
            stand_in = f"unreadable {position}"
            self._causes[stand_in] = str(cause)
            return stand_in

    def view(self, view: View) -> Pixels:
        def one(position: int) -> np.ndarray:
            try:
                return view.of(read(self._entries[position], depth=self._depth))
            except UnreadableImageError as cause:
                self._causes[self.digests[position]] = str(cause)
                return np.zeros((view.size, view.size, 3), np.uint8)

        def take(positions: np.ndarray) -> np.ndarray:
            return np.stack([one(position) for position in positions.tolist()])

        return Pixels(len(self._entries), take, largest_block=_BLOCK)

    def is_readable(self, digest: str) -> bool:
        return digest not in self._causes

    def faults(self) -> dict[int, str]:
        """A line for each photo that has failed so far, and for its copies, by their positions."""
        return {
            position: fault_line(self._entries[position], self._causes[digest])
            for position, digest in enumerate(self.digests)
            if digest in self._causes
        }


def _is_photo(item: object) -> bool:
    return isinstance(item, Image.Image) or (
        isinstance(item, str | Path) and is_image(os.path.expanduser(item))
    )


def _items(source: Any) -> Sequence[Any]:
    """The items of a list, or of an array or a column of paths. Anything else is one item."""
    if isinstance(source, list | tuple):
        return source
    return list(source) if getattr(source, "ndim", 0) == 1 else [source]


def are_photos(source: object) -> bool:
    """Whether `source` is a photo, a list of them or a folder with some, and not features."""
    if isinstance(source, str | Path) and (folder := Path(source).expanduser()).is_dir():
        return bool(images_below(folder))
    return isinstance(source, Photos) or any(map(_is_photo, _items(source)))


def find_photos(source: Any, in_classes: bool) -> Photos:
    """The photos in a folder or a list. `in_classes` takes a folder's subfolders for classes."""
    if isinstance(source, Photos):
        return source
    if isinstance(source, str | Path) and Path(source).expanduser().is_dir():
        root = Path(source).expanduser().resolve()
        report_unread_images(root)
        found = recognize(root, None) if in_classes else loose_images(root)
        if found is None:
            raise InputError(f"Found no images in {source}. Check the folder.")
        entries = _one_split(source, list(found.entries()))
        return Photos(root, [_with_valid_text(entry) for entry in entries])
    return Photos(None, [_entry(position, item) for position, item in enumerate(_items(source))])


def _with_valid_text(entry: Entry) -> Entry:
    label = None if entry.label is None else _text(entry.label)
    return entry._replace(id=_text(entry.id), label=label)


def _text(name: object) -> str:
    """A name with any bytes that aren't UTF-8 escaped, as no table or page could hold them."""
    return str(name).encode(errors="backslashreplace").decode()


def _entry(position: int, item: object) -> Entry:
    if isinstance(item, Image.Image):
        name = getattr(item, "filename", "") or position
        return Entry(split=None, label=None, id=_text(name), image=item)
    if isinstance(item, str | Path):
        return Entry(split=None, label=None, id=_text(item), image=str(Path(item).expanduser()))
    raise InputError(f"Photo {position} is a {type(item).__name__}. Give paths or PIL images.")


def _one_split(source: object, entries: list[Entry]) -> list[Entry]:
    """The examples among a folder's entries: all, or those of one split if it has classes.

    That is train if the splits share their classes, so that the others are left to test on.
    """
    classes: dict[str | None, set[str | None]] = {}  # by split
    for entry in entries:
        classes.setdefault(entry.split, set()).add(entry.label)
    all_classes = set().union(*classes.values())
    if len(classes) == 1 or all_classes == {None}:
        return entries
    share_classes = sum(map(len, classes.values())) > len(all_classes)
    split = "train" if share_classes else "test"
    if split not in classes:
        raise InputError(
            f"{source} is divided into {listed(classes)}. Name the one folder that holds the "
            "examples."
        )
    log.info(f"{source} is divided into {listed(classes)}. The examples are its {split} split.")
    return [entry for entry in entries if entry.split == split]


def taken_at(entry: Entry) -> float | None:
    """When the photo was taken, in seconds by its camera's clock, or None if it doesn't say."""
    try:
        if isinstance(entry.image, Image.Image):
            tags = entry.image.getexif().get_ifd(ExifTags.IFD.Exif)
        else:
            with Image.open(str(entry.path)) as file:
                tags = file.getexif().get_ifd(ExifTags.IFD.Exif)
        # The plain DateTime tag is that of the last edit, which a whole folder may share.
        text = tags.get(ExifTags.Base.DateTimeOriginal) or tags[ExifTags.Base.DateTimeDigitized]
        year, month, day, hour, minute, second = map(int, re.findall(r"\d+", text)[:6])
        return datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp()
    except Exception:  # Pillow's readers raise many kinds, and an unset clock writes zeros
        return None


def thumbnail(entry: Entry, side: int) -> bytes | None:
    """A small JPEG of the whole photo, or None if it can't be read."""
    try:
        if entry.path and not entry.box:
            with Image.open(entry.path) as file:
                file.draft(None, (2 * side, 2 * side))  # a large JPEG decodes at a fraction
                picture = decode(file, box=None, upright=True)
        else:
            picture = read(entry)
    except Exception:  # Pillow's decoders raise many kinds
        return None
    picture.thumbnail((side, side))
    buffer = io.BytesIO()
    # A copy of the pixels alone drops the photo's comment, as a page gets passed on.
    Image.fromarray(np.asarray(picture)).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()
