"""A user's own photos: a folder, a list of paths, or PIL images. They are read only on demand."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ...common.errors import InputError, listed, log
from .cache import LARGEST_FIXED_SIDE
from .forms import recognize
from .forms.folders import SUFFIXES, images_below, loose_images
from .source import Entry, decode


@dataclass(frozen=True)
class Photos:
    root: Path | None  # the ids are paths below it; without one, paths as given or positions
    entries: list[Entry]

    @property
    def name(self) -> str:
        return self.root.name if self.root else "photos"

    @cached_property
    def side(self) -> int | None:
        """Their side, if they are small squares of one size."""
        sizes = set()
        for entry in self.entries:
            try:
                sizes.add(size := read(entry).size)
            except InputError:
                continue
            if len(sizes) > 1 or size[0] != size[1] or size[0] > LARGEST_FIXED_SIDE:
                return None
        return sizes.pop()[0] if sizes else None


def _is_photo(item: object) -> bool:
    return isinstance(item, Image.Image) or (
        isinstance(item, str | Path) and str(item).lower().endswith(SUFFIXES)
    )


def _items(source: Any) -> Sequence[Any]:
    if isinstance(source, list | tuple):
        return source
    return list(source) if getattr(source, "ndim", 0) == 1 else [source]


def are_photos(source: object) -> bool:
    """As opposed to features."""
    if isinstance(source, str | Path) and (folder := Path(source).expanduser()).is_dir():
        return bool(images_below(folder))
    return isinstance(source, Photos) or any(map(_is_photo, _items(source)))


def find_photos(source: Any, in_classes: bool) -> Photos:
    """`in_classes` takes a folder's subfolders for classes. Otherwise they mean nothing."""
    if isinstance(source, Photos):
        return source
    if isinstance(source, str | Path) and Path(source).expanduser().is_dir():
        root = Path(source).expanduser().resolve()
        found = recognize(root, None) if in_classes else loose_images(root)
        if found is None:
            raise InputError(f"Found no images in {source}. Check the folder.")
        entries = _one_split(source, list(found.entries()))
        return Photos(
            root, [e._replace(id=_text(e.id), label=e.label and _text(e.label)) for e in entries]
        )
    return Photos(None, [_entry(position, item) for position, item in enumerate(_items(source))])


def _text(name: object) -> str:
    """A file's name may hold bytes that aren't UTF-8, which no table or page could."""
    return str(name).encode(errors="backslashreplace").decode()


def _entry(position: int, item: object) -> Entry:
    if isinstance(item, Image.Image):
        return Entry(None, None, _text(getattr(item, "filename", "") or position), item)
    if isinstance(item, str | Path):
        return Entry(None, None, _text(item), str(Path(item).expanduser()))
    raise InputError(f"Photo {position} is a {type(item).__name__}. Give paths or PIL images.")


def _one_split(source: object, entries: list[Entry]) -> list[Entry]:
    classes: dict[str | None, set[str | None]] = {}
    for entry in entries:
        classes.setdefault(entry.split, set()).add(entry.label)
    if len(classes) == 1:
        return entries
    if "test" not in classes or sum(map(len, classes.values())) > len(set.union(*classes.values())):
        raise InputError(
            f"{source} is divided into {listed(classes)}. Name the one folder that holds the "
            f"examples, such as {source}/train."
        )
    log.info(f"{source} is divided into {listed(classes)}. The examples are its test split.")
    return [entry for entry in entries if entry.split == "test"]


def _unreadable(entry: Entry, error: Exception) -> InputError:
    cause = "not an image" if isinstance(error, Image.UnidentifiedImageError) else error
    where = entry.image if isinstance(entry.image, str) else entry.id
    return InputError(f"{where} ({getattr(cause, 'strerror', None) or cause})")


def read(entry: Entry) -> Image.Image:
    try:
        return decode(entry.image, entry.box, upright=True)
    except MemoryError:
        raise
    except Exception as error:  # Pillow's decoders raise many kinds
        raise _unreadable(entry, error) from error


def digest(entry: Entry) -> str:
    """Of the content. For a file it is the image cache's, so either finds the other's vectors."""
    if isinstance(entry.image, str):
        try:
            content = Path(entry.image).read_bytes()
        except OSError as error:
            raise _unreadable(entry, error) from error
    elif isinstance(entry.image, bytes):
        content = entry.image
    else:
        picture = read(entry)
        content = picture.tobytes() + repr(picture.size).encode()
    return hashlib.sha256(content + repr(entry.box).encode()).hexdigest()[:20]


def thumbnail(entry: Entry, side: int) -> bytes | None:
    """A small JPEG of the whole photo, or None if it can't be read."""
    try:
        if isinstance(entry.image, str) and not entry.box:
            with Image.open(entry.image) as file:
                file.draft(None, (2 * side, 2 * side))  # a large JPEG decodes at a fraction
                picture = decode(file, None, upright=True)
        else:
            picture = read(entry)
    except Exception:
        return None
    picture.thumbnail((side, side))
    buffer = io.BytesIO()
    # Without the photo's comment, as a page gets passed on.
    Image.fromarray(np.asarray(picture)).save(buffer, "JPEG", quality=80)
    return buffer.getvalue()
