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

DEVICES = ("auto", "cpu", "cuda")
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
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
    """This process's group and those above it. SLURM limits the job's, and Docker the top one."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else []:
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            group = Path(name.lstrip("/"))
            top = _CGROUPS / controller if controllers else _CGROUPS
            yield from (top / level for level in (group, *group.parents))


def visible_cores() -> int:
    """What the numerical libraries take to be theirs."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def free_cores() -> int:
    cores = visible_cores()
    for group in _cgroups("cpu"):
        for files in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
            with suppress(OSError, ValueError):  # no such file, or a quota of "max"
                quota, period = (int(n) for f in files for n in (group / f).read_text().split())
                cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return cores


def free_memory() -> int:
    free: int = psutil.virtual_memory().available  # the host's
    for group in _cgroups("memory"):
        for limit, usage, total in _MEMORY_FILES:
            with suppress(OSError, ValueError):  # no such file, or a limit of "max"
                room = int((group / limit).read_text()) - int((group / usage).read_text())
                counts = dict(map(str.split, (group / "memory.stat").read_text().splitlines()))
                # Usage counts cached files, which the kernel drops when it needs the room.
                cached = (counts.get(f"{total}{age}_file", 0) for age in ("active", "inactive"))
                free = min(free, room + sum(map(int, cached)))
    if hasattr(psutil, "RLIMIT_AS"):  # `ulimit -v`
        process = psutil.Process()
        if (most := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free = min(free, most - process.memory_info().vms)
    return max(free, 0)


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
