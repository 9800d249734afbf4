"""The options about images, which commands of both stages share."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from ...common.options import Device, Options, option

Size = Annotated[int, Field(ge=16, le=2048)]  # an image's side, in pixels
Views = Annotated[int, Field(ge=1, le=100)]


class DecodingOptions(Options):
    """How images are read."""

    skip_unreadable: bool = option(False, "Leave out images that can't be decoded.")


class DatasetOptions(DecodingOptions):
    """Which data set to use. `DataSpec.of` turns them into what `open_dataset` takes."""

    dataset: str = option(
        "glyphs", "A benchmark's name, or a folder of images.", metavar="NAME|FOLDER"
    )
    data: Path | None = option(None, "Where the benchmark lies.")
    download: bool = option(False, "Fetch fc100, cifar-fs or omniglot if it isn't there.")


class DeviceOptions(Options):
    """Where a network runs."""

    device: Device = option("auto", "Where the network runs. auto takes a GPU if there is one.")


class NetworkOptions(DeviceOptions, DecodingOptions):
    """How images are turned into vectors."""

    weights: Any = option(
        None,
        "The model that embeds the images: a run's folder, a checkpoint, hf:NAME or timm:NAME.",
        takes="str, path or torch module",
        metavar="RUN_DIR|FILE|hf:NAME|timm:NAME",
    )
    backbone: str | None = option(
        None,
        "The architecture, for weights that don't say: one of `hubless list backbones`, or "
        "FILE.py:function.",
    )
    preprocess: str | None = option(
        None,
        "How images are prepared, for weights that don't say: one of `hubless list preprocessing`.",
    )
    size: Size | None = option(None, "The images' side in pixels. By default, the model's own.")
    views: Views | None = option(
        None, "Average this many fixed views: the image, its mirror, and then crops."
    )
