"""Where steps run: on this machine's GPUs, one each, or on its CPU."""

import os
import tempfile
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

from ...common.errors import InputError, log
from ..faults import Fault
from ..planning.steps import Step
from .children import Child, Event

_STAGE_ONE = ("train", "extract", "count_gpus", "try_networks")


def request_for(step: Step, out: Path, device: str) -> dict[str, Any]:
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

    def ask(self, kind: str, job: dict[str, Any]) -> Any:
        """Of a child, as torch takes seconds to import and the child will need it anyway."""
        with tempfile.TemporaryDirectory() as scratch:
            request = {"kind": kind, "job": job, "folder": scratch}
            outcome = self._child(kind, ()).run(request, lambda event: None)
        if "error" in outcome:
            raise Fault(*outcome["error"]).as_error()
        return outcome["value"]

    def find_gpus(self) -> None:
        if self.device == "cpu":
            return
        count, fault = self.ask("count_gpus", {})
        if count:
            visible = os.environ.get("CUDA_VISIBLE_DEVICES")
            self.gpus = (visible.split(",") if visible else list(map(str, range(count))))[:count]
            self.free = list(self.gpus)
            self.children.pop((True, ())).stop()
        elif self.device == "cuda":
            cause = fault or "Use --device cpu."
            raise InputError(f"--device cuda was given, but torch finds no GPU. {cause}")
        elif fault:
            log.warning(f"This runs on the CPU. {fault}")
            self.device = "cpu"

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
        request = request_for(step, self.out, self.device)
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
