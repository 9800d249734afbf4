"""Where steps run: on this machine's GPUs, one each, or on a Dask cluster."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

from ...data.errors import InputError
from ..planning.steps import Step
from .children import Child, Event

_STAGE_ONE = ("train", "extract", "count_gpus")


def _request(step: Step, out: Path, device: str) -> dict[str, Any]:
    job = step.job | {"device": device}
    return {"kind": step.kind, "job": job, "folder": str(out / step.name), "processes": step.gpus}


class Executor(Protocol):
    def has_room(self, step: Step) -> bool: ...

    def submit(self, step: Step, listen: Callable[[Event], None]) -> Future[Event]: ...

    def close(self) -> None: ...


class Local:
    """A slot is a GPU, or the whole CPU. It keeps one child for each stage."""

    def __init__(self, out: Path, device: str) -> None:
        self.out, self.device = out, device
        self.children: dict[tuple[bool, tuple[str, ...]], Child] = {}
        self.gpus: list[str] = []
        self.free = [""]
        self.threads = ThreadPoolExecutor(64)

    def find_gpus(self, scratch: Path) -> None:
        """Asked of a child, as torch takes seconds to import and the child will need it anyway."""
        if self.device == "cpu":
            return
        child = self._child("count_gpus", ())
        outcome = child.run({"kind": "count_gpus", "job": {}, "folder": str(scratch)}, print)
        if "error" in outcome:
            raise RuntimeError(f"torch doesn't start: {outcome['error']}")
        if count := outcome["value"]:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            self.gpus = (visible.split(",") if visible else list(map(str, range(count))))[:count]
            self.free = list(self.gpus)
            self.children.pop((True, ())).stop()
        elif self.device == "cuda":
            raise InputError("--device cuda was given, but torch finds no GPU. Use --device cpu.")

    def _child(self, kind: str, gpus: tuple[str, ...]) -> Child:
        key = (kind in _STAGE_ONE, gpus)
        if key not in self.children:
            self.children[key] = Child(gpus)
        return self.children[key]

    def _slots(self, step: Step) -> int:
        return min(step.gpus, len(self.gpus)) or 1

    def has_room(self, step: Step) -> bool:
        return len(self.free) >= self._slots(step)

    def submit(self, step: Step, listen: Callable[[Event], None]) -> Future[Event]:
        taken = [self.free.pop(0) for _ in range(self._slots(step))]
        gpus = tuple(filter(None, taken))
        child = self._child(step.kind, gpus)
        request = _request(step, self.out, self.device)
        request["processes"] = len(gpus) or step.gpus

        def run() -> Event:
            try:
                outcome = child.run(request, listen)
                # A fresh child returns the GPU's memory, and forgets whatever went wrong.
                if "error" in outcome or (gpus and step.kind == "train"):
                    self.children.pop((step.kind in _STAGE_ONE, gpus)).stop()
                return outcome
            finally:
                self.free.extend(taken)

        return self.threads.submit(run)

    def close(self) -> None:
        for child in list(self.children.values()):
            child.stop()
        self.threads.shutdown()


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

    def has_room(self, step: Step) -> bool:
        return True

    def submit(self, step: Step, listen: Callable[[Event], None]) -> Future[Event]:
        executor = self.client.get_executor(pure=False)
        return executor.submit(run_on_worker, _request(step, self.out, self.device))

    def close(self) -> None:
        self.client.close()


def run_on_worker(request: dict[str, Any]) -> Event:
    from distributed import get_worker
    from distributed.worker import thread_state

    task, child, over = get_worker().state.tasks[thread_state.key], Child(), threading.Event()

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
