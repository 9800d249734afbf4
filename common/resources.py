"""What this process may use of the machine, and threads that work ahead of a loop."""

import ctypes
import math
import os
import platform
import shutil
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import psutil

from .errors import InputError

T = TypeVar("T")
R = TypeVar("R")

THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")

_SMALL = 1 << 20  # bytes; looking up the free memory takes longer than reading so few
_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# In cgroup v2, then v1: the files that hold the CPU quota and its period.
_QUOTA_FILES = [["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]]
# In cgroup v2, then v1: the limit, the usage, and the prefix in memory.stat of a subtree's totals.
_MEMORY_FILES = [
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]


def size_text(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it.

    SLURM puts its limits on the job's group, and Docker on the top one.
    """
    if not _MEMBERSHIP.exists():
        return
    for line in _MEMBERSHIP.read_text().splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            top = _CGROUPS / controller if controllers else _CGROUPS
            yield from (top / level for level in (group, *group.parents))


def visible_cores() -> int:
    """The number of cores that the numerical libraries take to be theirs."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_cores() -> int:
    """The number of cores that this process can keep busy, under any CPU quota."""
    cores = visible_cores()
    for group in _cgroups("cpu"):
        for files in _QUOTA_FILES:
            with suppress(OSError, ValueError):  # no such file, or a quota of "max"
                text = " ".join((group / name).read_text() for name in files)
                quota, period = map(int, text.split())
                if quota > 0:
                    cores = min(cores, math.ceil(quota / period))
    return cores


def free_memory() -> int:
    """The bytes that this process can still get, under the host's, a group's and its own limit."""
    free: int = psutil.virtual_memory().available
    for group in _cgroups("memory"):
        for files in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # no such file, or a limit of "max"
                free = min(free, _room_in_group(group, *files))
    if hasattr(psutil, "RLIMIT_AS"):  # `ulimit -v`
        process = psutil.Process()
        limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if limit != psutil.RLIM_INFINITY:
            free = min(free, limit - process.memory_info().vms)
    return max(free, 0)


def _room_in_group(group: Path, limit_file: str, usage_file: str, prefix: str) -> int:
    limit = int((group / limit_file).read_text())
    usage = int((group / usage_file).read_text())
    counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
    # The usage counts cached files, which the kernel drops when it needs the room.
    cached = sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
    return limit - usage + cached


def require_memory(size: int, what: object) -> None:
    if size > _SMALL and size > (free := free_memory()):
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
    """Keep glibc from handing large blocks back, or every batch would fault its pages in anew.

    This holds for the whole process and can't be undone, so only commands and steps call it.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from <malloc.h>
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)


def end_with(parent: int) -> None:
    """End this process when that one ends, however it does."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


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
