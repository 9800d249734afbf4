"""The options about images, which commands of both stages share."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from ...common.errors import InputError
from ...common.options import AnyCase, Device, Options, option

# Self-supervised, so it keeps what ImageNet's labels ignore; Apache-2.0; 88 MB, and quick on a CPU.
DEFAULT_WEIGHTS = "hf:facebook/dinov2-small"
# Where text is needed. It reads many languages; Apache-2.0; 1.5 GB.
DEFAULT_TEXT_WEIGHTS = "hf:google/siglip2-base-patch16-224"
DEFAULT_TEMPLATE = "a photo of a {}."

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


def file_or_names(value: Any) -> Any:
    """What `--names` was given, as a `Path` if that is a file and not the names themselves."""
    if isinstance(value, str) and value.lower().endswith((".txt", ".csv", ".tsv", ".json")):
        value = Path(value)
    if isinstance(value, str) and "," not in value and os.path.isfile(value):
        value = Path(value)
    return value.expanduser() if isinstance(value, Path) else value


def _templates(value: Any) -> list[str] | None:
    """One template or several. A comma is part of a sentence, so it separates nothing."""
    templates = [value] if isinstance(value, str) else list(value or [])
    for template in templates:
        if "{}" not in str(template):
            raise InputError(
                f"The template '{template}' has no place for the class's name. Mark it with {{}}, "
                f"as in '{DEFAULT_TEMPLATE}'"
            )
    return templates or None


class TemplateOptions(Options):
    """How a class's name becomes a sentence."""

    template: Annotated[list[str] | None, BeforeValidator(_templates)] = option(
        None,
        f"A sentence with {{}} for the class's name. By default, '{DEFAULT_TEMPLATE}' The vectors "
        "of several are averaged.",
        takes="str, or a list of them",
        metavar="TEXT",
        repeated=True,
    )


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
    frame: AnyCase[Literal["whole", "crop"]] | None = option(
        None,
        "What the network sees of an image: the whole, or the centre crop of its makers. By "
        "default the whole, but `extract` crops for a benchmark or a network that you name.",
    )
    size: Size | None = option(None, "The images' side in pixels. By default, the model's own.")
    views: Views | None = option(
        None, "Average this many fixed views: the image, its mirror, and then crops."
    )
