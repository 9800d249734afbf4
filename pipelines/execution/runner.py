"""Running the steps of a plan in order of their needs, and saying how far along they are."""

import graphlib
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from rich.progress import Progress, TaskID

from ...common.errors import log
from ...common.progress import bars
from ..faults import Fault
from ..planning.steps import Ledger, Step
from .children import LOG, Event
from .executors import Executor


@dataclass(frozen=True)
class Failure:
    step: str
    fault: Fault
    log: Path


def duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"


@dataclass
class _Watch:
    """Progress by the steps' estimated costs."""

    display: Progress
    steps: list[Step]
    shares: dict[str, float] = field(default_factory=dict)
    inherited: dict[str, float] = field(default_factory=dict)  # from an earlier attempt
    tasks: dict[str, TaskID] = field(default_factory=dict)
    started: dict[str, float] = field(default_factory=dict)
    ended: int = 0
    said: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.total = sum(step.cost for step in self.steps) or 1
        self.start_time = self.last_line = time.monotonic()
        self.whole = self.display.add_task("All steps", total=self.total)

    def begin(self, step: Step) -> None:
        self.started[step.name] = time.monotonic()
        self.tasks[step.name] = self.display.add_task(step.name, total=None)

    def _advance(self, step: Step, share: float) -> str:
        self.shares[step.name] = share * step.cost
        done = sum(list(self.shares.values()))
        self.display.update(self.whole, completed=done)
        new = done - sum(list(self.inherited.values()))
        left = (time.monotonic() - self.start_time) * (self.total - done) / new if new > 0 else 0
        return f"; about {duration(left)} left" if left >= 1 else ""

    def listen(self, step: Step, event: Event) -> None:
        if "message" in event:
            if event["message"] not in self.said:
                self.said.add(event["message"])
                log.log(event["level"], f"{step.name}: {event['message']}")
        elif "share" in event:
            self.inherited.setdefault(step.name, event["share"] * step.cost)
            left = self._advance(step, event["share"])
            if self.display.disable and time.monotonic() > self.last_line + 60:
                self.last_line = time.monotonic()
                log.info(f"{step.name}: {event['share']:.0%} done{left}")
        else:
            title = f"{step.name}: {event['description']}"
            task = self.tasks[step.name]
            self.display.update(
                task, description=title, completed=event["done"], total=event["total"]
            )

    def end(self, step: Step, verdict: str) -> None:
        self.ended += 1
        self.display.remove_task(self.tasks[step.name])
        self.last_line = time.monotonic()
        took, left = duration(self.last_line - self.started[step.name]), self._advance(step, 1)
        log.info(f"[{self.ended}/{len(self.steps)}] {step.name} {verdict} {took}{left}")


def run_steps(
    steps: list[Step], ledger: Ledger, executor: Executor, results: dict[str, str]
) -> list[Failure]:
    """Adds to `results`. A failure stops the steps that need it, and a full disk stops all."""
    pending = {step.name: step for step in steps if step.name not in results}
    rank = {name: position for position, name in enumerate(pending)}
    graph = graphlib.TopologicalSorter(
        {name: [p for p in step.parents if p in pending] for name, step in pending.items()}
    )
    graph.prepare()
    ready: list[str] = []
    running: dict[Future[Event], Step] = {}
    failures = []
    with bars() as display:
        watch = _Watch(display, list(pending.values()))
        while (ready := sorted([*ready, *graph.get_ready()], key=rank.__getitem__)) or running:
            if ready and executor.has_room(step := pending[ready[0]]):
                ready.pop(0)
                watch.begin(step)
                # A parent that was redone may have made the very same result.
                if result := ledger.result(step, results):
                    results[step.name] = result
                    watch.end(step, "was unchanged after")
                    graph.done(step.name)
                else:
                    ledger.begin(step, results)
                    running[executor.submit(step, partial(watch.listen, step))] = step
                continue
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                step = running.pop(future)
                if "error" in (outcome := future.result()):
                    fault = Fault(*outcome["error"])
                    if fault.no_room:
                        raise fault.as_error()
                    failures.append(Failure(step.name, fault, ledger.out / step.name / LOG))
                    watch.end(step, "FAILED after")
                else:
                    results[step.name] = ledger.finish(step, outcome["value"])
                    watch.end(step, "done in")
                    graph.done(step.name)
    return failures
