"""Ctrl-C and SIGTERM, at any moment, unwind the command and end it with one line."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def stoppable(last: bool) -> Iterator[None]:
    """`last` says that the process ends after this block."""
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        raise KeyboardInterrupt

    def unraisable(event: "sys.UnraisableHookArgs") -> None:
        if not received:
            hook(event)
        elif event.exc_type is KeyboardInterrupt:  # it struck in a destructor, which drops it
            again = threading.Timer(0.01, os.kill, (os.getpid(), received[0]))
            again.daemon = True
            again.start()

    in_main = threading.current_thread() is threading.main_thread()
    numbers = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    handlers = {number: signal.signal(number, stop) for number in numbers if in_main}
    hook, sys.unraisablehook = sys.unraisablehook, unraisable
    try:
        yield
    except BaseException:
        # It may arrive as anything: an extension module turns it into an ImportError.
        if not received:
            raise
    finally:
        sys.unraisablehook = hook
        for number, handler in handlers.items():
            signal.signal(number, signal.SIG_DFL if last else handler)
    if received:
        print("Stopped. What was finished is kept.", file=sys.stderr)
        raise SystemExit(128 + received[0])
