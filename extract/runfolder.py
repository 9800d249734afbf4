"""The files of a training run, readable without torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..common.errors import InputError, reading
from ..common.storage import check_version, fingerprint, make_folder, write_json

FORMAT_VERSION = 1

RUN = "run.json"  # the resolved recipe, the inputs and the versions
METRICS = "metrics.csv"
STATE = "resume.safetensors"  # all that it takes to carry on; removed at the end
WEIGHTS = "weights.safetensors"  # the selected model, written when the run is finished

_KEYS = {"recipe", "inputs", "dataset", "split_seed", "classes", "device", "processes", "versions"}


def weights_file(path: Path) -> Path:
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


def write_run(folder: Path, run: dict[str, Any]) -> None:
    write_json(folder / RUN, run | {"checksum": fingerprint(run)})


def read_run(folder: Path) -> dict[str, Any]:
    path, run = folder / RUN, None
    with reading(path, "the description of a run"), suppress(ValueError):
        run = json.loads(path.read_bytes())
    if isinstance(run, dict):
        checksum = run.pop("checksum", None)  # 0.1.0 wrote none
        if checksum in (None, fingerprint(run)) and "format_version" in run:
            check_version(path, run["format_version"], FORMAT_VERSION)
            if run.keys() >= _KEYS:
                return run
    raise InputError(
        f"{path} is damaged, or not the description of a run. The `hubless train` command that "
        f"made the folder writes it anew, and {WEIGHTS} can be used without it."
    )


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """One writer at a time. The system frees the lock when its holder dies."""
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
