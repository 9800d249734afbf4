"""Whether a data set can serve a training, found out before any work and without torch."""

import numpy as np

from ...analyze.tasks.sampling import ClassPool, EpisodeSize
from ...common.errors import InputError, concerning
from ...data.features.featureset import encode_labels
from ...data.images.dataset import Dataset
from ...data.images.split import ImageSplit
from ..settings import Episodic, Pretraining, Training


def check_data(dataset: Dataset, training: Training) -> None:
    """Refuse a data set whose classes are too few or too small for the training's episodes."""
    settings = training.settings
    if isinstance(settings, Pretraining) and settings.sizes and training.backbone == "conv4-flat":
        raise InputError(
            "conv4-flat's feature size follows the image's. Set sizes=[] and size_epochs=[]."
        )
    train = dataset.split("train")
    with concerning(f"The train split of {dataset.name}"):
        two_classes = EpisodeSize(ways=2, shots=1, queries=0)
        class_pool(train).check(training_episode(training) if training.episodic else two_classes)
    if "val" in dataset.splits:
        with concerning(f"The val split of {dataset.name}"):
            val = dataset.split("val")
            pool = class_pool(val, validation_rows(val, training))
            pool.check(validation_episode(pool, training))


def class_pool(split: ImageSplit, rows: np.ndarray | slice = slice(None)) -> ClassPool:
    """The split's images by class, for drawing episodes from."""
    if split.labels is None:
        raise InputError("The images have no classes. Put each class in a folder of its own.")
    return ClassPool(*encode_labels(split.labels[rows]))


def validation_rows(split: ImageSplit, training: Training) -> np.ndarray:
    """All rows, or the first `val_images` of each class."""
    pool = class_pool(split)
    most = training.settings.val_images or len(split)
    classes = zip(pool.starts, np.minimum(pool.sizes, most), strict=True)
    return np.sort(np.concatenate([pool.rows[start : start + size] for start, size in classes]))


def validation_episode(pool: ClassPool, training: Training) -> EpisodeSize:
    """The size of a validation episode. Pre-training is validated at one shot."""
    settings = training.settings
    ways = len(pool.sizes) if settings.val_ways == "all" else settings.val_ways
    return EpisodeSize(ways, training.shots or 1, settings.val_queries)


def training_episode(training: Training) -> EpisodeSize:
    """The size of an episode that an episodic method learns from."""
    settings = training.settings
    assert isinstance(settings, Episodic)
    return EpisodeSize(settings.ways, training.shots or 1, settings.queries)
