"""Whether two splits have classes in common, which decides what a method may learn from one."""

import numpy as np

from ...common.errors import listed
from ...data.features.featureset import Split, mean_of
from .base import Method, Unsuitable

_ROWS_OF_A_MEAN = 50
_MOST_CLASSES = 0.75  # the share of them that a split with the same classes can be expected to have


def shared_classes(first: Split | None, second: Split | None, numbers_are_names: bool) -> list[str]:
    """The classes of `second` that `first` has too by name, in any letter case.

    Numbers are usually no names, as many files count each split's classes from 0. That is also
    assumed, whatever `numbers_are_names` says, if `first` has many more classes than the shared.
    """
    if first is None or second is None or first.labels is None or second.labels is None:
        return []
    known = {_plain(name) for name in first.classes.tolist()}
    shared = [name for name in second.classes.tolist() if _plain(name) in known]
    if numbers_are_names and len(shared) >= _MOST_CLASSES * len(known):
        return shared
    return [name for name in shared if not name.isdecimal()]


def seem_shared(first: Split | None, second: Split) -> bool:
    """Whether the splits have the same labels, and most classes lie nearest to their namesakes."""
    if first is None or first.labels is None or set(first.classes) != set(second.classes):
        return False
    nearest = (_directions(first) @ _directions(second).T).argmax(1)
    return bool(np.mean(nearest == np.arange(len(nearest))) > 0.5)


def refuse_shared_labels(method: Method, shared: list[str], source: str) -> None:
    """Refuse a method that reads the training labels, if any of their classes are `shared`."""
    if shared:
        raise Unsuitable(
            f"`{method.name}` reads the training labels, and {source} has the scored classes "
            f"{listed(shared)} among them, so it would learn from far more than the supports. Give "
            "--base features of other classes, or choose another method."
        )


def _plain(name: str) -> str:
    return name.replace("_", " ").casefold()


def _directions(split: Split) -> np.ndarray:
    """(classes, D) unit vectors from the mean of all classes to each, in the order of the names."""
    rows = (np.flatnonzero(split.codes == code) for code in np.argsort(split.classes))
    means = np.array([mean_of(split.features[some[:_ROWS_OF_A_MEAN]]) for some in rows])
    means -= means.mean(0)
    return means / np.linalg.norm(means, axis=1, keepdims=True).clip(1e-30)
