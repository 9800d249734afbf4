"""The options of `hubless extract` and of `embed`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator

from ..common.options import Count, as_list, option
from ..data.images.options import DatasetOptions, NetworkOptions, TemplateOptions, file_or_names
from ..data.splits import split_name


def _split_names(value: Any) -> list[str] | None:
    """The splits that are named, or None for all."""
    names = [] if value is None else as_list(value)
    return [split_name(str(name)) for name in names] or None


class ExtractOptions(DatasetOptions, NetworkOptions, TemplateOptions):
    """What `hubless extract` was asked."""

    out: Path | None = option(None, "The feature file to write.", metavar="FILE.h5")
    split: Annotated[list[str] | None, BeforeValidator(_split_names)] = option(
        None,
        "The splits of a data set to embed: train, val or test. By default, all that it has.",
        takes="str, or a list of them",
        comma_list=True,
    )
    names: Annotated[Any, BeforeValidator(file_or_names)] = option(
        None,
        "What the classes are called, for a model that reads text: lines of `label,name`, or one "
        "name for each class in sorted order. By default, their labels.",
        takes="path, list of str, or mapping from labels",
        metavar="FILE",
    )
    batch_size: Count | None = option(
        None, "How many images are embedded at a time. It doesn't affect the features."
    )


class EmbedOptions(ExtractOptions):
    """What `embed` was asked. It also takes images that no command line could name."""

    dataset: Any = option(
        "glyphs",
        "The images: a benchmark's name, a folder, or a list of photos. A torch module may also be "
        "given a tensor of images that are already standardized.",
        takes="str, path, list of paths or PIL images, or tensor of shape (n, 3, H, W)",
    )
    labels: Any = option(
        None, "The classes of a list of photos.", takes="array of n names or numbers"
    )
