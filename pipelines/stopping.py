"""Ctrl-C and SIGTERM, at any moment, unwind the command and end it with one line."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def stoppable(process_ends: bool) -> Iterator[None]:
    """Make either signal raise `KeyboardInterrupt` in the block, and then exit as it asks.

    With `process_ends`, a signal that comes after the block ends the process at once. Otherwise
    the caller gets its own handlers back.
    """
    received: list[int] = []
    earlier_hook = sys.unraisablehook

    def interrupt(number: int, frame: FrameType | None) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def on_unraisable(event: "sys.UnraisableHookArgs") -> None:
        if not received:
            earlier_hook(event)
        elif event.exc_type is KeyboardInterrupt:  # it struck in a destructor, which drops it
            _send_again_soon(received[0])

    earlier_handlers = {number: signal.signal(number, interrupt) for number in _signals_to_handle()}
    sys.unraisablehook = on_unraisable
    try:
        yield
    except BaseException:
        # The interrupt may arrive as anything: an extension module turns it into an ImportError.
        if not received:
            raise
    finally:
        sys.unraisablehook = earlier_hook
        for number, handler in earlier_handlers.items():
            signal.signal(number, signal.SIG_DFL if process_ends else handler)
    if received:
        print("Stopped. What was finished is kept.", file=sys.stderr)
        raise SystemExit(128 + received[0])


def _signals_to_handle() -> list[int]:
    """The signals that aren't ignored, as in a background job. Only the main thread gets any."""
    if threading.current_thread() is not threading.main_thread():
        return []
    numbers = (signal.SIGINT, signal.SIGTERM)
    return [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]


def _send_again_soon(number: int) -> None:
    timer = threading.Timer(0.01, os.kill, (os.getpid(), number))
    timer.daemon = True
    timer.start()
