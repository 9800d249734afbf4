"""A search's answers as files: a table of them all, and a run in TREC's format."""

import re
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pandas as pd

from ...common.errors import InputError, listed, log
from ...common.outputs import output
from ...data.delimited import to_csv
from ...data.features.featureset import row_blocks
from ..results.search_tables import neighbor_table
from ..results.searches import Search
from .problem import SearchProblem

_ANSWERS_AT_ONCE = 1 << 18  # as their text takes many times the memory of their row numbers
_WHITE_SPACE = re.compile(r"\s")


def write_neighbors(path: Path, records: list[Search]) -> None:
    with (
        output(path, "results") as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
    ):
        has_header = False
        for record in records:
            for queries in row_blocks(len(record.neighbors), record.k, _ANSWERS_AT_ONCE):
                header, _, lines = to_csv(neighbor_table(record, queries)).partition("\n")
                if not has_header:
                    file.write(header + "\n")
                    has_header = True
                file.write(lines)


def check_run(problem: SearchProblem) -> None:
    """Refuse ids that a run can't tell apart, and warn of those that it has to spell otherwise."""
    for side, split in (("gallery", problem.gallery), ("queries", problem.queries)):
        if split.ids is None:
            continue
        ids = pd.Index(_as_words(split.ids))
        if not ids.is_unique or "" in ids:
            faulty = ids[ids.duplicated() | (ids == "")].unique()
            raise InputError(
                f"--run needs an id of its own for each row, and in the {side} these repeat or are "
                f"empty: {listed(map(repr, faulty), 3)}. Change them, or write --out instead."
            )
        if (ids != split.ids).any():
            log.warning(
                f"A run's ids can't hold white space, so in the {side} a space becomes %20."
            )


def write_run(path: Path, record: Search, held_out: np.ndarray | None) -> None:
    """Write `query Q0 id rank score tag` for each answer, but not for queries that tuning took."""
    tag = _WHITE_SPACE.sub("", record.chosen.spelling if record.chosen else record.reduce)
    queries = np.arange(len(record.neighbors)) if held_out is None else np.flatnonzero(~held_out)
    with (
        output(path, "run") as temporary,
        temporary.open("w", encoding="utf-8", newline="") as file,
    ):
        for block in row_blocks(len(queries), record.k, _ANSWERS_AT_ONCE):
            some = queries[block]
            lines = zip(
                np.repeat(_as_words(record.query_ids[some]), record.k),
                _as_words(record.ids_of(record.neighbors[some]).ravel()),
                np.tile(np.arange(1, record.k + 1), len(some)),
                _strictly_falling(record.scores[some]).ravel().tolist(),
                strict=True,
            )
            file.writelines(
                f"{query} Q0 {answer} {rank} {score:.9g} {tag}\n"
                for query, answer, rank, score in lines
            )


def _as_words(ids: np.ndarray) -> list[str]:
    return [_WHITE_SPACE.sub(lambda space: quote(space[0]), name) for name in ids.tolist()]


def _strictly_falling(scores: np.ndarray) -> np.ndarray:
    """The scores in float32, each lowered by its last digit where it would tie with the one before.

    trec_eval ignores the ranks. It sorts by the scores in float32, and breaks ties by id.
    """
    result = scores.astype(np.float32)
    for rank in range(1, result.shape[1]):
        result[:, rank] = np.minimum(result[:, rank], np.nextafter(result[:, rank - 1], -np.inf))
    return result
