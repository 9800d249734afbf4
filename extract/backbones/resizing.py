"""Giving a network images of another size than it was built for."""

from typing import Any

import torch
from torch import nn

from ...common.errors import InputError, log
from .pretrained import first_line


def resize(network: Any, size: int) -> None:
    """Have one of timm's transformers resample its position embeddings. Others need nothing."""
    built_for = getattr(getattr(network, "patch_embed", None), "img_size", None)
    if hasattr(network, "set_input_size") and built_for and tuple(built_for) != (size, size):
        network.set_input_size(img_size=(size, size))


def require_size(name: str, network: nn.Module, size: int) -> None:
    """Make `network` take images of this size, or refuse the size."""
    was_training = network.training
    try:
        resize(network, size)
        with torch.no_grad():
            network.eval()(torch.zeros(1, 3, size, size))
    except (AssertionError, RuntimeError, ValueError) as error:
        raise InputError(
            f"{name} can't take images of {size} px ({first_line(error)}). Choose another --size."
        ) from error
    finally:
        network.train(was_training)
    patch = _patch_size(network)
    if patch and size % patch:
        log.warning(
            f"{name} cuts images into patches of {patch} px, so it won't see the last "
            f"{size % patch} of {size}. Choose a --size that is a multiple of {patch}."
        )


def _patch_size(network: nn.Module) -> int | None:
    """The side of a transformer's patches. timm keeps it in the layer `patch_embed`."""
    size = getattr(getattr(network, "patch_embed", network), "patch_size", None)
    return size[0] if isinstance(size, tuple | list) else size
