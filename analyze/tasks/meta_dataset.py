"""Meta-Dataset's episodes, whose ways and shots vary (Triantafillou et al. 2020)."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from ...common.errors import InputError
from ...common.resources import require_memory
from ...common.storage import fingerprint
from ...data.features.featureset import Split
from .options import ProtocolOptions
from .protocol import Protocol
from .sampling import ClassPool, random_bits, shuffled, uniform
from .task import Task

FEWEST_WAYS = 5
_MOST_WAYS = 50
_MOST_QUERIES_OF_A_WAY = 10
_MOST_SUPPORTS = 500
_LARGEST_SHARE = 100  # that one class adds to the budget of supports
_STREAM = 3  # keeps these draws apart from other protocols' of the same seed


class MetaDataset(Protocol):
    """Episodes of 5 to 50 ways, each with its own number of supports."""

    usual_count = 600
    activity = "Episodes"
    follows: tuple[str, ...] = ("episodes", "drop_small_classes")
    # These vary by design, so a result doesn't name them even where they happen to be equal.
    ways = None
    shots = None
    queries_of_a_way = None

    def __init__(self, split: Split, episodes: Sequence[Task]) -> None:
        self.episodes = episodes
        super().__init__(split, [(task.shape, 1) for task in episodes])

    @classmethod
    def from_options(
        cls, options: ProtocolOptions, split: Split, others: Mapping[str, Split]
    ) -> list["MetaDataset"]:
        pool = ClassPool(split.classes, split.codes, 2 if options.drop_small_classes else 0)
        return [cls.sampled(split, pool, options.episodes or cls.usual_count, options.seed)]

    @classmethod
    def sampled(cls, split: Split, pool: ClassPool, count: int, seed: int) -> "MetaDataset":
        if len(pool.sizes) < FEWEST_WAYS:
            raise InputError(
                f"--protocol meta-dataset needs {FEWEST_WAYS} classes, and there are "
                f"{len(pool.sizes)}. Add classes, or use --protocol episodes."
            )
        if small := pool.smaller_than(2):
            raise InputError(
                f"--protocol meta-dataset needs 2 samples of each class, but {small}. Leave such "
                "classes out with --drop-small-classes."
            )
        require_memory(5000 * count, f"{count:,} episodes")
        episodes = [_episode(pool, random_bits(seed, _STREAM, number)) for number in range(count)]
        protocol = cls(split, episodes)
        protocol.seed = seed
        protocol.dropped_classes = tuple(pool.dropped)
        return protocol

    def draw(self, numbers: range) -> Task:
        [number] = numbers
        return self.episodes[number]

    @cached_property
    def key(self) -> str:
        """Stored results are paired by this formula, so it can't change."""
        rows = [fingerprint(task.support, np.sort(task.query)) for task in self.episodes]
        return fingerprint(rows, self.split.codes)


def _episode(pool: ClassPool, bits: np.random.PCG64) -> Task:
    choices_of_ways = min(_MOST_WAYS, len(pool.sizes)) - FEWEST_WAYS + 1
    ways = FEWEST_WAYS + int(uniform(1, bits)[0] * choices_of_ways)
    classes = shuffled(len(pool.sizes), bits)[:ways]
    sizes = pool.sizes[classes]
    [fullness] = uniform(1, bits)
    weights = np.exp(math.log(2) * (2 * uniform(ways, bits) - 1))  # from ½ to 2
    shots, queries = shots_and_queries(sizes, fullness, weights)

    support, query = [], []
    for start, size, count in zip(pool.starts[classes], sizes, shots, strict=True):
        rows = pool.rows[start + shuffled(size, bits)[: count + queries]]
        support.append(rows[:count])
        query.append(rows[count:])
    return Task(
        support=np.concatenate(support)[None],
        shots=tuple(shots.tolist()),
        query=np.sort(np.concatenate(query))[None],
    )


def shots_and_queries(
    sizes: np.ndarray, fullness: float, weights: np.ndarray
) -> tuple[np.ndarray, int]:
    """The supports of each class, and the queries that every class has.

    `fullness`, from 0 to 1, decides the budget of supports. The classes share it in proportion to
    their `sizes` times their `weights`. What rounding and small classes lose isn't handed out.
    """
    queries = min(_MOST_QUERIES_OF_A_WAY, int(sizes.min()) // 2)
    available = sizes - queries
    contributions = np.floor(fullness * np.minimum(_LARGEST_SHARE, available)) + 1
    budget = min(_MOST_SUPPORTS, contributions.sum())
    shares = sizes * weights / (sizes @ weights)
    shots = np.floor(shares * (budget - len(sizes))).astype(int) + 1
    return np.minimum(shots, available), queries
