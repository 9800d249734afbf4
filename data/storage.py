"""Writing files whole or not at all, and fingerprints of what was written."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError

# Results whose inputs have changed move to a folder of this name, which no reader enters.
SUPERSEDED = "superseded"


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"Can't create the folder {path}: {error.strerror}. Choose another place."
        ) from error
    return path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`, which replaces `path` if the block succeeds.

    The caller creates the file, so it gets the usual permissions, unlike `mkstemp`'s.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    temporary = make_folder(path.parent) / f".{uuid.uuid4().hex}.part{path.suffix}"
    try:
        yield temporary
        # Without the sync, a power cut can leave the new name on an empty file.
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def check_version(path: Path, found: object, newest: int) -> None:
    if not isinstance(found, int | np.integer) or not 1 <= found <= newest:
        raise InputError(
            f"{path} has format version {found}, and this hubless reads up to {newest}. "
            "Upgrade hubless."
        )


def fingerprint(*parts: Any) -> str:
    """A hash of arrays and of anything that JSON can hold."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype.kind != "U":
            digest.update(f"{part.dtype}{part.shape}".encode())
            digest.update(np.ascontiguousarray(part).data)
        else:
            value = part.tolist() if isinstance(part, np.ndarray) else part
            digest.update(json.dumps(value, sort_keys=True).encode())
    return digest.hexdigest()[:24]


def file_fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_hidden(name: str) -> bool:
    """Dot files, and the litter that macOS, Windows and NAS boxes leave in folders."""
    return name.startswith(".") or name in {"__MACOSX", "__pycache__", "@eaDir", "Thumbs.db"}


def walk(folder: Path) -> Iterator[Path]:
    """The files below `folder` in sorted order, less hidden and superseded ones."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_hidden(name) and name != SUPERSEDED)
        yield from (Path(parent, name) for name in sorted(files) if not is_hidden(name))
