"""Stage one: networks, their training, and the embedding of images."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..common.errors import InputError, listed
from .backbones import create_backbone

if TYPE_CHECKING:
    import numpy as np
    import torch
    from numpy.typing import ArrayLike
    from PIL.Image import Image

    from ..data.features.featureset import FeatureSet

__all__ = ["create_backbone", "embed"]


def embed(
    weights: "torch.nn.Module | str | Path",
    dataset: "str | Path | Image | Iterable[str | Path | Image] | torch.Tensor" = "glyphs",
    *,
    data: str | Path | None = None,
    backbone: str | None = None,
    preprocess: str | None = None,
    size: int | None = None,
    views: int | None = None,
    labels: "ArrayLike | None" = None,
    split: str | Sequence[str] = (),
    skip_unreadable: bool = False,
    device: str = "auto",
    batch_size: int | None = None,
    out: str | Path | None = None,
) -> "FeatureSet | np.ndarray":
    """Embed images, as `hubless extract` does. A module is left as it was given.

    `weights` is a torch module, a run's folder, a checkpoint, `hf:NAME` or `timm:NAME`. For a data
    set's name or a folder, the result is a feature set like that of `load_features`. So it is for
    a list of paths or PIL images, which become its test split, in order and with any `labels`.
    A module may also be given a tensor of standardized images, (n, 3, H, W), and then the result
    is an (n, D) array.
    """
    from ..common.storage import check_output
    from ..data.features import hdf5
    from ..data.images.dataset import DataSpec
    from ..data.images.photos import are_photos, find_photos
    from . import embedding
    from .photos import PhotoEmbedder

    def refuse(what: str, **given: object) -> None:
        if idle := [name for name, value in given.items() if value not in (None, (), [])]:
            raise InputError(f"`{listed(idle)}` has no effect on {what}. Leave it out.")

    images = list(dataset) if isinstance(dataset, Iterator) else dataset
    target, labelled = Path(out) if out else None, None if labels is None else True
    if isinstance(images, str | Path) and not (Path(images).is_file() and are_photos(images)):
        refuse("a data set or folder", labels=labelled)
        return embedding.extract(
            weights,
            DataSpec(str(images), str(data) if data else None, skip_unreadable=skip_unreadable),
            backbone=backbone,
            preprocess=preprocess,
            size=size,
            views=views,
            splits=[split] if isinstance(split, str) else split,
            device=device,
            batch_size=batch_size,
            out=target,
            remember=True,
        )
    if not are_photos(images):
        if isinstance(weights, str | Path) or preprocess or out:
            raise InputError(
                "A tensor of images takes a torch module, and no `preprocess` or `out`. Other "
                "weights take a folder, or a list of paths or PIL images."
            )
        refuse("a tensor of images", size=size, labels=labelled)
        return embedding.embed_tensor(weights, images, device, batch_size, views)
    refuse("a list of photos", data=data, split=split)
    photos = find_photos(images, in_classes=False)
    files = [Path(entry.image) for entry in photos.entries if isinstance(entry.image, str)]
    check_output(target, "extracted", [*files, *embedding.weights_path(weights, backbone)])
    features = PhotoEmbedder(
        photos,
        weights=weights,
        backbone=backbone,
        preprocess=preprocess,
        size=size,
        views=views,
        device=device,
        batch_size=batch_size,
    )(photos, labels, skip_unreadable)
    if target:
        hdf5.write(target, features)
    return features
