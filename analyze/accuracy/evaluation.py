"""Few-shot accuracy of cached features."""

import functools
import itertools
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...data.errors import InputError, listed, log
from ...data.features.featureset import Split
from ...data.progress import track
from ...data.storage import fingerprint
from ..arguments import Choice, as_list, seed_number, whole_number, whole_numbers
from ..classifiers import (
    classifier_choices,
    head_classifier,
    make_classifier,
)
from ..episodes.files import read_episodes, write_episodes
from ..episodes.sampling import (
    MOST_EPISODES,
    SAMPLER_VERSION,
    ClassPool,
    Episodes,
    Protocol,
    disjoint_episodes,
    sample_episodes,
)
from ..inputs.parallel import for_each, raise_errors
from ..inputs.sources import Request, Subject, sources
from ..norms import SHRINKAGE
from ..results import tables
from ..results.pairing import check_baseline
from ..results.records import Accuracy
from .scoring import score_episodes, score_single_problem

REVISION = 1  # raise it whenever the same inputs would give other results


def evaluate(
    features: Any,
    labels: Any = None,
    *,
    norm: Any = None,
    classifier: Any = "centroid",
    ways: Any = None,
    shots: Any = None,
    queries: int = 15,
    episodes: int = 10_000,
    seed: int = 0,
    split: str = "test",
    base: Any = None,
    baseline: str | None = None,
    disjoint: bool = False,
    drop_small_classes: bool = False,
    shrinkage: float = SHRINKAGE,
    episodes_from: str | Path | None = None,
    export_episodes: str | Path | None = None,
    class_split: str | None = None,
    jobs: int | None = None,
    out: str | Path | None = None,
) -> pd.DataFrame:
    """Accuracy in percent, with one row for each feature set, method and protocol.

    `features` is an (n, D) array or tensor with its `labels`, a loaded feature set, a path, or a
    list of sets or paths. `norm` and `classifier` take a name, a function, a list, or a mapping
    from printed names to those. Episodes are 5-way, at 1 and 5 shots, unless `ways` and `shots`
    say otherwise or the file marks its supports. The other keywords are the command's flags.
    """
    request = Request.make(norm, split, base, shrinkage, labels, class_split, out)
    plan = Plan.make(
        classifier,
        ways,
        shots,
        queries,
        episodes,
        seed,
        disjoint=disjoint,
        drop_small_classes=drop_small_classes,
        episodes_from=episodes_from,
        export_episodes=export_episodes,
    )
    records, errors = run_evaluation(features, labels, request, plan, baseline, jobs)
    raise_errors(errors)
    return tables.accuracy_table(records, baseline)


@dataclass(frozen=True)
class Plan:
    classifiers: list[Choice]
    ways: list[int | None] | None  # None within the list is "all"
    shots: list[int] | None
    queries: int
    episodes: int
    seed: int
    disjoint: bool = False
    drop_small_classes: bool = False
    episodes_from: str | Path | None = None
    export_episodes: str | Path | None = None

    @classmethod
    def make(
        cls,
        classifier: Any,
        ways: Any,
        shots: Any,
        queries: Any,
        episodes: Any,
        seed: Any,
        **more: Any,
    ) -> "Plan":
        if more.get("episodes_from") and (ways is not None or shots is not None):
            raise InputError("--episodes-from fixes the ways and shots. Leave those two out.")
        if ways is not None:
            items = as_list(ways) or ["empty"]
            ways = [None if str(n).lower() == "all" else whole_number("ways", n, 2) for n in items]
        return cls(
            classifier_choices(classifier),
            ways,
            None if shots is None else whole_numbers("shots", shots),
            whole_number("queries", queries),
            whole_number("episodes", episodes, 1, MOST_EPISODES),
            seed_number(seed),
            **more,
        )

    def protocols(
        self, classes: np.ndarray, codes: np.ndarray, flag: str = "--drop-small-classes"
    ) -> dict[Protocol, ClassPool]:
        """Each protocol with the classes that it draws on, all checked before any is run."""
        pools = {}
        for ways, shots in itertools.product(self.ways or [5], self.shots or [1, 5]):
            pool = ClassPool(classes, codes, shots + self.queries if self.drop_small_classes else 0)
            protocol = Protocol(ways or len(pool.sizes), shots, self.queries)
            pool.check(protocol, f"leave such classes out with {flag}")
            pools[protocol] = pool
        return pools

    def is_single_problem(self, support: np.ndarray | None) -> bool:
        episodic = self.shots or self.episodes_from or self.ways not in (None, [None])
        return support is not None and not episodic


def run_evaluation(
    features: Any, labels: Any, request: Request, plan: Plan, baseline: str | None, jobs: int | None
) -> tuple[list[Accuracy], list[InputError]]:
    found = sources(features, labels, request.split)
    if plan.export_episodes and len(found) > 1:
        raise InputError("--export-episodes takes one feature set, as rows may differ. Name one.")
    check_baseline(baseline, [source.name for source in found], request.norms, plan.classifiers)
    records, errors = for_each(found, request, lambda subject: _measure(subject, plan), jobs)
    if request.out and records:
        tables.write_views(request.out, baseline)
    return records, errors


@dataclass(frozen=True)
class _Trial:
    """One protocol's episodes. Without any, it is the file's own single problem."""

    episodes: Episodes | None
    seed: int | None = None
    dropped: tuple[str, ...] = ()
    disjoint: Episodes | None = None

    def key(self, split: Split) -> str:
        # The labels count too: the same row numbers of another data set are other episodes.
        rows = self.episodes.fingerprint if self.episodes else split.support
        return fingerprint(rows, split.codes)


def _trials(name: str, split: Split, plan: Plan) -> list[_Trial]:
    if plan.is_single_problem(split.support):
        if plan.export_episodes or plan.disjoint:
            raise InputError("It fixes its own supports, so it has no episodes. Pass --shots.")
        return [_Trial(None)]
    trials = []
    if plan.episodes_from:
        pool = ClassPool(split.classes, split.codes)
        trials = [(_Trial(e), pool) for e in read_episodes(Path(plan.episodes_from), split)]
    else:
        for protocol, pool in plan.protocols(split.classes, split.codes).items():
            if pool.dropped:
                log.warning(
                    f"{name}: at {protocol.shots} shots, dropped the classes with too few "
                    f"samples: {listed(pool.dropped, 1000)}."
                )
            drawn = sample_episodes(pool, protocol, plan.episodes, plan.seed)
            trials.append((_Trial(drawn, plan.seed, tuple(pool.dropped)), pool))
    return [
        replace(trial, disjoint=disjoint_episodes(pool, trial.episodes.protocol, plan.seed))
        if plan.disjoint and trial.episodes
        else trial
        for trial, pool in trials
    ]


def _measure(subject: Subject, plan: Plan) -> list[Accuracy]:
    split, name = subject.split, subject.features.name
    trials = _trials(name, split, plan)
    keys = [trial.key(split) for trial in trials]
    norms = subject.norms()
    spaces = [subject.space(norm) for norm in norms]  # so that a missing input is refused first
    if blank := np.flatnonzero(~split.features.any(1)).tolist():
        log.warning(f"{name}: rows {listed(blank)} are all zeros. Was the file written whole?")
    records, reused = [], 0
    for norm, space in track(zip(norms, spaces, strict=True), name, len(norms)):
        centred = functools.cache(space.centred)  # a copy of the features, made only if needed
        head = subject.features.head if norm.kind == "trained" else None
        rules = [head_classifier(head)] if head else map(make_classifier, plan.classifiers)
        for rule, (trial, key) in itertools.product(rules, zip(trials, keys, strict=True)):
            kind = next((c.kind for c in plan.classifiers if c.name == rule.name), None)
            inputs = [REVISION, kind, trial.seed, trial.disjoint and trial.disjoint.fingerprint]
            slot = subject.slot(Accuracy, norm, space, [rule.name, key], inputs)
            if slot.stored and not rule.own:
                records.append(slot.stored)
                reused += 1
                continue
            outcome = (
                score_episodes(split, space, centred, rule, trial.episodes, trial.disjoint)
                if trial.episodes
                else score_single_problem(split, space, rule)
            )
            records.append(
                slot.fill(
                    Accuracy,
                    classifier=rule.name,
                    classes=split.classes,
                    seed=trial.seed,
                    sampler_version=SAMPLER_VERSION,
                    episodes_key=key,
                    dropped_classes=list(trial.dropped),
                    **outcome,
                )
            )
    if reused:
        log.info(f"{name}: reused {reused} of {len(records)} results, whose inputs are unchanged.")
    if plan.export_episodes:
        write_episodes(
            Path(plan.export_episodes), split, [t.episodes for t in trials if t.episodes]
        )
    return records
