"""`extract`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from . import options as o

Size = Annotated[
    int | None, Option(metavar="N", help="The images' side in pixels. By default, the model's own.")
]
Views = Annotated[
    int | None,
    Option(metavar="N", help="Average N fixed views: the image, its mirror, then crops."),
]


def command(
    out: Annotated[Path, Option(metavar="FILE.h5", help="The feature file to write.")],
    dataset: o.Dataset = "glyphs",
    data: o.Data = None,
    weights: o.Weights = None,
    backbone: o.Backbone = None,
    preprocess: o.Preprocess = None,
    size: Size = None,
    views: Views = None,
    split: Annotated[list[str] | None, Option(metavar="NAME", help="By default, all.")] = None,
    device: o.Device = "auto",
    batch_size: Annotated[int | None, Option(min=1, help="It doesn't affect the features.")] = None,
    download: o.Download = False,
    skip_unreadable: o.SkipUnreadable = False,
) -> None:
    """Embed a data set's images, and write them as a feature file."""
    from ...analyze.arguments import as_list
    from ...data.images.dataset import DataSpec
    from ...extract.embedding import extract
    from .info import describe_splits

    features = extract(
        weights,
        DataSpec(dataset, data, download, skip_unreadable),
        backbone=backbone,
        preprocess=preprocess,
        size=size,
        views=views,
        splits=as_list(o.joined(split) or []),
        device=device,
        batch_size=batch_size,
        out=out,
        remember=True,
    )
    describe_splits(f"Wrote {out}", features)
