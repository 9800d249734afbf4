"""Episodes in Gram form, where a step that moves the class centres costs nothing in D.

Many transductive methods keep each centre w at a weighted mean of the episode's n points. Such a
centre is held as its n weights, and its products with the points come from their Gram matrix. The
points are the *anchors*, whose classes are known, followed by the queries.

The plain forms of these methods, with centres in D dimensions, are in tests/plain_transductive.py.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .batch import Batch
from .equations import Array
from .kernels import mean_point, namespace, row_sums, thin_matmul
from .kinds import Classifier
from .spread import Temperature, temperature_of

_STEPS_BETWEEN_CHECKS = 8  # for episodes that have converged


@dataclass(frozen=True)
class SpanClassifier(Classifier):
    """A classifier that moves the class centres within the span of the supports and queries."""

    transductive = True
    float32_safe = True

    def numbers_per_episode(self, supports: int, queries: int, dimensions: int) -> int:
        points = supports + queries
        return points * min(points, 2 * dimensions)


def centred_points(anchors: Array, query: Array) -> Array:
    """(episodes, n, D): both, about the queries' mean. That keeps distances, and saves digits."""
    points = namespace(query).concat([anchors, query], axis=1)
    points -= mean_point(query)
    return points


def _prototypes_and_queries(batch: Batch) -> tuple[Array, Array]:
    return batch.means, batch.query


@dataclass(frozen=True)
class Span:
    """A batch in Gram form. Centres, logits and soft labels are all (episodes, ways, n)."""

    gram_factors: tuple[Array, ...]  # their product is the Gram matrix, times the temperature
    anchor_weights: Array  # (ways, anchors): how many supports of each way an anchor stands for

    @classmethod
    def of(
        cls,
        batch: Batch,
        temperature: Temperature,
        points: Callable[[Batch], tuple[Array, Array]] = _prototypes_and_queries,
        anchor_weights: Array = None,
    ) -> Self:
        """The Gram form of the anchors and queries that `points` gives for a block of episodes.

        By default, an anchor is a class's prototype, and weighs as much as its supports.
        """

        def gram_factors(block: Batch) -> tuple[Array, ...]:
            x = centred_points(*points(block))
            _, count, dimensions = x.shape
            if count > 2 * dimensions:  # then the matrix would cost more than its two factors
                return temperature_of(block, temperature) * x, x.mT
            gram = x @ x.mT
            gram *= temperature_of(block, temperature)
            return (gram,)

        if anchor_weights is None:
            anchor_weights = batch.constant(np.diag(batch.shots))
        return cls(batch.in_blocks(gram_factors), anchor_weights)

    @property
    def queries(self) -> slice:
        """Where the queries lie along the last axis."""
        return slice(self.anchor_weights.shape[1], None)

    @property
    def prototypes(self) -> Array:
        """The centres at the means of the supports."""
        like = self.gram_factors[0]
        shape = (len(like), len(self.anchor_weights), like.shape[1])
        no_queries = namespace(like).zeros(shape, dtype=like.dtype, device=like.device)
        return self.weighted_means(no_queries)

    def weighted_means(self, soft_labels: Array) -> Array:
        """The centres at the means of the supports and the softly labelled queries.

        They are written over `soft_labels`, whose values for the anchors are ignored.
        """
        soft_labels[..., : self.queries.start] = self.anchor_weights
        soft_labels /= row_sums(soft_labels)
        return soft_labels

    def logits(self, centres: Array) -> Array:
        """T·(x·w − ‖w‖²/2), which is −(T/2)·‖x − w‖² less a term that all ways share."""
        products = centres
        for factor in self.gram_factors:
            products = thin_matmul(products, factor)
        products -= namespace(centres).vecdot(products, centres)[..., None] / 2
        return products

    def query_scores(self, logits: Array) -> Array:
        """(episodes, M, ways): the queries' logits, as a classifier returns them."""
        return logits[..., self.queries].mT

    def iterate(self, step: Callable[["Span", Array], Array], steps: int) -> Array:
        """Start from the prototypes' logits, and replace them with `step(span, logits)` so often.

        An episode is set aside once a step changes nothing but its rounding, so `step` may be
        given a span of fewer episodes.
        """
        span = self
        logits = self.logits(self.prototypes)
        xp = namespace(logits)
        rounding = 100 * xp.finfo(logits.dtype).eps
        final = xp.empty_like(logits)
        episodes = xp.arange(len(logits), device=logits.device)  # those that are still moving
        for done in range(1, steps + 1):
            previous = logits
            logits = step(span, previous)
            if done % _STEPS_BETWEEN_CHECKS != 0:
                continue
            moving = xp.max(xp.abs(logits - previous), axis=(1, 2)) > rounding
            if not xp.all(moving):
                final[episodes] = logits
                episodes = episodes[moving]
                logits = logits[moving]
                span = replace(span, gram_factors=tuple(f[moving] for f in span.gram_factors))
            if len(episodes) == 0:
                break
        final[episodes] = logits
        return final
