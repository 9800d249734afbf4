"""Trying a backbone on every size of image that it will meet, before any training."""

import torch

from ...common.errors import InputError, listed, log
from ..checkpoints import Model
from ..forward import embed_batches
from ..settings import Training
from .regularizers import mixup_stages


def feature_size(model: Model, training: Training, val_side: int, device: torch.device) -> int:
    side, settings = model.preprocess.size, training.settings
    trained_on = {side, *settings.image_sizes(side)}
    sizes = {n: _size_at(model, n, device) for n in sorted({*trained_on, val_side})}
    # ZN's ω, like the linear layer, has a weight for each feature.
    fixed = {*trained_on, val_side} if training.norm == "zn" else trained_on
    if len({sizes[n] for n in fixed}) > 1:
        found = listed(f"{sizes[n]} at {n} px" for n in sorted(fixed))
        mend = "sizes=[] and size_epochs=[]" if len(trained_on) > 1 else "val_preprocess=''"
        raise InputError(
            f"{model.backbone}'s feature size follows the image's: {found}. Set {mend}."
        )
    if getattr(settings, "mixup", 0) and not mixup_stages(model.network):
        log.warning(
            f"{model.backbone} has no stages named like layer1 or blocks.0, so mixup only mixes "
            "the images."
        )
    return sizes[side]


def _size_at(model: Model, side: int, device: torch.device) -> int:
    try:
        return embed_batches(model.network, [torch.zeros(2, 3, side, side)], 2, device).shape[1]
    except InputError:
        raise
    except (RuntimeError, AssertionError, ValueError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(
            f"{model.backbone} can't take images of {side} px ({cause}). Change the settings "
            "preprocess, val_preprocess or sizes, or the backbone."
        ) from error
