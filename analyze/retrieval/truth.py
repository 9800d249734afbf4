"""The right answers of a search."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ...common.errors import InputError, listed, log
from ...common.storage import fingerprint
from ...data.features.featureset import Split
from .truth_tables import Cells, cells_of_file, cells_of_object, id_pairs

_NO_LABEL = "-1"
_WHOLE_NUMBER_AS_FLOAT = re.compile(r"\d+\.0+|\d\.\d{18}e\+0\d")  # as np.savetxt writes one


@dataclass(frozen=True, eq=False)
class Truth:
    """Which gallery rows are right for each query.

    Each query and each gallery row is in a group, such as that of its id or its class. The rows of
    a gallery group are right for the queries of a group that it is paired with.
    """

    given: "GivenTruth"
    query_groups: np.ndarray  # (queries,)
    gallery_groups: np.ndarray  # (n,)
    pairs: np.ndarray  # (m, 2) distinct pairs of a query group and a gallery group
    within: bool  # the queries are the gallery, and none can find itself

    def is_right(self, rows: np.ndarray) -> np.ndarray:
        """Whether each of these (queries, k) gallery rows is right for its query."""
        groups = self.gallery_groups.max() + 1
        found = self.query_groups[:, None] * groups + self.gallery_groups[rows]
        right = self.pairs[:, 0] * groups + self.pairs[:, 1]
        return np.isin(found, right)

    @cached_property
    def answerable(self) -> np.ndarray:
        """(queries,) whether the gallery holds a right answer."""
        asking, answering = self.pairs.T
        sizes = np.bincount(self.gallery_groups)[answering]
        counts = np.bincount(asking, sizes, self.query_groups.max() + 1)[self.query_groups]
        if self.within:
            own_rows = np.arange(len(counts))[:, None]
            counts = counts - self.is_right(own_rows)[:, 0]
        return counts > 0

    def ranks(self, rows: np.ndarray) -> np.ndarray:
        """(queries,) the first right row's place, from 1; 0 for a miss, −1 if unanswerable."""
        right = self.is_right(rows)
        ranks = np.where(right.any(1), right.argmax(1) + 1, 0)
        return np.where(self.answerable, ranks, -1).astype(np.int32)


@dataclass(frozen=True, eq=False)
class GivenTruth:
    """What --truth says, before it meets any queries."""

    name: str
    table: Cells | None = None  # None for `rows` and `labels`
    path: Path | None = None

    @classmethod
    def read(cls, truth: Any) -> Self:
        if isinstance(truth, str) and truth.strip().lower() in ("rows", "labels"):
            return cls(truth.strip().lower())
        if not isinstance(truth, str | Path):
            return cls("pairs", cells_of_object(truth))
        path = Path(truth).expanduser()
        if not path.exists():
            raise InputError(f"--truth {truth} is no file. Give a file, `rows` or `labels`.")
        return cls(path.name, cells_of_file(path), path)

    @property
    def by_rows(self) -> bool:
        return self.table is None and self.name == "rows"

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.table)

    def can_cover(self, queries: Split, gallery: Split) -> bool:
        """Whether it can speak of other splits too. Row numbers in a file can't."""
        if self.table is not None:
            return queries.ids is not None and gallery.ids is not None
        if self.by_rows:
            return len(queries) == len(gallery)
        return all(_labelled(split).labels is not None for split in (queries, gallery))

    def checked_between(self, queries: Split, gallery: Split) -> Truth:
        """The truth of a search that is to be scored, which needs some right answers."""
        truth = self.between(queries, gallery, strict=True)
        if not truth.answerable.any():
            raise InputError(
                f"By --truth {self.name}, no query has a right answer in the gallery. Check that "
                "both sides name their classes or ids alike."
            )
        if count := np.sum(~truth.answerable):
            log.warning(
                f"{count:,} of the {len(queries):,} queries have no right answer in the gallery, "
                "and are left out of recall and MRR."
            )
        return truth

    def between(self, queries: Split, gallery: Split, strict: bool) -> Truth:
        """Unless `strict`, pairs with unknown ids are passed over without a word."""
        if self.table is not None:
            return self._by_ids(self.table, queries, gallery, strict)
        if self.by_rows:
            return self._by_rows(queries, gallery)
        return self._by_labels(queries, gallery)

    def _by_ids(self, table: Cells, queries: Split, gallery: Split, strict: bool) -> Truth:
        # Rows that share an id are right together.
        query_groups, query_ids = pd.factorize(_tidy(queries.row_ids))
        gallery_groups, gallery_ids = pd.factorize(_tidy(gallery.row_ids))
        named_queries, named_answers = id_pairs(self.name, table, query_ids, gallery_ids).T
        asking = _positions(named_queries, query_ids)
        answering = _positions(named_answers, gallery_ids)
        if strict:
            swapped = (asking < 0).all() and (_positions(named_answers, query_ids) >= 0).any()
            self._check_queries(named_queries, asking >= 0, queries, bool(swapped))
            self._check_answers(named_answers[(asking >= 0) & (answering < 0)], gallery)
        known = (asking >= 0) & (answering >= 0)
        pairs = np.unique(np.column_stack([asking, answering])[known], axis=0)
        return Truth(self, query_groups, gallery_groups, pairs, within=queries is gallery)

    def _check_queries(
        self, named: np.ndarray, known: np.ndarray, queries: Split, swapped: bool
    ) -> None:
        if not known.any():
            mend = "Put the queries' ids first." if swapped else _what_ids_are("queries", queries)
            raise InputError(f"{self.name} names no query: {listed(named, 3)}. {mend}")
        if known.all():
            return
        foreign = listed(dict.fromkeys(named[~known]), 3)
        fault = f"{self.name} names queries that aren't among those searched: {foreign}."
        # A file may cover other splits' queries too. A row number can only be a mistake.
        if queries.ids is None:
            raise InputError(f"{fault} {_what_ids_are('queries', queries)}")
        log.warning(f"{fault} Their pairs are skipped.")

    def _check_answers(self, absent: np.ndarray, gallery: Split) -> None:
        if len(absent):
            raise InputError(
                f"{self.name} names answers that aren't in the gallery: "
                f"{listed(dict.fromkeys(absent), 3)}. {_what_ids_are('gallery', gallery)} "
                "Correct those pairs, or remove them."
            )

    def _by_rows(self, queries: Split, gallery: Split) -> Truth:
        if queries is gallery:
            raise InputError("--truth rows needs --query, as a row can't find itself. Add --query.")
        if len(queries) != len(gallery):
            raise InputError(
                f"--truth rows pairs row i with row i, but there are {len(queries):,} queries and "
                f"{len(gallery):,} gallery rows. Give a file of pairs, or `labels`."
            )
        if queries.ids is not None and gallery.ids is not None:
            ours, theirs = list(queries.ids), list(gallery.ids)
            if ours != theirs and set(ours) == set(theirs):
                log.warning(
                    "The queries and the gallery have the same ids in another order, and --truth "
                    "rows goes by the order. To pair equal ids, give a file of pairs."
                )
        rows = np.arange(len(queries))
        return Truth(self, rows, rows, np.column_stack([rows, rows]), within=False)

    def _by_labels(self, queries: Split, gallery: Split) -> Truth:
        within = queries is gallery
        queries, gallery = _labelled(queries), _labelled(gallery)
        for side, split in (("gallery has", gallery), ("queries have", queries)):
            if split.labels is None:
                raise InputError(
                    f"--truth labels needs labels, and the {side} none. Add them to the file, or "
                    "give a file of pairs."
                )
        in_gallery = pd.Index(gallery.classes).get_indexer(pd.Index(queries.classes))
        shared = np.flatnonzero((in_gallery >= 0) & (queries.classes != _NO_LABEL))
        pairs = np.column_stack([shared, in_gallery[shared]])
        return Truth(self, queries.codes, gallery.codes, pairs, within)


def _labelled(split: Split) -> Split:
    """The split with its labels, even if some rows have none."""
    return split if split.some_labels is None else replace(split, labels=split.some_labels)


def _tidy(ids: np.ndarray) -> pd.Index:
    """macOS spells the accents of file names in two code points, and people type them in one."""
    return pd.Index(ids, dtype=str).str.strip().str.normalize("NFC")


def _positions(cells: np.ndarray, ids: pd.Index) -> np.ndarray:
    """Where each cell's id is among `ids`, or −1."""
    found = ids.get_indexer(_tidy(cells))
    # Our own CSV files put an apostrophe before an id that a spreadsheet would run.
    missing = np.flatnonzero(found < 0)
    found[missing] = ids.get_indexer(_tidy(cells[missing]).str.removeprefix("'"))
    for row in np.flatnonzero(found < 0):
        if _WHOLE_NUMBER_AS_FLOAT.fullmatch(cells[row]):
            found[row] = ids.get_indexer([str(float(cells[row])).removesuffix(".0")])[0]
    return found


def _what_ids_are(side: str, split: Split) -> str:
    if split.ids is None:
        return f"With no ids in the {side}, give row numbers from 0 to {len(split) - 1}."
    return f"Ids in the {side} look like {listed(map(repr, split.ids[:2].tolist()))}."
