"""Inner products for a batch of episodes in float32, read by FAISS from where the rows lie."""

import numpy as np
from scipy.sparse import csr_array

from ...common.lazy import lazy
from . import faiss_routines
from .space import Float32Rows

_MOST_BY_ROW = 12  # for more vectors, copying the queries for a matrix product is quicker


class InPlace:
    """Episodes as row numbers: supports (episodes, ways, shots) and queries (episodes, M)."""

    def __init__(self, float32_rows: Float32Rows, support: np.ndarray, query: np.ndarray) -> None:
        self.float32_rows, self.support_rows, self.query_rows = float32_rows, support, query
        self.shots = support.shape[2]

    @lazy
    def means(self) -> np.ndarray:
        """(episodes, ways, D)."""
        if self.shots == 1:
            return self.float32_rows.points[self.support_rows[..., 0]]
        return self._sums(self.support_rows, 1 / self.shots)

    def products(self, vectors: np.ndarray) -> np.ndarray:
        """(episodes, ways, M): each query with each way's vector, less its product with the first.

        That changes no order, and saves one of the products.
        """
        found = np.zeros((*vectors.shape[:2], self.query_rows.shape[1]), np.float32)
        found[:, 1:] = self._products(vectors[:, 1:] - vectors[:, :1])
        return found

    def _products(self, vectors: np.ndarray) -> np.ndarray:
        count, each, size = vectors.shape
        if each > _MOST_BY_ROW:
            return vectors @ self.float32_rows.points[self.query_rows].mT
        rows = np.repeat(self.query_rows.astype(np.int64), each, axis=0)
        found = faiss_routines.inner_products(
            vectors.reshape(-1, size), self.float32_rows.points, rows
        )
        return found.reshape(count, each, -1)

    @lazy
    def query_squares(self) -> np.ndarray:
        """(episodes, M)."""
        return self.float32_rows.squares[self.query_rows]

    @lazy
    def largest_square(self) -> np.ndarray:
        """(episodes, 1), of any support."""
        return self.float32_rows.squares[self.support_rows].max((1, 2))[:, None]

    @lazy
    def tolerance(self) -> np.ndarray | float:
        """Over ten times the deviation of a product's relative error, which is a random walk."""
        steps = self.float32_rows.points.shape[1] ** 0.5 + self.support_rows[0].size ** 0.5 + 4
        return 4 * faiss_routines.ROUNDING * steps

    @property
    def distance_error(self) -> np.ndarray:
        """(episodes, M): a bound on the error of a squared distance from a mean of supports."""
        return self.tolerance * (self.query_squares + self.largest_square) + 1e-30

    def _sums(self, rows: np.ndarray, weights: np.ndarray | float) -> np.ndarray:
        """Σ weights·points[rows] over the last axis of `rows`, as a sparse product."""
        points = self.float32_rows.points
        values = np.broadcast_to(np.float32(weights), rows.shape).ravel()
        starts = np.arange(0, rows.size + 1, rows.shape[-1], dtype=np.int32)
        matrix = csr_array((values, rows.ravel(), starts), (len(starts) - 1, len(points)))
        return (matrix @ points).reshape(*rows.shape[:-1], -1)


class Recentred(InPlace):
    """The same episodes as unit vectors about each one's support mean m, never written out."""

    def __init__(self, rows: InPlace) -> None:
        super().__init__(rows.float32_rows, rows.support_rows, rows.query_rows)
        members, points = (
            self.support_rows.reshape(len(self.query_rows), -1),
            self.float32_rows.points,
        )
        self._mean = self._sums(members, 1 / members.shape[1])
        support, self._lengths = (
            np.sqrt(faiss_routines.squared_distances(self._mean, points, some))
            for some in (members, self.query_rows)
        )
        weights = 1 / (self.shots * support.reshape(self.support_rows.shape))
        self.means = self._sums(self.support_rows, weights)
        self.means -= weights.sum(-1, keepdims=True) * self._mean[:, None]
        self.query_squares = np.ones_like(self._lengths)
        self.largest_square = self.query_squares[:, :1]
        # Subtracting m magnifies errors by the ratio of the lengths before and after.
        largest = np.sqrt(rows.largest_square)
        growth = (np.sqrt(rows.query_squares) + largest) / self._lengths
        self.tolerance = rows.tolerance * (growth + largest / support.min(1, keepdims=True))

    def _products(self, vectors: np.ndarray) -> np.ndarray:
        along = np.vecdot(vectors, self._mean[:, None])[..., None]
        return (super()._products(vectors) - along) / self._lengths[:, None]
