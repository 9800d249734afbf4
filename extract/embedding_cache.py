"""The embedding cache: a photo's vector, found by its content and the model that made it."""

import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np

from ..common.errors import log
from ..data.images.cache import cache_root

_PART = 512  # photos between saves, which is the most that an interruption loses


def vectors(
    key: str | None, digests: Sequence[str], embed: Callable[[np.ndarray, str], np.ndarray]
) -> np.ndarray:
    """(n, D). `embed(positions, part)` makes those that are missing; rows of NaN aren't kept.

    `key` stands for all that a vector depends on but the photo. Without one, nothing is stored.
    """
    path = cache_root() / "embeddings" / f"{key}.sqlite" if key else None
    found = _read(path, digests) if path and path.exists() else {}
    missing = list({d: i for i, d in enumerate(digests) if d not in found}.values())
    starts = range(0, len(missing), _PART)
    for number, start in enumerate(starts, 1):
        positions = missing[start : start + _PART]
        rows = embed(np.array(positions), f", part {number} of {len(starts)}" * (len(starts) > 1))
        fresh = {digests[i]: row for i, row in zip(positions, rows, strict=True)}
        found |= fresh
        if path and not _write(path, fresh):
            path = None
    return np.stack([found[digest] for digest in digests])


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    """The cache only saves time, so its failure is a warning and the work goes on."""
    try:
        with closing(sqlite3.connect(path, timeout=30)) as store, store:
            yield store
    except sqlite3.OperationalError as error:  # full, locked or read-only
        log.warning(f"Can't use the embedding cache {path} ({error}).")
    except sqlite3.DatabaseError:
        log.warning(f"The embedding cache {path} is damaged, and is started again.")
        path.unlink(missing_ok=True)


def _checksum(digest: str, content: bytes) -> int:
    return zlib.crc32(content, zlib.crc32(digest.encode()))


def _read(path: Path, digests: Sequence[str]) -> dict[str, np.ndarray]:
    found, damaged = {}, 0
    with _opened(path) as store:
        _prepare(store)
        for digest in set(digests):
            query = "SELECT CAST(vector AS BLOB), checksum FROM vectors WHERE photo = ?"
            for content, checksum in store.execute(query, [digest]):
                if content and checksum == _checksum(digest, content):
                    found[digest] = np.frombuffer(content, "<f4")
                else:
                    damaged += 1
    if damaged:
        log.warning(f"The embedding cache had {damaged} damaged vectors, which are made again.")
    return found


def _prepare(store: sqlite3.Connection) -> None:
    store.execute("CREATE TABLE IF NOT EXISTS vectors (photo TEXT PRIMARY KEY, vector, checksum)")


def _write(path: Path, fresh: dict[str, np.ndarray]) -> bool:
    whole = {d: row.astype("<f4").tobytes() for d, row in fresh.items() if np.isfinite(row).all()}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        log.warning(f"Can't use the embedding cache {path} ({error.strerror}).")
        return False
    with _opened(path) as store:
        _prepare(store)
        rows = [(digest, content, _checksum(digest, content)) for digest, content in whole.items()]
        store.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
        return True
    return False
