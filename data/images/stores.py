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


def mark_in_use(folder: Path) -> None:
    """Mark this version of a source as in use here, and remove those that nobody uses."""
    mark = f"used-by-{_machine()}"
    now = time.time()
    make_folder(folder)
    with suppress(OSError):  # a cache that is only readable, or that another is tidying
        (folder / mark).touch()
        versions = [path for path in folder.parent.iterdir() if path.is_dir() and path != folder]
        for other in versions:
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
    """Yield a file that replaces `path` if the block succeeds. The caller holds its lock.

    The temporary name is this machine's, so it writes over whatever a killed attempt left.
    """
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
    """Write a `CheckedFile`: its rows of bytes, followed by the CRC-32 of each."""
    checksums = []
    with replacing(path) as file:

        def append(row: bytes) -> int:
            checksums.append(zlib.crc32(row))
            file.write(row)
            return file.tell()

        yield append
        file.write(np.array(checksums, _CHECKSUM).tobytes())


class CheckedFile:
    """A memory-mapped file of rows, which `make` writes again if it is missing or damaged.

    A row is checked when it is first read, so a small split of a large source costs little.
    """

    def __init__(self, path: Path, ends: np.ndarray, make: Callable[[], None], lock: Path) -> None:
        self.path = path
        self._make = make
        self._bounds = np.append(0, ends)  # row i is the bytes from bounds[i] to bounds[i + 1]
        self._lock_path = lock
        self._thread_lock = threading.Lock()
        # The mapped file and which of its rows are checked, which threads must see together.
        self._mapped: tuple[np.ndarray, np.ndarray] | None = None
        self.content(np.arange(0))  # a missing file is made now, not in a thread deaf to Ctrl-C

    def content(self, rows: np.ndarray) -> np.ndarray:
        """The bytes of all rows, of which these are known to be sound."""
        content = self._checked(rows)
        if content is None:
            with self._thread_lock:
                content = self._repaired(rows)
        if content is None:
            raise OSError(
                f"The image cache {self.path} is damaged as soon as it is written. Check the disk, "
                "or point HUBLESS_CACHE at another."
            )
        return content

    def row(self, row: int) -> bytes:
        content = self.content(np.array([row]))
        return content[self._bounds[row] : self._bounds[row + 1]].tobytes()

    def _repaired(self, rows: np.ndarray) -> np.ndarray | None:
        """Make the file again, unless another thread or process has done so meanwhile."""
        if (content := self._remapped(rows)) is not None:
            return content
        make_folder(self._lock_path.parent)
        with FileLock(self._lock_path):
            if (content := self._remapped(rows)) is not None:
                return content
            if self.path.exists():
                report_damage(self.path)
            self._make()
        return self._remapped(rows)

    def _remapped(self, rows: np.ndarray) -> np.ndarray | None:
        """Map the file again, as it is on disk now, and check it as `_checked` does."""
        count = len(self._bounds) - 1
        size = self._bounds[-1] + count * _CHECKSUM.itemsize
        if not self.path.is_file() or self.path.stat().st_size != size:
            return None
        self._mapped = np.asarray(np.memmap(self.path, np.uint8, "r")), np.zeros(count, bool)
        return self._checked(rows)

    def _checked(self, rows: np.ndarray) -> np.ndarray | None:
        """The bytes of all rows, or None if the file isn't mapped or one of these is damaged."""
        if self._mapped is None:
            return None
        content, is_checked = self._mapped
        bounds = self._bounds
        checksums = content[bounds[-1] :].view(_CHECKSUM)
        for row in rows[~is_checked[rows]].tolist():
            if zlib.crc32(content[bounds[row] : bounds[row + 1]].data) != checksums[row]:
                return None
            is_checked[row] = True
        return content[: bounds[-1]]


class PixelFile:
    """A `CheckedFile` of images of one size, indexed by rows like an (n, H, W, 3) array."""

    def __init__(
        self, path: Path, shape: tuple[int, ...], make: Callable[[], None], lock: Path
    ) -> None:
        self.shape = shape
        ends = np.arange(1, shape[0] + 1) * np.prod(shape[1:])
        self._file = CheckedFile(path, ends, make, lock)

    def __getitem__(self, rows: np.ndarray | int) -> np.ndarray:
        return self._file.content(np.atleast_1d(rows)).reshape(self.shape)[rows]


def report_damage(path: Path) -> None:
    log.warning(f"The image cache {path} is damaged, or has no checksums. Making it again.")
