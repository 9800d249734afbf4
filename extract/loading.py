"""From what the user said of a network to an `ImageModel`. No checkpoint ever runs code."""

from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import torch

from ..common.errors import InputError, listed, log
from ..common.usercode import is_function_name
from ..data.images.options import DEFAULT_TEXT_WEIGHTS, DEFAULT_WEIGHTS, NetworkOptions
from ..data.unpickle import load_torch
from .backbones import BACKBONES, backbone_name, create_backbone, is_pretrained, pretrained
from .backbones.resizing import require_size
from .checkpoints import restore_model
from .locations import locate
from .model import ImageModel
from .preprocessing import PREPROCESSING, ImageCollection, Preprocess, preprocess_for
from .published import published_layout, published_model
from .statedicts import fill, find_state
from .tensor_files import Metadata, is_safetensors, load_tensors
from .upgrade import CURRENT_RULES, EmbeddingRules

Options = TypeVar("Options", bound=NetworkOptions)


def with_default_network(options: Options, needs_text: bool = False) -> Options:
    """`options`, with the default weights if they name no network."""
    if options.weights is not None or options.backbone:
        return options
    weights = DEFAULT_TEXT_WEIGHTS if needs_text else DEFAULT_WEIGHTS
    log.info(f"Using the network {weights}. --weights takes another.")
    return options.model_copy(update={"weights": weights})


def with_whole_frame(options: Options) -> Options:
    """`options`, showing all of a photo unless they say otherwise. Its subject may be anywhere."""
    if options.frame or options.preprocess:
        return options
    return options.model_copy(update={"frame": "whole"})


def model_for(
    options: NetworkOptions,
    images: ImageCollection,
    recorded: Preprocess | None = None,
    rules: EmbeddingRules = CURRENT_RULES,
) -> ImageModel:
    """The model that `options` name. `recorded` and `rules` are those that it was used with."""
    weights, backbone = options.weights, options.backbone
    if weights is None and is_pretrained(backbone):
        weights = backbone
    if weights is None and backbone_name(str(backbone)) in BACKBONES:
        raise InputError(f"{backbone} comes untrained. Pass --weights: a run's folder or a file.")
    preprocess = options.preprocess or recorded
    with torch.random.fork_rng([]):  # building a network draws from the caller's generator
        if isinstance(weights, str | Path):
            model = load_model(
                weights,
                images,
                backbone=backbone,
                preprocess=preprocess,
                size=options.size,
                projected=rules.keeps_projection,
            )
        else:
            model = _users_model(options, images, preprocess)
    if options.views:
        model = replace(model, preprocess=replace(model.preprocess, views=options.views))
    if options.frame == "whole":
        model = replace(model, preprocess=model.preprocess.whole())
    return replace(model, rules=rules)


def _users_model(
    options: NetworkOptions, images: ImageCollection, preprocess: str | Preprocess | None
) -> ImageModel:
    """The model of a torch module, or of a function that returns one. Neither has a file."""
    network = options.weights
    if network is None:
        network = create_backbone(str(options.backbone))
    name = options.backbone or type(network).__name__
    chosen = _resolved(preprocess or "auto", images)
    if options.size:
        chosen = chosen.at(options.size)
        if options.weights is None:  # the caller's own module must be left as it is
            require_size(name, network, options.size)
    if not preprocess:
        framed = chosen.whole() if options.frame == "whole" else chosen
        log.warning(f"No preprocessing was named for this network. Assuming: {framed}.")
    return ImageModel(network, name, chosen)


def _resolved(preprocess: str | Preprocess, images: ImageCollection) -> Preprocess:
    return preprocess_for(preprocess, images) if isinstance(preprocess, str) else preprocess


def load_model(
    weights: str | Path,
    images: ImageCollection,
    *,
    backbone: str | None = None,
    preprocess: str | Preprocess | None = None,
    size: int | None = None,
    projected: bool = False,
) -> ImageModel:
    """The model in a run's folder, in a checkpoint or on a hub.

    The keywords override what the weights say or imply. A preprocessing that is named and isn't
    the weights' own draws a warning. A `Preprocess` was recorded with them, so it draws none.
    `projected` keeps the last layer of a lone CLIP image tower, which fine-tuning leaves out.
    """
    backbone = backbone_name(backbone) if backbone else None
    asked = None if preprocess is None else _resolved(preprocess, images)
    if is_pretrained(str(weights)):
        model = _hub_model(str(weights), backbone, asked, projected)
    else:
        model = _stored_model(str(weights), images, backbone, asked)
    if isinstance(preprocess, str) and asked != model.preprocess:
        log.warning(f"{weights} expects: {model.preprocess}. As asked, it gets: {asked}.")
    chosen = asked or model.preprocess
    if size:
        chosen = chosen.at(size)
    if is_pretrained(model.backbone) or chosen.size != model.preprocess.size:
        require_size(model.backbone, model.network, chosen.size)
    return replace(model, preprocess=chosen)


def _hub_model(
    name: str, backbone: str | None, asked: Preprocess | None, projected: bool
) -> ImageModel:
    if backbone and backbone != name:
        raise InputError(f"{name} is a whole network, not a {backbone}. Leave out --backbone.")
    network = pretrained.download(name, projected)
    try:
        preprocess = pretrained.preprocessing(name, network)
    except InputError:  # we can't repeat its own, which matters only if no other was named
        if asked is None:
            raise
        preprocess = asked
    return ImageModel(network, name, preprocess, is_from_hub=True)


def _stored_model(
    weights: str, images: ImageCollection, backbone: str | None, asked: Preprocess | None
) -> ImageModel:
    path, part = locate(weights)
    content, metadata = _read_checkpoint(path)
    if metadata:
        if part:
            raise InputError(f"{path} holds one network. Leave out :{part}.")
        return restore_model(path, content, metadata, backbone)

    state = find_state(path, content, part)
    if backbone and is_pretrained(backbone):  # a hub's network, fine-tuned elsewhere
        network = pretrained.rebuild(backbone, None)
        fill(network, state, backbone=backbone, path=path, part=part)
        if asked is None:
            asked = pretrained.preprocessing(backbone, network)
            log.info(f"Assuming that {path.name} takes the images of {backbone}: {asked}.")
        return ImageModel(network, backbone, asked)
    if layout := published_layout(content, state):
        return published_model(
            layout, state, path=path, part=part, dataset=images.name, backbone=backbone
        )
    if backbone is None or asked is None:
        raise InputError(
            f"{path} is a bare state dict, which doesn't say how to use it. Pass --backbone and "
            f"--preprocess (one of {listed(PREPROCESSING, 20)})."
        )
    network = create_backbone(backbone)
    fill(network, state, backbone=backbone, path=path, part=part)
    return ImageModel(network, backbone, asked)


def implied_backbone(weights: str) -> str:
    """The backbone that these weights say they are for. A user's own has to be named again."""
    if is_pretrained(weights):
        return weights
    path, part = locate(weights)
    content, metadata = _read_checkpoint(path)
    if metadata:
        name = metadata.get("backbone")
    else:
        layout = published_layout(content, find_state(path, content, part))
        name = layout.backbone if layout else None
    if not name or is_function_name(name):
        raise InputError(f"{path} needs its backbone named. Pass --backbone.")
    return name


def _read_checkpoint(path: Path) -> tuple[Any, Metadata]:
    """A file's content, and our metadata if it is one of ours."""
    return load_tensors(path) if is_safetensors(path) else (load_torch(path), {})
