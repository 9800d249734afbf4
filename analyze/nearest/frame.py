"""Queries and a gallery in float32, laid out so that one matrix product bounds their distances."""

import numpy as np

from . import faiss_routines
from .pairs import product_tolerance
from .space import Space, exact_scale, refuse_huge_rows


def slices(rows: slice, step: int) -> list[slice]:
    """Cut `rows` into slices of `step` rows. The last may be shorter."""
    starts = range(rows.start, rows.stop, step)
    return [slice(start, min(start + step, rows.stop)) for start in starts]


class Float32Frame:
    """Both sets as vectors y = (x − offset)·scale, since a shared offset would swamp x in float32.

    A query becomes (y, ‖y‖² − slack, 1), and a gallery row (−2y, 1, ‖y‖² − slack). Their product is
    their squared distance less both slacks. A row's slack is its share of the worst rounding error,
    so the product is a lower bound, and with twice both slacks added it is an upper bound.

    `by_products` leaves out ‖y‖², and so bounds −2·q·g. An offset would change those products, but
    each set may have a scale of its own.
    """

    def __init__(self, queries: Space, gallery: Space, by_products: bool = False) -> None:
        self.by_products = by_products
        self.queries = queries
        self.gallery = gallery
        self.tolerance = product_tolerance(gallery.dimensions, faiss_routines.ROUNDING)
        # Any offset near the means serves, so samples are enough.
        query_sample = queries.sample()
        gallery_sample = gallery.sample()
        if by_products:
            self.offset = np.zeros(gallery.dimensions)
            self.scale = exact_scale(gallery_sample)
            self.query_scale = exact_scale(query_sample)
        else:
            self.offset = (query_sample.mean(0) + gallery_sample.mean(0)) / 2
            self.scale = exact_scale(np.concatenate([query_sample, gallery_sample]) - self.offset)
            self.query_scale = self.scale
        # A row's slack is filled in when its vector is made.
        self.query_slack = np.zeros(len(queries.features))
        self.gallery_slack = np.zeros(len(gallery.features))

    def query_vectors(self, rows: slice) -> np.ndarray:
        """(rows, D + 2): (y, ‖y‖² − slack, 1)."""
        return self._vectors(self.queries, rows, self.query_slack, factor=1, square_column=-2)

    def gallery_vectors(self, rows: slice) -> np.ndarray:
        """(rows, D + 2): (−2y, 1, ‖y‖² − slack)."""
        return self._vectors(self.gallery, rows, self.gallery_slack, factor=-2, square_column=-1)

    def _vectors(
        self, space: Space, rows: slice, slack: np.ndarray, factor: int, square_column: int
    ) -> np.ndarray:
        dimensions = space.dimensions
        scale = self.query_scale if space is self.queries else self.scale
        result = np.empty((rows.stop - rows.start, dimensions + 2), np.float32)
        result[:, dimensions:] = 1
        for block in slices(rows, max(1, (1 << 16) // dimensions)):
            vectors = space.take(block)
            vectors -= self.offset
            vectors *= factor * scale
            squares = np.vecdot(vectors, vectors) / factor**2
            refuse_huge_rows(squares, first_row=block.start)
            slack[block] = self.tolerance * (squares + 1e-30)  # the constant covers underflow
            place = slice(block.start - rows.start, block.stop - rows.start)
            result[place, :dimensions] = vectors
            result[place, square_column] = (0 if self.by_products else squares) - slack[block]
        return result
