"""The steps that a run's folder holds: which are done, and which no longer belong."""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ...common.errors import log
from ...common.storage import SUPERSEDED, file_fingerprint, fingerprint, make_folder
from ..planning.steps import (
    RECORD,
    REPORT,
    PlannedStep,
    is_damaged,
    outputs_hash,
    read_checked,
    step_folders,
    write_checked,
)

_KINDS_WITH_LARGE_OUTPUTS = ("train", "extract", "join")


class StepStore:
    """The state of the steps in one run's folder.

    A step is done if its record has its key, its outputs are as it wrote them, and its parents'
    outputs are those that it read. `done` has a hash of the outputs of each such step, by its name.
    """

    def __init__(self, out: Path) -> None:
        self.out = out
        self.done: dict[str, str] = {}
        self._hashes: dict[tuple[Path, int], str] = {}  # by a file and the time of its last change

    def find_done(self, steps: list[PlannedStep]) -> None:
        """Fill `done`. Parents must come before their children.

        Weights and features are large, so they are hashed only if a step is still to read them.
        If they then prove damaged, their own inputs are to be read too, hence the loop.
        """
        to_be_read: set[str] = set()
        while True:
            self.done = {}
            for step in steps:
                is_large = step.kind in _KINDS_WITH_LARGE_OUTPUTS
                self.reuse(step, trust_times=is_large and step.name not in to_be_read)
            inputs = {parent for step in self.remaining(steps) for parent in step.parents}
            if inputs <= to_be_read:
                return
            to_be_read |= inputs

    def remaining(self, steps: Iterable[PlannedStep]) -> list[PlannedStep]:
        return [step for step in steps if step.name not in self.done]

    def reuse(self, step: PlannedStep, trust_times: bool = False) -> bool:
        """Add the step to `done` if it is done, be it in its own folder or set aside."""
        inputs = [self.done.get(parent) for parent in step.parents]
        for folder in (self.out / step.name, self._shelf(step.name, step.key)):
            record = read_checked(folder / RECORD)
            if record is None or record["key"] != step.key:
                continue
            if "outputs" not in record or record["parents"] != inputs:
                return False
            if self._damaged_output(folder, record, trust_times):
                return False
            self.done[step.name] = record["result"]
            return True
        return False

    def arrange(self, steps: Iterable[PlannedStep]) -> None:
        """Set aside what this plan doesn't describe, and bring back what it describes again."""
        planned_keys = {step.name: step.key for step in steps}
        moved = 0
        for folder in list(step_folders(self.out)):
            name = folder.relative_to(self.out).as_posix()
            record = read_checked(folder / RECORD)
            if record is None:  # damaged: `begin` sees to it, if the step is of this plan
                key, belongs = "damaged", name in planned_keys
            else:
                key, belongs = record["key"], record["key"] == planned_keys.get(name)
            if not belongs and name != REPORT:
                self._set_aside(name, key)
                moved += 1
        for name, key in planned_keys.items():
            if self._shelf(name, key).exists() and not (self.out / name).exists():
                make_folder((self.out / name).parent)
                self._shelf(name, key).rename(self.out / name)
        if moved:
            log.info(f"{moved} steps of an earlier plan moved to {self.out / SUPERSEDED}.")

    def begin(self, step: PlannedStep) -> None:
        """Make the step's folder ready, and record that the step has started."""
        folder = self.out / step.name
        inputs = [self.done[parent] for parent in step.parents]
        record = read_checked(folder / RECORD)
        can_resume = self._can_resume(step, record, inputs)
        if folder.exists() and not can_resume and step.kind != REPORT:
            self._set_aside(step.name, fingerprint(record, folder.stat().st_mtime_ns))
        for leftover in folder.rglob(".*.part*"):  # of a process that was killed
            leftover.unlink(missing_ok=True)
        write_checked(folder / RECORD, {"kind": step.kind, "key": step.key, "parents": inputs})

    def finish(self, step: PlannedStep, output_names: list[str]) -> None:
        """Record the step's outputs, and add it to `done`."""
        folder = self.out / step.name
        outputs = {name: _describe_file(folder / name) for name in output_names}
        record = {
            "kind": step.kind,
            "key": step.key,
            "parents": [self.done[parent] for parent in step.parents],
            "outputs": outputs,
            "result": outputs_hash(outputs),
        }
        write_checked(folder / RECORD, record)
        self.done[step.name] = outputs_hash(outputs)

    def _can_resume(
        self, step: PlannedStep, record: dict[str, Any] | None, inputs: list[str]
    ) -> bool:
        """Whether the step's folder holds an unfinished attempt at the same work.

        This also warns of any damage that makes the step run again.
        """
        folder = self.out / step.name
        if is_damaged(folder / RECORD):
            log.warning(f"{folder / RECORD} is damaged. Making it again.")
            return step.kind == "train"  # a training compares its own files with what is asked
        if record is None or record["key"] != step.key or record["parents"] != inputs:
            return False
        if path := self._damaged_output(folder, record, trust_times=False):
            log.warning(f"{path} is damaged, changed or missing. Making it again.")
        return "outputs" not in record

    def _damaged_output(
        self, folder: Path, record: dict[str, Any], trust_times: bool
    ) -> Path | None:
        """The first output that isn't as recorded.

        With `trust_times`, a file that has its recorded size and time isn't read.
        """
        for name, recorded in record.get("outputs", {}).items():
            path = folder / name
            if not path.is_file() or path.stat().st_size != recorded["size"]:
                return path
            if trust_times and path.stat().st_mtime_ns == recorded["time"]:
                continue
            if self._hash(path) != recorded["hash"]:
                return path
        return None

    def _hash(self, path: Path) -> str:
        version = (path, path.stat().st_ctime_ns)
        if version not in self._hashes:
            self._hashes[version] = file_fingerprint(path)
        return self._hashes[version]

    def _shelf(self, name: str, key: str) -> Path:
        """Where a step with this name and key lies while it is set aside."""
        return self.out / SUPERSEDED / f"{name.replace('/', '-')}-{key[:12]}"

    def _set_aside(self, name: str, key: str) -> None:
        shelf = self._shelf(name, key)
        shutil.rmtree(shelf, ignore_errors=True)
        make_folder(shelf.parent)
        (self.out / name).rename(shelf)


def _describe_file(path: Path) -> dict[str, Any]:
    found = path.stat()
    return {"size": found.st_size, "time": found.st_mtime_ns, "hash": file_fingerprint(path)}
