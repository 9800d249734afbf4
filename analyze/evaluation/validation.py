"""Where methods are compared in order to choose among them, which is never the test split."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ...common.errors import InputError, log
from ...data.features.class_text import ClassText
from ...data.features.featureset import Split, mean_of
from ..inputs.sources import LoadedSplit
from ..methods.fitter import Fitter
from ..methods.shared_classes import seem_shared, shared_classes
from ..methods.training_set import TrainingSet
from ..tasks.episodes import Episodes, sample_episodes
from ..tasks.meta_dataset import FEWEST_WAYS, MetaDataset
from ..tasks.protocol import Protocol
from ..tasks.sampling import ClassPool, EpisodeSize, random_bits, shuffled

FEWEST_EPISODES = 200
MOST_EPISODES = 2000
_HELD_OUT_SHARE = 0.2  # of the training classes, where there is no validation split
_FEWEST_HELD_OUT = 5
# For a protocol that isn't one of episodes.
_USUAL_EPISODES = 500
_USUAL_QUERIES = 15
_USUAL_CONCENTRATION = 2.0  # for uneven episodes from a file that doesn't give its own


@dataclass(frozen=True, eq=False)
class Validation:
    """The rows that choices are made on, and what methods may learn from meanwhile."""

    split: Split
    training: TrainingSet  # it has no class of `split`
    where: str  # as the table says it
    read: str  # as `Record.reads` names it
    loaded: LoadedSplit  # what is scored afterwards
    text: ClassText | None  # of its own classes

    @classmethod
    def of(cls, loaded: LoadedSplit) -> Self:
        """The file's validation split, or else that of --base, or else some training classes."""
        for read, where in (("val", "val"), ("base val", f"val of {loaded.base.name}")):
            split = loaded.validation(read)
            if split is None or split.labels is None:
                continue
            if read != loaded.split_name and np.array_equal(split.features, loaded.split.features):
                raise InputError(
                    f"The validation features ({where}) are a copy of the split that is scored, "
                    "so nothing can be chosen on them. Remove them, or embed others."
                )
            return cls(
                split=split,
                training=loaded.training,
                where=where,
                read=read,
                loaded=loaded,
                text=_text_beside(loaded, of_base=read != "val"),
            )
        return cls._held_out(loaded)

    @classmethod
    def _held_out(cls, loaded: LoadedSplit) -> Self:
        name, training = loaded.features.name, loaded.training
        train = training.split
        if train is None or train.labels is None or len(train.classes) < 4:
            raise InputError(
                "--tune and `auto` choose on validation features, or else on some of at least 4 "
                f"training classes, and {name} has neither. The test split can't stand in for "
                "them. Embed the val split too, or pass --base with the same model's."
            )
        classes = len(train.classes)
        count = min(max(_FEWEST_HELD_OUT, round(_HELD_OUT_SHARE * classes)), classes // 2)
        is_held_out = np.isin(train.codes, shuffled(classes, random_bits(0))[:count])
        log.warning(
            f"{name} has no validation split, so {count} of the {classes} training classes are "
            "held out to choose on, and kept out of the training statistics meanwhile."
        )
        rest = train.subset(np.flatnonzero(~is_held_out))
        return cls(
            split=train.subset(np.flatnonzero(is_held_out)),
            training=TrainingSet(
                training.name, mean_of(rest.features), lambda: rest, training.head
            ),
            where=f"{count} held-out training classes",
            read="train",
            loaded=loaded,
            text=_text_beside(loaded, of_base=True),
        )

    @cached_property
    def fitter(self) -> Fitter:
        """It refuses the methods that the scored split would, so that none of them is chosen."""
        return Fitter(
            self.split.features,
            self.training,
            labelled=self.loaded.split,
            numbers_are_names=self.loaded.numbers_are_names,
            text=self.text,
            classes=self.split.classes,
        )

    @cached_property
    def labels_of_scored_classes(self) -> int:
        """How many of its rows are of the classes that are scored, as in a data set for CLIP."""
        if seem_shared(self.split, self.loaded.split):
            return len(self.split)
        # Two numbered splits of other classes are often equally large, so numbers prove nothing.
        shared = shared_classes(self.loaded.split, self.split, numbers_are_names=False)
        is_shared = np.isin(self.split.classes, shared)
        return int(is_shared[self.split.codes].sum())

    def episodes_like(self, protocol: Protocol, seed: int) -> tuple[Protocol, str]:
        """Episodes as like the protocol's tasks as the classes allow, and their description."""
        if isinstance(protocol, MetaDataset):
            pool = ClassPool(self.split.classes, self.split.codes, smallest=2)
            if len(pool.sizes) >= FEWEST_WAYS:
                return MetaDataset.sampled(self.split, pool, FEWEST_EPISODES, seed), self.where
        shape = protocol.shapes[0]
        queries = max(1, shape.queries // shape.ways)
        if isinstance(protocol, Episodes):
            count = int(np.clip(len(protocol), FEWEST_EPISODES, MOST_EPISODES))
            concentration = (
                None if protocol.balanced else protocol.dirichlet or _USUAL_CONCENTRATION
            )
        else:
            count, concentration = _USUAL_EPISODES, None
            queries = min(queries, _USUAL_QUERIES)
        wanted = EpisodeSize(shape.ways, int(np.median(shape.shots)), queries)

        size, pool = self._within_reach(wanted, uneven=concentration is not None)
        episodes = sample_episodes(
            self.split, size, count, seed, pool=pool, concentration=concentration
        )
        if isinstance(protocol, Episodes) and size == wanted:
            return episodes, self.where
        return episodes, f"{self.where}, {size.ways}-way {size.shots}-shot, {size.queries} queries"

    def _within_reach(self, wanted: EpisodeSize, uneven: bool) -> tuple[EpisodeSize, ClassPool]:
        """Lower the ways and queries until enough classes are large enough, and give those."""
        sizes = np.sort(np.bincount(self.split.codes))[::-1]
        ways, shots = min(wanted.ways, len(sizes)), wanted.shots
        rows_for_a_query = ways if uneven else 1  # as one way may take the queries of all
        queries = min(wanted.queries, (int(sizes[ways - 1]) - shots) // rows_for_a_query)
        if ways < 2 or queries < 1:
            raise InputError(
                f"To choose at {shots} shots, {max(ways, 2)} classes of the validation features "
                f"({self.where}) need {shots + rows_for_a_query} samples each. Add some, or ask "
                "for fewer ways or shots."
            )
        pool = ClassPool(self.split.classes, self.split.codes, shots + rows_for_a_query * queries)
        return EpisodeSize(ways, shots, queries), pool


def _text_beside(loaded: LoadedSplit, of_base: bool) -> ClassText | None:
    """The text to choose with. There is none unless the scored classes all have theirs too."""
    own = loaded.features.text
    if own is None or (own.rows_of(loaded.split.classes) < 0).any():
        return None
    return loaded.base.text if of_base else own
