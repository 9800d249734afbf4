"""The embedding cache: an image's vector, found by its content and the model that made it."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager

import numpy as np

from ..common.errors import log
from ..data.images.places import cache_root

_CREATE = "CREATE TABLE IF NOT EXISTS vectors (photo TEXT PRIMARY KEY, vector, checksum)"
_SELECT = "SELECT CAST(vector AS BLOB), checksum FROM vectors WHERE photo = ?"
_INSERT = "INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)"


class EmbeddingCache:
    """One model's vectors, by the digests of their images.

    It only saves time, so when it fails there is a warning and the work goes on.
    """

    def __init__(self, key: str) -> None:
        self.path = cache_root() / "embeddings" / f"{key}.sqlite"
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

    def write(self, vectors: dict[str, np.ndarray]) -> None:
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
