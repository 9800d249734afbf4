"""Whether a data set can serve a training run, found out before any work and without torch."""

import numpy as np

from ...analyze.tasks.sampling import ClassPool, Protocol
from ...common.errors import InputError, concerning
from ...data.features.featureset import encode_labels
from ...data.images.dataset import Dataset
from ...data.images.split import ImageSplit
from ..settings import Episodic, Training


def class_pool(split: ImageSplit, rows: np.ndarray | slice = slice(None)) -> ClassPool:
    if split.labels is None:
        raise InputError("The images have no classes. Put each class in a folder of its own.")
    return ClassPool(*encode_labels(split.labels[rows]))


def validation_rows(split: ImageSplit, training: Training) -> np.ndarray:
    """All rows, or the first `val_images` of each class."""
    pool = class_pool(split)
    most = training.settings.val_images or len(split)
    piles = zip(pool.starts, np.minimum(pool.sizes, most), strict=True)
    return np.sort(np.concatenate([pool.rows[start : start + size] for start, size in piles]))


def validation_protocol(pool: ClassPool, training: Training) -> Protocol:
    settings = training.settings
    ways = len(pool.sizes) if settings.val_ways == "all" else settings.val_ways
    return Protocol(ways, training.shots or 1, settings.val_queries)


def training_protocol(training: Training) -> Protocol:
    assert isinstance(training.settings, Episodic)
    return Protocol(training.settings.ways, training.shots or 1, training.settings.queries)


def check_data(dataset: Dataset, training: Training) -> None:
    if getattr(training.settings, "sizes", ()) and training.backbone == "conv4-flat":
        raise InputError(
            "conv4-flat's feature size follows the image's. Set sizes=[] and size_epochs=[]."
        )
    train = dataset.split("train")
    with concerning(f"The train split of {dataset.name}"):
        episodic = isinstance(training.settings, Episodic)
        class_pool(train).check(training_protocol(training) if episodic else Protocol(2, 1, 0))
    if val := dataset.splits.get("val"):
        with concerning(f"The val split of {dataset.name}"):
            pool = class_pool(val, validation_rows(val, training))
            pool.check(validation_protocol(pool, training))
