"""Progress bars on stderr, drawn only on a terminal."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

T = TypeVar("T")

# A step's child process sets this, to send (description, done, total) to its parent's bar.
listener: Callable[[str, int, int | None], None] | None = None
_drawing = False


@contextmanager
def bars() -> Iterator["Progress"]:
    """A display for any number of bars. Within another, it draws nothing."""
    from rich.console import Console
    from rich.progress import Progress, TextColumn

    global _drawing
    outer, _drawing = _drawing, True
    label = TextColumn("{task.description}", markup=False)
    try:
        with Progress(
            label,
            *Progress.get_default_columns()[1:],
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=sys.stdout.isatty(),
            disable=outer or not sys.stderr.isatty(),
        ) as display:
            yield display
    finally:
        _drawing = outer


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    if listener is not None:
        for done, item in enumerate(items):
            listener(description, done, total)
            yield item
    elif _drawing or not sys.stderr.isatty():
        yield from items
    else:
        with bars() as display:
            task = display.add_task(description, total=total)
            for item in items:
                yield item
                display.advance(task)
