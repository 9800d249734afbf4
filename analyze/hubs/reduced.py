"""Searching under several reductions at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..methods.reductions.base import Reduction, Sets
from ..numerics.nearest import best, check_depth
from ..numerics.ranking import Found, Ranking


class Answer(NamedTuple):
    ranking: Ranking
    rows: np.ndarray  # (queries, k), best first
    scores: np.ndarray  # like `rows`; empty unless they were asked for


def answer(sets: Sets, reductions: Sequence[Reduction], k: int, scored: bool) -> list[Answer]:
    """Each reduction learns its correction, and then one pass over the gallery serves them all."""
    check_depth(sets.ranking(k))
    for reduction in reductions:
        reduction.check(sets)
    seen = [sets.unit if reduction.on_cosines else sets for reduction in reductions]
    rankings = [reduction.ranking(own, k) for reduction, own in zip(reductions, seen, strict=True)]
    depths = [min(r.query_neighbors, rankings[0].choices) if scored else 0 for r in reductions]
    plain = [own.ranking(depth) for own, depth in zip(seen, depths, strict=True) if depth]
    found = best([*rankings, *plain], sets.gpu, "costs" if scored else "order")
    around = iter(found[len(rankings) :])
    answers = []
    for reduction, ranking, own, depth in zip(reductions, rankings, found, depths, strict=False):
        near = next(around) if depth else Found(own.rows[:, :0], own.costs[:, :0])
        scores = reduction.scores(ranking, own, near) if scored else np.empty((len(own.rows), 0))
        answers.append(Answer(ranking, own.rows, scores))
    return answers
