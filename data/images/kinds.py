"""Which files are images, by their endings or else by their first bytes."""

import os
import re
from pathlib import Path

_READ = (
    "jpg jpeg jpe jfif mpo png bmp gif tif tiff webp avif heic heif hif "
    "jp2 j2k jpx jpf j2c jpc dib ppm pgm pbm pnm tga pcx qoi"
)
# Pillow opens some cameras' raw files, but gives only their thumbnails.
_NOT_READ = (
    "dng cr2 cr3 crw nef nrw arw orf rw2 raf pef srw x3f "
    "jxl jxr dcm exr hdr fits czi nd2 psd xcf svg eps emf wmf ico icns dds sgi xbm xpm"
)
# What editors, cameras and downloads leave beside a photo, which would count it twice.
_COPIES = ("~", "_original", ".bak", ".orig", ".thm", ".tmp", ".part", ".crdownload")

SUFFIXES = tuple(f".{kind}" for kind in _READ.split())
_OTHER_SUFFIXES = tuple(f".{kind}" for kind in _NOT_READ.split())
_SIGNATURE = re.compile(
    rb"\xff\xd8\xff|\x89PNG|GIF8[79]a|RIFF....WEBP|....ftyp(hei[cx]|mif1|avif)"
    rb"|BM....\0{4}|....jP  ",
    re.DOTALL,
)
# A file that begins as a TIFF, and isn't named as one, may be a raw file or a slide's scan.
_TIFF_SIGNATURE = re.compile(rb"II[*+]\0|MM\0[*+]")


def is_image(path: str | Path) -> bool:
    """Whether this file is an image that we read."""
    name = str(path).lower()
    if name.endswith(SUFFIXES):
        return True
    return not name.endswith(_OTHER_SUFFIXES + _COPIES) and _begins_with(_SIGNATURE, path)


def is_unread_image(path: str | Path) -> bool:
    """Whether this file is an image that we leave out, for its format or as a spare copy."""
    name = str(path).lower()
    if name.endswith(SUFFIXES):
        return False
    if name.endswith(_OTHER_SUFFIXES) or _begins_with(_TIFF_SIGNATURE, path):
        return True
    return name.endswith(_COPIES) and _begins_with(_SIGNATURE, path)


def _begins_with(signature: re.Pattern[bytes], path: str | Path) -> bool:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return False
    with open(path, "rb") as file:
        return signature.match(file.read(12)) is not None
