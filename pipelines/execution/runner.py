"""Running the steps of a plan, each as soon as its parents are done and there is room."""

import graphlib
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ...common.progress import bars
from ..faults import Fault
from ..planning.steps import PlannedStep
from .display import RunDisplay
from .executors import StepExecutor
from .messages import LOG, JobOutcome
from .store import StepStore


@dataclass(frozen=True)
class FailedStep:
    name: str
    fault: Fault
    log: Path


def run_steps(
    steps: list[PlannedStep], store: StepStore, executor: StepExecutor
) -> list[FailedStep]:
    """Run those of the steps that aren't done, preferring the earlier ones in the list.

    A failure stops only the steps that need the failed one, but a full disk stops all.
    """
    remaining = store.remaining(steps)
    with bars() as progress:
        return _Runner(remaining, store, executor, RunDisplay(progress, remaining)).run()


class _Runner:
    def __init__(
        self,
        steps: list[PlannedStep],
        store: StepStore,
        executor: StepExecutor,
        display: RunDisplay,
    ) -> None:
        self.store = store
        self.executor = executor
        self.display = display
        self.steps = {step.name: step for step in steps}
        self.positions = {step.name: position for position, step in enumerate(steps)}
        self.graph: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
        for step in steps:
            self.graph.add(step.name, *(name for name in step.parents if name in self.steps))
        self.running: dict[Future[JobOutcome], PlannedStep] = {}
        self.failures: list[FailedStep] = []

    def run(self) -> list[FailedStep]:
        self.graph.prepare()
        ready: list[str] = []
        while True:
            ready += self.graph.get_ready()
            ready.sort(key=lambda name: self.positions[name])
            if ready and self.executor.has_room(self.steps[ready[0]]):
                self._start(self.steps[ready.pop(0)])
            elif self.running:
                for future in wait(self.running, return_when=FIRST_COMPLETED).done:
                    self._finish(self.running.pop(future), future.result())
            else:
                return self.failures

    def _start(self, step: PlannedStep) -> None:
        self.display.begin(step)
        # A parent that was redone may have made the very same outputs.
        if self.store.reuse(step):
            self.display.end(step, "was unchanged after")
            self.graph.done(step.name)
        else:
            self.store.begin(step)
            future = self.executor.submit(step, partial(self.display.listen, step))
            self.running[future] = step

    def _finish(self, step: PlannedStep, outcome: JobOutcome) -> None:
        if outcome.fault is None:
            self.store.finish(step, outcome.value)
            self.display.end(step, "done in")
            self.graph.done(step.name)
        elif outcome.fault.no_room:
            raise outcome.fault
        else:
            log_file = self.store.out / step.name / LOG
            self.failures.append(FailedStep(step.name, outcome.fault, log_file))
            self.display.end(step, "FAILED after")
