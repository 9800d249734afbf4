"""Records as files. Each is written once, so several commands may share a folder without a lock."""

import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, log, reading
from ...common.storage import (
    OUTPUT_MARK,
    SUPERSEDED,
    atomic,
    check_version,
    fingerprint,
    make_folder,
    walk,
)
from .identity import UNKNOWN, Identity
from .records import Accuracy, Record
from .searches import Search
from .upgrade import EARLIER_KINDS, upgraded

FORMAT_VERSION = 3
RECORDS = "records"  # the folder within --out
_NAMES = ".names"  # within that, with hashes of the places and contents that each name stands for
KINDS: dict[str, type[Record]] = {Accuracy.kind: Accuracy, Search.kind: Search}


def write_record(path: Path, record: Record) -> None:
    """The file is an `.npz` of the record's arrays, with its other fields as JSON in `fields`."""
    arrays: dict[str, Any] = {}
    others = {"format_version": FORMAT_VERSION, "kind": record.kind}
    for field in fields(record):
        value = getattr(record, field.name)
        if isinstance(value, np.ndarray):
            arrays[field.name] = value
        else:
            others[field.name] = value
    text = json.dumps(others, default=asdict)
    with atomic(path) as temporary:
        np.savez_compressed(temporary, fields=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_record(path: Path) -> Record:
    with reading(path, "a stored result"), np.load(path) as file:
        values = dict(file)
        values |= json.loads(values.pop("fields").tobytes())
        version = values.pop("format_version")
        check_version(path, version, FORMAT_VERSION)
        if version < FORMAT_VERSION:
            values = upgraded(version, values)
        return KINDS[values.pop("kind")](**values)


def record_files(folder: Path) -> list[Path]:
    """The files of all current records below a folder."""
    starts = tuple(f"{kind}-" for kind in (*KINDS, *EARLIER_KINDS))
    return [path for path in walk(folder) if path.suffix == ".npz" and path.name.startswith(starts)]


def claim_name(out: Path, name: str, file: Path, content: str) -> str:
    """The name under which a folder's results know an input, so that namesakes stay apart.

    The first `queries.npy` keeps that name, also after it has been edited or moved. Another file
    with other content gets as many of its folders as tell it apart, as in `tr/queries.npy`.
    """
    file, depth = file.absolute(), len(Path(name).parts)
    place = fingerprint(os.path.relpath(file.resolve(), out.resolve()))
    longer_names = ["/".join(file.parts[-count:]) for count in range(depth + 1, len(file.parts))]
    for candidate in [name, *longer_names]:
        claims = make_folder(out / RECORDS / _NAMES) / fingerprint(candidate)
        known = claims.read_text().split() if claims.exists() else []
        if not known or place in known:
            if content not in known:
                with claims.open("a") as lines:  # appending needs no lock
                    lines.write(f"{place} {content}\n")
            return candidate
        if content in known:
            return candidate
    return f"{name} [{place[:6]}]"


class SplitRecords:
    """The records that an output folder holds for one split of one feature set.

    None is ever deleted. One that no longer holds moves to `records/superseded`.
    """

    def __init__(self, out: Path, features: str, split: str) -> None:
        self._folder = out / RECORDS
        self._features = features
        self._tag = fingerprint(features, split)[:12]  # in the name of each of their files
        self._stored: dict[Path, Record] = {}
        for path in sorted(self._folder.glob(f"*-{self._tag}-*.npz")):
            with suppress(InputError):  # a damaged one is computed again
                self._stored[path] = read_record(path)

    @property
    def identities(self) -> list[Identity]:
        return [record.identity for record in self._stored.values()]

    def find(self, identity: Identity) -> Record | None:
        same = (record for record in self._stored.values() if record.identity.key == identity.key)
        return next(same, None)

    def add(self, record: Record) -> None:
        """Store a record in place of any other answer to its question."""
        new = record.identity
        self._set_aside(
            path
            for path, old in self._stored.items()
            if old.identity.question == new.question and old.identity.key != new.key
        )
        (make_folder(self._folder) / OUTPUT_MARK).touch()
        path = self._folder / f"{record.kind}-{self._tag}-{new.question}.npz"
        write_record(path, record)
        self._stored[path] = record

    def supersede(self, meanings: Mapping[str, str | None]) -> None:
        """Set aside each record in which one of these names stood for something else."""
        outdated, causes = [], set()
        for path, record in self._stored.items():
            earlier = record.identity.meanings
            changed = [
                name for name in earlier if meanings.get(name, earlier[name]) != earlier[name]
            ]
            if changed:
                outdated.append(path)
                verb = "may have changed" if earlier[changed[0]] == UNKNOWN else "changed"
                causes.add(f"{changed[0]} {verb}")
        self._set_aside(outdated)
        if outdated:
            log.warning(
                f"{self._features}: {len(outdated)} earlier results moved to "
                f"{self._folder / SUPERSEDED}, as {' and '.join(sorted(causes))}. To keep two "
                "versions, name them: NAME=FILE or NAME=METHOD."
            )

    def _set_aside(self, paths: Iterable[Path]) -> None:
        for path in list(paths):
            key = self._stored.pop(path).identity.key
            place = make_folder(self._folder / SUPERSEDED) / f"{path.stem}-{key[:8]}.npz"
            with suppress(FileNotFoundError):  # another command was quicker
                os.replace(path, place)
