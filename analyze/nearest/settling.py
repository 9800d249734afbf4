"""From the shortlists that float32 found to the answers of a float64 brute force.

A shortlisted row whose bounds overlap no other's already has its place. The others get their true
costs. A query whose k-th cost might be beaten by a row outside its shortlist searches the whole
gallery again, in float64.
"""

from functools import cached_property

import numpy as np

from ...data.features.featureset import row_blocks
from . import faiss_routines, pairs
from .copies import copy_numbers
from .frame import slices
from .keys import RankingKeys, Shortlist
from .ranking import Exactness, Found, Ranking

_SETTLED = -np.inf  # the limit of a query for which no other row need be tried


def settle(
    keys: RankingKeys, heap: faiss_routines.Smallest, queries: slice, exactness: Exactness
) -> Found:
    """The exact answers for the queries of a sweep, from the heap that it filled."""
    ranking = keys.ranking
    count = queries.stop - queries.start
    judge = _Judge(ranking, count, exactness if ranking.linear else "costs")
    smallest_keys, their_rows = heap.sorted()
    found = Found(np.empty((count, ranking.k), np.int64), np.empty((count, ranking.k)))
    limits = np.empty(count)

    def order_block(block: slice) -> None:
        some = slice(queries.start + block.start, queries.start + block.stop)
        shortlist = keys.shortlist(some, smallest_keys[block], their_rows[block])
        best, limits[block] = judge.best_of(np.arange(some.start, some.stop), shortlist)
        found.rows[block], found.costs[block] = best

    step = max(1, (1 << 18) // max(keys.shortlist_length, ranking.gallery.dimensions))
    list(faiss_routines.in_parallel(order_block, slices(slice(0, count), step)))

    def search_again(some: np.ndarray) -> None:
        found.rows[some], found.costs[some] = judge.search(queries.start + some, limits[some])

    unsettled = np.flatnonzero(limits > _SETTLED)
    blocks = [unsettled[block] for block in row_blocks(len(unsettled), 1, pairs.TILE)]
    list(faiss_routines.in_parallel(search_again, blocks))
    return found


class _Judge:
    """The float64 costs of one ranking, computed for as few pairs as will do."""

    def __init__(self, ranking: Ranking, query_count: int, exactness: Exactness) -> None:
        self.ranking = ranking
        self.exactness = exactness
        reads_per_query = ranking.k if exactness == "costs" else ranking.k // 8
        self.gallery = pairs.Float64Rows(
            ranking.gallery, reads=query_count * reads_per_query, by_products=ranking.by_products
        )

    def best_of(self, queries: np.ndarray, shortlist: Shortlist) -> tuple[Found, np.ndarray]:
        """Each query's best k of its shortlist, and its limit.

        The limit is the most that those k can cost, or `_SETTLED` if no other row can beat them.
        """
        ranking = self.ranking
        k = ranking.k
        rows = shortlist.rows
        close = self._close_calls(shortlist)
        # A lower bound serves as the cost of a row that is no close call.
        costs = shortlist.lower.copy()
        upper = shortlist.upper
        if self.exactness == "costs":
            squared = self.gallery.squared_distances(ranking.queries.take(queries), rows[:, :k])
            costs[:, :k] = upper[:, :k] = ranking.cost(squared, queries[:, None], rows[:, :k])
            close[:, :k] = False
        which_query, _ = np.nonzero(close)
        costs[close] = upper[close] = self._costs(queries[which_query], rows[close])

        order = np.lexsort((rows, costs))[:, :k]  # a tie goes to the lower row
        best = Found(np.take_along_axis(rows, order, 1), np.take_along_axis(costs, order, 1))
        limits = np.take_along_axis(upper, order, 1).max(1)
        if ranking.linear:  # otherwise the bounds are only a guess
            limits[limits < shortlist.lower[:, -1]] = _SETTLED
        if rows.shape[1] == len(ranking.gallery.features):  # there is no other row
            limits[:] = _SETTLED
        limits[(rows < 0).any(1)] = np.inf  # keys beyond float32's range leave a heap unfilled
        return best, limits

    def _close_calls(self, shortlist: Shortlist) -> np.ndarray:
        """(queries, length): the shortlisted rows whose bounds leave the answer in doubt."""
        _, lower, upper = shortlist
        k = self.ranking.k
        if not self.ranking.linear:
            return np.ones(lower.shape, bool)
        may_be_in = lower <= upper[:, :k].max(1, keepdims=True)
        if self.exactness == "members":
            may_be_out = upper >= lower[:, k:].min(1, keepdims=True, initial=np.inf)
            return may_be_in & may_be_out
        overlaps = np.maximum.accumulate(upper, 1)[:, :-1] >= lower[:, 1:]
        with_the_next = np.pad(overlaps, ((0, 0), (0, 1)))
        with_an_earlier = np.pad(overlaps, ((0, 0), (1, 0)))
        return may_be_in & (with_the_next | with_an_earlier)

    def search(self, queries: np.ndarray, limits: np.ndarray) -> Found:
        """Each query's best k of the whole gallery, given that they cost at most its limit."""
        ranking = self.ranking
        shape = (len(queries), ranking.k)
        found = Found(np.full(shape, -1), np.full(shape, np.inf))
        vectors = ranking.queries.take(queries)
        if ranking.by_products:
            tiles = pairs.product_tiles(vectors, ranking.gallery, self._eligible)
        else:
            tiles = pairs.distance_tiles(
                vectors, ranking.gallery, self._eligible, lower_bounds=True
            )
        for rows, least_squared in tiles:
            admitted = ranking.admits(limits[:, None], least_squared, queries[:, None], rows)
            if ranking.own_rows is not None:
                admitted &= ranking.own_rows[queries, None] != rows
            which_query, which_row = np.nonzero(admitted)
            costs = self._costs(queries[which_query], rows[which_row])
            _merge(found, which_query, rows[which_row], costs)
            limits = np.minimum(limits, found.costs[:, -1])
        return found

    @cached_property
    def _eligible(self) -> np.ndarray:
        """The rows worth trying. Of many identical ones, only the first k + 1 can be neighbours."""
        return np.flatnonzero(copy_numbers(self.ranking.gallery.features) <= self.ranking.k)

    def _costs(self, queries: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The true cost of each pair of a query and a row."""
        squared = np.empty(len(rows))
        for block in row_blocks(len(rows), self.gallery.dimensions):
            vectors = self.ranking.queries.take(queries[block])
            squared[block] = self.gallery.squared_distances(vectors, rows[block, None])[:, 0]
        return self.ranking.cost(squared, queries, rows)


def _merge(found: Found, owners: np.ndarray, rows: np.ndarray, costs: np.ndarray) -> None:
    """Put new rows into the lists of the queries `owners`, each of which keeps its best k."""
    k = found.rows.shape[1]
    changed = np.unique(owners)
    owners = np.concatenate([np.repeat(changed, k), owners])
    rows = np.concatenate([found.rows[changed].ravel(), rows])
    costs = np.concatenate([found.costs[changed].ravel(), costs])
    order = np.lexsort((rows, costs, owners))  # by query, then by cost, then by row
    starts = np.searchsorted(owners[order], changed)
    kept = order[starts[:, None] + np.arange(k)]
    found.rows[changed] = rows[kept]
    found.costs[changed] = costs[kept]
