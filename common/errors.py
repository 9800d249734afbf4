"""Mistakes in the input, and the wording that their messages share."""

import difflib
import errno
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

# Warnings reach stderr even when nobody has configured logging.
log = logging.getLogger("hubless")

# torch, FAISS, HDF5 and threads report a failed allocation as a plain RuntimeError or OSError, so
# here alone an error is told by its words.
_NO_MEMORY = (
    os.strerror(errno.ENOMEM),
    "out of memory",
    "not enough memory",
    "can't allocate memory",
    "bad_alloc",
    "can't start new thread",
    "failed to map segment",
)


class InputError(ValueError):
    """A mistake that the user can mend. The message names the cause and the mend."""


class DamagedFileError(InputError):
    """A file's bytes aren't what its format requires."""


class OutOfMemory(MemoryError):
    """Memory ran out. The message names the cause and the mend."""


class NoRoom(OSError):
    """The disk is full. The message names the cause and the mend."""


def ran_out_of_memory(error: BaseException) -> bool:
    """Whether an error is a failed allocation, whichever library raised it."""
    first_line = str(error).partition("\n")[0]
    return isinstance(error, MemoryError) or any(words in first_line for words in _NO_MEMORY)


def listed(items: Iterable[object], most: int = 8) -> str:
    """The items as text, cut short as in `a, b, c and 5 more`."""
    names = [str(item) for item in items]
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def suggestion(name: str, valid: Iterable[str]) -> str:
    """A space and a sentence that offers the nearest valid name, or nothing if none is near."""
    nearest = difflib.get_close_matches(name.lower(), list(valid), n=1, cutoff=0.5)
    return f" Did you mean '{nearest[0]}'?" if nearest else ""


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    names = list(valid)
    hint = suggestion(name, names)
    return InputError(f"Unknown {kind} '{name}'.{hint} Choose from: {listed(names, 30)}.")


def choose(
    kind: str, name: str, valid: Iterable[str], aliases: Mapping[str, str] | None = None
) -> str:
    """The registry's spelling of `name`, which may come in any letter case."""
    names = list(valid)
    key = name.strip().lower()
    key = (aliases or {}).get(key, key)
    if key not in names:
        raise unknown(kind, name, names)
    return key


def refuse_placeholder(path: Path | str) -> None:
    """Describe what an unfinished clone or download leaves in a file's place."""
    with suppress(OSError), open(path, "rb") as file:
        start = file.read(64).lstrip().lower()
        if start.startswith(b"version https://git-lfs"):
            raise InputError(
                f"{path} is a Git LFS pointer, not the file itself. Fetch it with `git lfs pull`."
            )
        if start.startswith((b"<!doctype html", b"<html")):
            raise DamagedFileError(
                f"{path} is damaged, or not this kind of file: it is a web page, such as a failed "
                "download leaves. Download the file itself."
            )


@contextmanager
def reading(path: Path | str, kind: str) -> Iterator[None]:
    """Name the file when a parser fails. On bad bytes, parsers raise almost anything."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Can't read {path}: {error.strerror}. Check the path.") from error
    except ImportError:  # a missing library is no fault of the file
        raise
    except Exception as error:
        refuse_placeholder(path)
        detail = str(error).partition("\n")[0][:200] or type(error).__name__
        raise DamagedFileError(
            f"{path} is damaged, or not {kind} ({detail}). Download or write it again."
        ) from error


@contextmanager
def once(said: set[str]) -> Iterator[None]:
    """Hold back the messages in `said`, and add the others to it."""

    def is_new(record: logging.LogRecord) -> bool:
        new = record.getMessage() not in said
        said.add(record.getMessage())
        return new

    log.filters.insert(0, is_new)  # before a worker's, which keeps every message that it sees
    try:
        yield
    finally:
        log.removeFilter(is_new)


@contextmanager
def concerning(name: object) -> Iterator[None]:
    """Say which input a mistake belongs to."""
    try:
        yield
    except InputError as error:
        if str(name) in str(error):
            raise
        raise InputError(f"{name}: {error}") from error
