"""Stage two: episodic evaluation, hubness and reports, from cached features."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .classify.fit import fit
    from .classify.predict import predict
    from .evaluation.evaluate import evaluate
    from .retrieval.hubness import hubness
    from .retrieval.search import neighbors, search

__all__ = ["evaluate", "fit", "hubness", "neighbors", "predict", "search"]

_HOMES = {
    "evaluate": "evaluation.evaluate",
    "fit": "classify.fit",
    "hubness": "retrieval.hubness",
    "neighbors": "retrieval.search",
    "predict": "classify.predict",
    "search": "retrieval.search",
}


def __getattr__(name: str) -> Any:
    # Each is imported on first use, as `--help` and training need only small parts of this package.
    if name in _HOMES:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
