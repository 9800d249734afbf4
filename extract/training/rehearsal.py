"""Trying a network before the work, so that a misfit shows at once and not hours into a run."""

import numpy as np
import torch

from ...common.errors import InputError, concerning, listed, log
from ...data.images.dataset import Dataset
from ...data.images.options import NetworkOptions
from ...data.images.pixels import Pixels
from ..backbones import create_backbone
from ..backbones.pretrained import first_line
from ..devices import pick_device
from ..embedder import Embedder
from ..forward import embed_batches
from ..loading import model_for
from ..model import ImageModel
from ..settings import Training
from .regularizers import mixup_stages


def try_network(
    dataset: Dataset,
    *,
    backbone: str,
    weights: str | None,
    preprocess: str | None,
    size: int | None,
    device: str,
) -> None:
    """Build a network, untrained if there are no `weights`, and embed an image."""
    with concerning(backbone):
        options = NetworkOptions.checked(
            weights=weights or create_backbone(backbone),
            backbone=backbone,
            preprocess=preprocess or (None if weights else "auto"),
            size=size or None,
        )
        model = model_for(options, dataset)
        split = next(iter(dataset.splits.values()))
        image = model.preprocess.view.of(split.cache.open(split.rows[0]))
        pixels = Pixels(2, lambda positions: np.stack([image for _ in positions]))
        try:
            Embedder(model, pick_device(device)).pixels(pixels, "Trying the network")
        except (RuntimeError, TypeError) as error:
            raise InputError(
                f"It fails on images of {len(image)} px ({error}). Mend it, or choose another."
            ) from error


def feature_size(model: ImageModel, training: Training, val_side: int, device: torch.device) -> int:
    """The length of the features, after trying every size of image that a training will meet."""
    side, settings = model.preprocess.size, training.settings
    training_sides = {side, *settings.image_sizes(side)}
    every_side = training_sides | {val_side}
    sizes = {each: _feature_size_at(model, each, device) for each in sorted(every_side)}
    # The linear layer has a weight for each feature. So has ZN's ω, which validation uses too.
    must_agree = every_side if training.norm == "zn" else training_sides
    if len({sizes[each] for each in must_agree}) > 1:
        found = listed(f"{sizes[each]} at {each} px" for each in sorted(must_agree))
        mend = "sizes=[] and size_epochs=[]" if len(training_sides) > 1 else "val_preprocess=''"
        raise InputError(
            f"{model.backbone}'s feature size follows the image's: {found}. Set {mend}."
        )
    if getattr(settings, "mixup", 0) and not mixup_stages(model.network):
        log.warning(
            f"{model.backbone} has no stages named like layer1 or blocks.0, so mixup only mixes "
            "the images."
        )
    return sizes[side]


def _feature_size_at(model: ImageModel, side: int, device: torch.device) -> int:
    images = torch.zeros(2, 3, side, side)
    try:
        return embed_batches(model.network, [images], len(images), device).shape[1]
    except InputError:
        raise
    except (RuntimeError, AssertionError, ValueError) as error:
        raise InputError(
            f"{model.backbone} can't take images of {side} px ({first_line(error)}). Change the "
            "settings preprocess, val_preprocess or sizes, or the backbone."
        ) from error
