"""`hf:NAME`: a vision model on Hugging Face's hub, or in a folder. None of its code is run."""

import inspect
import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from PIL import Image
from torch import Tensor, nn

from ...common.errors import InputError, listed
from ...data.images.options import DEFAULT_TEXT_WEIGHTS
from ..forward import standardize
from ..preprocessing import Constants, Preprocess
from .pretrained import Blueprint, announce_download
from .text_tower import TextTower

_MISMATCH = 0.025  # mean difference of pixels in 0 to 1


class Encoder(nn.Module):
    """One vector for an image: CLIP's projection, a pooled output, or else the class token."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.hubless_blueprint = _architecture(
            json.loads(model.config.to_json_string(use_diff=False))
        )
        vision = getattr(model.config, "vision_config", model.config)
        self.patch_size = getattr(vision, "patch_size", None)
        if _is_two_tower_classifier(model.config):
            model.classifier = nn.Identity()  # its input is the vector that was fine-tuned
        self.method = "get_image_features" if hasattr(model, "get_image_features") else "forward"
        self.keywords = {}
        if "interpolate_pos_encoding" in inspect.signature(getattr(model, self.method)).parameters:
            self.keywords["interpolate_pos_encoding"] = True  # so that it takes other sizes
        self.has_class_token = any(name.endswith("cls_token") for name in model.state_dict())
        if hasattr(getattr(model, "pooler", None), "dense"):
            model.pooler = None  # ViT's checkpoints leave this layer out, so it would be random
        if hasattr(model, "text_model"):
            del model.text_model
        if hasattr(model.config, "mask_ratio"):
            model.config.mask_ratio = 0.0  # MAE would hide random patches

    def forward(self, images: Tensor) -> Tensor:  # (B, 3, H, W) → (B, D)
        output = getattr(self.model, self.method)(pixel_values=images, **self.keywords)
        if isinstance(output, Tensor):
            return output
        for name in ("image_embeds", "logits", "pooler_output"):
            if (vectors := getattr(output, name, None)) is not None:
                return vectors.flatten(1)
        states = output.last_hidden_state  # (B, tokens, D) or (B, D, H, W)
        if states.ndim == 4:
            return states.mean((2, 3))
        return states[:, 0] if self.has_class_token else states.mean(1)


def _saved_class(config: Any) -> str:
    return config.architectures[0] if config.architectures else ""


def _is_two_tower_classifier(config: Any) -> bool:
    """Whether this is CLIP or its like, fine-tuned to classify and saved without its text tower."""
    return hasattr(config, "text_config") and _saved_class(config).endswith("ImageClassification")


def _model_class(config: Any, projected: bool = False) -> Any:
    if _is_two_tower_classifier(config):
        return transformers.AutoModelForImageClassification
    if projected and _saved_class(config).endswith("VisionModelWithProjection"):
        return getattr(transformers, _saved_class(config))
    return transformers.AutoModel


def _architecture(config: dict[str, Any]) -> Blueprint:
    """A config without its class names, or any setting through which it could name code to run."""
    unwanted = ("id2label", "label2id", "auto_map", "implementation", "implementation_internal")
    return {
        key: _architecture(value) if isinstance(value, dict) else value
        for key, value in config.items()
        if not key.startswith("_") and not key.endswith(unwanted)
    }


@contextmanager
def _quiet() -> Iterator[None]:
    """Silence transformers, which would report the heads that we leave out, and draw bars."""
    logging = transformers.utils.logging
    level = logging.get_verbosity()
    bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def _fetch(kind: Any, name: str, **options: Any) -> Any:
    """Load a `kind` of thing from disk if it is there, so that it works offline and stays fixed."""
    name = str(Path(name).expanduser()) if name.startswith("~") else name
    with _quiet():
        try:
            return kind.from_pretrained(
                name, local_files_only=True, trust_remote_code=False, **options
            )
        except OSError:
            if Path(name).is_dir():
                raise
        if "config" in options:  # only the weights are loaded with one
            announce_download(f"hf:{name}", name)
        return kind.from_pretrained(name, trust_remote_code=False, **options)


def _config(name: str) -> Any:
    config = _fetch(transformers.AutoConfig, name)
    if config.model_type == "timm_wrapper":
        raise InputError(f"hf:{name} is a timm model. Name it timm:hf-hub:{name}.")
    if config.model_type in ("siglip2", "siglip2_vision_model"):
        raise InputError(
            f"hf:{name} is a NaFlex model, which takes each image in its own shape, and hubless "
            f"gives networks squares. Choose one of a fixed size, such as {DEFAULT_TEXT_WEIGHTS}."
        )
    if any(hasattr(config, key) for key in ("image_token_id", "image_token_index")):
        raise InputError(
            f"hf:{name} is a language model that reads images ({config.model_type}), and gives no "
            f"one vector for an image. Choose an image encoder, such as {DEFAULT_TEXT_WEIGHTS}."
        )
    vision = getattr(config, "vision_config", config)
    takes_images = any(hasattr(vision, key) for key in ("num_channels", "image_size", "patch_size"))
    if config.is_encoder_decoder or not takes_images:
        raise InputError(
            f"hf:{name} is a {config.model_type} model, which doesn't turn an image into one "
            "vector. Choose an image encoder, such as hf:facebook/dinov2-small."
        )
    return config


def download(name: str, projected: bool) -> nn.Module:
    config = _config(name)
    kind = _model_class(config, projected)
    model, report = _fetch(kind, name, config=config, output_loading_info=True)
    unused = ("pooler.", "mask_token", "num_batches_tracked")
    missing = [key for key in report["missing_keys"] if not any(part in key for part in unused)]
    if missing:
        raise InputError(
            f"hf:{name} has no weights for {listed(sorted(missing), 4)}, which would be random. "
            "Choose another model."
        )
    return Encoder(model.float())


def text_tower(name: str) -> TextTower | None:
    config = _config(name)
    kind = transformers.MODEL_MAPPING.get(type(config), None)
    folder = Path(name).expanduser()
    # Without its files, transformers would make up a tokenizer that knows no word.
    lacks_tokenizer = folder.is_dir() and not any(folder.glob("tokenizer*.json"))
    if (
        not hasattr(kind, "get_text_features")
        or lacks_tokenizer
        or _is_two_tower_classifier(config)
    ):
        return None
    tokenizer = _fetch(transformers.AutoTokenizer, name)
    return TextTower(_fetch(transformers.AutoModel, name, config=config), tokenizer)


def rebuild(name: str, blueprint: Blueprint | None) -> nn.Module:
    with _quiet():
        config = (
            transformers.AutoConfig.for_model(**_architecture(blueprint))
            if blueprint
            else _config(name)
        )
        return Encoder(_model_class(config).from_config(config, trust_remote_code=False).float())


def preprocessing(name: str, network: nn.Module) -> Preprocess:
    """The steps that repeat what the model's processor does to a test picture.

    Each family reads the same settings in its own way, so their meaning is found by trial.
    """
    processor = _fetch(transformers.AutoImageProcessor, name)
    coarse = np.random.default_rng(0).integers(0, 256, (8, 12, 3), dtype=np.uint8)
    picture = Image.fromarray(coarse).resize((600, 400), Image.Resampling.BILINEAR)
    theirs = processor(picture, return_tensors="pt")["pixel_values"]

    def mismatch(ours: Preprocess) -> float:
        inputs = standardize(torch.tensor(ours.view.of(picture))[None], ours)
        return float((inputs - theirs).abs().mean() * np.mean(ours.std))

    size = theirs.shape[-1]
    if theirs.shape[1:] == (3, size, size):
        best = min(_readings(processor, size), key=mismatch)
        if mismatch(best) < _MISMATCH:
            return best
    raise InputError(
        f"hf:{name} prepares images in a way that isn't a resize and a square crop. Choose another "
        "model, or name a --preprocess to use in its place."
    )


def _constants(processor: Any) -> Constants:
    """The stated constants, unless black and white show others. EfficientNet divides twice."""
    settings = processor.to_dict()
    normalizes = settings.get("do_normalize")
    mean = _channels(settings["image_mean"] if normalizes else 0.0)
    std = _channels(settings["image_std"] if normalizes else 1.0)
    plain = [Image.new("RGB", (64, 64), colour) for colour in ("black", "white")]
    inputs = processor(plain, return_tensors="pt")["pixel_values"]
    black, white = inputs.double().flatten(2).median(2).values.numpy()
    measured_std = 1 / (white - black)
    measured_mean = -black * measured_std
    if np.allclose([measured_mean, measured_std], [mean, std], atol=1e-3):
        return Constants(mean, std)
    return Constants(_channels(measured_mean.round(5)), _channels(measured_std.round(5)))


def _readings(processor: Any, size: int) -> Iterator[Preprocess]:
    """Each preprocessing that some family would mean by a processor's settings."""
    settings = processor.to_dict()
    mean, std = _constants(processor)
    stated = settings.get("size") or {}
    resizes = [
        stated.get("shortest_edge") or stated.get("height") or size,
        size,
        int(size / (settings.get("crop_pct") or 0.875)),
    ]
    for resize, squash in itertools.product(resizes, (False, True)):
        yield Preprocess(
            size=size,
            resize=max(size, resize),
            mean=mean,
            std=std,
            bgr=bool(settings.get("do_flip_channel_order")),
            interpolation=Image.Resampling(settings.get("resample", 2)).name.lower(),
            squash=squash,
            rounds_down=not squash or resize > size,  # wherever there is a crop
        )


def _channels(value: Any) -> tuple[float, ...]:
    """Three numbers, from one or from three."""
    return tuple(np.broadcast_to(value, 3).tolist())
