"""Steps on a Dask cluster."""

import os
import threading
import uuid
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ...common.errors import InputError
from ...common.resources import THREAD_VARIABLES, free_cores
from ...common.storage import make_folder
from ...extract.runfolder import STATE
from ..faults import Fault
from ..planning.steps import Step
from .children import Child, Event
from .executors import request_for

_ATTEMPTS = ".attempts"  # in the step's folder: a line for each start
_MOST_SUBMISSIONS = 25  # in case the workers die before they can count


class Cluster:
    """Dask places the steps, and runs again those of a worker that dies."""

    def __init__(self, out: Path, device: str, address: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--scheduler needs Dask. Run `pip install distributed`.") from error
        self.out, self.device = out, device
        try:
            place = {"scheduler_file" if Path(address).is_file() else "address": address}
            self.client = Client(**place, timeout=20, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Check the address."
            ) from error
        self.threads = ThreadPoolExecutor(1024)

    def has_room(self, step: Step) -> bool:
        return True

    def submit(self, step: Step, listen: Callable[[Event], None]) -> Future[Event]:
        return self.threads.submit(self._run, request_for(step, self.out, self.device))

    def _run(self, request: dict[str, Any]) -> Event:
        """Dask gives up after four dead workers, even on a training that each took further."""
        from distributed import KilledWorker

        try:
            slots: Counter[str | None] = Counter()
            for address, count in self.client.nthreads().items():
                slots[urlsplit(address).hostname] += count
            settings = (uuid.uuid4().hex, dict(slots), os.environ.get("OMP_NUM_THREADS"))
            for _ in range(_MOST_SUBMISSIONS):
                future = self.client.submit(run_on_worker, request, *settings, pure=False)
                if not isinstance(future.exception(), KilledWorker):
                    break
            outcome: Event = future.result()
        except Exception as error:
            return {"error": Fault(f"The cluster couldn't run it: {error!r}.")}
        return outcome

    def close(self) -> None:
        self.client.close()
        self.threads.shutdown(wait=False)


def child_variables(neighbours: int, threads: str | None) -> dict[str, str]:
    """Dask sets its workers to one thread and an eager `malloc`, which suit many small tasks."""
    cores = max(1, min(free_cores(), (os.cpu_count() or 1) // neighbours))
    kept = {name: value for name, value in os.environ.items() if name != "MALLOC_TRIM_THRESHOLD_"}
    if threads is None and kept.get("OMP_NUM_THREADS", "1") != "1":  # the user's, not Dask's
        threads = kept["OMP_NUM_THREADS"]
    return kept | dict.fromkeys(THREAD_VARIABLES, threads or str(cores))


def died_twice(folder: Path, submission: str) -> bool:
    """Record this start, and tell whether two before it got no further."""
    state, path = folder / STATE, make_folder(folder) / _ATTEMPTS
    line = f"{submission} {state.stat().st_mtime_ns if state.exists() else 0}"
    with path.open("a") as file:
        print(line, file=file)
    return path.read_text().splitlines().count(line) > 2


def run_on_worker(
    request: dict[str, Any], submission: str, slots: dict[str | None, int], threads: str | None
) -> Event:
    from distributed import get_worker
    from distributed.worker import thread_state

    if died_twice(Path(request["folder"]), submission):
        message = "Two workers in a row died on it. Give them more memory, or more time."
        return {"error": Fault(message)}
    worker, over = get_worker(), threading.Event()
    task = worker.state.tasks[thread_state.key]
    neighbours = slots.get(urlsplit(worker.address).hostname, worker.state.nthreads)
    child = Child(variables=child_variables(neighbours, threads))

    def watch() -> None:
        # Dask can't interrupt a running task. It only marks it when its client has gone.
        while not over.wait(0.5) and task.state != "cancelled":
            pass
        child.stop()

    threading.Thread(target=watch, daemon=True).start()
    try:
        return child.run(request, lambda event: None)
    finally:
        over.set()
