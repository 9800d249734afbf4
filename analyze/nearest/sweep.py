"""One pass of some queries over the whole gallery, which keeps each ranking's smallest keys.

The queries are cut into *tiles* and the gallery into *bands*. The product of a tile with a band
holds lower bounds on their squared distances, which every ranking turns into keys for its heaps.
"""

import threading
from collections.abc import Iterator
from functools import partial

import numpy as np

from . import faiss_routines
from .faiss_routines import Smallest
from .frame import Float32Frame, slices
from .keys import RankingKeys

Heaps = dict[RankingKeys, Smallest]  # for each ranking, a heap for each query of the sweep

_TILE = 1200
_MIRRORED_TILE = 400  # fits the cache; a power of two would make transposing it slow
_TILES_IN_A_JOB = 16
_GPU_TILE = 1 << 15
_GPU_BAND_NUMBERS = 1 << 26


class CpuSweep:
    """A sweep on all cores. A job is one band against a group of tiles.

    Where the queries are the whole gallery, the sweep is *mirrored*: tiles and bands are the same,
    and each product also serves as its own transpose, which halves the work.
    """

    def __init__(self, frame: Float32Frame, queries: slice) -> None:
        self.frame = frame
        self.queries = queries
        gallery = slice(0, len(frame.gallery.features))
        self.mirrored = frame.queries is frame.gallery and queries == gallery
        side = _MIRRORED_TILE if self.mirrored else _TILE
        self.tiles = slices(queries, side)
        self.bands = slices(gallery, side)
        self.jobs = [(band, group) for band in range(len(self.bands)) for group in self._groups()]

    def _groups(self) -> list[slice]:
        all_tiles = slice(0, len(self.tiles))
        if self.mirrored:
            return [all_tiles]
        # Groups are small enough that even a small gallery gives each core a few jobs.
        even_share = len(self.tiles) * len(self.bands) // (4 * faiss_routines.threads())
        return slices(all_tiles, max(2, min(even_share, _TILES_IN_A_JOB)))

    def run(self, heaps: Heaps) -> Iterator[None]:
        """Fill the heaps. It yields once for each job, for the sake of a progress bar."""
        tile_vectors = list(faiss_routines.in_parallel(self.frame.query_vectors, self.tiles))
        locks = [threading.Lock() for _ in self.tiles]
        own_rows = next(iter(heaps)).ranking.own_rows  # the same for all, as their rows are

        def add_to_heaps(squared: np.ndarray, tile: int, rows: slice) -> None:
            queries = self.tiles[tile]
            if own_rows is not None:
                own = own_rows[queries]
                here = np.flatnonzero((rows.start <= own) & (own < rows.stop))
                squared[here, own[here] - rows.start] = np.inf
            for keys, heap in heaps.items():
                values = keys.of_tile(squared, queries, rows)
                with locks[tile]:
                    heap.add(values, queries.start - self.queries.start, rows.start)

        def run_job(job: tuple[int, slice]) -> None:
            band, group = job
            band_vectors = self.frame.gallery_vectors(self.bands[band])
            for tile in self._tiles_of_job(band, group):
                squared = tile_vectors[tile] @ band_vectors.T
                add_to_heaps(squared, tile, self.bands[band])
                if self.mirrored and tile != band:
                    add_to_heaps(np.ascontiguousarray(squared.T), band, self.tiles[tile])

        return faiss_routines.in_parallel(run_job, self.jobs)

    def _tiles_of_job(self, band: int, group: slice) -> list[int]:
        """The group's tiles in a circle. Each band starts at another, so threads seldom wait."""
        count = group.stop - group.start
        circle = [group.start + (band + step) % count for step in range(count)]
        if not self.mirrored:
            return circle
        # Each pair is met once if a band takes its own tile and the next half of the circle. Two
        # bands that lie opposite would both take their pair, so the second leaves it out.
        half = circle[: count // 2 + 1]
        second_of_opposites = count % 2 == 0 and 2 * band >= count
        return half[:-1] if second_of_opposites else half


class GpuSweep:
    """A sweep by FAISS's search for the largest inner products. A job is one band.

    Its frame holds the rankings' own spaces, so their keys have no sphere term.
    """

    def __init__(self, frame: Float32Frame, queries: slice) -> None:
        self.frame = frame
        self.queries = queries
        self.tiles = slices(queries, _GPU_TILE)
        band_rows = max(1, _GPU_BAND_NUMBERS // frame.gallery.dimensions)
        self.jobs = slices(slice(0, len(frame.gallery.features)), band_rows)

    def run(self, heaps: Heaps) -> Iterator[None]:
        """Fill the heaps. It yields once for each job, for the sake of a progress bar."""
        tile_vectors = list(faiss_routines.in_parallel(self.frame.query_vectors, self.tiles))
        return map(partial(self._search_band, heaps, tile_vectors), self.jobs)

    def _search_band(self, heaps: Heaps, tile_vectors: list[np.ndarray], band: slice) -> None:
        band_vectors = self.frame.gallery_vectors(band)
        for keys, heap in heaps.items():
            # The negated key is the inner product of (query, share) with −weight·(row, bias).
            bias = np.zeros_like(band_vectors[:, 0]) if keys.bias is None else keys.bias[band]
            points = np.column_stack([band_vectors, bias])
            points *= -1 if keys.weight is None else -keys.weight[band, None]
            own_rows = keys.ranking.own_rows
            wanted = keys.shortlist_length if own_rows is None else keys.shortlist_length + 1
            for tile, vectors in zip(self.tiles, tile_vectors, strict=True):
                shares = keys.bias_shares
                last = np.ones_like(vectors[:, :1]) if shares is None else shares[tile]
                products, hits = faiss_routines.gpu_search(
                    np.hstack([vectors, last]), points, min(wanted, len(points))
                )
                rows = hits + band.start
                unwanted = hits < 0  # FAISS found too few
                if own_rows is not None:
                    unwanted |= rows == own_rows[tile, None]
                values = np.where(unwanted, np.inf, -products)
                heap.add_hits(values, rows, tile.start - self.queries.start)
