"""Stage one: networks, their training, and the embedding of images."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..data.errors import InputError
from .backbones import create_backbone

if TYPE_CHECKING:
    import torch

__all__ = ["create_backbone", "embed"]


def embed(
    weights: "torch.nn.Module | str | Path",
    dataset: Any = "glyphs",
    *,
    data: str | Path | None = None,
    backbone: str | None = None,
    preprocess: str | None = None,
    split: str | Sequence[str] = (),
    skip_unreadable: bool = False,
    device: str = "auto",
    batch_size: int | None = None,
    out: str | Path | None = None,
) -> Any:
    """Embed images, as `hubless extract` does. A module is left as it was given.

    `weights` is a torch module, a run's folder, a checkpoint or `timm:NAME`. For a data set's
    name or a folder, the result is a feature set like that of `load_features`. A module may also
    be given a tensor of standardized images, (n, 3, H, W), and then the result is an (n, D) array.
    """
    from ..data.images.dataset import DataSpec
    from . import embedding

    if not isinstance(dataset, str | Path):
        if isinstance(weights, str | Path) or preprocess or out:
            raise InputError("Images in memory take a torch module, and no `preprocess` or `out`.")
        return embedding.embed_tensor(weights, dataset, device, batch_size)
    return embedding.extract(
        weights,
        DataSpec(str(dataset), str(data) if data else None, skip_unreadable=skip_unreadable),
        backbone=backbone,
        preprocess=preprocess,
        splits=[split] if isinstance(split, str) else split,
        device=device,
        batch_size=batch_size,
        out=Path(out) if out else None,
    )
