"""Drawing rows at random. A draw depends only on the labels in row order, its size and the seed.

NumPy promises to keep PCG64's raw bits and SeedSequence as they are, but not its distributions, so
only those two are used.
"""

from typing import NamedTuple

import numpy as np

from ...common.errors import InputError, listed
from ...common.resources import require_memory
from ...data.features.featureset import row_blocks

SAMPLER_VERSION = 1  # raise it whenever a seed's episodes change
MOST_ROWS_HELD = 1 << 22  # row numbers, below which memory is no concern


class EpisodeSize(NamedTuple):
    ways: int
    shots: int
    queries: int  # of each way, or their mean if the ways' shares vary


class ClassPool:
    """The rows of each class that has at least `smallest` of them."""

    def __init__(self, classes: np.ndarray, codes: np.ndarray, smallest: int = 0) -> None:
        sizes = np.bincount(codes)
        kept = sizes >= smallest
        self.classes = classes[kept]
        self.sizes = sizes[kept]
        self.rows = np.argsort(codes, kind="stable").astype(np.int32)  # class after class
        self.starts = (np.cumsum(sizes) - sizes)[kept]  # of each class, in `rows`
        self.dropped = [f"{classes[c]} ({sizes[c]})" for c in np.flatnonzero(~kept)]

    def check(self, size: EpisodeSize, mend: str = "add samples") -> None:
        """Refuse episodes that need more classes, or more rows of a class, than there are."""
        ways, shots, queries = size
        if not 2 <= ways <= len(self.sizes):
            raise InputError(
                f"{ways}-way episodes need {max(ways, 2)} classes, and there are "
                f"{len(self.sizes)}. Ask for fewer ways, but at least 2, or add classes."
            )
        if small := self.smaller_than(shots + queries):
            raise InputError(
                f"{shots} shots and {queries} queries need {shots + queries} samples of each "
                f"class, but {small}. Ask for fewer shots or queries, or {mend}."
            )

    def smaller_than(self, needed: int) -> str:
        """Name the classes with fewer rows than that, for a message. Empty if there are none."""
        small = np.flatnonzero(self.sizes < needed)
        return listed(f"class '{self.classes[c]}' has {self.sizes[c]}" for c in small)

    def pick(self, class_bits: np.ndarray, member_bits: np.ndarray) -> np.ndarray:
        """Distinct classes and distinct rows of each, as (episodes, ways, rows).

        Both arguments are 64 random bits for each draw: (ways, episodes) for the classes, and
        (rows, ways, episodes) for their members.
        """
        classes = without_replacement(class_bits, len(self.sizes))
        members = without_replacement(member_bits, self.sizes[classes])
        return self.rows[self.starts[classes] + members].T


def random_bits(*seed: int) -> np.random.PCG64:
    """A stream of bits that the seed's numbers decide."""
    return np.random.PCG64([SAMPLER_VERSION, *map(int, seed)])


def shuffled(count: int, bits: np.random.PCG64) -> np.ndarray:
    """The numbers below `count` in a random order."""
    return np.argsort(bits.random_raw(count), kind="stable")


def uniform(count: int, bits: np.random.PCG64) -> np.ndarray:
    """That many numbers from 0 up to 1."""
    return (bits.random_raw(count) >> 11) / 2**53


def without_replacement(bits: np.ndarray, sizes: np.ndarray | int) -> np.ndarray:
    """Uniform draws below `sizes` that are distinct along axis 0, from 64 random bits for each."""
    # Draw j is first a rank among the items that are left, of which there are size − j.
    left = sizes - np.arange(len(bits)).reshape(-1, *[1] * (bits.ndim - 1))
    picks = (((bits >> 32).view(np.int64) * left) >> 32).astype(np.int32, order="C")
    # It becomes an item by stepping over the draws before it, as in a Lehmer code.
    for j in range(len(bits) - 2, -1, -1):
        picks[j + 1 :] += picks[j + 1 :] >= picks[j]
    return picks


def draw_episodes(
    pool: ClassPool, size: EpisodeSize, count: int, *seed: int, first: int = 0
) -> np.ndarray:
    """Row numbers (episodes, ways, shots + queries) of `count` episodes, from number `first` on.

    Each episode takes a fixed number of bits. So any can be drawn without those before it, and a
    short run is the start of a longer one.
    """
    pool.check(size)
    ways, rows_of_a_way = size.ways, size.shots + size.queries
    if count * ways * rows_of_a_way > MOST_ROWS_HELD:
        require_memory(5 * count * ways * rows_of_a_way, f"{count:,} episodes of {ways} ways")
    stream = random_bits(*seed, *size).advance(first * ways * (1 + rows_of_a_way))
    rows = np.empty((count, ways, rows_of_a_way), np.int32)
    for block in row_blocks(count, ways * rows_of_a_way):
        bits = stream.random_raw((len(rows[block]), ways, 1 + rows_of_a_way)).T
        rows[block] = pool.pick(bits[0], bits[1:])
    return rows


def draw_disjoint_episodes(pool: ClassPool, size: EpisodeSize, seed: int) -> np.ndarray:
    """Episodes that share no image, until too few classes have any left (Lafargue et al. 2024)."""
    pool.check(size)
    rows_of_a_way = size.shots + size.queries
    bits = random_bits(seed, *size, 1)
    piles = [
        pool.rows[start + shuffled(count, bits)]
        for start, count in zip(pool.starts, pool.sizes, strict=True)
    ]
    turns_left = pool.sizes // rows_of_a_way
    episodes = []
    while len(available := np.flatnonzero(turns_left)) >= size.ways:
        classes = available[shuffled(len(available), bits)[: size.ways]]
        turns_left[classes] -= 1
        episodes.append(
            [piles[c][turns_left[c] * rows_of_a_way :][:rows_of_a_way] for c in classes]
        )
    return np.array(episodes)
