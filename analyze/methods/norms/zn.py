import numpy as np

from ...nearest.space import Sphere
from .. import equations
from ..equations import Array
from ..kinds import SplitNorm


class ZScore(SplitNorm):
    """Each vector's components get mean 0 and deviation 1."""

    citation = "Fei et al. 2021, Eq. 5 and 6"
    sphere = Sphere(own_mean=True)

    def apply(self, x: Array) -> Array:
        scores = equations.zn(x)
        # A constant row should give 0/0, and be refused. But if its mean is rounded, all its scores
        # are 1 or all −1, where any other row's have a mean of 0.
        scores[np.abs(scores.mean(-1)) > 0.5] = np.nan
        return scores
