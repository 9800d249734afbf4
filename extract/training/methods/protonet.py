"""Prototypical Networks."""

from dataclasses import dataclass

from .base import EpisodicMethod


@dataclass(frozen=True)
class ProtoNet(EpisodicMethod):
    """Prototypical Networks: a softmax over squared distances to the class means."""

    citation = "Snell et al. 2017"
    norms = ("none", "l2", "cs_l2", "zn")
