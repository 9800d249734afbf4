"""The files of a training run, readable without torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..common.errors import DamagedFileError, InputError, reading
from ..common.storage import check_version, fingerprint, make_folder, write_json
from . import upgrade

FORMAT_VERSION = 1

RUN = "run.json"  # the resolved recipe, the inputs and the versions
METRICS = "metrics.csv"
STATE = "resume.safetensors"  # all that it takes to carry on; removed at the end
WEIGHTS = "weights.safetensors"  # the selected model, written when the run is finished

Run = dict[str, Any]  # the content of run.json
_KEYS = {"recipe", "inputs", "dataset", "split_seed", "classes", "device", "processes", "versions"}


def weights_file(path: Path) -> Path:
    """The checkpoint that `path` is, or the one in the finished run that it is the folder of."""
    if not path.exists():
        raise InputError(f"There are no weights at {path}. Give a run's folder or a checkpoint.")
    if not path.is_dir():
        return path
    if not (path / WEIGHTS).exists():
        raise InputError(
            f"{path} holds no finished training. Run its command again to finish it, or give the "
            f"folder that holds {WEIGHTS}."
        )
    return path / WEIGHTS


def write_run(folder: Path, run: Run) -> None:
    write_json(folder / RUN, run | {"checksum": fingerprint(run)})


def read_run(folder: Path) -> Run:
    """The description of the run in `folder`, once it has passed its checks."""
    path = folder / RUN
    with reading(path, "the description of a run"):
        content = path.read_bytes()
    try:
        run = json.loads(content)
    except ValueError:
        raise _damaged(path) from None
    if not isinstance(run, dict) or "format_version" not in run:
        raise _damaged(path)
    stored = run.pop("checksum", None)
    if not upgrade.passes_checksum(stored, lambda: fingerprint(run)):
        raise _damaged(path)
    check_version(path, run["format_version"], FORMAT_VERSION)
    if not run.keys() >= _KEYS:
        raise _damaged(path)
    return run


def _damaged(path: Path) -> DamagedFileError:
    return DamagedFileError(
        f"{path} is damaged, or not the description of a run. The `hubless train` command that "
        f"made the folder writes it anew, and {WEIGHTS} can be used without it."
    )


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Be the folder's only writer. The system frees the lock if its holder dies."""
    lock = FileLock(make_folder(folder) / ".lock")
    try:
        lock.acquire(timeout=2)  # a killed run's children take a moment to go
    except Timeout:
        raise InputError(
            f"Another run is writing to {folder}. Wait for it, or choose another --out."
        ) from None
    try:
        for leftover in folder.glob(".*.part*"):
            leftover.unlink(missing_ok=True)
        yield
    finally:
        lock.release()
