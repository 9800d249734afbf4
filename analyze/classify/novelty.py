"""Whether a photo is like none of the classes, and how far that verdict can be trusted.

A photo's resemblance is its best whitened cosine with a class. That holds whatever the classifier,
as votes and shares can't say that no class fits. A stranger is a photo of none of the classes.
"""

from dataclasses import dataclass, replace
from functools import cache
from typing import Self

import numpy as np

from ...data.features.featureset import Split
from ..methods.method_pair import MethodPair
from .examples import Examples, LeftOut
from .likeness import unit
from .scenes import scene_weights

_MOST_ROUNDS = 20  # of leaving classes out
_ENOUGH_STRANGERS = 1000
_HELD_OUT = 0.15  # of the other classes' scenes in each round


@cache
def resemblance_pair() -> MethodPair:
    """The method of the resemblances. It is spelled out, as stored models rely on it."""
    return MethodPair.parse("none/whitened_cosine(prior=2,kept=0.2)")


def scores_resemblance(examples: Examples, pair: MethodPair) -> bool:
    """Whether the pair is `resemblance_pair`, so that one set of scores serves twice."""
    return pair.methods == resemblance_pair().methods and examples.text is None


def resemblances(examples: Examples, queries: Split) -> np.ndarray:
    """Each query's resemblance. Without any example, it is the best cosine with a name."""
    if examples.text is not None and not len(examples.split):
        return (unit(queries.features) @ examples.text.vectors.T).max(1)
    return _plain(examples).scores(resemblance_pair(), _directed(queries)).max(1)


@dataclass(frozen=True)
class Familiarity:
    """The resemblances of the left-out examples, beside which a new photo's is judged."""

    resemblances: np.ndarray
    weights: np.ndarray  # under which each scene counts once
    # Percentiles of the share of the classes' own photos that resemble them less than a stranger.
    stranger_ranks: np.ndarray | None

    @classmethod
    def measure(cls, examples: Examples, pair: MethodPair, left_out: LeftOut) -> Self | None:
        """`left_out` holds the pair's scores. The result is None if no class has two scenes."""
        if not examples.can_be_tested:
            return None
        plain = _plain(examples, examples.scenes)
        if not scores_resemblance(examples, pair):
            left_out = plain.left_out(resemblance_pair())
        weights = scene_weights(examples.scenes[left_out.rows])
        return cls(left_out.scores.max(1), weights, _stranger_ranks(plain.split, examples))

    @property
    def scenes(self) -> int:
        return round(self.weights.sum())

    def bar(self, false_alarms: float) -> float:
        """The resemblance under which that share of the classes' own photos fall.

        A further scene falls below the i-th lowest of n with probability i/(n + 1).
        """
        if not false_alarms:
            return -np.inf
        order = np.argsort(self.resemblances)
        shares = np.cumsum(self.weights[order]) / (self.scenes + 1)
        return float(np.interp(false_alarms, shares, self.resemblances[order]))

    def true_false_alarms(self, wanted: float) -> float:
        """The share to expect, as n scenes can't vouch for one under 1/(n + 1)."""
        return max(wanted, 1 / (self.scenes + 1)) if wanted else 0.0

    def promise(self, wanted: float) -> str:
        """Say how often `unknown` can be expected to be wrong, in either way."""
        rate = self.true_false_alarms(wanted)
        text = f"About {100 * rate:.2g} % of your classes' photos will be wrongly marked"
        if rate > wanted:
            counted = "examples" if (self.weights == 1).all() else "scenes"
            text += f", which is the least that {self.scenes} {counted} allow"
        text += " (--false-alarms). "
        if self.stranger_ranks is None:
            return (
                text
                + "To learn how many photos of other classes are missed, try some with --truth."
            )
        missed = np.mean(self.stranger_ranks >= rate)
        return text + (
            f"Of the photos of a new but similar class, {5 * round(20 * missed)} % or more will "
            "probably be missed."
        )


def _plain(examples: Examples, scenes: np.ndarray | None = None) -> Examples:
    """The examples without the classes that have only a name."""
    return Examples(_directed(examples.split), examples.training, grouping="none", groups=scenes)


def _directed(rows: Split) -> Split:
    """The rows, with an arbitrary direction for those of zeros, which some methods accept."""
    has_direction = rows.features.any(1, keepdims=True)
    if has_direction.all():
        return rows
    return replace(rows, features=np.where(has_direction, rows.features, 1))


def _stranger_ranks(split: Split, examples: Examples) -> np.ndarray | None:
    """Let each class in turn play the stranger, and rank it among left-out scenes of the others.

    The classifier is made anew without it, as one that knows a class keeps it well apart.
    """
    class_count, scenes = len(split.classes), examples.scenes
    random = np.random.default_rng(0)
    turns = np.array_split(random.permutation(class_count), min(class_count, _MOST_ROUNDS))
    own: list[float] = []
    strangers: list[float] = []
    for number in range(_MOST_ROUNDS):
        is_stranger = np.isin(split.codes, turns[number % len(turns)])
        is_held = (random.random(scenes.max() + 1) < _HELD_OUT)[scenes]
        is_kept = ~is_stranger & ~is_held
        if not is_kept.any():
            continue
        is_own = is_held & np.isin(split.codes, split.codes[is_kept])
        asked = np.flatnonzero(is_stranger | is_own)
        known = Examples(split.subset(np.flatnonzero(is_kept)), examples.training)
        found = resemblances(known, Split(split.features[asked]))
        own.extend(found[is_own[asked]])
        strangers.extend(found[is_stranger[asked]])
        if len(strangers) >= _ENOUGH_STRANGERS:
            break
    if not own:
        return None
    ranks = np.searchsorted(np.sort(own), strangers) / len(own)
    return np.percentile(ranks, np.arange(100) + 0.5)
