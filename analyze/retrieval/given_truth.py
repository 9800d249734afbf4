"""What --truth says, and what that means for some queries and a gallery."""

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
from .judgement_files import Cells, cells_of_object, readings_of_file
from .judgements import Judgements, read_judgements
from .problem import SearchProblem
from .truth import RightAnswers, Truth

_WHOLE_NUMBER_AS_FLOAT = re.compile(r"\d+\.0+|\d\.\d{18}e\+0\d")  # as np.savetxt writes one


@dataclass(frozen=True, eq=False)
class GivenTruth:
    """What --truth says, before it meets any queries."""

    name: str
    readings: tuple[Cells, ...] = ()  # of a table, the likeliest first; none for `rows` or `labels`
    path: Path | None = None

    @classmethod
    def read(cls, truth: Any, k: int, has_queries: bool) -> Self:
        if isinstance(truth, str) and truth.strip().lower() in ("rows", "labels"):
            return cls(truth.strip().lower())
        if not isinstance(truth, str | Path):
            return cls("pairs", (cells_of_object(truth),))
        path = Path(truth).expanduser()
        if not path.exists():
            raise InputError(f"--truth {truth} is no file. Give a file, `rows` or `labels`.")
        return cls(path.name, readings_of_file(path, k, has_queries), path)

    @property
    def by_rows(self) -> bool:
        return not self.readings and self.name == "rows"

    @property
    def by_labels(self) -> bool:
        return not self.readings and self.name == "labels"

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.readings[0] if self.readings else None)

    def can_cover(self, queries: Split, gallery: Split) -> bool:
        """Whether it can speak of other splits too. Row numbers in a file can't."""
        if self.by_rows:
            return len(queries) == len(gallery)
        if self.by_labels:
            return all(_labelled(split).labels is not None for split in (queries, gallery))
        return queries.ids is not None and gallery.ids is not None

    def checked_for(self, problem: SearchProblem) -> Truth:
        """The truth of a search that is to be scored, which needs some right answers."""
        with_own_rows = self._between(problem.queries, problem.gallery, strict=True)
        truth = with_own_rows.without(problem.own_rows)
        if not truth.in_gallery.any():
            mend = "Check that both sides name their classes or ids alike."
            if with_own_rows.in_gallery.any():
                mend = "A query's own row is no answer, so give queries that have others."
            raise InputError(
                f"By --truth {self.name}, no query has a right answer in the gallery. {mend}"
            )
        if count := np.sum(~truth.scored):
            log.warning(
                f"{count:,} of the {len(truth.scored):,} queries have no right answer in the "
                "gallery, and are left out of the measures."
            )
        if count := np.sum(truth.scored & (truth.totals == 0)):
            log.warning(
                f"{self.name} judges only wrong answers for {count:,} queries. They score 0, as in "
                "trec_eval."
            )
        return truth

    def unchecked_for(self, problem: SearchProblem) -> Truth:
        """The same, but what the problem lacks is passed over without a word."""
        truth = self._between(problem.queries, problem.gallery, strict=False)
        return truth.without(problem.own_rows)

    def _between(self, queries: Split, gallery: Split, strict: bool) -> Truth:
        if self.by_rows:
            return _by_rows(queries, gallery)
        if self.by_labels:
            return _by_labels(queries, gallery)
        return self._by_ids(queries, gallery, strict)

    def _by_ids(self, queries: Split, gallery: Split, strict: bool) -> Truth:
        query_groups, query_ids = pd.factorize(_tidy(queries.row_ids))
        gallery_groups, gallery_ids = pd.factorize(_tidy(gallery.row_ids))
        judged = read_judgements(self.name, self.readings, query_ids, gallery_ids)
        asking = _positions(judged.queries, query_ids)
        answering = _positions(judged.answers, gallery_ids)
        is_right = (asking >= 0) & (judged.grades > 0)
        absent = is_right & (answering < 0)
        if strict:
            self._check_queries(judged, asking >= 0, queries, query_ids)
            self._check_answers(judged.answers[absent], is_right.sum(), gallery)
        answering[absent] = len(gallery_ids) + pd.factorize(_tidy(judged.answers[absent]))[0]

        lines = pd.DataFrame({"asking": asking, "group": answering, "grade": judged.grades})
        # A pair may be judged several times, as once for each subtopic. Its highest grade counts.
        pairs = lines[is_right].groupby(["asking", "group"], as_index=False).max()
        pairs = pairs.merge(pd.DataFrame({"asking": query_groups, "query": range(len(queries))}))
        right = RightAnswers(
            queries=pairs["query"].to_numpy(),
            groups=pairs["group"].to_numpy(),
            grades=pairs["grade"].to_numpy(),
            counts=np.ones(len(pairs), int),
        )
        return Truth(
            gallery_groups,
            right,
            scored=np.isin(query_groups, asking),
            groups_count_once=len(gallery_ids) < len(gallery),
            has_grades=judged.has_grades,
        )

    def _check_queries(
        self, judged: Judgements, known: np.ndarray, queries: Split, query_ids: pd.Index
    ) -> None:
        if not known.any():
            swapped = (_positions(judged.answers, query_ids) >= 0).any()
            mend = "Put the queries' ids first." if swapped else _what_ids_are("queries", queries)
            raise InputError(f"{self.name} names no query: {listed(judged.queries, 3)}. {mend}")
        if known.all():
            return
        foreign = listed(dict.fromkeys(judged.queries[~known]), 3)
        fault = f"{self.name} names queries that aren't among those searched: {foreign}."
        # A file may cover other splits' queries too. A row number can only be a mistake.
        if queries.ids is None:
            raise InputError(f"{fault} {_what_ids_are('queries', queries)}")
        log.warning(f"{fault} Their pairs are skipped.")

    def _check_answers(self, absent: np.ndarray, right_count: int, gallery: Split) -> None:
        if len(absent) == 0:
            return
        fault = (
            f"{len(absent):,} of the {right_count:,} right answers in {self.name} aren't in the "
            f"gallery: {listed(dict.fromkeys(absent), 3)}."
        )
        if gallery.ids is None or len(absent) == right_count:
            raise InputError(f"{fault} {_what_ids_are('gallery', gallery)} Correct those pairs.")
        log.warning(f"{fault} They count as never found, as in trec_eval.")


def _by_rows(queries: Split, gallery: Split) -> Truth:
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
    rows, ones = np.arange(len(queries)), np.ones(len(queries), int)
    right = RightAnswers(queries=rows, groups=rows, grades=ones, counts=ones)
    return Truth(rows, right, scored=np.ones(len(rows), bool))


def _by_labels(queries: Split, gallery: Split) -> Truth:
    queries, gallery = _labelled(queries), _labelled(gallery)
    for side, split in (("gallery has", gallery), ("queries have", queries)):
        if split.labels is None:
            raise InputError(
                f"--truth labels needs labels, and the {side} none. Add them to the file, or "
                "give a file of pairs."
            )
    is_no_label = np.asarray(pd.to_numeric(gallery.classes, "coerce") == -1)
    gallery_groups = np.where(is_no_label[gallery.codes], -1, gallery.codes)
    sizes = np.bincount(gallery_groups[gallery_groups >= 0], minlength=len(gallery.classes))
    groups = pd.Index(gallery.classes).get_indexer(pd.Index(queries.classes))[queries.codes]
    scored = (groups >= 0) & (sizes[groups] > 0)
    right = RightAnswers(
        queries=np.flatnonzero(scored),
        groups=groups[scored],
        grades=np.ones(scored.sum()),
        counts=sizes[groups[scored]],
    )
    return Truth(gallery_groups, right, scored)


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
