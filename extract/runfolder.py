"""The files of a training run, readable without torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from ..data.errors import InputError, reading
from ..data.storage import check_version, make_folder

FORMAT_VERSION = 1

RUN = "run.json"  # the resolved recipe, the inputs and the versions
METRICS = "metrics.csv"
STATE = "resume.safetensors"  # all that it takes to carry on; removed at the end
WEIGHTS = "weights.safetensors"  # the selected model, written when the run is finished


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


def read_run(folder: Path) -> dict[str, Any]:
    with reading(folder / RUN, "the description of a run"):
        run: dict[str, Any] = json.loads((folder / RUN).read_text(encoding="utf-8"))
        check_version(folder / RUN, run["format_version"], FORMAT_VERSION)
    return run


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
