"""The papers' protocol: N-way K-shot episodes, with equal or unequal shares of the queries."""

import itertools
from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from ...common.storage import InBlocks, fingerprint
from ...data.features.featureset import Split, row_blocks
from . import sampling
from .dirichlet import check_dirichlet, draw_dirichlet, rows_needed
from .options import ProtocolOptions
from .protocol import Protocol
from .sampling import ClassPool, EpisodeSize, draw_disjoint_episodes, draw_episodes
from .task import Task, TaskShape

_MEND = "leave such classes out with --drop-small-classes (in a run, --set drop_small_classes=true)"


class Episodes(Protocol):
    """Tasks of one shape, in which every way has as many supports."""

    activity = "Episodes"
    usual_count = 10_000
    follows: tuple[str, ...] = (
        "ways",
        "shots",
        "queries",
        "dirichlet",
        "episodes",
        "disjoint",
        "drop_small_classes",
    )

    def __init__(self, split: Split, count: int, ways: int, shots: int, queries: int) -> None:
        """`queries` are those of all ways together."""
        self.shape = TaskShape((shots,) * ways, queries)
        self.size = EpisodeSize(ways, shots, queries // ways)
        super().__init__(split, [(self.shape, count)])

    @classmethod
    def from_options(
        cls, options: ProtocolOptions, split: Split, others: Mapping[str, Split]
    ) -> list["Episodes"]:
        """One protocol for each combination of --ways, --shots and --dirichlet."""
        pools = {}  # all are checked before any is drawn from
        for ways, shots, concentration in itertools.product(
            options.ways or [5], options.shots or [1, 5], options.concentrations
        ):
            size = EpisodeSize(
                len(split.classes) if ways == "all" else ways, shots, options.queries
            )
            needed = rows_needed(size) if concentration else size.shots + size.queries
            pool = ClassPool(
                split.classes, split.codes, needed if options.drop_small_classes else 0
            )
            if ways == "all":
                size = size._replace(ways=len(pool.sizes))
            if concentration:
                check_dirichlet(pool, size, _MEND)
            else:
                pool.check(size, _MEND)
            pools[size, concentration] = pool

        count = options.episodes or cls.usual_count
        protocols = []
        for (size, concentration), pool in pools.items():
            episodes = sample_episodes(
                split, size, count, options.seed, pool=pool, concentration=concentration
            )
            if options.disjoint:
                episodes.add_disjoint(pool, options.seed)
            protocols.append(episodes)
        return protocols

    def add_disjoint(self, pool: ClassPool, seed: int) -> None:
        """Draw episodes of this size that share no image, if these are balanced like them."""
        if self.balanced:
            rows = draw_disjoint_episodes(pool, self.size, seed)
            self.disjoint = BalancedEpisodes.of_rows(self.split, rows, self.size.shots)


class BalancedEpisodes(Episodes):
    """Episodes in which every way has as many queries.

    `rows_of(numbers)` gives their row numbers as (episodes, ways, shots + queries). It is a
    function so that many large episodes can be drawn again when they are read, and not be held.
    """

    balanced = True

    def __init__(
        self, split: Split, size: EpisodeSize, count: int, rows_of: Callable[[range], np.ndarray]
    ) -> None:
        super().__init__(split, count, size.ways, size.shots, size.ways * size.queries)
        self.rows_of = rows_of

    @classmethod
    def of_rows(cls, split: Split, rows: np.ndarray, shots: int) -> "BalancedEpisodes":
        count, ways, rows_of_a_way = rows.shape
        size = EpisodeSize(ways, shots, rows_of_a_way - shots)
        return cls(split, size, count, lambda numbers: rows[numbers.start : numbers.stop])

    def draw(self, numbers: range) -> Task:
        support, query = np.split(self.rows_of(numbers), [self.size.shots], axis=2)
        return Task.of_episodes(support, query)

    @cached_property
    def key(self) -> str:
        """Stored results are paired by this formula, so it can't change."""
        ways, shots, queries = self.size
        numbers = range(len(self))
        blocks = (self.rows_of(numbers[b]) for b in row_blocks(len(self), ways * (shots + queries)))
        rows = InBlocks(np.dtype(np.int32), (len(self), ways, shots + queries), blocks)
        return fingerprint(fingerprint(rows, shots), self.split.codes)


class UnevenEpisodes(Episodes):
    """Episodes whose queries (episodes, queries) may fall to the ways in any numbers."""

    def __init__(
        self, split: Split, support: np.ndarray, query: np.ndarray, dirichlet: float | None
    ) -> None:
        count, ways, shots = support.shape
        super().__init__(split, count, ways, shots, query.shape[1])
        self.dirichlet = dirichlet
        self._support = support
        self._query = np.sort(query)  # so that their order in a file makes no difference

    def draw(self, numbers: range) -> Task:
        block = slice(numbers.start, numbers.stop)
        return Task.of_episodes(self._support[block], self._query[block])

    @cached_property
    def key(self) -> str:
        """Stored results are paired by this formula, so it can't change."""
        return fingerprint(fingerprint(self._support, self._query), self.split.codes)


def sample_episodes(
    split: Split,
    size: EpisodeSize,
    count: int,
    seed: int,
    *,
    pool: ClassPool | None = None,
    concentration: float | None = None,
) -> Episodes:
    """Draw episodes from the classes in `pool`, which by default are all of the split's.

    With a `concentration`, the ways' shares of the queries follow Dirichlet's distribution.
    """
    pool = pool or ClassPool(split.classes, split.codes)

    def rows_of(numbers: range) -> np.ndarray:
        return draw_episodes(pool, size, len(numbers), seed, first=numbers.start)

    episodes: Episodes
    if concentration:
        support, query = draw_dirichlet(pool, size, count, concentration, seed)
        episodes = UnevenEpisodes(split, support, query, concentration)
    elif count * size.ways * (size.shots + size.queries) <= sampling.MOST_ROWS_HELD:
        episodes = BalancedEpisodes.of_rows(split, rows_of(range(count)), size.shots)
    else:
        episodes = BalancedEpisodes(split, size, count, rows_of)
    episodes.seed = seed
    episodes.dropped_classes = tuple(pool.dropped)
    return episodes
