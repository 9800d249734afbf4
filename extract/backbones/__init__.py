"""The networks. The registry names them without importing torch."""

import importlib
from typing import TYPE_CHECKING, Any, NamedTuple

from ...common.errors import InputError, choose
from ...common.usercode import is_function_name, load_function
from .pretrained import download, is_pretrained

if TYPE_CHECKING:
    import torch

__all__: list[str] = []


class Backbone(NamedTuple):
    """A built-in network: how it is built, and what plans and lists say of it."""

    builder: str  # module.function in this package
    arguments: tuple[Any, ...]
    size: int  # D, at 84 px
    parameters: int
    cost: float  # billions of multiply-adds for one image of 84 px
    description: str


BACKBONES = {
    "conv4-flat": Backbone("conv4.Conv4", (64, False), 1600, 113_088, 0.1, "SimpleShot's Conv-4"),
    "conv4-64": Backbone("conv4.Conv4", (64, True), 64, 113_088, 0.1, "Conv4, max-pooled"),
    "conv4-512": Backbone("conv4.Conv4", (512, True), 512, 372_480, 0.12, "a wider last block"),
    "resnet10": Backbone("simpleshot.resnet", (1, 1, 1, 1), 512, 4_898_112, 1.8, "SimpleShot's"),
    "resnet12": Backbone("resnet12.ResNet12", (), 640, 12_424_320, 3.5, "FEAT's, with DropBlock"),
    "resnet18": Backbone("simpleshot.resnet", (2, 2, 2, 2), 512, 11_168_832, 4.0, "SimpleShot's"),
    "resnet34": Backbone("simpleshot.resnet", (3, 4, 6, 3), 512, 21_276_992, 8.2, "SimpleShot's"),
    "resnet50": Backbone("simpleshot.resnet50", (), 2048, 23_500_352, 9.2, "SimpleShot's"),
    "wrn28-10": Backbone("simpleshot.WideResNet", (), 640, 36_482_880, 41.0, "SimpleShot's"),
    "densenet121": Backbone("simpleshot.densenet121", (), 1024, 6_946_048, 6.1, "SimpleShot's"),
    "mobilenet": Backbone("simpleshot.mobilenet", (), 1024, 3_206_976, 0.35, "SimpleShot's v1"),
}


def backbone_name(name: str) -> str:
    """The registry's spelling of a built-in backbone. Other kinds of name stay as they are."""
    if is_pretrained(name) or is_function_name(name):
        return name
    return choose("backbone", name, BACKBONES)


def create_backbone(name: str) -> "torch.nn.Module":
    """A network from images (batch, 3, H, W) to features (batch, D).

    `name` is a built-in backbone, which comes untrained; `timm:NAME` or `hf:NAME`, which come
    pretrained; or `FILE.py:function`, a function without arguments that returns a module.
    """
    import torch

    name = backbone_name(name)
    if is_pretrained(name):
        return download(name, projected=False)
    if is_function_name(name):
        network = load_function(name)()
        if not isinstance(network, torch.nn.Module):
            raise InputError(f"{name} returned {type(network).__name__}. Return a torch module.")
        return network
    module, _, builder = BACKBONES[name].builder.partition(".")
    build = getattr(importlib.import_module(f".{module}", __name__), builder)
    network = build(*BACKBONES[name].arguments)
    network.hubless_channels_last = True
    return network
