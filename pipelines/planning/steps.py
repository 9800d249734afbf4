"""A step of a run, and the files that say what a run has planned and done."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...common.errors import InputError, log
from ...common.storage import SUPERSEDED, check_version, fingerprint, is_hidden, write_json

FORMAT_VERSION = 1
PLAN = "plan.json"  # in the run's folder
RECORD = "step.json"  # in each step's folder
FEATURES = "features.h5"  # in the folder of a step that embeds or joins
REPORT = "report"  # the last step, and its folder

ANALYSIS_KINDS = ("evaluate", "hubness")
NETWORK_KINDS = ("train", "extract")


@dataclass
class PlannedStep:
    """One piece of a run's work. It is reused for as long as its key stays the same."""

    name: str  # also its folder, below the run's
    kind: str  # train, extract, join, evaluate, hubness or report
    key: str  # a hash of all that decides its outputs
    job: dict[str, Any]  # what its child process needs to know, as JSON
    parents: list[str]  # the steps whose outputs it reads
    summary: str = ""
    cost: float = 0.0  # roughly, in billions of multiply-adds
    disk: int = 0  # roughly, in bytes
    gpus: int = 1
    tags: set[str] = field(default_factory=set)
    functions: list[str] = field(default_factory=list)  # the user's own, each as FILE.py:function

    @property
    def model(self) -> str:
        """The name of the model or feature file that the step belongs to."""
        return self.name.rpartition("/")[0]


def write_checked(path: Path, content: dict[str, Any]) -> None:
    """Write a plan or a step's record, with a format version and a checksum."""
    content = {"format_version": FORMAT_VERSION, **content}
    write_json(path, content | {"checksum": fingerprint(content)})


def read_checked(path: Path) -> dict[str, Any] | None:
    """What `write_checked` wrote, or None if the file is missing or damaged."""
    if not path.is_file():
        return None
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        checksum = content.pop("checksum", None)
        is_sound = checksum == fingerprint(content) if checksum else _is_whole(content)
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    if not is_sound:
        return None
    check_version(path, content["format_version"], FORMAT_VERSION)
    return content


def is_damaged(path: Path) -> bool:
    return path.is_file() and read_checked(path) is None


def _is_whole(content: dict[str, Any]) -> bool:
    """Whether a file of the first release, which wrote no checksum, has all of its fields."""
    plan = {"format_version", "recipe", "overrides", "dataset", "images", "steps"}
    begun_step = {"format_version", "kind", "key", "parents"}
    if "outputs" not in content:
        return content.keys() in (plan, begun_step)
    outputs = content["outputs"]
    return (
        content.keys() == begun_step | {"outputs", "result"}
        and all(entry.keys() == {"size", "time", "hash"} for entry in outputs.values())
        and content["result"] == outputs_hash(outputs)
    )


def outputs_hash(outputs: dict[str, Any]) -> str:
    """One hash of all the outputs that a step's record lists."""
    return fingerprint({name: entry["hash"] for name, entry in outputs.items()})


def status(folder: Path) -> str:
    """How far the step in this folder has come, in a word or two."""
    record = read_checked(folder / RECORD)
    if record is None:
        return "damaged" if (folder / RECORD).is_file() else "to do"
    return "done" if "outputs" in record else "started"


def read_plan(out: Path) -> dict[str, Any]:
    plan = read_checked(out / PLAN)
    if plan is None:
        raise InputError(
            f"{out / PLAN} is damaged, or not a run's plan. The run's command writes it again."
        )
    return plan


def write_plan(out: Path, plan: dict[str, Any]) -> None:
    if is_damaged(out / PLAN):
        log.warning(f"{out / PLAN} is damaged. Writing it again.")
    write_checked(out / PLAN, plan)


def step_folders(out: Path) -> Iterator[Path]:
    """The folders of this run's steps, without those of another run that lies within it."""
    for parent, folders, files in os.walk(out):
        folders[:] = sorted(
            name
            for name in folders
            if not (is_hidden(name) or name == SUPERSEDED or Path(parent, name, PLAN).exists())
        )
        if RECORD in files and Path(parent) != out:
            yield Path(parent)
