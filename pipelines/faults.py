"""The failures that are no bug of ours, each as one message."""

import errno
import logging
import os
import sys
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from typing import NamedTuple

from ..common.errors import InputError, log

_NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]
# torch, FAISS, HDF5 and threads raise RuntimeError or OSError, and only the text tells.
_NO_MEMORY = [
    os.strerror(errno.ENOMEM),
    "out of memory",
    "can't allocate memory",
    "bad_alloc",
    "can't start new thread",
    "failed to map segment",
]
_PACKAGES = {"faiss": "faiss-cpu", "sklearn": "scikit-learn", "PIL": "pillow"}
_PACKAGES |= dict.fromkeys(("torch", "torchvision"), "torch torchvision")


class Fault(NamedTuple):
    message: str
    status: int = 1  # 2 for a mistake in the input
    no_room: bool = False  # whatever is written next would fail too

    def as_error(self) -> Exception:
        """For a fault that a child process reported, and that ends the command."""
        return (InputError if self.status == 2 else OSError)(self.message)


def explain(error: BaseException) -> Fault | None:
    """None for a bug, which keeps its traceback, and for whatever Ctrl-C brought about."""
    if any(isinstance(cause, KeyboardInterrupt) for cause in _causes(error)):
        return None
    if isinstance(error, InputError | PermissionError):
        return Fault(str(error), 2)
    for cause in _causes(error):
        text = str(cause).partition("\n")[0]
        if any(words in text for words in _NO_ROOM):
            mend = ". Free some disk space, or choose another place. Earlier results are whole."
            return Fault(text if text.endswith(".") else f"{text}{mend}", no_room=True)
        if isinstance(cause, MemoryError) or any(words in text for words in _NO_MEMORY):
            if type(cause) is MemoryError and text.endswith("."):  # one of ours, with its mend
                return Fault(text)
            detail = f" ({text[:200]})" * bool(text)
            return Fault(f"Out of memory{detail}. Use a larger machine, or a smaller job.")
    if isinstance(error, ModuleNotFoundError) and error.name and "." not in error.name:
        mend = f"Run `pip install {_PACKAGES.get(error.name, error.name)}`."
        return Fault(f"This needs {error.name}, which isn't installed. {mend}", 2)
    if isinstance(error, BrokenExecutor):
        return Fault("A worker process was killed, probably for lack of memory. Lower --jobs.")
    return Fault(str(error)) if isinstance(error, OSError) else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    """A library that fails to write often fails again as it cleans up, which hides the cause."""
    while error is not None:
        yield error
        error = error.__cause__ or error.__context__


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, as a progress bar replaces sys.stderr while it is drawn.
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print(prefix + record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def reported() -> Iterator[None]:
    """A command's notes go to stderr, and so does a fault, which ends it."""
    handler, level = _Messages(), log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
    except Exception as error:
        if (fault := explain(error)) is None:
            raise
        print(f"Error: {fault.message}", file=sys.stderr)
        raise SystemExit(fault.status) from None
    finally:
        log.removeHandler(handler)
        log.setLevel(level)
