import pytest

from hubless.analyze.report import writing


@pytest.fixture
def no_figures(monkeypatch):
    """Write reports without their figures, which take most of the time."""
    monkeypatch.setattr(writing, "all_plots", lambda *_: [])
