"""Exact search: the answers of a float64 brute force, with ties going to the lower row.

Candidates come from float32 arithmetic, and the close calls among them are settled in float64.
A query whose cut lies within float32's error searches the whole gallery again, in float64.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import Literal

import numpy as np

from ...common.errors import InputError
from ...common.progress import track
from ...common.resources import free_memory, require_memory
from ...data.features.featureset import row_blocks
from . import faiss_routines, pairs
from .candidates import Candidates, Frame, Keys, Sweep, slices
from .ranking import Found, Ranking
from .space import Space

MOST_NEIGHBORS = 2000
_WORKING_MEMORY = 1 << 27  # bytes, for the queries of one sweep and their candidates

# Which rows are the best k; also their order; or also their costs. Each takes longer than the last.
Exact = Literal["members", "order", "costs"]


def nearest(spaces: list[Space], k: int, gpu: bool = False) -> list[np.ndarray]:
    """(n, k) rows for each space, nearest first. A point is not its own neighbour."""
    return [found.rows for found in best([Ranking(space, space, k) for space in spaces], gpu)]


def best(rankings: Sequence[Ranking], gpu: bool = False, exact: Exact = "order") -> list[Found]:
    """Rankings of the same sets share one pass over the gallery."""
    for ranking in rankings:
        check_depth(ranking)
    # Of the plain rankings of one pair of sets, the deepest serves the others.
    assert exact != "members"
    deepest = {(r.queries, r.gallery): r for r in sorted(rankings, key=lambda r: r.k) if r.plain}
    served_by = [deepest[r.queries, r.gallery] if r.plain else r for r in rankings]
    shapes = {r: (len(r.queries.features), r.k) for r in served_by}
    if (size := 16 * sum(n * k for n, k in shapes.values())) > _WORKING_MEMORY:
        require_memory(size, "Holding the neighbours")
    found = {r: Found(np.empty(shape, np.int64), np.empty(shape)) for r, shape in shapes.items()}
    for frame, family in _families(list(found), gpu):
        for ranking, queries, part in _in_parts(frame, family, gpu, exact):
            found[ranking].rows[queries], found[ranking].costs[queries] = part
    return [
        Found(*(part[:, : ranking.k] for part in found[served]))
        for ranking, served in zip(rankings, served_by, strict=True)
    ]


def of_neighbors(
    ranking: Ranking, summarize: Callable[[slice, Found], np.ndarray], gpu: bool, exact: Exact
) -> np.ndarray:
    """A summary of each query's neighbours, which needn't all fit in memory together."""
    check_depth(ranking)
    parts = _in_parts(Frame(ranking.queries, ranking.gallery), [ranking], gpu, exact)
    return np.concatenate([summarize(queries, found) for _, queries, found in parts])


def check_depth(ranking: Ranking) -> None:
    k, n = ranking.k, len(ranking.gallery.features)
    if k > ranking.choices:
        others = f"each of the {n} points has {n - 1} others"
        raise InputError(
            f"k is {k}, but {others if ranking.within else f'only {n} rows are searched'}. Lower k."
        )


def _families(rankings: list[Ranking], gpu: bool) -> Iterator[tuple[Frame, list[Ranking]]]:
    """Rankings that can share their products: of one space, or of spheres made from raw rows."""
    families: dict[tuple[object, ...], list[Ranking]] = {}
    for r in rankings:
        derived = not gpu and (r.gallery.sphere or r.gallery.is_raw)
        sets = (r.queries.features, r.gallery.features) if derived else (r.queries, r.gallery)
        families.setdefault((*map(id, sets), r.within), []).append(r)
    for family in families.values():
        queries, gallery = family[0].queries, family[0].gallery
        if any(r.gallery is not gallery for r in family):
            gallery = Space(gallery.name, gallery.features)
            queries = gallery if family[0].within else Space(queries.name, queries.features)
        yield Frame(queries, gallery), family


def _in_parts(
    frame: Frame, rankings: list[Ranking], gpu: bool, exact: Exact
) -> Iterator[tuple[Ranking, slice, Found]]:
    asked, n = len(frame.queries.features), len(frame.gallery.features)
    # The further down the ranking, the closer the costs, and the more spares a clean cut takes.
    keys = [Keys(r, frame, min(r.k + 4 + r.k // 8, r.choices)) for r in rankings]
    gpu = gpu and max(k.count for k in keys) < faiss_routines.MOST_GPU_NEIGHBORS
    each = (
        4 * frame.gallery.dimensions
        + 12 * sum(k.count for k in keys)
        + 16 * max(r.k for r in rankings)
    )
    # Within one set, a single sweep is half the work of several.
    step = max(1, _WORKING_MEMORY // each)
    whole = rankings[0].within and step < asked and 2 * each * asked < free_memory()
    chunks = slices(slice(0, asked), asked if whole else step)
    sweeps = [Sweep(frame, chunk, gpu) for chunk in chunks]
    total = sum(len(sweep.tasks) for sweep in sweeps)
    title = f"Neighbours of {asked:,} rows" + f" among {n:,}" * (not rankings[0].within)

    def work(sweep: Sweep) -> Iterator[tuple[Ranking, slice, Found] | None]:
        chunk = sweep.queries
        heaps = [faiss_routines.Smallest(chunk.stop - chunk.start, k.count) for k in keys]
        yield from sweep.run(keys, heaps)
        for ranking, own_keys, heap in zip(rankings, keys, heaps, strict=True):
            yield ranking, chunk, _settled(ranking, own_keys, heap, chunk, exact)

    steps = chain.from_iterable(map(work, sweeps))
    return filter(None, track(steps, title, total + len(sweeps) * len(keys)))


def _settled(
    ranking: Ranking, keys: Keys, heap: faiss_routines.Smallest, chunk: slice, exact: Exact
) -> Found:
    values, hits = heap.sorted()
    gallery, exact = ranking.gallery, exact if ranking.linear else "costs"
    vectors = pairs.Vectors(
        gallery, len(hits) * (ranking.k if exact == "costs" else ranking.k // 8)
    )
    found = Found(np.empty((len(hits), ranking.k), np.int64), np.empty((len(hits), ranking.k)))

    def settle(block: slice) -> np.ndarray:
        queries = slice(chunk.start + block.start, chunk.start + block.stop)
        candidates = keys.candidates(queries, values[block], hits[block])
        own = np.arange(queries.start, queries.stop)
        (found.rows[block], found.costs[block]), limits = _order(
            ranking, own, candidates, vectors, exact
        )
        return limits

    step = max(1, (1 << 18) // max(keys.count, gallery.dimensions))
    blocks = slices(slice(0, len(hits)), step)
    limits = np.concatenate([*faiss_routines.in_parallel(settle, blocks)])
    unsure = np.flatnonzero(limits > -np.inf)
    # Of many identical rows, only the first k + 1 can be anybody's neighbours.
    eligible = cache(lambda: np.flatnonzero(pairs.copy_numbers(gallery.features) <= ranking.k))

    def widen(block: slice) -> None:
        some = unsure[block]
        found.rows[some], found.costs[some] = _widen(
            ranking, chunk.start + some, limits[some], eligible(), vectors
        )

    blocks = list(row_blocks(len(unsure), 1, pairs.TILE))
    for _ in faiss_routines.in_parallel(widen, blocks):
        pass
    return found


def _order(
    ranking: Ranking,
    queries: np.ndarray,
    candidates: Candidates,
    vectors: pairs.Vectors,
    exact: Exact,
) -> tuple[Found, np.ndarray]:
    """The best k candidates. Where another row might beat them, also the most that they cost."""
    (rows, lower, upper), k = candidates, ranking.k
    costs, cut = lower.copy(), lower[:, -1].copy()
    close = lower <= upper[:, :k].max(1, keepdims=True)
    if exact == "members":
        close &= upper >= lower[:, k:].min(1, keepdims=True, initial=np.inf)
    else:  # where a candidate's bounds touch no other's, float32 already had its place
        touching = np.maximum.accumulate(upper, 1)[:, :-1] >= lower[:, 1:]
        close &= np.pad(touching, ((0, 0), (0, 1))) | np.pad(touching, ((0, 0), (1, 0)))
    if not ranking.linear:
        close[:], cut[:] = True, -np.inf
    if exact == "costs":
        close[:, :k] = False
        squared = vectors.squared_distances(ranking.queries.take(queries), rows[:, :k])
        costs[:, :k] = upper[:, :k] = ranking.cost(squared, queries[:, None], rows[:, :k])
    i, j = np.nonzero(close)
    costs[i, j] = upper[i, j] = _costs(ranking, queries[i], rows[i, j], vectors)
    order = np.lexsort((rows, costs))[:, :k]
    found = Found(*(np.take_along_axis(part, order, 1) for part in (rows, costs)))
    limits = np.take_along_axis(upper, order, 1).max(1)
    limits[(limits < cut) | (rows.shape[1] == ranking.choices)] = -np.inf
    limits[(rows < 0).any(1)] = np.inf  # keys beyond float32's range leave a heap unfilled
    return found, limits


def _costs(
    ranking: Ranking,
    queries: np.ndarray,
    rows: np.ndarray,
    vectors: pairs.Vectors,
) -> np.ndarray:
    squared = np.empty(len(rows))
    for block in row_blocks(len(rows), vectors.size):
        asking = ranking.queries.take(queries[block])
        squared[block] = vectors.squared_distances(asking, rows[block, None])[:, 0]
    return ranking.cost(squared, queries, rows)


def _widen(
    ranking: Ranking,
    queries: np.ndarray,
    limits: np.ndarray,
    eligible: np.ndarray,
    vectors: pairs.Vectors,
) -> Found:
    """Try every row that might cost no more than the query's limit."""
    k, count = ranking.k, len(queries)
    found = Found(np.full((count, k), -1), np.full((count, k), np.inf))
    asking = ranking.queries.take(queries)
    for rows, least in pairs.tiles(asking, ranking.gallery, eligible, least=True):
        admitted = ranking.admits(limits[:, None], least, queries[:, None], rows)
        if ranking.within:
            admitted &= queries[:, None] != rows
        i, j = np.nonzero(admitted)
        # Merge these pairs into the lists of the queries concerned.
        some = np.unique(i)
        owners = np.concatenate([np.repeat(some, k), i])
        hits = np.concatenate([found.rows[some].ravel(), rows[j]])
        costs = np.concatenate(
            [found.costs[some].ravel(), _costs(ranking, queries[i], rows[j], vectors)]
        )
        order = np.lexsort((hits, costs, owners))
        kept = order[np.searchsorted(owners[order], some)[:, None] + np.arange(k)]
        found.rows[some], found.costs[some] = hits[kept], costs[kept]
        limits = np.minimum(limits, found.costs[:, -1])
    return found
