from ..batch import Batch
from ..equations import l2
from ..kinds import Rule, TextClassifier


class ZeroShot(TextClassifier):
    """The class whose name has the highest cosine. It reads no support."""

    citation = "Radford et al. 2021"
    reads_supports = False
    takes_empty_ways = True

    def learn(self, batch: Batch) -> Rule:
        weights = batch.logit_scale * batch.text
        return lambda query: l2(query) @ weights.mT
