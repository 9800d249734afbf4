from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .. import equations
from ..base import Needs, Unsuitable, learned, parameter
from ..equations import Array
from ..kinds import SplitNorm
from ..training_set import TrainingSet
from .simpleshot import L2


@dataclass(frozen=True)
class Whitening(SplitNorm):
    """Within-class covariance normalization of the unit vectors."""

    citation = "Hatch et al. 2006"
    needs = Needs.LABELS

    shrinkage: float = parameter(
        5.0,
        "What is added to each within-class variance, in units of their mean.",
        least=0,
        grid=(0.2, 1, 5, 25, 125),
    )
    mean: Array = learned()  # (D,) of the unit training vectors
    matrix: Array = learned()  # (D, D) the inverse square root of their shrunk covariance

    def fit(self, training: TrainingSet) -> Self:
        scatter = training.after(L2()).scatter
        variances = scatter.variances + self.shrinkage * scatter.variances.mean()
        if variances[0] <= max(1e-12 * variances[-1], 1e-24):
            raise Unsuitable(
                "`whiten` needs training classes that vary in every direction. Raise its "
                "shrinkage, or give each class several samples."
            )
        matrix = (scatter.axes / np.sqrt(variances)) @ scatter.axes.T
        return replace(self, mean=scatter.mean, matrix=matrix)

    def apply(self, x: Array) -> Array:
        return equations.whiten(x, self.mean, self.matrix)
