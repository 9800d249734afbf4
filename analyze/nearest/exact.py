"""Exact search: the answers of a float64 brute force, with ties going to the lower row.

A sweep shortlists rows in float32, with bounds on its own error, and the close calls among them are
settled in float64. The plain form, which the tests compare it with, sorts all the costs.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np

from ...common.errors import InputError
from ...common.progress import track
from ...common.resources import free_memory, require_memory
from . import faiss_routines
from .frame import Float32Frame, slices
from .keys import RankingKeys
from .ranking import Exactness, Found, Ranking
from .settling import settle
from .space import Space
from .sweep import CpuSweep, GpuSweep

_WORKING_MEMORY = 1 << 27  # bytes, for the queries of one sweep and their shortlists
_BYTES_FOUND = 16  # for a row and its cost
_BYTES_SHORTLISTED = 12  # for a row and its key


def nearest(spaces: list[Space], k: int, gpu: bool = False) -> list[np.ndarray]:
    """For each space, every row's k nearest other rows (n, k), nearest first."""
    return [found.rows for found in best([Ranking(space, space, k) for space in spaces], gpu)]


def best(
    rankings: Sequence[Ranking], gpu: bool = False, exact: Literal["order", "costs"] = "order"
) -> list[Found]:
    """The answer to each ranking. Rankings of the same rows share one pass over the gallery."""
    for ranking in rankings:
        check_depth(ranking)
    searched = _deepest_equivalents(rankings)
    found = _empty_answers(searched)
    for family in _families(list(found), gpu):
        for part in _search(family, gpu, exact):
            found[part.ranking].rows[part.queries] = part.found.rows
            found[part.ranking].costs[part.queries] = part.found.costs
    return [
        Found(found[deeper].rows[:, : ranking.k], found[deeper].costs[:, : ranking.k])
        for ranking, deeper in zip(rankings, searched, strict=True)
    ]


def summarize_neighbours(
    ranking: Ranking, summarize: Callable[[slice, Found], np.ndarray], gpu: bool, exact: Exactness
) -> np.ndarray:
    """`summarize(queries, found)` for some queries at a time, as all answers may not fit memory."""
    check_depth(ranking)
    parts = _search([ranking], gpu, exact)
    return np.concatenate([summarize(part.queries, part.found) for part in parts])


def check_depth(ranking: Ranking) -> None:
    """Refuse a ranking of more rows than there are."""
    if ranking.k <= ranking.choices:
        return
    rows = len(ranking.gallery.features)
    if ranking.within:
        reason = f"each of the {rows} points has {rows - 1} others"
    elif ranking.own_rows is not None:
        reason = f"only {rows} rows are searched, and a query's own is no answer"
    else:
        reason = f"only {rows} rows are searched"
    raise InputError(f"k is {ranking.k}, but {reason}. Lower k.")


def _deepest_equivalents(rankings: Sequence[Ranking]) -> list[Ranking]:
    """The ranking to search in place of each. Among plain ones, the deepest serves all."""
    by_depth = sorted(rankings, key=lambda ranking: ranking.k)
    deepest = {(r.queries, r.gallery, r.metric): r for r in by_depth if r.plain}
    return [deepest[r.queries, r.gallery, r.metric] if r.plain else r for r in rankings]


def _empty_answers(rankings: list[Ranking]) -> dict[Ranking, Found]:
    shapes = {ranking: (len(ranking.queries.features), ranking.k) for ranking in rankings}
    size = _BYTES_FOUND * sum(queries * k for queries, k in shapes.values())
    if size > _WORKING_MEMORY:
        require_memory(size, "Holding the neighbours")
    return {r: Found(np.empty(shape, np.int64), np.empty(shape)) for r, shape in shapes.items()}


def _families(rankings: list[Ranking], gpu: bool) -> list[list[Ranking]]:
    """Group the rankings that can share their products.

    Those are the rankings of the same spaces. On the CPU, they are also those by distance of the
    same raw rows, under any normalizations that are spheres.
    """
    families = defaultdict(list)
    for r in rankings:
        if not gpu and not r.by_products and (r.gallery.sphere or r.gallery.is_raw):
            families[id(r.queries.features), id(r.gallery.features), r.within, False].append(r)
        else:
            families[id(r.queries), id(r.gallery), r.within, r.by_products].append(r)
    return list(families.values())


def _shared_frame(family: list[Ranking]) -> Float32Frame:
    """The frame of a family's spaces, or of their raw rows if they are normalized differently."""
    first = family[0]
    if all(ranking.gallery is first.gallery for ranking in family):
        return Float32Frame(first.queries, first.gallery, first.by_products)
    gallery = Space(first.gallery.name, first.gallery.features)
    queries = gallery if first.within else Space(first.queries.name, first.queries.features)
    return Float32Frame(queries, gallery)


class _PartialAnswer(NamedTuple):
    ranking: Ranking
    queries: slice
    found: Found


def _search(family: list[Ranking], gpu: bool, exact: Exactness) -> Iterator[_PartialAnswer]:
    """Sweep the gallery with as many queries at a time as fit, and settle each ranking's."""
    frame = _shared_frame(family)
    all_keys = [RankingKeys(ranking, frame) for ranking in family]
    longest = max(keys.shortlist_length for keys in all_keys)
    kind = GpuSweep if gpu and longest < faiss_routines.MOST_GPU_NEIGHBORS else CpuSweep
    sweeps = [kind(frame, queries) for queries in _query_chunks(frame, all_keys)]

    def steps() -> Iterator[_PartialAnswer | None]:
        """Yields None after each job of a sweep, which only moves the progress bar."""
        for sweep in sweeps:
            queries = sweep.queries
            count = queries.stop - queries.start
            heaps = {k: faiss_routines.Smallest(count, k.shortlist_length) for k in all_keys}
            yield from sweep.run(heaps)
            for keys in all_keys:
                found = settle(keys, heaps.pop(keys), queries, exact)
                yield _PartialAnswer(keys.ranking, queries, found)

    title = f"Neighbours of {len(frame.queries.features):,} rows"
    if not family[0].within:
        title += f" among {len(frame.gallery.features):,}"
    step_count = sum(len(sweep.jobs) + len(family) for sweep in sweeps)
    return (step for step in track(steps(), title, step_count) if step is not None)


def _query_chunks(frame: Float32Frame, all_keys: list[RankingKeys]) -> list[slice]:
    """The queries of each sweep."""
    count = len(frame.queries.features)
    bytes_per_query = (
        4 * frame.gallery.dimensions
        + _BYTES_SHORTLISTED * sum(keys.shortlist_length for keys in all_keys)
        + _BYTES_FOUND * max(keys.ranking.k for keys in all_keys)
    )
    step = max(1, _WORKING_MEMORY // bytes_per_query)
    # Within one set, a single sweep is mirrored and so half the work, which is worth more memory.
    within = frame.queries is frame.gallery
    if within and step < count and 2 * bytes_per_query * count < free_memory():
        step = count
    return slices(slice(0, count), step)
