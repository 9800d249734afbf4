"""The protocols that a command asks for, and their episodes on one split."""

import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...common.errors import InputError, listed, log
from ...common.storage import fingerprint
from ...data.features.featureset import Split
from ..arguments import as_list, seed_number, whole_number, whole_numbers
from ..methods.batch import Shots
from ..methods.pipeline import shots_of
from ..tasks import dirichlet as imbalanced
from ..tasks.files import read_episodes
from ..tasks.sampling import (
    MOST_EPISODES,
    ClassPool,
    Episodes,
    Protocol,
    disjoint_episodes,
    sample_episodes,
)
from .scoring import given_problem

Numbers = int | str | Iterable[int | str]
Concentrations = float | str | Iterable[float | str | None]


@dataclass(frozen=True, eq=False)
class Trial:
    """One protocol's episodes. Without any, it is the file's own single problem."""

    episodes: Episodes | None
    shots: Shots
    asked: int
    key: str
    seed: int | None = None
    dropped: tuple[str, ...] = ()
    disjoint: Episodes | None = None

    @classmethod
    def of(cls, split: Split, episodes: Episodes, **more: Any) -> Self:
        ways, shots, _ = episodes.protocol
        # The labels count too: the same row numbers of another data set are other episodes.
        key = fingerprint(episodes.fingerprint, split.codes)
        return cls(episodes, (shots,) * ways, episodes.asked, key, **more)


@dataclass(frozen=True)
class Protocols:
    ways: list[int | None] | None  # None within the list is "all"
    shots: list[int] | None
    queries: int
    episodes: int
    seed: int
    dirichlet: list[float | None]  # None is balanced
    disjoint: bool = False
    drop_small_classes: bool = False
    episodes_from: str | Path | None = None

    @classmethod
    def make(
        cls,
        ways: Numbers | None = None,
        shots: Numbers | None = None,
        queries: int = 15,
        episodes: int = 10_000,
        seed: int = 0,
        dirichlet: Concentrations | None = None,
        **more: Any,
    ) -> Self:
        if more.get("episodes_from") and any(v is not None for v in (ways, shots, dirichlet)):
            raise InputError(
                "--episodes-from fixes the ways, the shots and the queries. Leave out --ways, "
                "--shots and --dirichlet."
            )
        concentrations = [*dict.fromkeys(map(_concentration, as_list(dirichlet) or [None]))]
        if more.get("disjoint") and None not in concentrations:
            raise InputError("--disjoint draws balanced episodes. Leave it or --dirichlet out.")
        counts = None if ways is None else as_list(ways) or ["empty"]
        return cls(
            counts
            and [None if str(n).lower() == "all" else whole_number("ways", n, 2) for n in counts],
            None if shots is None else whole_numbers("shots", shots),
            whole_number("queries", queries),
            whole_number("episodes", episodes, 1, MOST_EPISODES),
            seed_number(seed),
            concentrations,
            **more,
        )

    def pools(
        self, classes: np.ndarray, codes: np.ndarray, flag: str = "--drop-small-classes"
    ) -> dict[tuple[Protocol, float | None], ClassPool]:
        """Each protocol with the classes that it draws on, all checked before any is run."""
        found, mend = {}, f"leave such classes out with {flag}"
        for ways, shots, concentration in itertools.product(
            self.ways or [5], self.shots or [1, 5], self.dirichlet
        ):
            needed = shots + self.queries * ((ways or len(classes)) if concentration else 1)
            pool = ClassPool(classes, codes, needed if self.drop_small_classes else 0)
            protocol = Protocol(ways or len(pool.sizes), shots, self.queries)
            (imbalanced.check_pool if concentration else ClassPool.check)(pool, protocol, mend)
            found[protocol, concentration] = pool
        return found

    def is_single_problem(self, support: np.ndarray | None) -> bool:
        episodic = self.shots or self.episodes_from or self.ways not in (None, [None])
        return support is not None and not episodic and not any(self.dirichlet)

    def trials(self, name: str, split: Split) -> list[Trial]:
        given = self.episodes_from or self.is_single_problem(split.support)
        usual = self.make()
        flags = ("queries", "episodes", "drop_small_classes")
        idle = [f"--{f.replace('_', '-')}" for f in flags if getattr(self, f) != getattr(usual, f)]
        if given and idle:
            log.warning(
                f"{name}: its supports and queries are given, so {listed(idle)} can't apply."
            )
        if self.is_single_problem(split.support):
            if self.disjoint:
                raise InputError("It fixes its own supports, so it has no episodes. Pass --shots.")
            support, query = given_problem(split)
            key = fingerprint(split.support, split.codes)
            return [Trial(None, shots_of(split.codes[support]), len(query), key)]
        if self.episodes_from:
            pool = ClassPool(split.classes, split.codes)
            stored = read_episodes(Path(self.episodes_from), split)
            return [self._with_disjoint(Trial.of(split, drawn), pool) for drawn in stored]
        trials = []
        for (protocol, concentration), pool in self.pools(split.classes, split.codes).items():
            if pool.dropped:
                log.warning(
                    f"{name}: at {protocol.shots} shots, dropped the classes with too few "
                    f"samples: {listed(pool.dropped, 1000)}."
                )
            drawn = draw(pool, protocol, self.episodes, concentration, self.seed)
            trial = Trial.of(split, drawn, seed=self.seed, dropped=tuple(pool.dropped))
            trials.append(self._with_disjoint(trial, pool))
        return trials

    def _with_disjoint(self, trial: Trial, pool: ClassPool) -> Trial:
        if not (self.disjoint and trial.episodes and trial.episodes.balanced):
            return trial
        return replace(trial, disjoint=disjoint_episodes(pool, trial.episodes.protocol, self.seed))


def draw(
    pool: ClassPool, protocol: Protocol, count: int, concentration: float | None, seed: int
) -> Episodes:
    if concentration:
        return imbalanced.sample_dirichlet(pool, protocol, count, concentration, seed)
    return sample_episodes(pool, protocol, count, seed)


def _concentration(value: Any) -> float | None:
    if str(value).lower() in ("none", "balanced", "inf"):
        return None
    try:
        number = math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    least, most = imbalanced.LEAST_CONCENTRATION, imbalanced.MOST_CONCENTRATION
    if not least <= number <= most:
        raise InputError(
            f"dirichlet is {value}. Give a number from {least} to {most:,.0f}, where 2 is usual "
            "and lower is more uneven, or `balanced`."
        )
    return number
