"""Drawing episodes whose ways have unequal shares of the queries (Veilleux et al. 2021)."""

import numpy as np

from ...common.errors import InputError
from ...common.resources import require_memory
from ...data.features.featureset import row_blocks
from .sampling import ClassPool, EpisodeSize, random_bits

DIRICHLET_VERSION = 1  # raise it whenever a seed's episodes change


def rows_needed(size: EpisodeSize) -> int:
    """The rows that each class needs, as one way may take all of an episode's queries."""
    return size.shots + size.ways * size.queries


def check_dirichlet(pool: ClassPool, size: EpisodeSize, mend: str = "add samples") -> None:
    pool.check(EpisodeSize(size.ways, shots=0, queries=0))
    if small := pool.smaller_than(rows_needed(size)):
        raise InputError(
            f"With --dirichlet one class may take all {size.ways * size.queries} queries, so each "
            f"needs {rows_needed(size)} samples, but {small}. Ask for fewer --queries, or {mend}."
        )


def draw_dirichlet(
    pool: ClassPool, size: EpisodeSize, count: int, concentration: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """The support rows (episodes, ways, shots), and the query rows (episodes, queries).

    Each episode takes a fixed number of bits, so a short run is the start of a longer one.
    """
    check_dirichlet(pool, size)
    ways, shots = size.ways, size.shots
    queries = ways * size.queries
    require_memory(40 * count * queries, f"{count:,} episodes of {ways} ways")
    stream = random_bits(seed, *size, 2, DIRICHLET_VERSION)
    support = np.empty((count, ways, shots), np.int32)
    query = np.empty((count, queries), np.int32)
    for block in row_blocks(count, ways * rows_needed(size)):
        # Each way takes one number for its class, one for its share, and one for each row.
        bits = stream.random_raw((len(support[block]), ways, 2 + rows_needed(size))).T
        counts = largest_remainders(_shares(bits[1].T, concentration), queries)
        rows = pool.pick(bits[0], bits[2 : 2 + shots + counts.max()])
        is_query = np.arange(counts.max()) < counts[..., None]
        support[block] = rows[..., :shots]
        query[block] = rows[..., shots:][is_query].reshape(-1, queries)
    return support, query


def _shares(bits: np.ndarray, concentration: float) -> np.ndarray:
    """A draw from the symmetric Dirichlet distribution for each row of random bits."""
    from scipy.special import gammaincinv  # slow to import, and balanced episodes don't need it

    uniform = ((bits >> 12) + 0.5) / 2**52
    gammas = gammaincinv(concentration, uniform)
    return gammas / gammas.sum(1, keepdims=True)


def largest_remainders(shares: np.ndarray, total: int) -> np.ndarray:
    """Whole numbers near `shares`·`total` that sum to it, along the last axis."""
    fractions, floors = np.modf(shares * total)
    ranks = np.argsort(np.argsort(-fractions, axis=-1, kind="stable"), axis=-1)
    left_over = total - floors.sum(-1, keepdims=True)
    return floors.astype(np.int64) + (ranks < left_over)
