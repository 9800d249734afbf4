import sys
from types import SimpleNamespace

from hubless.common import progress


def loops(monkeypatch, look):
    """Three inner steps, first brief and then of 0.6 s each."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=lambda: clock.now))
    for name, seconds in progress.track([("brief", 0.1), ("long", 0.6)], "outer", 2):
        for _ in progress.track(range(3), name, 3):
            clock.now += seconds
            look()
    assert progress._display is None


def test_an_inner_loop_gets_a_bar_once_it_has_run_a_while(monkeypatch, capsys):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    seen = []
    loops(monkeypatch, lambda: seen.append([task.description for task in progress._display.tasks]))
    assert seen == [["outer"]] * 5 + [["outer", "long"]]


def test_a_step_tells_its_parent_only_of_long_loops(monkeypatch):
    heard = []
    monkeypatch.setattr(progress, "listener", lambda *event: heard.append(event))
    loops(monkeypatch, lambda: None)
    assert heard == [("long", 2, 3)]
