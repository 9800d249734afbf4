"""Decoding and identifying an image, in the same way for data sets and for loose photos."""

import hashlib
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ...common.errors import InputError, log
from .source import Box, Entry, Picture


class UnreadableImageError(InputError):
    """An image can't be opened or decoded. The message is the cause alone."""


@contextmanager
def _blaming_the_image() -> Iterator[None]:
    try:
        yield
    except MemoryError:  # no fault of the image's
        raise
    except Image.UnidentifiedImageError as error:
        raise UnreadableImageError("not an image") from error
    except Exception as error:  # Pillow's decoders raise many kinds
        raise UnreadableImageError(getattr(error, "strerror", None) or str(error)) from error


def in_memory(entry: Entry) -> Entry:
    """The entry with its file's bytes in place of the path, to be used more than once."""
    if entry.path is None:
        return entry
    with _blaming_the_image():
        return entry._replace(image=Path(entry.path).read_bytes())


def read(entry: Entry, upright: bool = True) -> Image.Image:
    """The entry's image as `decode` gives it. Any failure is an `UnreadableImageError`."""
    with _blaming_the_image():
        return decode(entry.image, entry.box, upright)


def digest(entry: Entry) -> str:
    """A hash of the entry's content, whatever its name. Stored fingerprints are made of these."""
    image = in_memory(entry).image
    if isinstance(image, bytes):
        content = image
    elif isinstance(image, np.ndarray):
        content = image.tobytes()
    else:
        picture = read(entry)
        content = picture.tobytes() + repr(picture.size).encode()
    return hashlib.sha256(content + repr(entry.box).encode()).hexdigest()[:20]


def fault_line(entry: Entry, cause: object) -> str:
    """What a list of unreadable images says of one."""
    return f"{entry.path or entry.id} ({cause})"


def check_unreadable(
    faults: list[str], skip: bool, root: Path | None = None, quiet: bool = False
) -> None:
    """Refuse unreadable images, or else warn that they are skipped. Either way, list them all."""
    if not faults:
        return
    heading = "1 unreadable image" if len(faults) == 1 else f"{len(faults)} unreadable images"
    if root:
        heading += f" in {root}"
    report = "\n  ".join([f"{heading}:", *faults])
    if not skip:
        raise InputError(f"{report}\nMend or remove them, or pass --skip-unreadable.")
    if not quiet:
        log.warning(f"Skipped {report}")


def decode(image: Picture, box: Box | None, upright: bool) -> Image.Image:
    """An 8-bit RGB image. `upright` applies the EXIF orientation, which the papers ignore."""
    if isinstance(image, np.ndarray):
        return Image.fromarray(image).convert("RGB")
    if isinstance(image, Image.Image):
        picture = image  # all that follows makes copies
    else:
        content = image if isinstance(image, bytes) else Path(image).read_bytes()
        picture = Image.open(io.BytesIO(content))
    if upright:
        picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        picture = Image.fromarray(_eight_bits(np.asarray(picture)))
    if picture.has_transparency_data:
        # The colour under a transparent pixel is arbitrary; viewers show white.
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    picture = picture.convert("RGB")
    return picture.crop(box) if box else picture


def _eight_bits(grey: np.ndarray) -> np.ndarray:
    """Scale wide grey to 8 bits. Pillow would clip 16 bits at 255, and leave 0 to 1 black."""
    low, high = grey.min(), grey.max()
    if grey.dtype.kind != "f":
        if not (low >= 0 and high <= 65535):
            raise ValueError(f"integers from {low} to {high}: scale them to 8 or 16 bits")
        return (grey / 257).round().astype(np.uint8)
    # Resampling overshoots a little. Floats up to 255 are cut to integers, as Pillow does.
    if low >= -0.25 and high <= 1.25:
        return (grey * 255).round().clip(0, 255).astype(np.uint8)
    if low >= -0.25 and high < 256 and high >= 16:
        return grey.clip(0, 255).astype(np.uint8)
    raise ValueError(f"floats from {low:.3g} to {high:.3g}: scale them to run from 0 to 1")
