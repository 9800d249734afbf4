"""Where methods are compared to choose among them, which is never the test split."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...common.errors import InputError, log
from ...data.features.featureset import Split, mean_of
from ..inputs.sources import LoadedSplit
from ..methods.pipeline import Fitter
from ..methods.training_set import TrainingSet
from ..tasks.sampling import ClassPool, Episodes, Protocol, random_bits, shuffled
from .protocols import Trial, draw

FEWEST_EPISODES, MOST_EPISODES = 200, 2000
_HELD_OUT = 0.2  # of the training classes, where there is no validation split


@dataclass(frozen=True, eq=False)
class Validation:
    split: Split
    training: TrainingSet  # without any class of `split`
    where: str
    read: str  # as `Record.reads` names it

    @classmethod
    def of(cls, subject: LoadedSplit) -> "Validation":
        """The file's own, or else that of --base, or else some of the training classes."""
        name, training = subject.features.name, subject.training
        for read, where in (("val", "val"), ("base val", f"val of {subject.base.name}")):
            if (split := subject.validation(read)) is not None and split.labels is not None:
                scored = subject.split
                if subject.request.split != read and np.array_equal(
                    split.features, scored.features
                ):
                    raise InputError(
                        f"The validation features ({where}) are a copy of the split that is "
                        "scored, so nothing can be chosen on them. Remove them, or embed others."
                    )
                return cls(split, training, where, read)
        train = training.split
        if train is None or train.labels is None or len(train.classes) < 4:
            raise InputError(
                "--tune and `auto` choose on validation features, or else on some of at least 4 "
                f"training classes, and {name} has neither. The test split can't stand in for "
                "them. Embed the val split too, or pass --base with the same model's."
            )
        classes = len(train.classes)
        count = min(max(5, round(_HELD_OUT * classes)), classes // 2)
        held = np.isin(train.codes, shuffled(classes, random_bits(0))[:count])
        log.warning(
            f"{name} has no validation split, so {count} of the {classes} training classes are "
            "held out to choose on, and kept out of the training statistics meanwhile."
        )
        rest = train.subset(np.flatnonzero(~held))
        training = TrainingSet(training.name, mean_of(rest.features), lambda: rest, training.head)
        where = f"{count} held-out training classes"
        return cls(train.subset(np.flatnonzero(held)), training, where, "train")

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(self.split.features, self.training)

    def episodes(self, trial: Trial, seed: int) -> tuple[Episodes, str]:
        """As like the trial's as its classes allow, and a description of them."""
        drawn, ways = trial.episodes, len(trial.shots)
        wanted = Protocol(
            ways,
            int(np.median(trial.shots)),
            max(1, min(trial.asked // ways, 10**6 if drawn else 15)),
        )
        concentration = (drawn.dirichlet or 2.0) if drawn and not drawn.balanced else None
        count = int(np.clip(len(drawn) if drawn else 500, FEWEST_EPISODES, MOST_EPISODES))
        sizes = np.sort(np.bincount(self.split.codes))[::-1]
        ways = min(ways, len(sizes))
        each = ways if concentration else 1  # one class may take all the queries
        queries = min(wanted.queries, (int(sizes[ways - 1]) - wanted.shots) // each)
        if ways < 2 or queries < 1:
            raise InputError(
                f"To choose at {wanted.shots} shots, {max(ways, 2)} classes of the validation "
                f"features ({self.where}) need {wanted.shots + each} samples each. Add some, or "
                "ask for fewer ways or shots."
            )
        protocol = Protocol(ways, wanted.shots, queries)
        pool = ClassPool(self.split.classes, self.split.codes, wanted.shots + each * queries)
        shape = (
            "" if drawn and protocol == wanted else ", {}-way {}-shot, {} queries".format(*protocol)
        )
        return draw(pool, protocol, count, concentration, seed), f"{self.where}{shape}"
