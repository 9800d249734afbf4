from dataclasses import dataclass

from ....data.features.featureset import Head
from .. import heads
from ..base import Needs, learned
from ..classifiers.trained import head_classifier
from ..equations import Array
from ..kinds import Classifier, Norm, SplitNorm
from ..training_set import TrainingSet
from .cs_l2 import SupportCentred
from .simpleshot import Unnormalized


class Trained(Norm):
    """A meta-trained model's own head, with its own classifier."""

    citation = "Fei et al. 2021"
    needs = Needs.HEAD

    def fit(self, training: TrainingSet) -> Norm:
        head = training.head
        assert head is not None
        heads.rule_of(head)
        if heads.centres_on_supports(head):
            return SupportCentred()
        return _HeadNorm(head) if heads.acts_on_rows(head) else Unnormalized()

    def own_classifier(self, head: Head | None) -> Classifier | None:
        return head_classifier(head) if head else None


@dataclass(frozen=True)
class _HeadNorm(SplitNorm):
    head: Head = learned()

    def apply(self, x: Array) -> Array:
        return heads.head_normalize(self.head, x)
