"""Episodes whose classes have unequal shares of the queries (Veilleux et al. 2021)."""

import numpy as np

from ...common.errors import InputError, listed
from ...common.resources import require_memory
from ...data.features.featureset import row_blocks
from .sampling import ClassPool, Flat, Protocol, distinct, random_bits

DIRICHLET_VERSION = 1  # raise it whenever a seed's episodes change
LEAST_CONCENTRATION, MOST_CONCENTRATION = 0.05, 1e6


def rows_needed(protocol: Protocol) -> int:
    """Of each class, as one may take all of an episode's queries."""
    return protocol.shots + protocol.ways * protocol.queries


def check_pool(pool: ClassPool, protocol: Protocol, mend: str = "add samples") -> None:
    pool.check(protocol._replace(shots=0, queries=0))
    small = np.flatnonzero(pool.sizes < rows_needed(protocol))
    if len(small):
        held = listed(f"class '{pool.classes[c]}' has {pool.sizes[c]}" for c in small)
        raise InputError(
            f"With --dirichlet one class may take all {protocol.ways * protocol.queries} queries, "
            f"so each needs {rows_needed(protocol)} samples, but {held}. Ask for fewer --queries, "
            f"or {mend}."
        )


def largest_remainders(shares: np.ndarray, total: int) -> np.ndarray:
    """Whole numbers near `shares`·`total` that sum to it, along the last axis."""
    fractions, floors = np.modf(shares * total)
    ranks = np.argsort(np.argsort(-fractions, axis=-1, kind="stable"), axis=-1)
    return floors.astype(np.int64) + (ranks < total - floors.sum(-1, keepdims=True))


def sample_dirichlet(
    pool: ClassPool, protocol: Protocol, count: int, concentration: float, seed: int
) -> Flat:
    """Each episode takes a fixed number of bits, so a short run is the start of a longer one."""
    from scipy.special import gammaincinv

    check_pool(pool, protocol)
    ways, shots, _ = protocol
    asked, each = ways * protocol.queries, rows_needed(protocol)
    require_memory(40 * count * asked, f"{count:,} episodes of {ways} ways")
    bits = random_bits(seed, *protocol, 2, DIRICHLET_VERSION)
    support = np.empty((count, ways, shots), np.int32)
    query, answers = np.empty((2, count, asked), np.int32)
    for block in row_blocks(count, ways * each):
        raw = bits.random_raw((len(support[block]), ways, 2 + each)).T
        # Gamma draws by their inverse distribution, as NumPy's own may change between versions.
        gammas = gammaincinv(concentration, ((raw[1].T >> 12) + 0.5) / 2**52)
        counts = largest_remainders(gammas / gammas.sum(1, keepdims=True), asked)
        classes = distinct(raw[0], len(pool.sizes))
        members = distinct(raw[2 : 2 + shots + counts.max()], pool.sizes[classes])
        rows = pool.rows[pool.starts[classes] + members].T  # (episodes, ways, supports and more)
        taken = np.arange(counts.max()) < counts[..., None]
        support[block] = rows[..., :shots]
        query[block] = rows[..., shots:][taken].reshape(-1, asked)
        answers[block] = np.nonzero(taken)[1].reshape(-1, asked)
    return Flat(support, query, answers, concentration)
