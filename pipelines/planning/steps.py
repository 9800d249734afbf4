"""A step, and the record in its folder that says whether it is done."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...common.errors import InputError, log
from ...common.storage import (
    SUPERSEDED,
    check_version,
    file_fingerprint,
    fingerprint,
    is_hidden,
    make_folder,
    write_json,
)

FORMAT_VERSION = 1
RECORD = "step.json"
FEATURES = "features.h5"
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


def _write(path: Path, content: dict[str, Any]) -> None:
    content = {"format_version": FORMAT_VERSION, **content}
    write_json(path, content | {"checksum": fingerprint(content)})


def _load(path: Path) -> dict[str, Any] | None:
    """Empty if the file is missing, and None if it is damaged."""
    if not path.is_file():
        return {}
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        checksum = content.pop("checksum", None)
        sound = checksum == fingerprint(content) if checksum else _is_whole(content)
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    if sound:
        check_version(path, content["format_version"], FORMAT_VERSION)
    return content if sound else None


def _is_whole(content: dict[str, Any]) -> bool:
    """All that can be told of a file that release 0.1.0 wrote, without a checksum."""
    begun = {"format_version", "kind", "key", "parents"}
    if "outputs" in content:
        files = content["outputs"]
        return (
            content.keys() == begun | {"outputs", "result"}
            and all(entry.keys() == {"size", "time", "hash"} for entry in files.values())
            and content["result"] == _result(files)
        )
    plan = {"format_version", "recipe", "overrides", "dataset", "images", "steps"}
    return content.keys() in (begun, plan)


def _result(outputs: dict[str, Any]) -> str:
    return fingerprint({name: entry["hash"] for name, entry in outputs.items()})


def _read(folder: Path) -> dict[str, Any]:
    return _load(folder / RECORD) or {}


def status(folder: Path) -> str:
    if (record := _load(folder / RECORD)) is None:
        return "damaged"
    return "done" if "outputs" in record else "started" if record else "to do"


def is_plan(out: Path) -> bool:
    return bool(_load(out / PLAN))


def read_plan(out: Path) -> dict[str, Any]:
    if not (plan := _load(out / PLAN)):
        raise InputError(
            f"{out / PLAN} is damaged, or not a run's plan. The run's command writes it again."
        )
    return plan


def write_plan(out: Path, plan: dict[str, Any]) -> None:
    if _load(out / PLAN) is None:
        log.warning(f"{out / PLAN} is damaged. Writing it again.")
    _write(out / PLAN, plan)


def step_folders(out: Path) -> Iterator[Path]:
    """Those of this run, and not of another that lies within its folder."""
    for parent, folders, files in os.walk(out):
        folders[:] = sorted(
            name
            for name in folders
            if not (is_hidden(name) or name == SUPERSEDED or Path(parent, name, PLAN).exists())
        )
        if RECORD in files and Path(parent) != out:
            yield Path(parent)


class Ledger:
    """The state of the steps in one run's folder."""

    def __init__(self, out: Path) -> None:
        self.out = out
        self._hashes: dict[tuple[Path, int], str] = {}

    def _damaged_output(self, folder: Path, record: dict[str, Any], trust: bool) -> Path | None:
        """With `trust`, a file that has its recorded size and time isn't read."""
        for name, entry in record.get("outputs", {}).items():
            path = folder / name
            if not path.is_file() or (found := path.stat()).st_size != entry["size"]:
                return path
            if not (trust and found.st_mtime_ns == entry["time"]):
                if (version := (path, found.st_ctime_ns)) not in self._hashes:
                    self._hashes[version] = file_fingerprint(path)
                if self._hashes[version] != entry["hash"]:
                    return path
        return None

    def _shelf(self, name: str, key: str) -> Path:
        return self.out / SUPERSEDED / f"{name.replace('/', '-')}-{key[:12]}"

    def _record(self, step: Step) -> tuple[Path, dict[str, Any]]:
        for folder in (self.out / step.name, self._shelf(step.name, step.key)):
            if (record := _read(folder)).get("key") == step.key:
                return folder, record
        return self.out / step.name, {}

    def result(self, step: Step, results: dict[str, str], trust: bool = False) -> str | None:
        """A hash of what the step made, if it is done and its parents are the ones it used."""
        folder, record = self._record(step)
        if "outputs" not in record or record["parents"] != [results.get(p) for p in step.parents]:
            return None
        return None if self._damaged_output(folder, record, trust) else record["result"]

    def results(self, steps: list[Step]) -> dict[str, str]:
        """Of all the steps that are done. Parents must come before their children.

        Weights and features are large, so they are hashed only if a step is still to read them.
        """
        wanted: set[str] = set()
        while True:
            found: dict[str, str] = {}
            for step in steps:
                trust = step.kind in ("train", "extract", "join") and step.name not in wanted
                if result := self.result(step, found, trust):
                    found[step.name] = result
            needed = {parent for step in steps if step.name not in found for parent in step.parents}
            if needed <= wanted:
                return found
            wanted |= needed

    def arrange(self, steps: Iterable[Step]) -> None:
        """Set aside what this plan doesn't describe, and bring back what it describes again."""
        planned = {step.name: step.key for step in steps}
        moved = 0
        for folder in list(step_folders(self.out)):
            name, record = folder.relative_to(self.out).as_posix(), _read(folder)
            key = record.get("key", "damaged")
            # A damaged step of this plan is left for `begin`.
            outdated = planned.get(name) != key if record else name not in planned
            if outdated and name != "report":
                self._shelve(name, key)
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
        record = _load(folder / RECORD)
        parents = [results[parent] for parent in step.parents]
        if record is None:
            log.warning(f"{folder / RECORD} is damaged. Making it again.")
            keep = step.kind == "train"  # which compares its own files with what is asked
        else:
            keep = record.get("key") == step.key and record.get("parents") == parents
            if keep and (path := self._damaged_output(folder, record, trust=False)):
                log.warning(f"{path} is damaged, changed or missing. Making it again.")
            keep = keep and "outputs" not in record
        if not keep and step.kind != "report" and folder.exists():
            self._shelve(step.name, fingerprint(record, folder.stat().st_mtime_ns))
        for leftover in folder.rglob(".*.part*"):  # of a process that was killed
            leftover.unlink(missing_ok=True)
        _write(folder / RECORD, {"kind": step.kind, "key": step.key, "parents": parents})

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
        _write(folder / RECORD, _read(folder) | {"outputs": entries, "result": _result(entries)})
        return _result(entries)
