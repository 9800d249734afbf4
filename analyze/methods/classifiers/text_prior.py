from dataclasses import dataclass

import numpy as np

from ..base import parameter
from ..batch import Batch
from ..equations import Array, class_probabilities, l2
from ..kinds import Rule, TextClassifier


@dataclass(frozen=True)
class TextPrior(TextClassifier):
    """The class names' verdict, corrected near the supports on which they err."""

    citation = "after Bendou et al. 2025"
    takes_empty_ways = True

    weight: float = parameter(10.0, "The weight of the correction.", least=0)

    def learn(self, batch: Batch) -> Rule:
        xp = batch.xp
        support = l2(batch.support)
        names = batch.logit_scale * batch.text

        def kernel(x: Array) -> Array:
            return xp.exp(5 * (x @ support.mT - 1))

        errors = batch.labels - class_probabilities(support @ names.mT)
        system = kernel(support) + batch.constant(0.1 * np.eye(batch.support_count))
        duals = self.weight * xp.linalg.solve(system, errors)
        return lambda query: l2(query) @ names.mT + kernel(l2(query)) @ duals
