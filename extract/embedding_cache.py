"""The embedding cache: an image's vector, found by its content and the model that made it."""

import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress

import numpy as np

from ..common.errors import log
from ..data.images.places import cache_root

_CREATE = "CREATE TABLE IF NOT EXISTS vectors (photo TEXT PRIMARY KEY, vector, checksum)"
_SELECT = "SELECT CAST(vector AS BLOB), checksum FROM vectors WHERE photo = ?"
_INSERT = "INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)"
_SECONDS_BETWEEN_SAVES = 5  # about the most work that a killed process loses


class EmbeddingCache:
    """One model's vectors, by the digests of their images.

    It only saves time, so when it fails there is a warning and the work goes on. One that
    `is_temporary` only lets an interrupted extraction carry on.
    """

    def __init__(self, key: str, is_temporary: bool = False) -> None:
        name = f"unfinished-{key}" if is_temporary else key
        self.path = cache_root() / "embeddings" / f"{name}.sqlite"
        self.is_temporary = is_temporary
        self._is_usable = True

    def read(self, digests: Iterable[str]) -> dict[str, np.ndarray]:
        """The sound vectors that it holds of these images."""
        found: dict[str, np.ndarray] = {}
        if not self.path.exists():
            return found
        damaged = 0
        with self._failing_softly(), self._connection() as connection:
            for digest in set(digests):
                for content, checksum in connection.execute(_SELECT, [digest]):
                    if content and checksum == _checksum(digest, content):
                        found[digest] = np.frombuffer(content, "<f4")
                    else:
                        damaged += 1
        if damaged:
            log.warning(f"The embedding cache had {damaged} damaged vectors, which are made again.")
        return found

    @contextmanager
    def saving(self) -> Iterator[Callable[[dict[str, np.ndarray]], None]]:
        """Yield a function that takes new vectors, which are written every few seconds."""
        waiting: dict[str, np.ndarray] = {}
        due = time.monotonic() + _SECONDS_BETWEEN_SAVES

        def add(vectors: dict[str, np.ndarray]) -> None:
            nonlocal due
            waiting.update(vectors)
            if time.monotonic() >= due:
                self._write(waiting)
                waiting.clear()
                due = time.monotonic() + _SECONDS_BETWEEN_SAVES

        try:
            yield add
            if self.is_temporary:  # brief work then never touches the disk
                waiting.clear()
        finally:
            if waiting:
                self._write(waiting)

    def remove(self) -> None:
        with suppress(OSError):
            self.path.unlink()

    def _write(self, vectors: dict[str, np.ndarray]) -> None:
        """Keep the vectors that are finite."""
        if not self._is_usable:
            return
        rows = []
        for digest, vector in vectors.items():
            if np.isfinite(vector).all():
                content = vector.astype("<f4").tobytes()
                rows.append((digest, content, _checksum(digest, content)))
        with self._failing_softly(), self._connection() as connection:
            connection.executemany(_INSERT, rows)

    @contextmanager
    def _connection(self) -> Iterator[sqlite3.Connection]:
        """A connection, whose changes are committed if the block succeeds."""
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path, timeout=30)) as connection, connection:
            connection.execute(_CREATE)
            yield connection

    @contextmanager
    def _failing_softly(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.OperationalError) as error:  # full, locked or read-only
            log.warning(f"Can't use the embedding cache {self.path} ({error}).")
            self._is_usable = False
        except sqlite3.DatabaseError:
            log.warning(f"The embedding cache {self.path} is damaged, and is started again.")
            self.path.unlink(missing_ok=True)


def _checksum(digest: str, content: bytes) -> int:
    return zlib.crc32(content, zlib.crc32(digest.encode()))
