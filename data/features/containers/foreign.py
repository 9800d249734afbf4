"""Saying what a file is, when it is of no kind that holds features."""

import zipfile
from pathlib import Path

from ....common.errors import InputError, refuse_placeholder

_UNPACK = "Unpack it first."
_CONVERT = "Save its table as Parquet or CSV."
_EXCEL = f"an Excel workbook. {_CONVERT}"

# Each description, with the bytes that such a file may start with.
_STARTS = {
    f"a compressed file. {_UNPACK}": (
        *(b"\x1f\x8b", b"BZh9", b"\xfd7zXZ"),  # gzip, bzip2 and xz
        *(b"7z\xbc", b"Rar!", b"\x28\xb5\x2f\xfd"),  # 7-Zip, RAR and Zstandard
    ),
    "an image. `hubless extract` makes features from a folder of images.": (
        *(b"\xff\xd8\xff", b"\x89PNG", b"GIF8"),  # JPEG, PNG and GIF
        *(b"RIFF", b"II*\0", b"MM\0*"),  # WebP and TIFF
    ),
    f"an Arrow file. {_CONVERT}": (b"ARROW1", b"\xff\xff\xff\xff"),
    _EXCEL: (b"\xd0\xcf\x11\xe0",),
    f"an SQLite database. {_CONVERT}": (b"SQLite format",),
}


def zip_members(path: Path, start: bytes) -> list[str]:
    """The names within a zip archive. Any other file has none."""
    if not start.startswith(b"PK\x03\x04"):
        return []
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()


def refuse_foreign(path: Path, start: bytes) -> None:
    """Refuse a file of a well-known kind that isn't read, with the way to make it readable."""
    refuse_placeholder(path)
    if not start:
        raise InputError(f"{path} is empty. Download or write it again.")
    for description, starts in _STARTS.items():
        if start.startswith(starts):
            raise InputError(f"{path} is {description}")
    if start[257:262] == b"ustar":
        raise InputError(f"{path} is a tar archive. {_UNPACK}")
    members = zip_members(path, start)
    if "xl/workbook.xml" in members:
        raise InputError(f"{path} is {_EXCEL}")
    if members:
        raise InputError(f"{path} is a zip archive. {_UNPACK}")
