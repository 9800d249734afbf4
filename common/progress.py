"""Progress bars on stderr, drawn only on a terminal."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

# A step's child process sets this, to send (description, done, total) to its parent's bar.
listener: Callable[[str, int, int | None], None] | None = None
_display: "Progress | None" = None
_PATIENCE = 1.0  # seconds before an inner loop or a step's is shown, lest brief ones flicker


@contextmanager
def bars() -> Iterator["Progress"]:
    """A display for any number of bars. Within another, it draws nothing."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    global _display
    outer = _display
    label = TextColumn("{task.description}", markup=False)
    try:
        with Progress(
            label,
            *Progress.get_default_columns()[1:],
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            disable=outer is not None or not sys.stderr.isatty(),
        ) as display:
            _display = outer or display
            yield display
    finally:
        _display = outer


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    if listener is not None:
        due = time.monotonic() + _PATIENCE
        for done, item in enumerate(items):
            if time.monotonic() >= due:
                listener(description, done, total)
            yield item
    elif _display is not None and not _display.disable:  # first, as a display replaces stderr
        yield from _drawn(_display, items, description, total, _PATIENCE)
    elif not sys.stderr.isatty():
        yield from items
    else:
        with bars() as display:
            yield from _drawn(display, items, description, total, 0)


def _drawn(
    display: "Progress", items: Iterable[T], description: str, total: int | None, delay: float
) -> Iterator[T]:
    # Adding a task redraws the display, which a brief loop mustn't pay for.
    due = time.monotonic() + delay
    task = None if delay else display.add_task(description, total=total)
    try:
        for done, item in enumerate(items, 1):
            yield item
            if task is None and time.monotonic() >= due:
                task = display.add_task(description, total=total)
            if task is not None:
                display.update(task, completed=done)
    finally:
        if task is not None:
            display.remove_task(task)
