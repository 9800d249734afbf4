"""Searching under several reductions at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from ...common.errors import InputError, log
from ..methods.parsing import Spelled, choices
from ..methods.reductions import REDUCTIONS
from ..methods.reductions.base import Reduction, Sets
from ..methods.spelling import Spelling
from ..nearest import Metric
from ..nearest.exact import best, check_depth
from ..nearest.ranking import Found, Ranking


class Retrieved(NamedTuple):
    """What one search found."""

    ranking: Ranking
    rows: np.ndarray  # (queries, k), best first
    scores: np.ndarray  # like `rows`; empty unless they were asked for


def parse_reductions(value: Spelled) -> list[Spelling]:
    return choices(value, cast(Any, REDUCTIONS))


def all_reductions(metric: Metric | None = None) -> list[Spelling]:
    """Every reduction, or those that make sense under a metric."""
    names = [name for name, kind in REDUCTIONS.items() if metric in (None, *kind.metrics)]
    return parse_reductions(names)


def asked_reductions(
    value: Spelled, bank: object, metric: Metric | None = None
) -> list[Spelling] | None:
    """Parse --reduce. `all` gives None, as which reductions can run depends on the sets' sizes."""
    items = value if isinstance(value, list | tuple) else [value]
    if len(items) == 1 and isinstance(items[0], str) and items[0].strip().lower() == "all":
        return None
    reductions = parse_reductions(value)
    for reduction in map(reduction_of, reductions):
        if metric and metric not in reduction.metrics:
            usable = ", ".join(spelling.name for spelling in all_reductions(metric))
            raise InputError(
                f"{reduction.name} is defined for the metric {' or '.join(reduction.metrics)}, and "
                f"makes no sense under --metric {metric}. Choose from: {usable}."
            )
    if bank is not None and not any(reduction_of(spelling).uses_bank for spelling in reductions):
        users = ", ".join(name for name, kind in REDUCTIONS.items() if kind.uses_bank)
        log.warning(f"--bank has no effect, as only these reductions learn from it: {users}.")
    return reductions


def reduction_of(spelling: Spelling) -> Reduction:
    [method] = spelling.methods
    assert isinstance(method, Reduction)
    return method


def suits(spelling: Spelling, sets: Sets) -> bool:
    """Whether the sets are large enough for this reduction."""
    try:
        reduction_of(spelling).check(sets)
    except InputError:
        return False
    return True


def as_given_to(reduction: Reduction, sets: Sets) -> Sets:
    """A reduction that is defined on cosines is given unit vectors, unless products rank."""
    return sets.unit if reduction.on_cosines and sets.metric != "dot" else sets


def answer(sets: Sets, reductions: Sequence[Reduction], k: int, scored: bool) -> list[Retrieved]:
    """Each query's best k rows under each reduction, with their scores if `scored`."""
    return answer_all([(sets, reduction) for reduction in reductions], k, scored)


def answer_all(searches: Sequence[tuple[Sets, Reduction]], k: int, scored: bool) -> list[Retrieved]:
    """The same for several normalizations of one problem.

    Each reduction learns its correction, and then one pass over the gallery serves them all.
    """
    for sets, reduction in searches:
        check_depth(sets.ranking(k))
        reduction.check(sets)
    rankings = [reduction.ranking(as_given_to(reduction, sets), k) for sets, reduction in searches]
    gpu = searches[0][0].gpu
    if not scored:
        found = best(rankings, gpu, "order")
        return [
            Retrieved(ranking, own.rows, np.empty((0, 0)))
            for ranking, own in zip(rankings, found, strict=True)
        ]

    # Some scores also depend on a query's plain neighbours, which the same pass finds.
    plain = [_plain_ranking(sets, reduction) for sets, reduction in searches]
    wanted = rankings + [ranking for ranking in plain if ranking is not None]
    found_for = dict(zip(wanted, best(wanted, gpu, "costs"), strict=True))
    answers = []
    for (_, reduction), ranking, around in zip(searches, rankings, plain, strict=True):
        own = found_for[ranking]
        near = Found(own.rows[:, :0], own.costs[:, :0]) if around is None else found_for[around]
        answers.append(Retrieved(ranking, own.rows, reduction.scores(ranking, own, near)))
    return answers


def _plain_ranking(sets: Sets, reduction: Reduction) -> Ranking | None:
    """The ranking of the plain neighbours that the reduction's scores depend on, if any."""
    count = min(reduction.query_neighbors, sets.ranking(1).choices)
    return as_given_to(reduction, sets).ranking(count) if count else None
