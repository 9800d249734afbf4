"""`timm:NAME`, where NAME is anything that `timm.create_model` takes."""

import math
import re
from typing import Any

import timm
from huggingface_hub import try_to_load_from_cache
from torch import nn

from ...common.errors import InputError, unknown
from ..preprocessing import Preprocess
from .pretrained import Blueprint, announce_download

_CLIP_FAMILY = re.compile("clip|vitamin|pe_core")
_IMAGENET_CLASSES = (1000, 11821, 21841, 21843)


def _create(name: str, pretrained: bool, **arguments: Any) -> nn.Module:
    if ":" not in name and not timm.is_model(name):
        raise unknown("timm model", name, timm.list_models())
    arguments.setdefault("num_classes", 0)  # so that it ends at the features
    network: Any = timm.create_model(name, pretrained=pretrained, **arguments)
    if ":" in name:  # a repository or a folder, whose name doesn't tell the architecture
        network.hubless_blueprint = {
            "architecture": network.pretrained_cfg["architecture"],
            "arguments": getattr(network, "pretrained_model_args", None) or {},
        }
    return network


def download(name: str, projected: bool) -> nn.Module:
    repository = _repository(name)
    files = ("model.safetensors", "pytorch_model.bin")
    if repository and not any(try_to_load_from_cache(repository, file) for file in files):
        announce_download(f"timm:{name}", repository)
    network = _create(name, pretrained=True)
    if projected and (size := _projection_size(network)):
        return _create(name, pretrained=True, num_classes=size)
    return network


def _projection_size(network: Any) -> int | None:
    """The size of CLIP's projection, which timm keeps in the classifier's place, if it has one."""
    config = network.pretrained_cfg
    name = f"{config.get('architecture')}.{config.get('tag')}"
    if not _CLIP_FAMILY.search(name) or name not in timm.list_pretrained():
        return None
    size = timm.get_pretrained_cfg_value(name, "num_classes")
    was_fine_tuned = size in _IMAGENET_CLASSES or size != config.get("num_classes")
    return None if was_fine_tuned else size


def _repository(name: str) -> str | None:
    """Where on Hugging Face's hub the weights lie, if they do."""
    source, _, place = name.rpartition(":")
    if source in ("hf-hub", "hf_hub"):
        return place.partition("@")[0]
    is_registered = not source and timm.is_model(name)
    config = timm.get_pretrained_cfg(name) if is_registered else None
    return config.hf_hub_id if config else None


def rebuild(name: str, blueprint: Blueprint | None) -> nn.Module:
    if not blueprint:
        return _create(name, pretrained=False)
    network: Any = _create(
        blueprint["architecture"], pretrained=False, **blueprint["arguments"] | {"num_classes": 0}
    )
    network.hubless_blueprint = blueprint
    return network


def preprocessing(name: str, network: nn.Module) -> Preprocess:
    config = timm.data.resolve_model_data_config(network)
    _, size, width = config["input_size"]
    if size != width or config["crop_mode"] == "border":
        raise InputError(f"timm:{name} needs non-square or padded input. Choose another model.")
    return Preprocess(
        size=size,
        resize=math.floor(size / config["crop_pct"]),
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
        interpolation=config["interpolation"],
        squash=config["crop_mode"] == "squash",
    )
