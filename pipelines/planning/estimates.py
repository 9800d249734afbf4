"""Rough costs and sizes of steps, which order them and give the time left and the disk space.

Costs are in billions of multiply-adds, and sizes in bytes.
"""

import math
from collections.abc import Mapping

from ...data.images.dataset import Dataset, DataSpec
from ...extract.backbones import BACKBONES, Backbone
from ...extract.settings import Pretraining, Training
from .steps import PlannedStep

OVERHEAD = 20  # the cost of starting a step that has little else to do

_USUAL_SIDE = 84  # in pixels, at which a backbone's cost is given
_USUAL_SPLIT_SIZES = {"train": 50_000, "val": 10_000, "test": 10_000}
_REPORT_SIZE = 20_000_000


def split_sizes(spec: DataSpec) -> dict[str, int]:
    """The number of images in each split, for data that hasn't been opened."""
    if spec.benchmark and "train" in spec.benchmark.images:
        return spec.benchmark.images
    return _USUAL_SPLIT_SIZES


def image_side(spec: DataSpec) -> int:
    return spec.benchmark.side if spec.benchmark else _USUAL_SIDE


def _backbone(training: Training) -> Backbone:
    """The training's backbone. One from outside counts as a middling one."""
    return BACKBONES.get(training.backbone, BACKBONES["resnet18"])


def dimensions(training: Training) -> int:
    return _backbone(training).size * training.rotations


def weights_size(training: Training) -> int:
    return 4 * _backbone(training).parameters


def features_size(training: Training, rows: int) -> int:
    return rows * (4 * dimensions(training) + 64)  # a vector, a label and an id


def image_cost(training: Training, side: int) -> float:
    """The cost of embedding one image."""
    return _backbone(training).cost * (side / _USUAL_SIDE) ** 2 * training.rotations


def training_cost(training: Training, sizes: Mapping[str, int], side: int) -> float:
    settings = training.settings
    if not isinstance(settings, Pretraining):
        per_class = (training.shots or 0) + settings.queries
        images_per_epoch = settings.episodes * settings.ways * per_class
    elif settings.batches:
        images_per_epoch = min(settings.batches * settings.batch_size, sizes.get("train", 0))
    else:
        images_per_epoch = sizes.get("train", 0)
    trained = images_per_epoch * sum(settings.work(side))
    validated = sizes.get("val", 0) * settings.total_epochs / settings.val_every
    return (3 * trained + validated) * image_cost(training, side)  # a backward pass costs two


def accuracy_cost(episodes: int, rows: int, tuned_rows: int, dimensions: int) -> float:
    """The cost of scoring this many episodes in all for each row of a table."""
    return OVERHEAD + episodes * (rows + 20 * tuned_rows) * dimensions * 2e-6


def hubness_cost(points: int, norms: int, dimensions: int) -> float:
    return OVERHEAD + points**2 * (dimensions + 100 * norms) * 5e-10


def results_size(steps: list[PlannedStep]) -> int:
    """The disk space that these steps need at their peak."""
    if not steps:
        return 0
    # A training also holds its best weights and the optimizer's state, twice while it saves.
    while_training = max((8 * step.disk for step in steps if step.kind == "train"), default=0)
    return sum(step.disk for step in steps) + while_training + _REPORT_SIZE


def cache_size(spec: DataSpec, dataset: Dataset | None) -> int:
    """The most that the data take in the cache: the images if they are small, and one view.

    Without the data set, it is that of the benchmark's standard copy.
    """
    if dataset is None:
        return 2 * sum(split_sizes(spec).values()) * 3 * image_side(spec) ** 2
    index = next(iter(dataset.splits.values())).cache.index
    decoded = math.prod(index.shape.tolist()) if index.shape.size else 0
    return len(index.id) * (decoded + 3 * (dataset.side or image_side(spec)) ** 2)
