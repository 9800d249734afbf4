"""`predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ...data.errors import InputError
from . import options as o


def predict(
    support: Annotated[
        str, Option(metavar="FOLDER|FEATURES", help="Labelled examples: a folder for each class.")
    ],
    query: Annotated[str, Option(metavar="FOLDER|FEATURES", help="What to label.")],
    out: Annotated[Path, Option(metavar="FILE.csv")],
    weights: o.Weights = None,
    backbone: o.Backbone = None,
    preprocess: o.Preprocess = None,
    norm: Annotated[
        str | None, Option(metavar="NAME", help="By default trained, cl2n or zn, as available.")
    ] = None,
    classifier: Annotated[str, Option(metavar="NAME")] = "centroid",
    base: o.Base = None,
    shrinkage: o.Shrinkage = 5.0,
    device: o.Device = "auto",
    skip_unreadable: o.SkipUnreadable = False,
) -> None:
    """Label new images or features from a few examples of each class."""
    from ...analyze import predict
    from ...data.images.forms.folders import images_below

    inputs: list[Any] = [support, query]
    folders = {
        i: path for i, path in enumerate(inputs) if Path(path).is_dir() and images_below(Path(path))
    }
    if folders and not (weights or backbone):
        raise InputError("Images need a model to embed them. Pass --weights.")
    if folders:
        from ...data.images.photos import find_photos
        from ...extract.photos import PhotoEmbedder

        found = {i: find_photos(path, i == 0) for i, path in folders.items()}
        options: dict[str, Any] = {"backbone": backbone, "preprocess": preprocess}
        embed = PhotoEmbedder(found[min(found)], weights=weights, device=device, **options)
        embedded = {i: embed(photos, None, skip_unreadable) for i, photos in found.items()}
        inputs = [embedded.get(i, path) for i, path in enumerate(inputs)]
    table = predict(
        *inputs, norm=norm, classifier=classifier, base=base, shrinkage=shrinkage, out=out
    )
    print(f"Labelled {len(table):,} queries: {out}")
