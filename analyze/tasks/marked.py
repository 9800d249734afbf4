"""The protocol of a data set that marks its own supports, as meta-iNat does."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ...common.errors import InputError, listed
from ...common.storage import fingerprint
from ...data.features.featureset import Split
from .options import ProtocolOptions
from .protocol import Protocol
from .task import Task

NO_EPISODES = "It fixes its own supports, so it has no episodes. Pass --shots."


class MarkedSupports(Protocol):
    """One task over all classes, whose queries are all the rows that aren't marked."""

    keeps_scores = True
    follows = ("ways", "dirichlet")  # which can only be `all` and `balanced`
    # The data set decides these numbers, so a result doesn't name them even where they are equal.
    shots = None
    queries_of_a_way = None

    def __init__(self, split: Split) -> None:
        assert split.support is not None
        support, query = np.flatnonzero(split.support), np.flatnonzero(~split.support)
        has_both = np.intersect1d(split.codes[support], split.codes[query])
        if lacking := np.delete(split.classes, has_both).tolist():
            raise InputError(f"The classes {listed(lacking)} lack supports or queries. Mark some.")
        self._task = Task.single(support, split.codes[support], query)
        super().__init__(split, [(self._task.shape, 1)])

    @staticmethod
    def is_meant(options: ProtocolOptions, split: Split) -> bool:
        """Whether the split marks its supports, and no option asks for other tasks."""
        asks_for_others = (
            options.protocol
            or options.shots
            or options.ways not in (None, ["all"])
            or any(options.concentrations)
        )
        return split.support is not None and not asks_for_others

    @classmethod
    def from_options(
        cls, options: ProtocolOptions, split: Split, others: Mapping[str, Split]
    ) -> list["MarkedSupports"]:
        if options.disjoint:
            raise InputError(NO_EPISODES)
        return [cls(split)]

    def draw(self, numbers: range) -> Task:
        return self._task

    @cached_property
    def key(self) -> str:
        """Stored results are paired by this formula, so it can't change."""
        return fingerprint(self.split.support, self.split.codes)
