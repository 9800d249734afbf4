"""Searching under several reductions at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ...common.errors import InputError, log
from ..methods.parsing import Spelled, choices
from ..methods.reductions import REDUCTIONS
from ..methods.reductions.base import Reduction, Sets
from ..methods.spelling import Spelling
from ..nearest.exact import best, check_depth
from ..nearest.ranking import Found, Ranking


class Answer(NamedTuple):
    ranking: Ranking
    rows: np.ndarray  # (queries, k), best first
    scores: np.ndarray  # like `rows`; empty unless they were asked for


def parse_reductions(value: Spelled | None) -> list[Spelling]:
    """None stands for all."""
    return choices(list(REDUCTIONS) if value is None else value, cast(Any, REDUCTIONS))


def asked_reductions(value: Spelled, bank: object) -> list[Spelling] | None:
    """None for `all`, which depends on the sets' sizes."""
    if isinstance(value, str) and value.strip().lower() == "all":
        return None
    found = parse_reductions(value)
    if bank is not None and not any(reduction_of(choice).uses_bank for choice in found):
        users = ", ".join(name for name, kind in REDUCTIONS.items() if kind.uses_bank)
        log.warning(f"--bank has no effect, as only these reductions learn from it: {users}.")
    return found


def reduction_of(choice: Spelling) -> Reduction:
    [method] = choice.methods
    assert isinstance(method, Reduction)
    return method


def suits(choice: Spelling, sets: Sets) -> bool:
    try:
        reduction_of(choice).check(sets)
    except InputError:
        return False
    return True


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
