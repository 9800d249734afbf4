"""Which split each image of a data set belongs to."""

import numpy as np

from ...common.errors import InputError
from ...common.storage import fingerprint
from .benchmarks import Benchmark, unturned

_LEAST_CLASSES = 5  # in each split that we make ourselves


def assign_splits(
    given: np.ndarray, labels: np.ndarray, benchmark: Benchmark | None, seed: int | None
) -> np.ndarray:
    """The split of each image, or "" for one that the benchmark doesn't use.

    `given` holds the splits that the source itself names, and is "" if it names none.
    """
    has_splits = bool(given[0])
    if benchmark and benchmark.classes and (not has_splits or _divides_classes(given, labels)):
        listed = [benchmark.split_of_class.get(unturned(label), "") for label in labels.tolist()]
        if any(listed) or not has_splits:
            return np.array(listed)
    if has_splits:
        return given
    if seed is None:
        return np.full(len(labels), "test")
    return _seeded_splits(labels, seed)


def _divides_classes(given: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the splits divide each class's images, as CIFAR's and ImageNet's own do.

    Such splits mean nothing to a few-shot benchmark.
    """
    return set(labels[given != "train"]) <= set(labels[given == "train"])


def _seeded_splits(labels: np.ndarray, seed: int) -> np.ndarray:
    """A fifth of the classes for testing, a fifth for validation, and the rest for training."""
    # Ordering by a hash needs no generator, so the split is the same under every NumPy.
    classes = sorted(set(labels.tolist()), key=lambda name: fingerprint(seed, name))
    if len(classes) < 3 * _LEAST_CLASSES:
        raise InputError(
            f"Training on a folder without splits needs {3 * _LEAST_CLASSES} classes, and this one "
            f"has {len(set(classes) - {''})}. Add classes, or arrange {{train,val,test}}/<class>/."
        )
    held_out = max(_LEAST_CLASSES, round(len(classes) / 5))
    is_test = np.isin(labels, classes[:held_out])
    is_val = np.isin(labels, classes[held_out : 2 * held_out])
    return np.select([is_test, is_val], ["test", "val"], "train")
