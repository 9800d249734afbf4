"""Decoding and identifying an image, in the same way for data sets and for loose photos."""

import hashlib
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pillow_heif
from PIL import Image, ImageOps

from ...common.errors import InputError, log
from .source import Box, Entry, Picture

_MOST_PIXELS = 260_000_000  # phones take 200 million, and Pillow's own limit is below that
_MANY_PIXELS = 90_000_000  # above this, a photo is shrunk as it is decoded
_SHRUNK_SIDE = 2048  # the least that it keeps, which is the most that a network may ask for
_DEPTHS = (8, 10, 12, 14, 16)  # the bits that cameras fill of a 16-bit file
_huge_photo = threading.Lock()  # one at a time, as each may take a gigabyte

pillow_heif.register_heif_opener()
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, _MOST_PIXELS)
warnings.filterwarnings("error", category=Image.DecompressionBombWarning)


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
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadableImageError(f"over {_MOST_PIXELS // 10**6} megapixels") from error
    except Exception as error:  # Pillow's decoders raise many kinds
        raise UnreadableImageError(getattr(error, "strerror", None) or str(error)) from error


def in_memory(entry: Entry) -> Entry:
    """The entry with its file's bytes in place of the path, to be used more than once."""
    if entry.path is None:
        return entry
    with _blaming_the_image():
        return entry._replace(image=Path(entry.path).read_bytes())


def read(entry: Entry, upright: bool = True, depth: int | None = None) -> Image.Image:
    """The entry's image as `decode` gives it. Any failure is an `UnreadableImageError`."""
    with _blaming_the_image():
        return decode(entry.image, entry.box, upright, depth)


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


def decode(image: Picture, box: Box | None, upright: bool, depth: int | None = None) -> Image.Image:
    """An 8-bit RGB image. `upright` applies the EXIF orientation, which the papers ignore.

    `depth` is the number of bits that wide grey fills. By default, it is told from the values.
    """
    if isinstance(image, np.ndarray):
        return Image.fromarray(image).convert("RGB")
    if isinstance(image, Image.Image):
        picture = image  # all that follows makes copies
    else:
        content = image if isinstance(image, bytes) else Path(image).read_bytes()
        picture = Image.open(io.BytesIO(content))
        if box is None and picture.width * picture.height > _MANY_PIXELS:
            with _huge_photo:
                picture.draft(None, (_SHRUNK_SIDE, _SHRUNK_SIDE))  # a JPEG decodes at a fraction
                picture = _as_rgb(picture, upright, depth)
                return picture.reduce(max(1, min(picture.size) // _SHRUNK_SIDE))
    picture = _as_rgb(picture, upright, depth)
    return picture.crop(box) if box else picture


def _as_rgb(picture: Image.Image, upright: bool, depth: int | None) -> Image.Image:
    if upright:
        picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith(("I", "F")):
        picture = Image.fromarray(_eight_bits(np.asarray(picture), depth))
    if picture.has_transparency_data:
        # The colour under a transparent pixel is arbitrary; viewers show white.
        white = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(white, picture.convert("RGBA"))
    return picture.convert("RGB")


def _eight_bits(grey: np.ndarray, depth: int | None) -> np.ndarray:
    """Scale wide grey to 8 bits. Pillow would clip 16 bits at 255, and leave 0 to 1 black."""
    low, high = grey.min(), grey.max()
    if grey.dtype.kind != "f":
        if not (low >= 0 and high <= 65535):
            raise ValueError(f"integers from {low} to {high}: scale them to 8 or 16 bits")
        white = 2 ** (depth or _depth_of(grey)) - 1
        return (grey / (white / 255)).round().astype(np.uint8)
    # Resampling overshoots a little. Floats up to 255 are cut to integers, as Pillow does.
    if low >= -0.25 and high <= 1.25:
        return (grey * 255).round().clip(0, 255).astype(np.uint8)
    if low >= -0.25 and high < 256 and high >= 16:
        return grey.clip(0, 255).astype(np.uint8)
    raise ValueError(f"floats from {low:.3g} to {high:.3g}: scale them to run from 0 to 1")


def _depth_of(grey: np.ndarray) -> int:
    """The fewest bits that hold these values. Those that were widened from 8 bits have all 16."""
    if not (grey % np.int32(257)).any():
        return 16
    return next(bits for bits in _DEPTHS if int(grey.max()) < 2**bits)
