from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Self

import numpy as np

from ..base import parameter
from ..batch import Batch
from ..equations import Array, l2
from ..kinds import Rules, SharedWorkClassifier

_USUAL_VOTES = 16  # the weight of all of a class's supports together, where alpha isn't given


@dataclass(frozen=True)
class TipAdapter(SharedWorkClassifier):
    """The class names' logits, plus a vote of each support that fades with its distance.

    The score of class c is τ·q·t_c + α·Σ exp(−β·(1 − q·x)), summed over its supports x.
    """

    citation = "Zhang et al. 2022"

    beta: float = parameter(
        5.5, "How fast a vote fades.", above=0, grid=(0.5, 1, 2, 3, 5.5, 8, 12, 20, 32, 50)
    )
    alpha: float | None = parameter(
        None,
        "The weight of one vote. With one value for all classes, a larger class is favoured.",
        least=0,
        grid=(0.1, 0.3, 1, 2, 3, 5, 10, 20, 50),
        unset=f"{_USUAL_VOTES} over the class's shots",
    )

    @classmethod
    def learn_each(cls, variants: Sequence[Self], batch: Batch) -> Rules:
        support = l2(batch.support)
        names = batch.logit_scale * batch.text
        usual_alpha = batch.constant(_USUAL_VOTES / np.array(batch.shots))

        def rules(query: Array) -> Iterator[Array]:
            query = l2(query)
            logits = query @ names.mT
            gaps = query @ support.mT - 1
            for beta, alike in groupby(variants, lambda variant: variant.beta):
                votes = batch.xp.exp(beta * gaps) @ batch.labels
                for variant in alike:
                    yield logits + votes * (usual_alpha if variant.alpha is None else variant.alpha)

        return rules
