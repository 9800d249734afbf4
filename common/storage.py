"""Writing files whole or not at all, and fingerprints of what was written."""

import errno
import hashlib
import json
import os
import re
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError, NoRoom

# Results whose inputs have changed move to a folder of this name, which no reader enters.
SUPERSEDED = "superseded"
# A folder that holds this file is all our own output.
OUTPUT_MARK = ".hubless-output"

# What the commands write: its description, and the endings that such a file usually has.
_OUTPUTS = {
    "extracted": ("features that `hubless extract` made", ".h5 .hdf5"),
    "imported": ("features that `hubless import` made", ".h5 .hdf5"),
    "model": ("a model that `hubless fit` made", ".h5 .hdf5"),
    "predictions": ("labels that `hubless predict` gave", ".csv"),
    "page": ("a page of `hubless fit` or `predict`", ".html .htm"),
    "episodes": ("episodes that `hubless evaluate` exported", ".npz"),
    "search": ("what `hubless search` exported", ".npz"),
    "results": ("a table of results", ".csv"),
    "training": ("part of a training", ""),
    "report": ("the page of a report", ""),
    "run": ("part of a run, a report or a store of results", ""),
}
_TABLES = {b"id,label,runner_up": "predictions", b"features,split,": "results"}


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(
            f"Can't create the folder {path}: {error.strerror}. Choose another place."
        ) from error
    return path


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden name beside `path`, which replaces `path` if the block succeeds.

    The caller creates the file, so it gets the usual permissions, unlike `mkstemp`'s.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give the name of a file to write.")
    temporary = make_folder(path.parent) / f".{uuid.uuid4().hex}.part{path.suffix}"
    try:
        yield temporary
        # Without the sync, a power cut can leave the new name on an empty file.
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise NoRoom(
            f"There is no room to write {path} ({os.strerror(error.errno)}). Free some space, or "
            "choose another place. What was there before is unchanged."
        ) from error
    finally:
        with suppress(OSError):  # in a folder that can't be written, say
            temporary.unlink(missing_ok=True)


def check_output(
    path: str | Path | None, kind: str, inputs: Iterable[object] = (), flag: str = "--out"
) -> None:
    """Refuse to write a `kind` of output over an input, or over what another command made.

    Of `inputs`, paths count, and feature sets with all of their files. Anything else is skipped.
    """
    what, endings = _OUTPUTS[kind]
    # Resolved, as `new/../old.csv` exists as soon as its folders have been made.
    if path is None or not (target := Path(path).resolve()).exists():
        return
    if target.is_dir():
        raise InputError(f"{path} is a folder. Give {flag} the name of a file to write.")
    found = output_kind(target)
    named = [file for item in inputs for file in getattr(item, "files", [item])]
    for source in (Path(item).expanduser() for item in named if isinstance(item, str | Path)):
        if os.path.exists(source) and (
            source.samefile(target) or (found != kind and source.resolve() in target.parents)
        ):
            raise InputError(f"{flag} would overwrite the input {path}. Choose another name.")
    # Nobody named a table of results, so only a folder of results may lose a stranger's file.
    usual = target.suffix.lower() in endings.split()
    usual &= kind != "results" or target.with_name("records").is_dir()
    usual |= not target.stat().st_size
    if found != kind and (found or not usual):
        held = _OUTPUTS[found][0] if found else f"not {what}"
        raise InputError(
            f"{flag} would overwrite {path}, which is {held}. Choose another name, or remove it."
        )


def output_kind(path: Path) -> str | None:
    """Which of our outputs a file is, told from its content and its folder."""
    # A run's own report too, which `hubless report` may write again.
    if path.name == "index.html" and (path.parent / "tables" / OUTPUT_MARK).exists():
        return "report"
    if (path.parent / OUTPUT_MARK).exists():
        return "run"
    with suppress(Exception):  # with no readable record of a step, the content still tells
        outputs = json.loads(path.with_name("step.json").read_bytes())["outputs"]
        if path.name in outputs and path.suffix != ".csv":
            return "run"
    with suppress(Exception):  # a damaged file is nobody's
        if path.name == "metrics.csv" and path.with_name("run.json").exists():
            return "training"
        with path.open("rb") as file:
            start = file.read(300)
        if re.search(rb'"generator" content="hubless (fit|predict)"', start):
            return "page"
        if start.startswith(b"\x89HDF"):
            return _feature_file_kind(path)
        if start.startswith(b"PK"):
            with zipfile.ZipFile(path) as archive:
                names = archive.namelist()
            return next((k for k in ("episodes", "search") if f"{k}_version.npy" in names), None)
        return next((kind for head, kind in _TABLES.items() if start.startswith(head)), None)
    return None


def _feature_file_kind(path: Path) -> str | None:
    import h5py

    with h5py.File(path, "r", locking=False) as file:
        provenance = json.loads(file["provenance"][0])
        if "method" in file:
            return "model"
    marks = {"imported_from": "imported", "backbone": "extracted"}
    return next((kind for key, kind in marks.items() if key in provenance), None)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def check_version(path: Path | str, found: object, newest: int) -> None:
    if not isinstance(found, int | np.integer) or not 1 <= found <= newest:
        raise InputError(
            f"{path} has format version {found}, and this hubless reads up to {newest}. "
            "Upgrade hubless."
        )


class InBlocks(NamedTuple):
    """An array that is never whole in memory, with the fingerprint that it would have."""

    dtype: np.dtype
    shape: tuple[int, ...]
    blocks: Iterable[np.ndarray]


def fingerprint(*parts: Any) -> str:
    """A hash of arrays and of anything that JSON can hold."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray | InBlocks) and part.dtype.kind != "U":
            digest.update(f"{part.dtype}{part.shape}".encode())
            for block in part.blocks if isinstance(part, InBlocks) else [part]:
                digest.update(np.ascontiguousarray(block).data)
        else:
            value = part.tolist() if isinstance(part, np.ndarray) else part
            digest.update(json.dumps(value, sort_keys=True).encode())
    return digest.hexdigest()[:24]


def file_fingerprint(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_hidden(name: str) -> bool:
    """Dot files, and the litter that macOS, Windows and NAS boxes leave in folders."""
    return name.startswith(".") or name in {"__MACOSX", "__pycache__", "@eaDir", "Thumbs.db"}


def walk(folder: Path) -> Iterator[Path]:
    """The files below `folder` in sorted order, less hidden and superseded ones."""
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(name for name in folders if not is_hidden(name) and name != SUPERSEDED)
        yield from (Path(parent, name) for name in sorted(files) if not is_hidden(name))
