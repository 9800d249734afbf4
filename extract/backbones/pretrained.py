"""Networks that come pretrained from a hub, with their own preprocessing.

Each library's module has `download(name)`, `preprocessing(name, network)` and
`rebuild(name, blueprint)`. A network keeps its blueprint, which is JSON, as `hubless_blueprint`.
Stored beside fine-tuned weights, it lets them load with no download.
"""

import importlib
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch
from torch import nn

from ...common.errors import InputError, log
from ..preprocessing import Preprocess
from . import HUBS

Blueprint = dict[str, Any]


@contextmanager
def _hub(name: str) -> Iterator[tuple[ModuleType, str]]:
    prefix, _, rest = name.partition(":")
    library = HUBS[prefix]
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
            f"Can't load {name} ({_cause(error)}). Check the name and network."
        ) from error


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


def download(name: str) -> nn.Module:
    with _hub(name) as (hub, rest):
        network: nn.Module = hub.download(rest)
    return network


def preprocessing(name: str, network: nn.Module) -> Preprocess:
    with _hub(name) as (hub, rest):
        found: Preprocess = hub.preprocessing(rest, network)
    return found


def rebuild(name: str, blueprint: Blueprint | None) -> nn.Module:
    """The architecture alone, for weights that are at hand."""
    with _hub(name) as (hub, rest):
        network: nn.Module = hub.rebuild(rest, blueprint)
    return network


def resize(network: Any, size: int) -> None:
    """timm's transformers are built for one size, and resample their positions for another."""
    built_for = getattr(getattr(network, "patch_embed", None), "img_size", None)
    if hasattr(network, "set_input_size") and built_for and tuple(built_for) != (size, size):
        network.set_input_size(img_size=(size, size))


def adapt(name: str, network: nn.Module, size: int) -> None:
    """Make `network` take images of this size, or refuse the size."""
    training = network.training
    try:
        resize(network, size)
        with torch.no_grad():
            network.eval()(torch.zeros(1, 3, size, size))
    except (AssertionError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{name} can't take images of {size} px ({_cause(error)}). Choose another --size."
        ) from error
    finally:
        network.train(training)
    patch = getattr(getattr(network, "patch_embed", network), "patch_size", None)
    patch = patch[0] if isinstance(patch, tuple | list) else patch
    if patch and size % patch:
        log.warning(
            f"{name} cuts images into patches of {patch} px, so it won't see the last "
            f"{size % patch} of {size}. Choose a --size that is a multiple of {patch}."
        )
