"""Signals and faults from outside end any command with one line."""

import errno
import os
import signal
import time

import pytest

from hubless.common.errors import NoRoom, OutOfMemory
from hubless.pipelines.commands import list_
from hubless.pipelines.faults import explain


def stop_as_an_import_error():
    try:
        signal.raise_signal(signal.SIGTERM)
    except KeyboardInterrupt:
        raise ImportError("initialization failed") from None


def stop_in_a_destructor():
    class Handle:
        def __del__(self):
            signal.raise_signal(signal.SIGTERM)

    Handle()
    time.sleep(60)


def raising(error):
    def fail():
        raise error

    return fail


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        (stop_as_an_import_error, 143, "Stopped."),
        (stop_in_a_destructor, 143, "Stopped."),
        (lambda: bytearray(2**62), 1, "Out of memory"),
        (raising(RuntimeError("CUDA out of memory. Tried\nmore")), 1, "Out of memory"),
        (raising(OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))), 1, "Free some disk space"),
        (raising(NoRoom("It is full. Empty it.")), 1, "Error: It is full. Empty it."),
        (raising(OutOfMemory("It ran out. Add some.")), 1, "Error: It ran out. Add some."),
        (raising(ModuleNotFoundError(name="torchvision")), 2, "pip install torch torchvision"),
    ],
)
def test_a_fault_ends_any_command_with_one_line(cli, monkeypatch, command, status, message):
    handler = signal.getsignal(signal.SIGTERM)
    monkeypatch.setattr(list_, "command", command)
    [line] = cli("list", status=status).err.splitlines()
    assert message in line
    assert signal.getsignal(signal.SIGTERM) == handler


def test_a_bug_keeps_its_traceback():
    assert explain(KeyError("x")) is None


def test_an_error_with_a_number_is_not_told_by_its_words():
    error = OSError(errno.EIO, os.strerror(errno.EIO), f"{os.strerror(errno.ENOSPC)}.png")
    assert explain(error).message == str(error)
