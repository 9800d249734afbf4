"""An episode in Gram form, where a step that moves the class centres costs nothing in D.

A centre that is a weighted mean of the episode's n points is held as its n weights.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .batch import Batch
from .equations import Array
from .kernels import mean_of, namespace, times, total
from .kinds import Classifier

_LOOK_EVERY = 8  # steps, for episodes that have come to rest


@dataclass(frozen=True)
class SpanClassifier(Classifier):
    """One that moves the class centres within the span of the supports and queries."""

    transductive = True
    float32_safe = True

    def width(self, supports: int, queries: int, size: int) -> int:
        return (supports + queries) * min(supports + queries, 2 * size)


def centred_points(anchors: Array, query: Array) -> Array:
    """(episodes, n, D) about the queries' mean, which changes no distance and saves digits."""
    points = namespace(query).concat([anchors, query], axis=1)
    points -= mean_of(query)
    return points


@dataclass(frozen=True)
class Span:
    factors: tuple[Array, ...]  # whose product is the Gram matrix, times the temperature
    known: Array  # (ways, anchors): the weight in each class of the points before the queries

    @classmethod
    def of(
        cls,
        batch: Batch,
        temperature: float,
        points: Callable[[Batch], tuple[Array, Array]] = lambda b: (b.means, b.query),
        known: Array = None,
    ) -> Self:
        """Of the anchors and queries that `points` gives. By default, an anchor is a class's mean
        and weighs as much as its supports."""

        def factors(part: Batch) -> tuple[Array, ...]:
            x = centred_points(*points(part))
            if x.shape[1] > 2 * x.shape[2]:  # then the matrix would cost more than the points
                return temperature * x, x.mT
            gram = x @ x.mT
            gram *= temperature
            return (gram,)

        known = batch.constant(np.diag(batch.shots)) if known is None else known
        return cls(batch.reduced(factors), known)

    @property
    def anchors(self) -> int:
        return self.known.shape[1]

    @property
    def prototypes(self) -> Array:
        """(episodes, ways, n): the centres at the means of the supports."""
        like = self.factors[0]
        shape = (len(like), len(self.known), like.shape[1])
        nothing = namespace(like).zeros(shape, dtype=like.dtype, device=like.device)
        return self.means(nothing)

    def means(self, shares: Array) -> Array:
        """The centres under the queries' soft labels in `shares`, which is overwritten."""
        shares[..., : self.anchors] = self.known
        shares /= total(shares)
        return shares

    def logits(self, centres: Array) -> Array:
        """(episodes, ways, n): −(T/2)·‖x − w‖², less the term in x alone."""
        products = centres
        for factor in self.factors:
            products = times(products, factor)
        products -= namespace(centres).vecdot(products, centres)[..., None] / 2
        return products

    def scores(self, logits: Array) -> Array:
        """The queries' part, as (episodes, M, ways)."""
        return logits[..., self.anchors :].mT

    def repeat(self, step: Callable[["Span", Array], Array], steps: int) -> Array:
        """The logits after `step` is applied to those of the prototypes so many times.

        An episode is set aside once a step changes nothing but rounding.
        """
        span, logits = self, self.logits(self.prototypes)
        xp = namespace(logits)
        rounding = 100 * xp.finfo(logits.dtype).eps
        final, places = xp.empty_like(logits), xp.arange(len(logits), device=logits.device)
        for done in range(1, steps + 1):
            before, logits = logits, step(span, logits)
            if done % _LOOK_EVERY == 0:
                moving = xp.max(xp.abs(logits - before), axis=(1, 2)) > rounding
                if not xp.all(moving):
                    final[places] = logits
                    places, logits = places[moving], logits[moving]
                    span = replace(span, factors=tuple(f[moving] for f in span.factors))
                if not len(places):
                    break
        final[places] = logits
        return final
