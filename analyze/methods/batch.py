"""A batch of episodes as a method sees it, in NumPy or torch. It holds no answers."""

from collections.abc import Callable
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from array_api_compat import array_namespace, device

from ...common.lazy import lazy
from ...data.features.featureset import row_blocks
from .equations import Array

Shots = tuple[int, ...]  # of each way; they differ in `predict`


class Batch:
    def __init__(self, support: Array, query: Array, shots: Shots) -> None:
        self.support = support  # (episodes, S, D), way after way
        self.query = query  # (episodes, M, D), shuffled
        self.shots, self.asked, self._like = shots, query.shape[1], support

    @lazy
    def xp(self) -> Any:
        return array_namespace(self._like)

    @property
    def dimensions(self) -> int:
        return self._like.shape[-1]

    @property
    def ways(self) -> int:
        return len(self.shots)

    def constant(self, values: Any) -> Array:
        """Numbers as an array of the batch's own library, type and device."""
        return self.xp.asarray(values, dtype=self._like.dtype, device=device(self._like))

    def indices(self, values: np.ndarray) -> Array:
        return self.xp.asarray(values, dtype=self.xp.int64, device=device(self._like))

    def converted(self, function: Callable[[Array], Array]) -> "Batch":
        return Batch(function(self.support), function(self.query), self.shots)

    @lazy
    def labels(self) -> Array:
        """(S, ways): the supports' classes, one-hot."""
        return self.constant(np.repeat(np.eye(self.ways), self.shots, axis=0))

    @property
    def by_way(self) -> Array:
        """The supports as (episodes, ways, shots, D), where all ways have as many."""
        return self.xp.reshape(self.support, (len(self.support), self.ways, self.shots[0], -1))

    @lazy
    def means(self) -> Array:
        """(episodes, ways, D): the prototypes."""
        xp = self.xp
        if len(set(self.shots)) == 1:
            return xp.mean(self.by_way, axis=2)
        spans = pairwise(accumulate(self.shots, initial=0))
        return xp.stack([xp.mean(self.support[:, a:b], axis=1) for a, b in spans], axis=1)

    def reduced(self, function: Callable[["Batch"], tuple[Array, ...]]) -> tuple[Array, ...]:
        """`function(self)`, for one that boils each episode down to a few small arrays."""
        return function(self)

    def support_products(self, weights: Array = None) -> tuple[Array, ...]:
        """The inner products with the supports of the supports (episodes, S, S) and the queries
        (episodes, M, S), about the supports' mean, in which each has its share of `weights` (S,).
        """
        weights = self.constant(np.ones(sum(self.shots))) if weights is None else weights
        shares = (weights / self.xp.sum(weights))[None]

        def products(batch: Batch) -> tuple[Array, Array]:
            if sum(self.shots) > self.dimensions:  # a singular matrix, where rounding would count
                batch = batch.converted(lambda x: self.xp.astype(x, self.xp.float64))
            mean = self.xp.astype(shares, batch.support.dtype) @ batch.support
            centred = batch.support - mean
            return centred @ centred.mT, batch.query @ centred.mT - mean @ centred.mT

        return self.reduced(products)


class Gathered(Batch):
    """A batch whose vectors are copied from their split only when they are read."""

    def __init__(
        self,
        take: Callable[[Any], Array],
        support: np.ndarray,
        query: np.ndarray,
        shots: Shots,
        room: int = 1 << 19,
    ) -> None:
        self._take, self._support, self._query = take, support, query
        self.asked, self._room = query.shape[1], room
        self.shots, self._like = shots, take(support[0, :1])

    @lazy
    def support(self) -> Array:  # type: ignore[override]
        return self._take(self._support)

    @lazy
    def query(self) -> Array:  # type: ignore[override]
        return self._take(self._query)

    def reduced(self, function: Callable[[Batch], tuple[Array, ...]]) -> tuple[Array, ...]:
        # A few episodes at a time, so that their vectors stay in the processor's cache.
        width = (self._support.shape[1] + self._query.shape[1]) * self._like.shape[-1]
        parts = [
            function(Batch(self._take(self._support[b]), self._take(self._query[b]), self.shots))
            for b in row_blocks(len(self._query), width, self._room)
        ]
        return tuple(self.xp.concat(arrays) for arrays in zip(*parts, strict=True))
