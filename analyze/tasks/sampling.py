"""Drawing episodes. They depend only on the labels in row order, the protocol and the seed."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...common.errors import InputError, listed
from ...common.resources import require_memory
from ...common.storage import InBlocks, fingerprint
from ...data.features.featureset import row_blocks

# Raise this whenever a seed's episodes change. NumPy promises to keep PCG64's raw bits and
# SeedSequence as they are, but not its distributions, so only those two are used.
SAMPLER_VERSION = 1
MOST_EPISODES = 1_000_000
_MOST_KEPT = 1 << 20  # shuffled queries
_MOST_HELD = 1 << 22  # row numbers; more are drawn again whenever they are read


class EpisodeSize(NamedTuple):
    ways: int
    shots: int
    queries: int  # of each class, or their mean if the classes' shares vary


Protocol = EpisodeSize


class Part(NamedTuple):
    """Some episodes as row numbers. The answers stay with the scorer, and reach no method."""

    support: np.ndarray  # (episodes, ways, shots)
    query: np.ndarray  # (episodes, M), shuffled
    answers: np.ndarray  # (episodes, M) ways


class Episodes:
    shape: tuple[int, ...]  # (episodes, ways, shots)
    asked: int  # M: the queries of one episode
    dirichlet: float | None = None
    balanced = True

    def __len__(self) -> int:
        return self.shape[0]

    @property
    def protocol(self) -> Protocol:
        _, ways, shots = self.shape
        return Protocol(ways, shots, self.asked // ways)

    @cached_property
    def fingerprint(self) -> str:
        raise NotImplementedError

    def _part(self, block: slice, order: np.ndarray) -> Part:
        raise NotImplementedError

    def part(self, block: slice = slice(None)) -> Part:
        """An episode's shuffle depends only on its number, and not on how they are batched."""
        start, stop, _ = block.indices(len(self))
        if (found := self._parts.get((start, stop))) is None:
            found = self._part(slice(start, stop), self._order(start, stop))
            # Kept for the next method, up to a fixed amount of memory.
            if sum(part.query.size for part in [*self._parts.values(), found]) <= _MOST_KEPT:
                self._parts[start, stop] = found
        return found

    @cached_property
    def _parts(self) -> dict[tuple[int, int], Part]:
        return {}

    def _order(self, start: int, stop: int) -> np.ndarray:
        keys = random_bits(0).advance(start * self.asked).random_raw((stop - start, self.asked))
        # With each position in its key's last bits, a plain sort serves, which is far quicker.
        last_bits = np.uint64((1 << self.asked.bit_length()) - 1)
        keys = keys & ~last_bits | np.arange(self.asked, dtype=np.uint64)
        keys.sort()
        return (keys & last_bits).view(np.int64)


class Balanced(Episodes):
    """Every class has as many queries."""

    def __init__(self, rows: "np.ndarray | Draws", shots: int) -> None:
        self._rows, self.shots = rows, shots
        count, ways, per_class = rows.shape
        self.shape, self.asked = (count, ways, shots), ways * (per_class - shots)

    @property
    def rows(self) -> np.ndarray:
        """(episodes, ways, shots + queries), supports first."""
        return self._rows[:]

    @cached_property
    def fingerprint(self) -> str:
        shape = self._rows.shape
        blocks = (self._rows[block] for block in row_blocks(shape[0], shape[1] * shape[2]))
        return fingerprint(InBlocks(self._rows.dtype, shape, blocks), self.shots)

    def _part(self, block: slice, order: np.ndarray) -> Part:
        support, query = np.split(self._rows[block], [self.shots], axis=2)
        ways = np.arange(self.asked, dtype=np.int32) // query.shape[2]
        return Part(support, np.take_along_axis(query.reshape(order.shape), order, 1), ways[order])


class Flat(Episodes):
    """The queries (episodes, M) are of any classes, which `answers` gives as ways."""

    def __init__(
        self, support: np.ndarray, query: np.ndarray, answers: np.ndarray, dirichlet: float | None
    ) -> None:
        order = np.argsort(query, axis=1)  # so that the order in a file makes no difference
        self.query, self.answers = (np.take_along_axis(a, order, 1) for a in (query, answers))
        self.support, self.shape = support, support.shape
        self.asked, self.dirichlet = query.shape[1], dirichlet
        self.balanced = bool(
            (way_counts(answers, support.shape[1]) * support.shape[1] == self.asked).all()
        )

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.support, self.query)

    def _part(self, block: slice, order: np.ndarray) -> Part:
        query, answers = (
            np.take_along_axis(a[block], order, 1) for a in (self.query, self.answers)
        )
        return Part(self.support[block], query, answers)


def way_counts(ways: np.ndarray, count: int) -> np.ndarray:
    """(episodes, count): how often each way occurs in `ways` (episodes, M)."""
    cells = ways + count * np.arange(len(ways))[:, None]
    return np.bincount(cells.ravel(), minlength=len(ways) * count).reshape(-1, count)


class ClassPool:
    """The rows of each class that episodes may draw on."""

    def __init__(self, classes: np.ndarray, codes: np.ndarray, smallest: int = 0) -> None:
        sizes = np.bincount(codes)
        kept = sizes >= smallest
        self.dropped = [f"{c} ({n})" for c, n in zip(classes[~kept], sizes[~kept], strict=True)]
        self.classes, self.sizes = classes[kept], sizes[kept]
        self.starts = (np.cumsum(sizes) - sizes)[kept]
        self.rows = np.argsort(codes, kind="stable").astype(np.int32)

    def check(self, protocol: Protocol, mend: str = "add samples") -> None:
        ways, shots, queries = protocol
        if not 2 <= ways <= len(self.sizes):
            raise InputError(
                f"{ways}-way episodes need {max(ways, 2)} classes, and there are "
                f"{len(self.sizes)}. Ask for fewer ways, but at least 2, or add classes."
            )
        small = self.sizes < shots + queries
        if small.any():
            held = [f"class '{self.classes[c]}' has {self.sizes[c]}" for c in np.flatnonzero(small)]
            raise InputError(
                f"{shots} shots and {queries} queries need {shots + queries} samples of each "
                f"class, but {listed(held)}. Ask for fewer shots or queries, or {mend}."
            )


def random_bits(*seed: int) -> np.random.PCG64:
    return np.random.PCG64([SAMPLER_VERSION, *map(int, seed)])


def shuffled(count: int, bits: np.random.PCG64) -> np.ndarray:
    return np.argsort(bits.random_raw(count), kind="stable")


def distinct(raw: np.ndarray, sizes: np.ndarray | int) -> np.ndarray:
    """Uniform draws without replacement along axis 0, from 64 random bits for each."""
    # Draw j is a rank among the size − j items left...
    left = sizes - np.arange(len(raw)).reshape(-1, *[1] * (raw.ndim - 1))
    picks = ((raw >> 32).view(np.int64) * left >> 32).astype(np.int32, order="C")
    # ...and becomes an item by stepping over the draws before it (a Lehmer code).
    for j in range(len(raw) - 2, -1, -1):
        picks[j + 1 :] += picks[j + 1 :] >= picks[j]
    return picks


class Draws:
    """Stands for an array of rows (episodes, ways, shots + queries), drawn when it is sliced.

    Each episode takes a fixed number of bits, so any can be drawn without those before it.
    """

    dtype = np.dtype(np.int32)

    def __init__(self, pool: ClassPool, protocol: Protocol, count: int, *seed: int) -> None:
        self.pool, self.seed = pool, (*seed, *protocol)
        self.shape = (count, protocol.ways, protocol.shots + protocol.queries)

    def __getitem__(self, episodes: slice) -> np.ndarray:
        pool, (count, ways, per_class) = self.pool, self.shape
        wanted = range(count)[episodes]
        if (size := len(wanted) * ways * per_class) > _MOST_HELD:
            require_memory(5 * size, f"{len(wanted):,} episodes of {ways} ways")
        bits = random_bits(*self.seed).advance(wanted.start * ways * (1 + per_class))
        rows = np.empty((len(wanted), ways, per_class), self.dtype)
        for block in row_blocks(len(rows), ways * per_class):
            raw = bits.random_raw((len(rows[block]), ways, 1 + per_class)).T
            classes = distinct(raw[0], len(pool.sizes))  # (ways, episodes)
            members = distinct(raw[1:], pool.sizes[classes])  # (per_class, ways, episodes)
            rows[block] = pool.rows[pool.starts[classes] + members].T
        return rows


def sample_episodes(pool: ClassPool, protocol: Protocol, count: int, *seed: int) -> Balanced:
    """A short run is the start of a longer one."""
    pool.check(protocol)
    draws = Draws(pool, protocol, count, *seed)
    return Balanced(draws[:] if math.prod(draws.shape) <= _MOST_HELD else draws, protocol.shots)


def draw_episodes(pool: ClassPool, size: EpisodeSize, count: int, *seed: int) -> np.ndarray:
    """Row numbers (episodes, ways, shots + queries). A short run is the start of a longer one."""
    pool.check(size)
    return Draws(pool, size, count, *seed)[:]


def disjoint_episodes(pool: ClassPool, protocol: Protocol, seed: int) -> Balanced:
    """Episodes that share no image, until too few classes have any left (Lafargue et al. 2024)."""
    pool.check(protocol)
    per_class = protocol.shots + protocol.queries
    bits = random_bits(seed, *protocol, 1)
    piles = [
        pool.rows[start + shuffled(size, bits)]
        for start, size in zip(pool.starts, pool.sizes, strict=True)
    ]
    left = pool.sizes // per_class
    rows = []
    while len(available := np.flatnonzero(left)) >= protocol.ways:
        classes = available[shuffled(len(available), bits)[: protocol.ways]]
        left[classes] -= 1
        rows.append([piles[c][left[c] * per_class :][:per_class] for c in classes])
    return Balanced(np.array(rows), protocol.shots)
