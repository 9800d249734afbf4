"""Pretrained models from timm, with their own preprocessing."""

import math

from torch import nn

from ...data.errors import InputError, log, unknown
from ..preprocessing import Preprocess


def timm_model(name: str) -> nn.Module:
    try:
        import timm
    except ImportError as error:
        raise InputError("timm:NAME needs timm. Install it with `pip install timm`.") from error
    if ":" not in name and not timm.is_model(name):
        raise unknown("timm model", name, timm.list_models())
    try:
        return timm.create_model(name, pretrained=True, num_classes=0)
    except (OSError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"Can't load timm:{name} ({cause}). Check the name and network."
        ) from error


def timm_preprocess(name: str, model: nn.Module) -> Preprocess:
    import timm

    log.warning(
        f"{name} was pretrained on data that may include the test classes, so its accuracy can't "
        "be compared with few-shot results."
    )
    config = timm.data.resolve_model_data_config(model)
    _, size, width = config["input_size"]
    if size != width or config["crop_mode"] == "border":
        raise InputError(f"{name} needs non-square or padded input. Choose another timm model.")
    return Preprocess(
        size,
        math.floor(size / config["crop_pct"]),
        tuple(config["mean"]),
        tuple(config["std"]),
        interpolation=config["interpolation"],
        squash=config["crop_mode"] == "squash",
    )
