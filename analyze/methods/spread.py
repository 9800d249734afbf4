"""Temperatures that follow the features' scale, as measured by an episode's spread."""

from typing import NamedTuple

from .batch import Batch
from .equations import Array
from .kernels import thin_matmul


class BySpread(NamedTuple):
    """A default temperature, with the least and the most spread that it suits.

    An episode outside that range is treated as if it had been rescaled to the nearer end.
    """

    usual: float
    least: float
    most: float

    def __str__(self) -> str:
        if self.least == self.most:
            return f"{self.usual * self.least:g} over the episode's spread"
        return f"{self.usual:g}, scaled for a spread outside {self.least:g} to {self.most:g}"

    def factor(self, batch: Batch) -> Array:
        """(episodes, 1, 1): the factor on squared distances, which is exactly 1 in the range."""
        xp = batch.xp
        found = spread(batch)
        found = xp.where(found > 0, found, self.least)
        return xp.clip(found, self.least, self.most) / found


Temperature = float | BySpread


def temperature_of(batch: Batch, temperature: Temperature) -> Array:
    """The temperature as a number, or as one for each episode (episodes, 1, 1)."""
    if isinstance(temperature, BySpread):
        return temperature.usual * temperature.factor(batch)
    return temperature


def spread(batch: Batch) -> Array:
    """(episodes, 1, 1): the mean squared distance of a query from its nearest prototype."""
    xp = batch.xp
    query_squares = xp.vecdot(batch.query, batch.query)
    closeness = thin_matmul(2 * batch.means, batch.query.mT)
    closeness -= xp.vecdot(batch.means, batch.means)[..., None]
    measured = xp.mean(query_squares - xp.max(closeness, axis=1), axis=1)
    # Where the queries lie on the prototypes, all that is left is rounding, which may be negative.
    rounding = 100 * xp.finfo(measured.dtype).eps * xp.mean(query_squares, axis=1)
    return xp.maximum(measured, rounding)[:, None, None]
