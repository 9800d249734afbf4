"""Stage two: episodic evaluation, hubness and reports, from cached features."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .accuracy.evaluation import evaluate
    from .accuracy.fitting import fit
    from .accuracy.prediction import predict
    from .hubs.analysis import hubness
    from .hubs.retrieval import neighbors, search

__all__ = ["evaluate", "fit", "hubness", "neighbors", "predict", "search"]

_HOMES = {
    "evaluate": "accuracy.evaluation",
    "fit": "accuracy.fitting",
    "hubness": "hubs.analysis",
    "neighbors": "hubs.retrieval",
    "predict": "accuracy.prediction",
    "search": "hubs.retrieval",
}


def __getattr__(name: str) -> Any:
    # Imported on first use: training needs only the equations and the sampler.
    if name in _HOMES:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
