"""Running steps on a Dask cluster."""

import os
import threading
import uuid
from collections import Counter
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from ...common.errors import InputError
from ...common.resources import THREAD_VARIABLES, free_cores
from ...common.storage import make_folder
from ...extract.runfolder import STATE
from ..faults import Fault
from ..planning.steps import PlannedStep
from .children import Child
from .messages import JobOutcome, JobRequest, Listener

_ATTEMPTS = ".attempts"  # in the step's folder: a line for each start
_MOST_SUBMISSIONS = 25  # in case the workers die before they can count


@dataclass(frozen=True)
class Submission:
    """What a worker must know of the command that sent it a step."""

    id: str
    steps_by_host: dict[str | None, int]  # how many steps each machine may run at once
    threads: str | None  # the command's OMP_NUM_THREADS
    current_folder: Path  # which a recipe's paths, such as that of FILE.py:function, start from


class DaskExecutor:
    """Lets Dask place the steps, and run again those of a worker that dies."""

    def __init__(self, out: Path, device: str, scheduler: str) -> None:
        try:
            from distributed import Client
        except ImportError as error:
            raise InputError("--scheduler needs Dask. Run `pip install distributed`.") from error
        self.out = out.absolute()
        self.device = device
        try:
            keyword = "scheduler_file" if Path(scheduler).is_file() else "address"
            self._client = Client(**{keyword: scheduler}, timeout=20, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {scheduler} ({error}). Check the address."
            ) from error
        self._threads = ThreadPoolExecutor(1024)  # each only waits for Dask

    def has_room(self, step: PlannedStep) -> bool:
        return True

    def submit(self, step: PlannedStep, listen: Listener) -> Future[JobOutcome]:
        request = JobRequest(
            step.kind, step.job, self.out / step.name, self.device, processes=step.gpus
        )
        return self._threads.submit(self._run, request)

    def close(self) -> None:
        self._client.close()
        self._threads.shutdown(wait=False)

    def _run(self, request: JobRequest) -> JobOutcome:
        """Submit the job until it ends by itself.

        Dask gives up after four dead workers, even on a training that each of them took further.
        """
        from distributed import KilledWorker

        try:
            submission = self._new_submission()
            for _ in range(_MOST_SUBMISSIONS):
                future = self._client.submit(run_on_worker, request, submission, pure=False)
                if not isinstance(future.exception(), KilledWorker):
                    break
            outcome: JobOutcome = future.result()
        except Exception as error:
            return JobOutcome(fault=Fault(f"The cluster couldn't run it: {error!r}."))
        return outcome

    def _new_submission(self) -> Submission:
        steps_by_host: Counter[str | None] = Counter()
        for address, threads in self._client.nthreads().items():
            steps_by_host[urlsplit(address).hostname] += threads
        return Submission(
            id=uuid.uuid4().hex,
            steps_by_host=dict(steps_by_host),
            threads=os.environ.get("OMP_NUM_THREADS"),
            current_folder=Path.cwd(),
        )


def run_on_worker(request: JobRequest, submission: Submission) -> JobOutcome:
    """Run a job in a child of this Dask worker."""
    from distributed import get_worker
    from distributed.worker import thread_state

    if died_twice(request.folder, submission.id):
        message = "Two workers in a row died on it. Give them more memory, or more time."
        return JobOutcome(fault=Fault(message))
    worker = get_worker()
    task = worker.state.tasks[thread_state.key]
    host = urlsplit(worker.address).hostname
    steps_here = submission.steps_by_host.get(host, worker.state.nthreads)
    # A worker needs the command's folder only if the recipe names a file in it.
    current_folder = submission.current_folder if submission.current_folder.is_dir() else None
    child = Child(child_environment(steps_here, submission.threads), current_folder)
    ended = threading.Event()

    def stop_child_at_the_end() -> None:
        # Dask can't interrupt a running task. It only marks it when its client has gone.
        while not ended.wait(0.5) and task.state != "cancelled":
            pass
        child.stop()

    threading.Thread(target=stop_child_at_the_end, daemon=True).start()
    try:
        return child.run(request)
    finally:
        ended.set()


def child_environment(steps_here: int, threads: str | None) -> dict[str, str]:
    """This worker's environment, with a step's share of the cores unless `threads` is given.

    Dask sets its workers to one thread and an eager `malloc`, which suit many small tasks.
    """
    environment = dict(os.environ)
    environment.pop("MALLOC_TRIM_THRESHOLD_", None)
    if threads is None and environment.get("OMP_NUM_THREADS", "1") != "1":  # the user's, not Dask's
        threads = environment["OMP_NUM_THREADS"]
    share = max(1, min(free_cores(), (os.cpu_count() or 1) // steps_here))
    return environment | dict.fromkeys(THREAD_VARIABLES, threads or str(share))


def died_twice(folder: Path, submission_id: str) -> bool:
    """Record this start, and tell whether the two before it saved no further epoch."""
    state = folder / STATE
    last_saved = state.stat().st_mtime_ns if state.exists() else 0
    line = f"{submission_id} {last_saved}"
    attempts = make_folder(folder) / _ATTEMPTS
    with attempts.open("a") as file:
        print(line, file=file)
    return attempts.read_text().splitlines().count(line) > 2
