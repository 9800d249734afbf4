"""The failures that are no bug of ours, each as one message and an exit status."""

import errno
import logging
import os
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from ..common.errors import InputError, log

_NO_ROOM_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
# What to install for a module, where that isn't the module's own name.
_PACKAGES = {
    "faiss": "faiss-cpu",
    "PIL": "pillow",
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
    code = _system_code(error)
    first_line = str(error).partition("\n")[0]
    if code in _NO_ROOM_CODES:
        if first_line.endswith("."):
            return Fault(first_line, no_room=True)
        mend = "Free some disk space, or choose another place. Earlier results are whole."
        return Fault(f"{first_line}. {mend}", no_room=True)
    if code == errno.ENOMEM:
        if type(error) is MemoryError and first_line.endswith("."):
            return Fault(first_line)
        detail = f" ({first_line[:200]})" if first_line else ""
        return Fault(f"Out of memory{detail}. Use a larger machine, or a smaller job.")
    return None


def _system_code(error: BaseException) -> int | None:
    """The `errno` that an error stands for, by its type if that tells."""
    if isinstance(error, MemoryError):
        return errno.ENOMEM
    if isinstance(error, OSError) and error.errno is not None:
        return error.errno
    return _code_in_words(str(error).partition("\n")[0])


def _code_in_words(message: str) -> int | None:
    """The `errno` that a library's message speaks of.

    This is the only place that reads a message's words. The libraries below give no type to go by:
    they raise a RuntimeError, an ImportError, an OSError without a number, or one type for all.
    """
    for code in (*_NO_ROOM_CODES, errno.ENOMEM):  # HDF5 and safetensors quote the system
        if os.strerror(code) in message:
            return code
    no_memory = (
        "out of memory",  # CUDA, through torch or FAISS
        "can't allocate memory",  # torch on a CPU
        "bad_alloc",  # C++, through torch or FAISS
        "can't start new thread",  # Python
        "failed to map segment",  # the loader of an extension module
    )
    return errno.ENOMEM if any(words in message for words in no_memory) else None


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
