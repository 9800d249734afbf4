"""A batch of episodes for the classifiers' fast paths, whose vectors stay where they lie.

Copying an episode's vectors out of their split takes longer than multiplying them. Here an episode
is only its row numbers, and FAISS reads the rows for each float32 inner product.
"""

import numpy as np

from ...common.lazy import lazy
from ..nearest import faiss_routines
from ..nearest.space import Float32Rows

_MOST_BY_ROW = 12  # for more vectors, copying the queries for a matrix product is quicker


class IndexedBatch:
    """Episodes as row numbers: supports (episodes, ways, shots) and queries (episodes, M)."""

    recentred = False  # if so, the episodes' vectors are not the split's `points`

    def __init__(self, float32_rows: Float32Rows, support: np.ndarray, query: np.ndarray) -> None:
        self.float32_rows = float32_rows
        self.points = float32_rows.points
        self.support_rows = support
        self.query_rows = query
        self.shots = support.shape[2]
        self.dimensions = self.points.shape[1]

    @lazy
    def means(self) -> np.ndarray:
        """(episodes, ways, D): the prototypes."""
        if self.shots == 1:
            return self.points[self.support_rows[..., 0]]
        return self._weighted_sums(self.support_rows, 1 / self.shots)

    def query_products(self, vectors: np.ndarray) -> np.ndarray:
        """(episodes, ways, M): each query's product with each way's vector, less the first way's.

        The subtraction changes no order, and saves one of the products.
        """
        products = np.zeros((*vectors.shape[:2], self.query_rows.shape[1]), np.float32)
        products[:, 1:] = self._inner_products(vectors[:, 1:] - vectors[:, :1])
        return products

    @lazy
    def query_squares(self) -> np.ndarray:
        """(episodes, M): ‖q‖²."""
        return self.float32_rows.squares[self.query_rows]

    @property
    def query_lengths(self) -> np.ndarray:
        return np.sqrt(self.query_squares)

    @lazy
    def largest_support_square(self) -> np.ndarray:
        """(episodes, 1): the largest ‖s‖² of any support, which no mean of supports exceeds."""
        return self.float32_rows.squares[self.support_rows].max((1, 2))[:, None]

    @property
    def longest_support(self) -> np.ndarray:
        return np.sqrt(self.largest_support_square)

    @lazy
    def tolerance(self) -> np.ndarray | float:
        """A bound on the error of an inner product x·y, as a share of ‖x‖·‖y‖.

        The D terms of a product and the S terms of a mean are each rounded. Such errors add up as a
        random walk does, to about √D + √S roundings, and a few more come from the other steps. The
        bound is over ten times that walk's deviation. It is not the worst case, which grows as D.
        """
        roundings = self.dimensions**0.5 + self.support_rows[0].size ** 0.5 + 4
        return 4 * faiss_routines.ROUNDING * roundings

    @property
    def distance_error(self) -> np.ndarray:
        """(episodes, M): a bound on the error of ‖q − p‖², for any mean p of supports.

        It follows from `tolerance`, since 2·‖q‖·‖p‖ ≤ ‖q‖² + ‖p‖². The constant covers underflow.
        """
        return self.tolerance * (self.query_squares + self.largest_support_square) + 1e-30

    def _inner_products(self, vectors: np.ndarray) -> np.ndarray:
        """(episodes, n, M): the products of each episode's n vectors with its queries."""
        episodes, count, _ = vectors.shape
        start, queries = self.query_rows[0, 0], self.query_rows.shape[1]
        if queries > _MOST_BY_ROW and (self.query_rows == start + np.arange(queries)).all():
            # All episodes share one run of rows, as under train-test, so nothing is copied.
            products = vectors.reshape(-1, self.dimensions) @ self.points[start : start + queries].T
            return products.reshape(episodes, count, queries)
        if count > _MOST_BY_ROW:
            return vectors @ self.points[self.query_rows].mT
        rows = np.repeat(self.query_rows.astype(np.int64), count, axis=0)
        flat = vectors.reshape(-1, self.dimensions)
        return faiss_routines.inner_products(flat, self.points, rows).reshape(episodes, count, -1)

    def _weighted_sums(self, rows: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        """Σ weights·points[rows] over the last axis of `rows`, as a sparse product."""
        from scipy.sparse import csr_array  # slow to import, and most commands never need it

        values = np.broadcast_to(np.float32(weights), rows.shape).ravel()
        starts = np.arange(0, rows.size + 1, rows.shape[-1], dtype=np.int32)
        matrix = csr_array((values, rows.ravel(), starts), (len(starts) - 1, len(self.points)))
        return (matrix @ self.points).reshape(*rows.shape[:-1], -1)


class RecentredBatch(IndexedBatch):
    """The same episodes as unit vectors (x − m)/‖x − m‖ about the mean m of each one's supports.

    Those vectors are never written out. The plain form is `equations.cs_l2`.
    """

    recentred = True

    def __init__(self, batch: IndexedBatch) -> None:
        super().__init__(batch.float32_rows, batch.support_rows, batch.query_rows)
        supports = self.support_rows.reshape(len(self.support_rows), -1)
        self._centre = self._weighted_sums(supports, 1 / supports.shape[1])
        support_distances = self._distances_from_centre(supports)
        self._query_distances = self._distances_from_centre(self.query_rows)

        # A prototype is Σ weight·(s − m), where a support weighs 1/(shots·‖s − m‖).
        weights = 1 / (self.shots * support_distances.reshape(self.support_rows.shape))
        self.means = self._weighted_sums(self.support_rows, weights)
        self.means -= weights.sum(-1, keepdims=True) * self._centre[:, None]
        self.query_squares = np.ones_like(self._query_distances)
        self.largest_support_square = self.query_squares[:, :1]

        # Subtracting m magnifies a vector's error by the ratio of its lengths before and after.
        query_growth = (batch.query_lengths + batch.longest_support) / self._query_distances
        support_growth = batch.longest_support / support_distances.min(1, keepdims=True)
        self.tolerance = batch.tolerance * (query_growth + support_growth)

    def _distances_from_centre(self, rows: np.ndarray) -> np.ndarray:
        return np.sqrt(faiss_routines.squared_distances(self._centre, self.points, rows))

    def _inner_products(self, vectors: np.ndarray) -> np.ndarray:
        with_centre = np.vecdot(vectors, self._centre[:, None])[..., None]
        return (super()._inner_products(vectors) - with_centre) / self._query_distances[:, None]
