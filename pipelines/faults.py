"""The failures that are no bug of ours, each as one message and an exit status."""

import errno
import logging
import os
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from ..common.errors import InputError, NoRoom, OutOfMemory, log, ran_out_of_memory

_NO_ROOM_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# What to install for a module, where that isn't the module's own name.
_PACKAGES = {
    "faiss": "faiss-cpu",
    "PIL": "pillow",
    "pillow_heif": "pillow-heif",
    "sklearn": "scikit-learn",
    "torch": "torch torchvision",
    "torchvision": "torch torchvision",
}


@dataclass
class Fault(Exception):
    """A failure in the words that the user is to read. A child process can pass it on."""

    message: str
    status: int = 1  # the exit status, which is 2 for a mistake in the input
    no_room: bool = False  # the disk is full, so whatever is written next would fail too


def explain(error: BaseException) -> Fault | None:
    """The fault behind an error.

    It is None for a bug, which keeps its traceback, and for whatever Ctrl-C brought about.
    """
    causes = list(_causes(error))
    if any(isinstance(cause, KeyboardInterrupt) for cause in causes):
        return None
    if isinstance(error, Fault):
        return error
    if isinstance(error, InputError | PermissionError):
        return Fault(str(error), status=2)
    for cause in causes:
        if fault := _shortage(cause):
            return fault
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        mend = f"Run `pip install {_PACKAGES.get(error.name, error.name)}`."
        return Fault(f"This needs {error.name}, which isn't installed. {mend}", status=2)
    if isinstance(error, BrokenExecutor):
        return Fault("A worker process was killed, probably for lack of memory. Lower --jobs.")
    if isinstance(error, OSError):
        return Fault(str(error))
    return None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """The error, and those that led to it.

    A library that fails to write often fails again as it cleans up, which hides the cause.
    """
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


def _shortage(error: BaseException) -> Fault | None:
    """The fault, if the error means that the disk is full or that memory ran out."""
    if isinstance(error, NoRoom):
        return Fault(str(error), no_room=True)
    if isinstance(error, OutOfMemory):
        return Fault(str(error))
    first_line = str(error).partition("\n")[0].rstrip(".")
    if _ran_out_of_room(error):
        mend = "Free some disk space, or choose another place. Earlier results are whole."
        return Fault(f"{first_line}. {mend}", no_room=True)
    if ran_out_of_memory(error):
        detail = f" ({first_line[:200]})" if first_line else ""
        return Fault(f"Out of memory{detail}. Use a larger machine, or a smaller job.")
    return None


def _ran_out_of_room(error: BaseException) -> bool:
    """Whether a write failed because of a full disk, a quota or a limit on a file's size.

    HDF5 and safetensors give no type or number to go by, and only quote the system's message. So
    here, as in `ran_out_of_memory` and nowhere else, an error may be told by its words.
    """
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno in _NO_ROOM_CODES
    first_line = str(error).partition("\n")[0]
    return any(os.strerror(code) in first_line for code in _NO_ROOM_CODES)


class _MessagePrinter(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        # sys.stderr is looked up each time, as a progress bar replaces it while it is drawn.
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def reported() -> Iterator[None]:
    """Print a command's notes to stderr, and end it with one message if a fault occurs."""
    printer = _MessagePrinter()
    earlier_level = log.level
    log.addHandler(printer)
    log.setLevel(logging.INFO)
    try:
        yield
    except Exception as error:
        fault = explain(error)
        if fault is None:
            raise
        print(f"Error: {fault.message}", file=sys.stderr)
        raise SystemExit(fault.status) from None
    finally:
        log.removeHandler(printer)
        log.setLevel(earlier_level)
