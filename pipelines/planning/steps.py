"""A step, and the record in its folder that says whether it is done."""

import json
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...data.errors import log
from ...data.storage import SUPERSEDED, file_fingerprint, fingerprint, make_folder, walk, write_json

FORMAT_VERSION = 1
RECORD = "step.json"
PLAN = "plan.json"  # in the run's folder


@dataclass
class Step:
    name: str  # also its folder, below the run's
    kind: str
    key: str
    job: dict[str, Any]  # what its child process needs, paths and devices included
    parents: list[str]
    summary: str = ""
    cost: float = 0.0  # roughly, billions of multiply-adds
    disk: int = 0
    gpus: int = 1
    tags: set[str] = field(default_factory=set)


def _read(folder: Path) -> dict[str, Any]:
    try:
        record: dict[str, Any] = json.loads((folder / RECORD).read_text(encoding="utf-8"))
    except (OSError, ValueError):
        return {}
    return record


def status(folder: Path) -> str:
    record = _read(folder)
    return "done" if "outputs" in record else "started" if record else "to do"


def _is_intact(path: Path, entry: dict[str, Any]) -> bool:
    """A file with its recorded size and time isn't hashed again."""
    if not path.is_file() or path.stat().st_size != entry["size"]:
        return False
    return path.stat().st_mtime_ns == entry["time"] or file_fingerprint(path) == entry["hash"]


class Ledger:
    """The state of the steps in one run's folder."""

    def __init__(self, out: Path) -> None:
        self.out = out

    def _shelf(self, name: str, key: str) -> Path:
        return self.out / SUPERSEDED / f"{name.replace('/', '-')}-{key[:12]}"

    def _record(self, step: Step) -> tuple[Path, dict[str, Any]]:
        for folder in (self.out / step.name, self._shelf(step.name, step.key)):
            if (record := _read(folder)).get("key") == step.key:
                return folder, record
        return self.out / step.name, {}

    def result(self, step: Step, results: dict[str, str]) -> str | None:
        """A hash of what the step made, if it is done and its parents are the ones it used."""
        folder, record = self._record(step)
        if "outputs" not in record or record["parents"] != [results.get(p) for p in step.parents]:
            return None
        intact = all(_is_intact(folder / name, entry) for name, entry in record["outputs"].items())
        return record["result"] if intact else None

    def results(self, steps: Iterable[Step]) -> dict[str, str]:
        """Of all the steps that are done. Parents must come before their children."""
        found: dict[str, str] = {}
        for step in steps:
            if result := self.result(step, found):
                found[step.name] = result
        return found

    def arrange(self, steps: Iterable[Step]) -> None:
        """Set aside what this plan doesn't describe, and bring back what it describes again."""
        planned = {step.name: step.key for step in steps}
        folders = [path.parent for path in walk(self.out) if path.name == RECORD]
        moved = 0
        for folder in folders:
            name, record = folder.relative_to(self.out).as_posix(), _read(folder)
            if record.get("kind") not in (None, "report") and planned.get(name) != record["key"]:
                self._shelve(name, record["key"])
                moved += 1
        for name, key in planned.items():
            if self._shelf(name, key).exists() and not (self.out / name).exists():
                make_folder((self.out / name).parent)
                self._shelf(name, key).rename(self.out / name)
        if moved:
            log.info(f"{moved} steps of an earlier plan moved to {self.out / SUPERSEDED}.")

    def _shelve(self, name: str, key: str) -> None:
        shelf = self._shelf(name, key)
        shutil.rmtree(shelf, ignore_errors=True)
        make_folder(shelf.parent)
        (self.out / name).rename(shelf)

    def begin(self, step: Step, results: dict[str, str]) -> None:
        """An unfinished attempt on the same inputs is kept, so that training can resume."""
        folder = self.out / step.name
        record = _read(folder)
        parents = [results[parent] for parent in step.parents]
        same = record.get("key") == step.key and record.get("parents") == parents
        if folder.exists() and step.kind != "report" and ("outputs" in record or not same):
            self._shelve(step.name, fingerprint(record))
        begun = {"format_version": FORMAT_VERSION, "kind": step.kind, "key": step.key}
        write_json(folder / RECORD, begun | {"parents": parents})

    def finish(self, step: Step, outputs: list[str]) -> str:
        folder = self.out / step.name
        entries = {
            name: {
                "size": (folder / name).stat().st_size,
                "time": (folder / name).stat().st_mtime_ns,
                "hash": file_fingerprint(folder / name),
            }
            for name in outputs
        }
        result = fingerprint({name: entry["hash"] for name, entry in entries.items()})
        write_json(folder / RECORD, _read(folder) | {"outputs": entries, "result": result})
        return result
