"""The records of one output folder, which several commands may share without a lock."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from ...common.errors import log
from ...common.storage import OUTPUT_MARK, SUPERSEDED, fingerprint, make_folder
from .records import Record, read_record, write_record

R = TypeVar("R", bound=Record)


class Store:
    """The results for one split of one feature set, as it is now.

    A record's name says which question it answers, and its key says from which inputs.
    """

    def __init__(self, out: Path, features: str, split: str, content: str) -> None:
        self.folder, self.features = out / "records", features
        self._subject, self._content = fingerprint(features, split)[:12], content[:12]

    def path(self, kind: str, question: Any) -> Path:
        return self.folder / f"{kind}-{self._subject}-{self._content}-{fingerprint(question)}.npz"

    @cached_property
    def stored(self) -> dict[Path, Record]:
        found = {}
        for path in self.folder.glob(f"*-{self._subject}-{self._content}-*.npz"):
            with suppress(ValueError):  # one that is damaged is computed again
                found[path] = read_record(path)
        return found

    def put(self, path: Path, record: Record) -> None:
        (make_folder(self.folder) / OUTPUT_MARK).touch()
        earlier = self.stored.get(path)
        if earlier and earlier.key != record.key:
            self._set_aside([path])
        write_record(path, record)
        others = self.folder.glob(f"*-{self._subject}-*.npz")
        if stale := [other for other in others if f"-{self._content}-" not in other.name]:
            self._set_aside(stale)
            log.warning(
                f"{self.features} has changed, so {len(stale)} earlier results of that name "
                f"moved to {self.folder / SUPERSEDED}. Use NAME=FILE to keep two files apart."
            )

    def supersede(self, change: Callable[[Record], str | None]) -> None:
        """Take out of the tables each result for which `change` names an input that differs."""
        changes = {path: said for path, record in self.stored.items() if (said := change(record))}
        self._set_aside(list(changes))
        if causes := " and ".join(sorted(set(changes.values()))):
            log.warning(
                f"{self.features}: {len(changes)} earlier results moved to "
                f"{self.folder / SUPERSEDED}, as {causes} changed."
            )

    def _set_aside(self, paths: list[Path]) -> None:
        for path in paths:
            record = self.stored.pop(path, None)
            name = f"{path.stem}-{record.key[:8]}.npz" if record else path.name
            with suppress(FileNotFoundError):  # another command was quicker
                os.replace(path, make_folder(self.folder / SUPERSEDED) / name)


@dataclass(frozen=True)
class Slot:
    """The place of one result, and what it holds if its inputs are unchanged."""

    fields: dict[str, Any]
    store: Store | None = None
    path: Path | None = None
    stored: Any = None

    def fill(self, kind: type[R], transductive_parts: list[str], **values: Any) -> R:
        marks: dict[str, Any] = {
            "transductive": bool(transductive_parts),
            "transductive_parts": transductive_parts,
        }
        record = kind(**{**self.fields, **values, **marks})
        if self.store and self.path:
            self.store.put(self.path, record)
        return record
