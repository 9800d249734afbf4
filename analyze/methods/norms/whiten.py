from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .. import equations
from ..base import Needs, learned, parameter
from ..equations import Array
from ..kinds import SplitNorm, Unsuitable
from ..training_set import TrainingSet
from .simpleshot import L2


@dataclass(frozen=True)
class Whiten(SplitNorm):
    """Within-class covariance normalization of the unit vectors."""

    citation = "Hatch et al. 2006"
    needs = Needs.LABELS

    shrinkage: float = parameter(5.0, least=0, grid=(0.2, 1, 5, 25, 125))
    mean: Array = learned()
    matrix: Array = learned()  # (S + λ·s·I)^(-1/2), for the within-class covariance S

    def fit(self, training: TrainingSet) -> Self:
        mean, _, variances, axes = training.after(L2()).scatter
        variances = variances + self.shrinkage * variances.mean()
        if variances[0] <= max(1e-12 * variances[-1], 1e-24):
            raise Unsuitable(
                "`whiten` needs training classes that vary in every direction. Raise its "
                "shrinkage, or give each class several samples."
            )
        return replace(self, mean=mean, matrix=(axes / np.sqrt(variances)) @ axes.T)

    def apply(self, x: Array) -> Array:
        return equations.whiten(x, self.mean, self.matrix)
