"""What the machine has room for, and threads that work ahead of a loop."""

import ctypes
import platform
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import psutil

from .errors import InputError

T = TypeVar("T")
R = TypeVar("R")

DEVICES = ("auto", "cpu", "cuda")


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def free_memory() -> int:
    # psutil reports the host's memory, which overstates a container's.
    limit = Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    available: int = psutil.virtual_memory().available
    return min(available, int(text)) if text.isdigit() else available


def require_memory(size: int, what: object) -> None:
    if size > (free := free_memory()):
        raise InputError(
            f"{what} needs {size_text(size)} of memory, and {size_text(free)} is free. "
            "Use a larger machine, or fewer rows."
        )


def require_disk(size: int, folder: Path) -> None:
    existing = next(p for p in (folder.absolute(), *folder.absolute().parents) if p.exists())
    if size > (free := shutil.disk_usage(existing).free):
        raise InputError(
            f"{folder} needs {size_text(size)} of disk space, and {size_text(free)} is free. "
            "Free some, or choose another place."
        )


def keep_freed_memory() -> None:
    """glibc hands large blocks back to the kernel, so every batch would fault its pages in anew.

    This holds for the whole process and can't be undone, so only commands and steps call it.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from <malloc.h>
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)


def prefetch(function: Callable[[T], R], items: Iterable[T], workers: int) -> Iterator[R]:
    """`map` on threads, in order. Unlike `Executor.map`, it stays only a few items ahead."""
    if workers == 0:
        yield from map(function, items)
        return
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
