"""The files of the image cache: checked as they are read, and made again if damaged.

Several machines may share them, and their locks may not reach one another. So a machine writes
under a name of its own, and removes only what no other is using.
"""

import platform
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from filelock import FileLock

from ...common.errors import log
from ...common.storage import fingerprint, make_folder

_DAY = 24 * 3600
_CHECKSUM = np.dtype("<u4")

Append = Callable[[bytes], int]  # adds a row, and returns where it ends


def _machine() -> str:
    return fingerprint(platform.node())


def claim(folder: Path) -> None:
    """Mark this version of a source as in use here, and remove those that nobody uses."""
    mark, now = f"used-by-{_machine()}", time.time()
    make_folder(folder)
    with suppress(OSError):  # a cache that is only readable, or that another is tidying
        (folder / mark).touch()
        for other in [path for path in folder.parent.iterdir() if path.is_dir() and path != folder]:
            (other / mark).unlink(missing_ok=True)
            marks = [path.stat().st_mtime for path in other.glob("used-by-*")]
            # An empty folder is one that another machine is about to mark.
            if max(marks, default=0) < now - 30 * _DAY and any(other.iterdir()):
                shutil.rmtree(other, ignore_errors=True)
        for part in folder.glob(".*.part*"):
            if part.stat().st_mtime < now - _DAY:
                part.unlink()


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """For the holder of the file's lock. It writes over what a killed attempt left."""
    temporary = make_folder(path.parent) / f".{path.name}.{_machine()}.part"
    try:
        with temporary.open("wb") as file:
            yield file
        temporary.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a failed write doesn't say where
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def writing(path: Path) -> Iterator[Append]:
    """A store is its rows of bytes, followed by the CRC-32 of each."""
    checksums = []
    with replacing(path) as file:

        def append(row: bytes) -> int:
            checksums.append(zlib.crc32(row))
            file.write(row)
            return file.tell()

        yield append
        file.write(np.array(checksums, _CHECKSUM).tobytes())


class Store:
    """A row is checked when it is first read, so a small split of a large source costs little."""

    def __init__(self, path: Path, ends: np.ndarray, make: Callable[[], None], lock: Path) -> None:
        self.path, self.make, self.lock = path, make, lock
        self.bounds = np.append(0, ends)
        # The mapped file and which of its rows are checked, which threads must see together.
        self._mapped: tuple[np.ndarray, np.ndarray] | None = None
        self._turn = threading.Lock()
        self.content(np.arange(0))  # a missing file is made now, not in a thread deaf to Ctrl-C

    def content(self, rows: np.ndarray) -> np.ndarray:
        """All of its bytes, of which these rows are sound."""
        if (content := self._checked(rows)) is not None:
            return content
        with self._turn:
            if (content := self._remapped(rows)) is not None:
                return content
            make_folder(self.lock.parent)
            with FileLock(self.lock):
                if (content := self._remapped(rows)) is not None:
                    return content
                if self.path.exists():
                    report_damage(self.path)
                self.make()
            if (content := self._remapped(rows)) is not None:
                return content
        raise OSError(
            f"The image cache {self.path} is damaged as soon as it is written. Check the disk, or "
            "point HUBLESS_CACHE at another."
        )

    def _remapped(self, rows: np.ndarray) -> np.ndarray | None:
        count = len(self.bounds) - 1
        size = self.bounds[-1] + count * _CHECKSUM.itemsize
        if not self.path.is_file() or self.path.stat().st_size != size:
            return None
        self._mapped = np.asarray(np.memmap(self.path, np.uint8, "r")), np.zeros(count, bool)
        return self._checked(rows)

    def _checked(self, rows: np.ndarray) -> np.ndarray | None:
        if self._mapped is None:
            return None
        (content, known), bounds = self._mapped, self.bounds
        checksums = content[bounds[-1] :].view(_CHECKSUM)
        for row in rows[~known[rows]].tolist():
            if zlib.crc32(content[bounds[row] : bounds[row + 1]].data) != checksums[row]:
                return None
            known[row] = True
        return content[: bounds[-1]]

    def row(self, row: int) -> bytes:
        return self.content(np.array([row]))[self.bounds[row] : self.bounds[row + 1]].tobytes()


class Decoded:
    """A store of images of one size, indexed by rows like an (n, H, W, 3) array."""

    def __init__(
        self, path: Path, shape: tuple[int, ...], make: Callable[[], None], lock: Path
    ) -> None:
        self.shape = shape
        self._store = Store(path, np.arange(1, shape[0] + 1) * np.prod(shape[1:]), make, lock)

    def __getitem__(self, rows: np.ndarray | int) -> np.ndarray:
        return self._store.content(np.atleast_1d(rows)).reshape(self.shape)[rows]


def report_damage(path: Path) -> None:
    log.warning(f"The image cache {path} is damaged, or has no checksums. Making it again.")
