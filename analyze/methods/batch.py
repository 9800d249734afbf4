"""A batch of episodes as a method sees it, in NumPy or torch. It holds no answers.

In shapes, an episode has S supports and M queries, all of D dimensions.
"""

from collections.abc import Callable
from copy import copy
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from array_api_compat import array_namespace, device

from ...common.lazy import lazy
from ...common.resources import require_memory
from ...data.features.featureset import row_blocks
from .equations import Array, l2

Shots = tuple[int, ...]  # the number of supports of each way


def typical_shots(shots: Shots) -> int:
    """The rounded mean, for defaults that go by the number of shots."""
    return round(sum(shots) / len(shots))


class Batch:
    """Episodes of one shape."""

    # These two are given only to a classifier that declares `Needs.TEXT`.
    text: Array = None  # (episodes, ways, D): the unit vector of each way's name
    logit_scale: float  # τ, the model's factor from a cosine with a name to a logit

    def __init__(self, support: Array, query: Array, shots: Shots) -> None:
        self.support = support  # (episodes, S, D), way after way
        self.query = query  # (episodes, M, D), shuffled
        self.shots = shots
        self.query_count: int = query.shape[1]
        self._like = support  # any array with the vectors' library, type, device and D

    @property
    def support_count(self) -> int:
        return sum(self.shots)

    @property
    def ways(self) -> int:
        return len(self.shots)

    @property
    def dimensions(self) -> int:
        return self._like.shape[-1]

    @property
    def dtype(self) -> Any:
        return self._like.dtype

    @lazy
    def xp(self) -> Any:
        """The array API of its vectors: NumPy's or torch's."""
        return array_namespace(self._like)

    def constant(self, values: Any) -> Array:
        """Convert numbers to an array of the batch's own library, type and device."""
        return self.xp.asarray(values, dtype=self._like.dtype, device=device(self._like))

    def indices(self, values: np.ndarray) -> Array:
        """Convert whole numbers to an array that can index the batch's."""
        return self.xp.asarray(values, dtype=self.xp.int64, device=device(self._like))

    def converted(self, function: Callable[[Array], Array]) -> "Batch":
        """The same episodes, with `function` applied to the supports and to the queries."""
        return Batch(function(self.support), function(self.query), self.shots)

    def with_text(self, text: Any, logit_scale: float) -> Self:
        """The same episodes, with the vectors (episodes, ways, D) of their ways' names."""
        named = copy(self)
        named.text = self.constant(text)
        named.logit_scale = logit_scale
        return named

    def unit_supports(self) -> Array:
        """(episodes, S, D): the supports at unit length in float64, for a system to be solved."""
        return l2(self.xp.astype(self.support, self.xp.float64))

    def support_gaps(self) -> Array:
        """(episodes, S, S): 1 − the cosine of each pair of supports, in float64, for a kernel."""
        # A kernel and the solving of its system take about three more arrays of this size.
        require_memory(32 * self.support_count**2, f"A kernel of {self.support_count:,} supports")
        support = self.unit_supports()
        return 1 - support @ support.mT

    @lazy
    def labels(self) -> Array:
        """(S, ways): the supports' classes, one-hot."""
        return self.constant(np.repeat(np.eye(self.ways), self.shots, axis=0))

    @property
    def by_way(self) -> Array:
        """(episodes, ways, shots, D): the supports, where all ways have as many."""
        return self.xp.reshape(self.support, (len(self.support), self.ways, self.shots[0], -1))

    @lazy
    def means(self) -> Array:
        """(episodes, ways, D): the prototypes, which are the means of each way's supports."""
        xp = self.xp
        if len(set(self.shots)) == 1:
            return xp.mean(self.by_way, axis=2)
        bounds = pairwise(accumulate(self.shots, initial=0))
        means = [xp.mean(self.support[:, start:stop], axis=1) for start, stop in bounds]
        return xp.stack(means, axis=1)

    def in_blocks(self, summarize: Callable[["Batch"], tuple[Array, ...]]) -> tuple[Array, ...]:
        """`summarize(self)`, for a function that gives a few small arrays for each episode.

        It may be called on a few episodes at a time, so that all the vectors are never in memory.
        """
        return summarize(self)

    def support_products(self, weights: Array = None) -> tuple[Array, ...]:
        """Inner products about the supports' mean, in which `weights` (S,) may weigh them.

        Returns those among the supports (episodes, S, S), and those of the queries with the
        supports (episodes, M, S).
        """
        xp = self.xp
        if weights is None:
            weights = self.constant(np.ones(self.support_count))
        shares = (weights / xp.sum(weights))[None]

        def products(block: Batch) -> tuple[Array, Array]:
            if self.support_count > self.dimensions:  # a singular matrix, where rounding counts
                block = block.converted(lambda x: xp.astype(x, xp.float64))
            mean = xp.astype(shares, block.support.dtype) @ block.support
            centred = block.support - mean
            return centred @ centred.mT, block.query @ centred.mT - mean @ centred.mT

        return self.in_blocks(products)


class LazyBatch(Batch):
    """A batch whose vectors are gathered from their split only when they are read.

    `take` gives the vectors of some row numbers. `room` is how many numbers a block of episodes
    may hold, which by default stay in the processor's cache.
    """

    def __init__(
        self,
        take: Callable[[Any], Array],
        support: np.ndarray,
        query: np.ndarray,
        shots: Shots,
        room: int = 1 << 19,
    ) -> None:
        self._take = take
        self._support_rows = support  # (episodes, S)
        self._query_rows = query  # (episodes, M)
        self._room = room
        self.shots = shots
        self.query_count = query.shape[1]
        self._like = take(query[0, :1])

    @lazy
    def support(self) -> Array:  # type: ignore[override]
        return self._take(self._support_rows)

    @lazy
    def query(self) -> Array:  # type: ignore[override]
        return self._take(self._query_rows)

    def in_blocks(self, summarize: Callable[[Batch], tuple[Array, ...]]) -> tuple[Array, ...]:
        width = (self.support_count + self.query_count) * self.dimensions
        blocks = row_blocks(len(self._query_rows), width, self._room)
        summaries = [summarize(self._gather(block)) for block in blocks]
        return tuple(self.xp.concat(arrays) for arrays in zip(*summaries, strict=True))

    def _gather(self, episodes: slice) -> Batch:
        support = self._take(self._support_rows[episodes])
        query = self._take(self._query_rows[episodes])
        return Batch(support, query, self.shots)
