"""Writing a command's outputs without destroying anything that can't be made again.

Each folder that we write to has a hidden ledger, with the name, kind and hash of every output. A
file that the ledger lists is ours and unedited, and may be replaced. Any other file that is in the
way is refused before the work, or else moved into the folder `superseded` beside it.
"""

import itertools
import json
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from .errors import InputError, log
from .storage import OUTPUT_MARK, SUPERSEDED, atomic, clear_parts, file_fingerprint, make_folder

LEDGER = ".hubless-files"
_LONGEST_NAME = 255  # bytes, on the usual file systems


class OutputKind(NamedTuple):
    """What one kind of output is called in messages, and the endings that it usually has."""

    description: str
    endings: tuple[str, ...]


OUTPUT_KINDS = {
    "extracted": OutputKind("features that `hubless extract` made", (".h5", ".hdf5")),
    "imported": OutputKind("features that `hubless import` made", (".h5", ".hdf5")),
    "model": OutputKind("a model that `hubless fit` made", (".h5", ".hdf5")),
    "review": OutputKind("the page of `hubless fit`", (".html", ".htm")),
    "predictions": OutputKind("labels that `hubless predict` gave", (".csv",)),
    "sheet": OutputKind("the page of `hubless predict`", (".html", ".htm")),
    "episodes": OutputKind("episodes that `hubless evaluate` exported", (".npz",)),
    "search": OutputKind("what `hubless search` exported", (".npz",)),
    "run": OutputKind("a TREC run that `hubless search` wrote", (".run", ".trec", ".txt")),
    "matches": OutputKind("the page of `hubless search`", (".html", ".htm")),
    "results": OutputKind("a table of results", (".csv",)),
    "report": OutputKind("part of a report", (".html", ".tex", ".md", ".csv", ".png", ".pdf")),
}


class LedgerEntry(NamedTuple):
    """One file as we wrote it."""

    name: str
    kind: str
    sha256: str


def _read_ledger(folder: Path) -> list[LedgerEntry]:
    """The entries, oldest first. A lost entry only makes its file count as the user's."""
    entries = []
    with suppress(OSError):
        for line in (folder / LEDGER).read_bytes().splitlines():
            with suppress(ValueError, TypeError):
                entries.append(LedgerEntry(*map(str, json.loads(line))))
    return entries


def _add_to_ledger(folder: Path, entry: LedgerEntry) -> None:
    # Lines are only ever appended, so commands that share a folder need no lock.
    if entry not in _read_ledger(folder):
        # A lab mate's ledger may be closed to us. The file then counts as the user's own.
        with suppress(PermissionError), (folder / LEDGER).open("a", encoding="utf-8") as ledger:
            ledger.write(json.dumps(entry) + "\n")


def outputs_in(folder: Path) -> dict[str, str]:
    """The kind of each output that was written to this folder, by its name.

    The user may have edited, replaced or removed any of them since. `output_kind` checks that.
    """
    return {entry.name: entry.kind for entry in _read_ledger(folder)}


def output_kind(path: Path) -> str | None:
    """Which kind of output a file is, if it is ours and unedited."""
    kinds = {e.sha256: e.kind for e in _read_ledger(path.parent) if e.name == path.name}
    with suppress(FileNotFoundError):
        return kinds.get(file_fingerprint(path)) if kinds else None
    return None


def check_folder(folder: Path, flag: str = "--out") -> None:
    """Refuse, before the work, a folder that can't be made or written to. Nothing is created."""
    try:
        existing = next(place for place in (folder, *folder.absolute().parents) if _exists(place))
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        raise InputError(
            f"Can't write to the folder {folder}: {error.strerror}. Give {flag} another place."
        ) from error
    clear_parts(folder)


def _exists(path: Path) -> bool:
    """Unlike `Path.exists`, it raises for a name that could never be made."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    return True


def check_output(
    path: str | Path | None, kind: str, inputs: Iterable[object] = (), flag: str = "--out"
) -> None:
    """Refuse, before the work, a place that can't be written, an input, or a file of another kind.

    Of `inputs`, paths count, and feature sets with all of their files. Anything else is skipped.
    """
    if path is None:
        return
    check_folder(Path(path).parent, flag)
    if len(os.fsencode(Path(path).name)) > _LONGEST_NAME:
        raise InputError(f"The name {path} is too long for a file. Give {flag} a shorter one.")
    target = Path(path).resolve()  # `new/../old.csv` exists as soon as its folders have been made
    if not target.exists():
        return
    if not target.is_file():
        what = "a folder" if target.is_dir() else "a device or a pipe"
        raise InputError(f"{path} is {what}. Give {flag} the name of a file to write.")
    found = output_kind(target)
    for source in _input_paths(inputs):
        within_input = source.resolve() in target.parents and found != kind
        if source.samefile(target) or within_input:
            raise InputError(f"{flag} would overwrite the input {path}. Choose another name.")
    if obstacle := _obstacle(target, found, kind):
        raise InputError(
            f"{flag} would overwrite {path}, which is {obstacle}. "
            "Choose another name, or remove it."
        )


def _input_paths(inputs: Iterable[object]) -> list[Path]:
    named = [file for item in inputs for file in getattr(item, "files", [item])]
    paths = [Path(item).expanduser() for item in named if isinstance(item, str | Path)]
    return [path for path in paths if os.path.exists(path)]


def _obstacle(target: Path, found: str | None, kind: str) -> str | None:
    """What the file at `target` is, if it mustn't make way for an output of this kind."""
    wanted = OUTPUT_KINDS[kind]
    if kind not in ("results", "report") and _is_in_our_folder(target):
        return "part of a training, a run, a report or a store of results"
    if found == kind or target.stat().st_size == 0:
        return None
    if found in OUTPUT_KINDS:
        return OUTPUT_KINDS[found].description
    # The user named only the folder of these two, so it must be one that we have written to.
    ours = {"results": "records", "report": "tables"}.get(kind)
    is_strangers_folder = ours and not (target.parent / ours / OUTPUT_MARK).exists()
    if is_strangers_folder or target.suffix.lower() not in wanted.endings:
        return f"not {wanted.description}"
    return None


def _is_in_our_folder(target: Path) -> bool:
    """Whether a step of a run, a training, a report or a store of results relies on the file."""
    if target.name == "metrics.csv" and target.with_name("run.json").exists():
        return True
    if target.name == "features.h5" and target.with_name("step.json").exists():
        return True
    return target.with_name(OUTPUT_MARK).exists()


@contextmanager
def output(path: Path, kind: str) -> Iterator[Path]:
    """Yield a temporary name to write to, which becomes `path` if the block succeeds."""
    with atomic(path) as temporary:
        yield temporary
        entry = LedgerEntry(path.name, kind, file_fingerprint(temporary))
        _add_to_ledger(path.parent, entry)
        with suppress(FileNotFoundError):
            if path.stat().st_size and output_kind(path) is None:
                _set_aside(path)


def write_output(path: Path, kind: str, content: str | bytes) -> Path:
    with output(path, kind) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def remove_output(path: Path) -> None:
    """Take away an output that would look current and isn't. An edited one is set aside."""
    with suppress(FileNotFoundError):
        if output_kind(path):
            path.unlink()
        elif path.is_file():
            _set_aside(path)


def _set_aside(path: Path) -> None:
    folder = make_folder(path.parent / SUPERSEDED)
    numbered = (folder / f"{path.stem}-{number}{path.suffix}" for number in itertools.count(1))
    place = next(name for name in numbered if not os.path.lexists(name))
    path.rename(place)
    log.warning(f"Moved the earlier {path} to {place}, as it may hold your own work.")
