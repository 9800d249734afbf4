"""Whether two splits have classes in common, which decides what a method may learn from one."""

import numpy as np

from ...common.errors import listed
from ...data.features.featureset import Split, mean_of
from .base import Method, Unsuitable

_ROWS_OF_A_MEAN = 50


def shared_classes(first: Split | None, second: Split | None, of_one_set: bool = True) -> list[str]:
    """The classes of `second` that `first` has too, in any letter case.

    Numbers are no names, as many files count each split's classes from 0. They are taken for the
    same classes only in splits `of_one_set` that have the same numbers, if the rows bear that out.
    """
    if first is None or second is None or first.labels is None or second.labels is None:
        return []
    known = {_plain(name) for name in first.classes.tolist()}
    shared = [name for name in second.classes.tolist() if _plain(name) in known]
    if names := [name for name in shared if not name.isdecimal()]:
        return names
    if of_one_set and set(first.classes) == set(second.classes) and _lie_alike(first, second):
        return shared
    return []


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


def _lie_alike(first: Split, second: Split) -> bool:
    """Whether most classes of one split lie nearest to their namesakes in the other."""
    if not first.features.size:  # a run checks itself before there are any vectors
        return False
    nearest = (_directions(first) @ _directions(second).T).argmax(1)
    return bool(np.mean(nearest == np.arange(len(nearest))) > 0.5)


def _directions(split: Split) -> np.ndarray:
    """(classes, D) unit vectors from the mean of all classes to each, in the order of the names."""
    rows = (np.flatnonzero(split.codes == code) for code in np.argsort(split.classes))
    means = np.array([mean_of(split.features[some[:_ROWS_OF_A_MEAN]]) for some in rows])
    means -= means.mean(0)
    return means / np.linalg.norm(means, axis=1, keepdims=True).clip(1e-30)
