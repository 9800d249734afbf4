"""Telling the user how far a run has come, and how long the rest will take."""

import time

from rich.progress import Progress, TaskID

from ...common.errors import log
from ..planning.steps import PlannedStep
from .messages import Event, LogEvent, ShareEvent

_SECONDS_BETWEEN_LINES = 60  # of a long step, where no bars are drawn


class RunDisplay:
    """A bar for each running step and one for all, and a line for each step that ends.

    Progress is measured in the steps' estimated costs. Events arrive on several threads.
    """

    def __init__(self, bars: Progress, steps: list[PlannedStep]) -> None:
        self._bars = bars
        self._step_count = len(steps)
        self._ended_count = 0
        self._total_cost = sum(step.cost for step in steps) or 1
        self._cost_done: dict[str, float] = {}
        self._cost_done_earlier: dict[str, float] = {}  # by an attempt that a step resumes
        self._start_time = time.monotonic()
        self._last_line_time = self._start_time
        self._step_start_times: dict[str, float] = {}
        self._step_bars: dict[str, TaskID] = {}
        self._whole_bar = bars.add_task("All steps", total=self._total_cost)
        self._messages_shown: set[str] = set()

    def begin(self, step: PlannedStep) -> None:
        self._step_start_times[step.name] = time.monotonic()
        self._step_bars[step.name] = self._bars.add_task(step.name, total=None)

    def listen(self, step: PlannedStep, event: Event) -> None:
        if isinstance(event, LogEvent):
            self._show_message(step, event)
        elif isinstance(event, ShareEvent):
            self._show_share(step, event.share)
        else:
            self._bars.update(
                self._step_bars[step.name],
                description=f"{step.name}: {event.description}",
                completed=event.done,
                total=event.total,
            )

    def end(self, step: PlannedStep, verdict: str) -> None:
        """Write the step's line, in which `verdict` stands before the time that it took."""
        self._ended_count += 1
        self._bars.remove_task(self._step_bars[step.name])
        self._advance(step, 1.0)
        took = _duration(time.monotonic() - self._step_start_times[step.name])
        self._write_line(f"[{self._ended_count}/{self._step_count}] {step.name} {verdict} {took}")

    def _show_message(self, step: PlannedStep, event: LogEvent) -> None:
        """Show a message once, however many steps send it."""
        if event.message not in self._messages_shown:
            self._messages_shown.add(event.message)
            log.log(event.level, f"{step.name}: {event.message}")

    def _show_share(self, step: PlannedStep, share: float) -> None:
        self._cost_done_earlier.setdefault(step.name, share * step.cost)
        self._advance(step, share)
        line_is_due = time.monotonic() > self._last_line_time + _SECONDS_BETWEEN_LINES
        if self._bars.disable and line_is_due:
            self._write_line(f"{step.name}: {share:.0%} done")

    def _advance(self, step: PlannedStep, share: float) -> None:
        self._cost_done[step.name] = share * step.cost
        self._bars.update(self._whole_bar, completed=_total(self._cost_done))

    def _write_line(self, line: str) -> None:
        self._last_line_time = time.monotonic()
        seconds_left = self._seconds_left()
        if seconds_left >= 1:
            line += f"; about {_duration(seconds_left)} left"
        log.info(line)

    def _seconds_left(self) -> float:
        done = _total(self._cost_done)
        done_by_this_run = done - _total(self._cost_done_earlier)
        if done_by_this_run <= 0:
            return 0
        seconds_per_cost = (time.monotonic() - self._start_time) / done_by_this_run
        return seconds_per_cost * (self._total_cost - done)


def _total(costs: dict[str, float]) -> float:
    return sum(costs.copy().values())  # a copy, as another thread may add to it


def _duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 6000:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"
