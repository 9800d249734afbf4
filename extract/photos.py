"""The network that embeds photos for `fit` and `predict`, which may be one that a file records."""

import re
from pathlib import Path

import torch

from ..common.errors import InputError, reading
from ..common.usercode import is_function_name
from ..data.features.featureset import FeatureSet
from ..data.images.options import NetworkOptions
from ..data.images.photos import Photos
from ..data.images.places import located
from .backbones import is_pretrained
from .devices import pick_device
from .embedder import Embedder
from .loading import model_for, with_default_network, with_whole_frame
from .locations import is_on_disk
from .preprocessing import Preprocess
from .upgrade import rules_of


def embedder_for(
    options: NetworkOptions,
    photos: Photos | None = None,
    like: FeatureSet | None = None,
    needs_text: bool = False,
) -> Embedder:
    """The embedder that `options` name. What they leave open is as it was for the features `like`.

    Without those features, it is the default. `needs_text` refuses a model without a text tower.
    """
    photos = photos or Photos(None, [])
    device = pick_device(options.device)
    if like is None:
        options = with_whole_frame(with_default_network(options, needs_text))
        embedder = Embedder.of(options, model_for(options, photos), device)
    else:
        embedder = _embedder_like(like, options, photos, device)
    if needs_text:
        embedder.require_text()
    return embedder


def _embedder_like(
    like: FeatureSet, options: NetworkOptions, photos: Photos, device: torch.device
) -> Embedder:
    """Vectors of two networks can't be compared, so other weights than those of `like` fail."""
    options = _with_recorded_network(options, like)
    recorded = None if options.preprocess or options.frame == "crop" else _recorded_preprocess(like)
    model = model_for(options, photos, recorded, rules_of(like.provenance))
    embedder = Embedder.of(options, model, device)
    if like.provenance.get("weights") not in (None, embedder.provenance["weights"]):
        raise InputError(
            f"{like.name} was made with other weights than those of "
            f"{embedder.source or 'this module'}: {_origin(like)}, as it was then. Pass those as "
            "--weights, or embed the examples again."
        )
    return embedder


def _with_recorded_network(options: NetworkOptions, features: FeatureSet) -> NetworkOptions:
    """`options`, with the weights and the backbone that they leave open taken from `features`."""
    weights, backbone = options.weights, options.backbone
    recorded_backbone = _recorded(features, "backbone")
    recorded_weights = _recorded(features, "weights_from")
    is_module = not isinstance(weights, str | Path | None)
    if is_function_name(recorded_backbone) and not backbone and not is_module:
        raise InputError(
            f"{features.name} was made with the backbone {recorded_backbone}, and a feature file "
            f"never runs code by itself. If you trust that file, pass --backbone "
            f"{recorded_backbone}."
        )

    if weights is None and recorded_weights:
        is_on_hub = is_pretrained(recorded_weights) and not re.search(":[./]", recorded_weights)
        if not is_on_hub and not is_on_disk(recorded_weights):
            raise _weights_needed(features, f"{recorded_weights}, which is no longer there")
        weights = recorded_weights
    if weights is None:  # then the backbone has to bring its weights
        if not backbone and not is_pretrained(recorded_backbone):
            raise _weights_needed(features, _origin(features))
        backbone = backbone or recorded_backbone
    elif recorded_weights and not is_pretrained(weights) and is_on_disk(weights):
        # A bare state dict doesn't name its backbone.
        backbone = backbone or recorded_backbone
    return options.model_copy(update={"weights": weights, "backbone": backbone})


def _recorded(features: FeatureSet, key: str) -> str:
    """A name in the provenance. A path leads to where it was, or else from the current folder."""
    name = features.provenance.get(key, "")
    original = located(features.provenance, name) or ""
    return name if is_on_disk(name) and not is_on_disk(original) else original


def _recorded_preprocess(features: FeatureSet) -> Preprocess | None:
    if "preprocess" not in features.provenance:
        return None
    with reading(features.name, "a feature file"):
        return Preprocess.from_json(features.provenance["preprocess"])


def _origin(features: FeatureSet) -> str:
    record = features.provenance
    return str(record.get("weights_from") or record.get("backbone") or "a network of its own")


def _weights_needed(features: FeatureSet, origin: str) -> InputError:
    return InputError(
        f"Photos must be embedded with the weights that made {features.name}: {origin}. "
        "Pass --weights."
    )
