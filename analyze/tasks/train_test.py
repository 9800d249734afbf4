"""The protocol of CoOp, UNI and MTEB: K training images of each class, and all the test split."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from ...common.errors import InputError, listed
from ...common.storage import fingerprint
from ...data.features.featureset import Split, row_blocks
from .options import ProtocolOptions
from .protocol import Protocol
from .sampling import MOST_ROWS_HELD, ClassPool, EpisodeSize, draw_episodes
from .task import Task, TaskShape, joined

_USUAL_SHOTS = (1, 2, 4, 8, 16)


class TrainTest(Protocol):
    """Draws of supports from the train split, each scored on all of the test split.

    Its rows are the train split's, and then the test split's. `supports_of(numbers)` gives the
    supports of those draws as (draws, ways, shots).
    """

    other_splits = ("train",)
    usual_count = 100
    activity = "Draws"
    follows: tuple[str, ...] = ("ways", "shots", "episodes", "val_shots", "drop_small_classes")
    withholds_training = True
    shares_queries = True
    by_class = True

    def __init__(
        self, rows: Split, train: Split, count: int, supports_of: Callable[[range], np.ndarray]
    ) -> None:
        self.train = train
        self.supports_of = supports_of
        [first] = supports_of(range(1))
        ways, shots = first.shape
        is_asked = np.isin(rows.codes[len(train) :], rows.codes[first[:, 0]])
        self.query = len(train) + np.flatnonzero(is_asked)
        if not len(self.query):
            raise InputError("No test row is of the supports' classes. Ask for fewer --shots.")
        super().__init__(rows, [(TaskShape((shots,) * ways, len(self.query)), count)])

    @classmethod
    def from_options(
        cls, options: ProtocolOptions, split: Split, others: Mapping[str, Split]
    ) -> list["TrainTest"]:
        """One protocol for each of --shots, by default those of 1, 2, 4, 8 and 16 that fit."""
        if options.ways not in (None, ["all"]):
            raise InputError("--protocol train-test takes every class. Leave --ways out.")
        train = others["train"]
        rows = train_then_test(train, split)
        smallest = np.bincount(train.codes).min()
        usual = [shots for shots in _USUAL_SHOTS if shots <= smallest]
        return [cls._sampled(rows, train, shots, options) for shots in options.shots or usual]

    @classmethod
    def _sampled(
        cls, rows: Split, train: Split, shots: int, options: ProtocolOptions
    ) -> "TrainTest":
        pool = ClassPool(train.classes, train.codes, shots if options.drop_small_classes else 0)
        if small := pool.smaller_than(shots):
            raise InputError(
                f"{shots} shots need {shots} training samples of each class, but {small}. Ask for "
                "fewer --shots, or leave such classes out with --drop-small-classes."
            )
        size = EpisodeSize(len(pool.sizes), shots, queries=0)
        count = options.episodes or cls.usual_count

        def draw(numbers: range) -> np.ndarray:
            return draw_episodes(pool, size, len(numbers), options.seed, first=numbers.start)

        if count * size.ways * shots <= MOST_ROWS_HELD:
            protocol = cls.of_supports(rows, train, draw(range(count)))
        else:
            protocol = cls(rows, train, count, draw)
        protocol.seed = options.seed
        protocol.dropped_classes = tuple(pool.dropped)
        return protocol

    @classmethod
    def of_supports(cls, rows: Split, train: Split, supports: np.ndarray) -> "TrainTest":
        return cls(rows, train, len(supports), lambda draws: supports[draws.start : draws.stop])

    def draw(self, numbers: range) -> Task:
        support = self.supports_of(numbers).reshape(len(numbers), -1)
        query = np.broadcast_to(self.query, (len(numbers), len(self.query)))
        return Task(support, self.shapes[0].shots, query)

    @cached_property
    def balanced(self) -> bool:
        counts = np.unique(self.split.codes[self.query], return_counts=True)[1]
        return bool((counts * self.shapes[0].ways == len(self.query)).all())

    @property
    def queries_of_a_way(self) -> int | None:
        return super().queries_of_a_way if self.balanced else None

    @cached_property
    def key(self) -> str:
        """Stored results are paired by this formula, so it can't change."""
        numbers = range(len(self))
        blocks = row_blocks(len(self), self.shapes[0].supports, 1 << 17)
        supports = [fingerprint(self.supports_of(numbers[block])) for block in blocks]
        return fingerprint(supports, self.split.codes)


def train_then_test(train: Split, test: Split) -> Split:
    """The rows of both splits as one, if the second can be scored from supports in the first."""
    if train is test or (train.features.size and np.array_equal(train.features, test.features)):
        raise InputError(
            "--protocol train-test draws its supports from the train split, and those are the rows "
            "that would be scored. Score a test or val split of other images."
        )
    known = set(train.classes.tolist())
    if absent := [name for name in test.classes.tolist() if name not in known]:
        raise InputError(
            "--protocol train-test needs training images of every class that is scored, and the "
            f"train split has none of {listed(absent)}. Add some, or use --protocol episodes, "
            "which is for splits of different classes."
        )
    return joined(train, test)
