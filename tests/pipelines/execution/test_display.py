import logging
from types import SimpleNamespace

from rich.progress import Progress

from hubless.pipelines.execution import display
from hubless.pipelines.execution.messages import LogEvent, ShareEvent
from hubless.pipelines.planning.steps import PlannedStep

STEP = PlannedStep("pre", "train", "k", {}, [], cost=5)


def test_the_time_left_after_resuming_follows_the_new_work_alone(monkeypatch, log):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(display, "time", clock)
    shown = display.RunDisplay(Progress(disable=True), [STEP])
    shown.listen(STEP, ShareEvent(0.6))
    clock.monotonic = lambda: 600
    shown.listen(STEP, ShareEvent(0.7))
    assert log.messages == ["pre: 70% done; about 30 min left"]


def test_a_message_is_shown_once(log):
    shown = display.RunDisplay(Progress(disable=True), [STEP])
    for _ in range(2):
        shown.listen(STEP, LogEvent(logging.WARNING, "Mind this."))
    assert log.messages == ["pre: Mind this."]
