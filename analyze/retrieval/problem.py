"""The gallery, queries and bank of a search: loaded, checked against each other, and normalized."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from ...common.errors import InputError, concerning, log
from ...data.features.featureset import FeatureSet, Split
from ...data.features.files import load_role
from ..inputs.sources import LoadedSplit
from ..methods.fitter import Fitter
from ..methods.reductions.base import Sets
from ..methods.spelling import Spelling
from ..nearest import Metric
from ..nearest.space import Space
from ..tasks.sampling import random_bits, shuffled
from .export import of_one_length, read_bank
from .options import QueryOptions
from .own_rows import are_equal, find_own_rows, vector_hash


@dataclass(frozen=True, eq=False)
class SearchProblem:
    """What is searched for, and in what."""

    loaded: LoadedSplit  # the gallery's feature set, with its training statistics
    gallery: Split
    queries: Split  # the gallery itself, if no others are given
    query_split: str
    query_set: FeatureSet | None
    bank_set: FeatureSet | None
    gpu: bool
    metric: Metric | None = None  # None for the one that each normalization implies
    own_by_vector: bool = False  # see `find_own_rows`
    scores_classes: bool = False  # whether a result is judged by the gallery's labels
    sample_seed: int | None = None  # if the gallery or the queries are a sample of their split
    _normalized: dict[str, Sets] = field(default_factory=dict, init=False)
    _with_metric: dict[str, Sets] = field(default_factory=dict, init=False)

    @classmethod
    def load(
        cls,
        loaded: LoadedSplit,
        options: QueryOptions,
        gpu: bool,
        query_labels: Any = None,
        with_validation: bool = False,
    ) -> Self:
        """Read the queries and the bank, which must be in the space of the gallery."""
        hints = replace(loaded.hints, labels=None)  # --labels are the gallery's
        query_split = options.query_split or loaded.split_name
        gallery = queries = loaded.split
        query_set = bank_set = None
        if options.query is not None:
            query_set = load_role(
                options.query,
                "query",
                hints,
                labels=query_labels,
                split=query_split,
                also=["val"] if with_validation else [],
                like=loaded.features,
            )
            queries = replace(query_set[query_split])  # a copy, so never the gallery itself
        if options.bank is not None:
            bank_set = load_role(read_bank(options.bank), "bank", hints, like=loaded.features)
        return cls(loaded, gallery, queries, query_split, query_set, bank_set, gpu)

    @property
    def name(self) -> str:
        return self.loaded.features.name

    @property
    def within(self) -> bool:
        """Whether each gallery row looks for the others."""
        return self.queries is self.gallery

    @property
    def bank(self) -> Split | None:
        return None if self.bank_set is None else self.bank_set["train"]

    @cached_property
    def own_rows(self) -> np.ndarray | None:
        """(queries,) each one's own row of the gallery, or −1. None if no query has one."""
        return find_own_rows(self.queries, self.gallery, self.own_by_vector)

    def note_own_rows(self) -> None:
        if self.within:
            return
        if self.own_rows is not None:
            log.info(
                f"{np.sum(self.own_rows >= 0):,} of the {len(self.queries):,} queries are in the "
                "gallery too. A query's own row is left out of its answers."
            )
        elif are_equal(self.queries, self.gallery):
            log.warning(
                "The queries are the gallery's vectors under other ids, so each finds its copy. "
                "To search within one set, leave out --query."
            )

    def implied_metric(self, norm: Spelling) -> Metric:
        """Distances rank, and so do cosines where the normalization gives all rows one length."""
        sets = self._by_distance(norm)
        if sets.gallery.sphere:
            return "cosine"
        if sets.gallery.is_raw and sets.gallery.features is self.gallery.features:
            return "euclidean"
        samples = np.concatenate([sets.queries.sample(), sets.gallery.sample()])
        return "cosine" if of_one_length(Space(norm.name, samples)) else "euclidean"

    @cached_property
    def bank_holds_queries(self) -> bool:
        """Whether a reduction that learns from the bank is transductive."""
        if self.bank is None:
            return True
        count = np.isin(_row_hashes(self.queries), _row_hashes(self.bank)).sum()
        if count:
            log.warning(f"The bank holds {count:,} of the queries: marked transductive.")
        return bool(count)

    def sampled(self, samples: int | None, seed: int) -> Self:
        """The same with at most `samples` rows in the gallery, and as many queries."""
        if samples is None:
            return self
        gallery = queries = _sample(self.name, self.gallery, samples, seed)
        if self.query_set is not None:
            queries = _sample(self.query_set.name, self.queries, samples, seed)
        if gallery is self.gallery and queries is self.queries:
            return self
        return replace(self, gallery=gallery, queries=queries, sample_seed=seed)

    def under(self, norm: Spelling) -> Sets:
        """The gallery, queries and bank, all normalized by the gallery's training statistics."""
        if norm.name not in self._with_metric:
            sets = self._by_distance(norm)
            if self.metric == "cosine" and not sets.gallery.sphere:
                sets = sets.unit
            metric = self.metric or self.implied_metric(norm)
            self._with_metric[norm.name] = replace(sets, metric=metric)
        return self._with_metric[norm.name]

    def _by_distance(self, norm: Spelling) -> Sets:
        if norm.name not in self._normalized:
            self._normalized[norm.name] = self._normalize(norm)
        return self._normalized[norm.name]

    def _normalize(self, norm: Spelling) -> Sets:
        def space(split: Split, whose: str, gallery_rows: np.ndarray | None) -> Space:
            with concerning(whose):
                plain = Fitter(split.features, self.loaded.training).space(norm)
            values = {item.name: getattr(plain, item.name) for item in fields(plain)}
            values["row_keys"] = gallery_rows
            return _NamedSpace(**values, whose=whose)

        if self.scores_classes:  # which a normalization may then not learn from training labels
            with concerning(self.name):
                self.loaded.fitter_of(self.gallery).check(norm)
        gallery = space(self.gallery, self.name, np.arange(len(self.gallery)))
        queries = gallery
        if not self.within:
            queries = space(self.queries, "among the queries", self.own_rows)
        bank = queries
        if self.bank is not None:
            in_gallery = find_own_rows(self.bank, self.gallery, self.own_by_vector)
            bank = space(self.bank, "in the bank", in_gallery)
        if not gallery.dimensions == queries.dimensions == bank.dimensions:
            raise InputError(
                f"`{norm.name}` gives the gallery and the queries different dimensions. Make it "
                "treat each row alone."
            )
        return Sets(queries, gallery, bank, self.gpu)


@dataclass(frozen=True, eq=False)
class _NamedSpace(Space):
    """A space that says whose rows it refuses."""

    whose: str = ""

    def refuse(self, rows: np.ndarray) -> None:
        with concerning(self.whose):
            super().refuse(rows)


def _sample(name: str, split: Split, samples: int, seed: int) -> Split:
    if samples > len(split):
        log.warning(f"{name} has only {len(split):,} rows, fewer than --samples. All are used.")
    if samples >= len(split):
        return split
    rows = shuffled(len(split), random_bits(seed))[:samples]
    return split.subset(np.sort(rows))


def _row_hashes(split: Split) -> list[int]:
    return [vector_hash(row) for row in split.features]
