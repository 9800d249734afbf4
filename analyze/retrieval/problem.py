"""The gallery, queries and bank of a search: loaded, checked against each other, and normalized."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from ...common.errors import InputError, concerning, log
from ...data.features.featureset import FeatureSet, Split
from ...data.features.files import load_role
from ...data.splits import split_name
from ..inputs.sources import Features, Labels, LoadedSplit
from ..methods.fitter import Fitter
from ..methods.reductions.base import Sets
from ..methods.spelling import Spelling
from ..nearest.space import Space
from ..tasks.sampling import random_bits, shuffled


@dataclass(frozen=True)
class Sides:
    """What is given beside the gallery."""

    query: Features | None = None
    bank: Features | None = None
    query_labels: Labels | None = None
    query_split: str | None = None

    def __post_init__(self) -> None:
        for flag, value in (("labels", self.query_labels), ("split", self.query_split)):
            if self.query is None and value is not None:
                raise InputError(f"--query-{flag} describes the queries. Give --query too.")


def sample(name: str, split: Split, samples: int | None, seed: int) -> Split:
    if samples and samples > len(split):
        log.warning(f"{name} has only {len(split):,} rows, fewer than --samples. All are used.")
    if not samples or samples >= len(split):
        return split
    return split.subset(np.sort(shuffled(len(split), random_bits(seed))[:samples]))


@dataclass(frozen=True, eq=False)
class _Side(Space):
    """A space that says whose rows it refuses."""

    whose: str = ""

    def refuse(self, rows: np.ndarray) -> None:
        with concerning(self.whose):
            super().refuse(rows)


@dataclass(frozen=True, eq=False)
class Problem:
    subject: LoadedSplit
    gallery: Split
    queries: Split  # the gallery itself, within one set
    query_split: str
    query_set: FeatureSet | None
    bank_set: FeatureSet | None

    @classmethod
    def load(cls, subject: LoadedSplit, sides: Sides, validation: bool = False) -> Self:
        gallery, request = subject.split, subject.request
        hints, like = replace(request.hints, labels=None), subject.features
        split = split_name(sides.query_split or request.split)
        queries = bank = None
        if sides.query is not None:
            labels, also = sides.query_labels, ["val"] * validation
            queries = load_role(
                sides.query, "query", hints, labels=labels, split=split, also=also, like=like
            )
        if sides.bank is not None:
            bank = load_role(sides.bank, "bank", hints, like=like)
        asking = gallery if queries is None else replace(queries[split])
        if queries is not None and np.array_equal(asking.features, gallery.features):
            log.warning(
                "The queries are the gallery's own rows, so each finds itself. Leave out --query "
                "to search one set, or choose other rows with --query-split."
            )
        return cls(subject, gallery, asking, split, queries, bank)

    @property
    def within(self) -> bool:
        return self.queries is self.gallery

    @property
    def bank(self) -> Split | None:
        return None if self.bank_set is None else self.bank_set["train"]

    @cached_property
    def bank_holds_queries(self) -> bool:
        if self.bank is None:
            return True
        asked, banked = (
            [hash(row.astype(np.float32).tobytes()) for row in split.features]
            for split in (self.queries, self.bank)
        )
        if count := np.isin(asked, banked).sum():
            log.warning(f"The bank holds {count:,} of the queries: marked transductive.")
        return bool(count)

    def sampled(self, samples: int | None, seed: int) -> Self:
        gallery = sample(self.subject.features.name, self.gallery, samples, seed)
        if self.query_set is None:
            return replace(self, gallery=gallery, queries=gallery)
        queries = sample(self.query_set.name, self.queries, samples, seed)
        return replace(self, gallery=gallery, queries=queries)

    def sets(self, norm: Spelling, gpu: bool) -> Sets:
        """All three are normalized by the gallery's training statistics."""

        def space(split: Split, whose: str) -> Space:
            with concerning(whose):
                found = Fitter(split.features, self.subject.training).space(norm)
            return _Side(**{f.name: getattr(found, f.name) for f in fields(found)}, whose=whose)

        gallery = space(self.gallery, self.subject.features.name)
        queries = gallery if self.within else space(self.queries, "among the queries")
        bank = queries if self.bank is None else space(self.bank, "in the bank")
        if len({side.dimensions for side in (gallery, queries, bank)}) > 1:
            raise InputError(
                f"`{norm.name}` gives the gallery and the queries different dimensions. Make it "
                "treat each row alone."
            )
        return Sets(queries, gallery, bank, gpu)
