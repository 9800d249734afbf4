"""Writing files whole or not at all, and fingerprints of what was written."""

import errno
import functools
import hashlib
import json
import os
import platform
import re
import time
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import psutil

from .errors import InputError, NoRoom

# Results whose inputs have changed move to a folder of this name, which no reader enters.
SUPERSEDED = "superseded"
# A folder that holds this file is all our own output.
OUTPUT_MARK = ".hubless-output"

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# A temporary file's name says which machine and process write it. The first release's didn't.
_PART = re.compile(r"\.((?P<machine>[0-9a-f]{8})-(?P<pid>\d+)-)?[0-9a-f]{32}\.part(\.\w+)?")
_ABANDONED_AFTER = 24 * 3600  # seconds without a change, for a file of another machine


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise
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
    _clear_parts_once(make_folder(path.parent).absolute())
    temporary = path.parent / f".{_machine()}-{os.getpid()}-{uuid.uuid4().hex}.part{path.suffix}"
    try:
        yield temporary
        # Without the sync, a power cut can leave the new name on an empty file.
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.errno not in _NO_ROOM:
            raise
        raise NoRoom(
            f"There is no room to write {path} ({os.strerror(error.errno)}). Free some space, or "
            "choose another place. What was there before is unchanged."
        ) from error
    finally:
        with suppress(OSError):  # in a folder that can't be written, say
            temporary.unlink(missing_ok=True)


def clear_parts(folder: Path) -> None:
    """Remove the temporary files that killed commands left here. Those of live ones stay."""
    with suppress(OSError):  # the folder may not exist yet
        for name in os.listdir(folder):
            with suppress(OSError):  # another user's file, or one that was just renamed
                if _is_abandoned(folder / name):
                    (folder / name).unlink()


# Listing a folder for each of its files would take quadratic time.
_clear_parts_once = functools.cache(clear_parts)


def _is_abandoned(path: Path) -> bool:
    part = _PART.fullmatch(path.name)
    if part is None:
        return False
    if part["machine"] != _machine():
        return time.time() - path.stat().st_mtime > _ABANDONED_AFTER
    try:
        return bool(psutil.Process(int(part["pid"])).status() == psutil.STATUS_ZOMBIE)
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


@functools.cache
def _machine() -> str:
    """Names the processes that this one can see. A container has its own, under any host name."""
    namespace = Path("/proc/self/ns/pid")
    return fingerprint(platform.node(), namespace.exists() and namespace.stat().st_ino)[:8]


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def check_version(path: Path | str, found: object, newest: int) -> None:
    if not isinstance(found, int | np.integer) or not 1 <= found <= newest:
        raise InputError(
            f"{path} has format version {found}, and this hubless reads up to {newest}. "
            "Upgrade hubless."
        )


class InBlocks(NamedTuple):
    """An array that is never whole in memory, with the fingerprint that it would have."""

    dtype: np.dtype
    shape: tuple[int, ...]
    blocks: Iterable[np.ndarray]


def fingerprint(*parts: Any) -> str:
    """A hash of arrays and of anything that JSON can hold."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray | InBlocks) and part.dtype.kind != "U":
            digest.update(f"{part.dtype}{part.shape}".encode())
            for block in part.blocks if isinstance(part, InBlocks) else [part]:
                digest.update(np.ascontiguousarray(block).data)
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
