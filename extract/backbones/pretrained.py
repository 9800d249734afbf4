"""Networks that come pretrained from a hub, with their own preprocessing.

Each library's module has `download(name)`, `preprocessing(name, network)` and
`rebuild(name, blueprint)`. A network keeps its blueprint, which is JSON, as `hubless_blueprint`.
Stored beside fine-tuned weights, it lets them load with no download.
"""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...common.errors import InputError

if TYPE_CHECKING:
    from torch import nn

    from ..preprocessing import Preprocess

_LIBRARIES = {"timm": "timm", "hf": "transformers"}  # by the prefix of a network's name

Blueprint = dict[str, Any]


def is_pretrained(name: object) -> bool:
    """Whether this is the name of a network that comes with its weights."""
    return isinstance(name, str) and any(name.startswith(f"{hub}:") for hub in _LIBRARIES)


def library_of(name: str) -> str:
    """The library that serves a pretrained network."""
    return _LIBRARIES[name.partition(":")[0]]


def first_line(error: Exception) -> str:
    """Cut a library's error to what fits into a message of ours."""
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


@contextmanager
def _hub(name: str) -> Iterator[tuple[ModuleType, str]]:
    """Yield our module for the network's library, and the name within its hub."""
    prefix, _, rest = name.partition(":")
    library = library_of(name)
    try:
        yield importlib.import_module(f".from_{library}", __package__), rest
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the hubs' clients raise many kinds
        if isinstance(error, ModuleNotFoundError) and error.name == library:
            raise InputError(
                f"{prefix}:NAME needs {library}. Install it with `pip install {library}`."
            ) from error
        raise InputError(
            f"Can't load {name} ({first_line(error)}). Check the name and network."
        ) from error


def download(name: str) -> "nn.Module":
    """The network with its weights, which are fetched if they aren't on disk yet."""
    with _hub(name) as (hub, rest):
        return hub.download(rest)


def preprocessing(name: str, network: "nn.Module") -> "Preprocess":
    """How the network's makers prepare a test image."""
    with _hub(name) as (hub, rest):
        return hub.preprocessing(rest, network)


def rebuild(name: str, blueprint: Blueprint | None) -> "nn.Module":
    """The architecture alone, for weights that are at hand."""
    with _hub(name) as (hub, rest):
        return hub.rebuild(rest, blueprint)
