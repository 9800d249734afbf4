from dataclasses import dataclass

from ....data.features.featureset import Head
from .. import heads
from ..base import Needs, learned
from ..classifiers.centroid import Centroid
from ..classifiers.imp import ImpClassifier
from ..classifiers.sen import SenClassifier
from ..equations import Array
from ..kinds import Classifier, Norm, SplitNorm
from ..training_set import TrainingSet
from .cs_l2 import SupportCentredL2
from .simpleshot import Unnormalized


class Trained(Norm):
    """A meta-trained model's own head, with its own classifier."""

    citation = "Fei et al. 2021"
    needs = Needs.HEAD

    def fit(self, training: TrainingSet) -> Norm:
        """Return the normalization that the head was trained with."""
        head = training.head
        assert head is not None
        heads.rule_of(head)  # refuses a head that can't be scored
        if heads.centres_on_supports(head):
            return SupportCentredL2()
        return _HeadNorm(head) if heads.acts_on_rows(head) else Unnormalized()

    def own_classifier(self, head: Head | None) -> Classifier | None:
        if head is None:
            return None
        rule = heads.rule_of(head)
        if rule == "imp":
            return ImpClassifier(head)
        if rule == "sen":
            return SenClassifier(head)
        return Centroid()  # the head's temperature changes no prediction


@dataclass(frozen=True)
class _HeadNorm(SplitNorm):
    head: Head = learned()

    def apply(self, x: Array) -> Array:
        return heads.head_normalize(self.head, x)
