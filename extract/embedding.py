"""`embed`: from a data set, a list of photos or a tensor to features."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..common.errors import InputError, listed, log
from ..common.options import takes
from ..common.outputs import check_output
from ..data.features import hdf5
from ..data.features.class_text import ClassText
from ..data.features.featureset import FeatureSet
from ..data.images.class_names import is_code, names_of
from ..data.images.dataset import Dataset, DataSpec, open_dataset
from ..data.images.photos import are_photos, find_photos
from .backbones import is_pretrained
from .devices import pick_device
from .embedder import Embedder, classes_seen
from .forward import batch_size_for, embed_batches
from .loading import model_for, with_default_network, with_whole_frame
from .locations import model_files
from .model import ImageModel
from .options import EmbedOptions, ExtractOptions
from .views import ViewAverage


@takes(EmbedOptions, positional=["weights", "dataset"])
def embed(options: EmbedOptions) -> Any:
    """Embed images, as `hubless extract` does. A torch module is left as it was given.

    Returns
    -------
    feature set or array
        A data set or a folder gives a feature set like that of `load_features`. So does a list of
        photos, which become its test split, in order. A tensor gives an (n, D) array.

    Examples
    --------
    >>> features = embed("hf:facebook/dinov2-small", "birds", out="birds.h5")
    >>> features["test"].features.shape[1]
    384
    """
    images = list(options.dataset) if isinstance(options.dataset, Iterator) else options.dataset
    is_benchmark = isinstance(images, str) and DataSpec(images).benchmark is not None
    if options.weights is None and not options.backbone and not is_benchmark:
        options = with_whole_frame(options)  # with no network named, it embeds as `fit` does
    options = with_default_network(options, needs_text=_asks_for_text(options))
    if _names_a_dataset(images):
        features = _embed_dataset(options)
    elif are_photos(images):
        features = _embed_photos(options, images)
    else:
        return _embed_tensor(options, images)
    if options.out:
        hdf5.write(options.out, features, "extracted")
    return features


def extract_in_run(
    options: ExtractOptions, *, split_seed: int | None, grid: dict[str, list[Any]] | None
) -> None:
    """Embed a data set into `options.out`, as a step of a recipe's run.

    The run has already reported on the data set. Its folder may move and is its own cache, so the
    weights' path isn't recorded and no vector is cached. `grid` holds the settings among which
    validation chose these weights.
    """
    assert options.out is not None
    device = pick_device(options.device)
    dataset, model = _dataset_and_model(options, split_seed, quiet=True)
    embedder = Embedder(model, device, options.batch_size, is_resumable=True)
    features = _dataset_features(embedder, dataset, options)
    if grid:
        features.provenance["grid"] = grid
        if at_edge := _at_edge(grid, model.training["settings"]):
            features.provenance["at_edge"] = at_edge
    hdf5.write(options.out, features)


def _at_edge(grid: dict[str, list[Any]], chosen: dict[str, Any]) -> list[str]:
    """The settings whose best value may lie beyond those that were tried. None lies below 0."""
    return [
        f"{name}={chosen[name]:g}"
        for name, values in grid.items()
        if len(values) > 2
        and all(isinstance(value, int | float) for value in values)
        and chosen.get(name) in {min(values), max(values)} - {0}
    ]


def _names_a_dataset(images: object) -> bool:
    if not isinstance(images, str | Path):
        return False
    is_one_photo = Path(images).expanduser().is_file() and are_photos(images)
    return not is_one_photo


def _refuse_idle(options: EmbedOptions, names: list[str], images: str) -> None:
    """Refuse the options among `names` that were given, as they do nothing for these images."""
    values = {name: getattr(options, name) for name in names}
    if idle := [name for name, value in values.items() if value is not None and value is not False]:
        raise InputError(f"`{listed(idle)}` has no effect on {images}. Leave it out.")


def _input_files(options: EmbedOptions) -> list[Path]:
    files = model_files(options.weights, options.backbone)
    return [*files, options.names] if isinstance(options.names, Path) else files


def _embed_dataset(options: EmbedOptions) -> FeatureSet:
    _refuse_idle(options, ["labels"], "a data set or folder")
    device = pick_device(options.device)
    check_output(options.out, "extracted", _input_files(options))
    dataset, model = _dataset_and_model(options, split_seed=None, quiet=False)
    embedder = Embedder.of(options, model, device, options.batch_size)
    return _dataset_features(embedder, dataset, options)


def _dataset_features(embedder: Embedder, dataset: Dataset, options: ExtractOptions) -> FeatureSet:
    # All splits' classes are named, so that one list serves whichever splits are embedded.
    labels = [label for split in dataset.splits.values() for label in split.classes]
    text = _class_text(embedder, labels, options)  # first, as a mistake in the names is cheap now
    return replace(embedder.dataset(dataset, options.split), text=text)


def _asks_for_text(options: ExtractOptions) -> bool:
    return options.names is not None or options.template is not None


def _class_text(
    embedder: Embedder, labels: Sequence[Any], options: ExtractOptions
) -> ClassText | None:
    """The classes' prototypes, if they were asked for or the model and the labels allow them."""
    classes = list(dict.fromkeys(map(str, labels)))
    if not _asks_for_text(options) and not (classes and embedder.has_text):
        return None
    if not classes:
        raise InputError("These images have no classes. Leave out --names and --template.")
    if options.names is not None:
        return embedder.text(classes, options.template, names_of(classes, options.names))
    if not all(map(is_code, classes)):
        return embedder.text(classes, options.template)
    cause = f"Labels such as {classes[0]} aren't words"
    if options.template:
        raise InputError(f"{cause}. Say what the classes are called with --names.")
    log.info(f"{cause}, so no text is stored. --names says what the classes are called.")
    return None


def _dataset_and_model(
    options: ExtractOptions, split_seed: int | None, quiet: bool
) -> tuple[Dataset, ImageModel]:
    spec = DataSpec.of(options)
    dataset = open_dataset(spec, split_seed, quiet)
    model = model_for(options, dataset)
    if is_pretrained(model.backbone) and dataset.is_benchmark:
        log.warning(
            f"{model.backbone} was pretrained on data that may include the test classes, so its "
            "accuracy can't be compared with few-shot results."
        )
    seed_in_training = model.training.get("split_seed")
    can_divide = seed_in_training is not None and dataset.split_seed is None
    if can_divide and classes_seen(model, dataset, "test"):
        # This is the folder that the model was trained on. Divide it as its training did.
        dataset = open_dataset(spec, seed_in_training, quiet=True)
    return dataset, model


def _embed_photos(options: EmbedOptions, images: Any) -> FeatureSet:
    _refuse_idle(options, ["data", "download", "split"], "a list of photos")
    photos = find_photos(images, in_classes=False)
    inputs = [*photos.files, *_input_files(options)]
    check_output(options.out, "extracted", inputs)
    device = pick_device(options.device)
    embedder = Embedder.of(options, model_for(options, photos), device, options.batch_size)
    features = embedder.photos(photos, options.labels, options.skip_unreadable)
    labels = features["test"].labels
    text = _class_text(embedder, [] if labels is None else labels.tolist(), options)
    return replace(features, text=text)


def _embed_tensor(options: EmbedOptions, images: Any) -> np.ndarray:
    network = options.weights
    if not isinstance(network, torch.nn.Module) or options.preprocess or options.out:
        raise InputError(
            "A tensor of images takes a torch module, and no `preprocess` or `out`. Other "
            "weights take a folder, or a list of paths or PIL images."
        )
    _refuse_idle(options, ["size", "labels", "frame", "names", "template"], "a tensor of images")
    tensor = torch.as_tensor(images)
    if tensor.ndim != 4 or not tensor.is_floating_point() or len(tensor) == 0:
        raise InputError(
            f"Images in memory must be floats of shape (n, 3, H, W), already standardized, and "
            f"these are {tensor.dtype} of shape {tuple(tensor.shape)}. Convert them."
        )
    if options.views and options.views > 1:
        network = ViewAverage(network, options.views)
    device = pick_device(options.device)
    batch_size = options.batch_size or batch_size_for(tensor.shape[-1], device)
    return embed_batches(network, tensor.float().split(batch_size), len(tensor), device)
