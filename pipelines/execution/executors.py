"""Where steps run: on this machine's GPUs, one each, or on its CPU."""

import os
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ...common.devices import chooses_gpu
from ..planning.steps import NETWORK_KINDS, PlannedStep
from .children import Child
from .messages import JobOutcome, JobRequest, Listener


class StepExecutor(Protocol):
    """A place where steps run."""

    def has_room(self, step: PlannedStep) -> bool:
        """Whether the step could start now."""

    def submit(self, step: PlannedStep, listen: Listener) -> Future[JobOutcome]:
        """Start the step, and pass its events to `listen`."""

    def close(self) -> None:
        """Stop whatever still runs."""


class _ChildKey(NamedTuple):
    """What two jobs must have in common to share a child."""

    runs_networks: bool  # the stages never share a process
    gpus: tuple[str, ...]


_ASKED_CHILD = _ChildKey(runs_networks=True, gpus=())


class LocalExecutor:
    """Runs steps in child processes: one on each GPU, or without a GPU one at a time."""

    def __init__(self, out: Path, device: str) -> None:
        self.out = out.absolute()
        self.device = device
        self.gpus: list[str] = []  # as CUDA_VISIBLE_DEVICES names them
        self._free_gpus: list[str] = []
        self._cpu_is_free = True
        self._children: dict[_ChildKey, Child] = {}
        self._threads = ThreadPoolExecutor(64)  # each only waits for a child

    def ask(self, kind: str, job: dict[str, Any], device: str = "cpu") -> Any:
        """Run a short job that needs torch, and return its value.

        It runs in a child, since torch takes seconds to import and the child will need it anyway.
        """
        with tempfile.TemporaryDirectory() as scratch:
            outcome = self._child(_ASKED_CHILD).run(JobRequest(kind, job, Path(scratch), device))
        if self.gpus:
            self._children.pop(_ASKED_CHILD).stop()
        if outcome.fault:
            raise outcome.fault
        return outcome.value

    def find_gpus(self) -> None:
        """Settle the device, and run later steps on the GPUs if there are any."""
        if self.device == "cpu":
            return
        found = self.ask("find_gpus", {})
        if not chooses_gpu(self.device, "torch", lambda: found):
            if found.fault:  # it has been reported, and each step would do so again
                self.device = "cpu"
            return
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        names = visible.split(",") if visible else [str(number) for number in range(found.usable)]
        self.gpus = names[: found.usable]
        self._free_gpus = list(self.gpus)
        self._children.pop(_ASKED_CHILD).stop()

    def has_room(self, step: PlannedStep) -> bool:
        if self.gpus:
            return len(self._free_gpus) >= self._gpus_for(step)
        return self._cpu_is_free

    def submit(self, step: PlannedStep, listen: Listener) -> Future[JobOutcome]:
        gpus = tuple(self._free_gpus.pop(0) for _ in range(self._gpus_for(step)))
        self._cpu_is_free = False
        key = _ChildKey(step.kind in NETWORK_KINDS, gpus)
        child = self._child(key)
        request = JobRequest(
            step.kind, step.job, self.out / step.name, self.device, processes=len(gpus) or step.gpus
        )

        def run() -> JobOutcome:
            try:
                outcome = child.run(request, listen)
                # A fresh child forgets whatever went wrong. Only a process's end frees its GPU,
                # which in exclusive-process mode no other can open until then.
                if outcome.fault or gpus:
                    self._children.pop(key).stop()
                return outcome
            finally:
                self._free_gpus.extend(gpus)
                self._cpu_is_free = True

        return self._threads.submit(run)

    def close(self) -> None:
        for child in list(self._children.values()):
            child.stop()
        self._threads.shutdown()

    def _gpus_for(self, step: PlannedStep) -> int:
        return min(step.gpus, len(self.gpus))

    def _child(self, key: _ChildKey) -> Child:
        if key not in self._children:
            environment = dict(os.environ)
            if key.gpus:
                environment["CUDA_VISIBLE_DEVICES"] = ",".join(key.gpus)
            self._children[key] = Child(environment)
        return self._children[key]
