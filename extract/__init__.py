"""Stage one: networks, their training, and the embedding of images."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .backbones import create_backbone
    from .embedding import embed

__all__ = ["create_backbone", "embed"]

_HOMES = {"create_backbone": "backbones", "embed": "embedding"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `--help` and a recipe's plan need no torch.
    if name in _HOMES:
        return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
