"""What keeps a class with more supports from taking the queries of a class with fewer."""

from typing import Any

import numpy as np

from .base import parameter
from .batch import Batch, Shots
from .equations import Array


def balanced_parameter() -> Any:
    """Declare the parameter `balanced`, which changes nothing at equal shots."""
    return parameter(True, "Whether each class weighs the same, whatever its shots.")


def support_weights(shots: Shots, balanced: bool) -> np.ndarray:
    """(S,): each support's weight. If `balanced`, every class's add up to the mean shots."""
    if not balanced:
        return np.ones(sum(shots))
    return np.repeat(np.mean(shots) / np.array(shots), shots)


def mean_errors(batch: Batch) -> Array:
    """(episodes, ways, D): the expected squared error of each class's mean, in each coordinate.

    It is 1/shots of the variance within a class, and adds to every query's squared distance from
    that mean. Only its differences matter, so that of a class of the mean size is subtracted.
    """
    xp = batch.xp
    if len(set(batch.shots)) == 1:
        return xp.zeros_like(batch.means)
    return error_shares(batch) * xp.sum(residuals(batch) ** 2, axis=1, keepdims=True)


def residuals(batch: Batch) -> Array:
    """(episodes, S, D): each support less its class's mean."""
    way_of_support = batch.indices(np.repeat(np.arange(batch.ways), batch.shots))
    return batch.support - batch.xp.take(batch.means, way_of_support, axis=1)


def error_shares(batch: Batch) -> Array:
    """(ways, 1): the factors from the sum of the squared residuals to `mean_errors`."""
    shots = np.array(batch.shots)[:, None]
    return batch.constant((1 / shots - 1 / shots.mean()) / (batch.support_count - batch.ways))
