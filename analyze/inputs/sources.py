"""What `evaluate`, `hubness` and `predict` share: their inputs, and the reuse of stored results."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ...data.errors import InputError, log, unknown
from ...data.features.discovery import FeatureFiles, find_feature_sets
from ...data.features.featureset import FeatureSet, Split, make_split, mean_of
from ...data.features.files import load_set, one_set
from ...data.features.hints import Hints
from ...data.splits import split_name
from ..methods.choice import Choice
from ..methods.heads import centres_on_supports
from ..methods.kinds import EpisodeNorm, Unsuitable
from ..methods.norms import PAPERS, SHRINKAGE
from ..methods.pipeline import Fitter
from ..methods.spelling import Spelling, norm_choices
from ..methods.training_set import TrainingSet, reads_of

Source = FeatureFiles | FeatureSet
Features = ArrayLike | str | Path | FeatureSet | Sequence[ArrayLike | str | Path | FeatureSet]
Labels = ArrayLike | str | Path


@dataclass(frozen=True)
class Request:
    """The options that don't depend on what is measured."""

    norms: list[Choice] | None = None
    split: str = "test"
    base: Source | None = None
    shrinkage: float = SHRINKAGE
    hints: Hints = field(default_factory=Hints)
    out: Path | None = None
    dataset_names: Mapping[str, str] = field(default_factory=dict)  # "" stands for every set
    also: tuple[str, ...] = ()  # the other splits that will be read, if they are there

    @classmethod
    def make(
        cls,
        norm: Spelling | None,
        split: str,
        base: Any,
        shrinkage: float,
        labels: Any,
        class_split: str | None,
        out: str | Path | None,
        key: str | None = None,
        columns: str | None = None,
        dataset_name: str | Sequence[str] | Mapping[str, str] | None = None,
    ) -> "Request":
        if not 0 <= shrinkage < np.inf:
            raise InputError(f"shrinkage is {shrinkage}. Make it 0 or more.")
        if isinstance(base, str | Path):
            base = one_set(base)
        elif base is not None and not isinstance(base, FeatureSet):
            train = make_split(*base) if isinstance(base, tuple) else make_split(base)
            base = FeatureSet({"train": train}, mean_of(train.features), name="base")
        hints = Hints(
            Path(labels) if isinstance(labels, str | Path) else None, class_split, key, columns
        )
        norms = norm_choices(norm, float(shrinkage))
        return cls(
            norms,
            split_name(split),
            base,
            float(shrinkage),
            hints,
            None if out is None else Path(out),
            _dataset_names(dataset_name or {}),
            tuple({"train"} & {what for norm in norms or [] for what in reads_of(norm.methods)}),
        )

    def for_sources(self, found: Sequence[Source]) -> "Request":
        """With each --dataset-name under its feature set's name, though it was given by path."""
        names, given = [source.name for source in found], dict[str, str]()
        for features, name in self.dataset_names.items():
            matches = [n for n in names if features in ("", n)]
            matches = matches or [n for n in names if n == Path(features).name]
            if not matches:
                raise unknown("feature set in --dataset-name:", features, names)
            given |= dict.fromkeys(matches, name)
        return replace(self, dataset_names=given)


def _dataset_names(value: str | Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {str(features): str(name) for features, name in value.items()}
    items = [
        item
        for text in ([value] if isinstance(value, str) else value)
        for item in (text.split(",") if text.count("=") > 1 else [text])
    ]
    found = {item.rpartition("=")[0].strip(): item.rpartition("=")[2].strip() for item in items}
    if not all(found.values()):
        raise InputError("A --dataset-name has no name. Give it as FEATURES=NAME.")
    return found


def sources(features: Any, labels: Any, split: str) -> list[Source]:
    """From paths, loaded feature sets, lists of either, or one array."""
    items = list(features) if isinstance(features, list | tuple) else [features]
    if items and all(isinstance(item, str | Path | FeatureSet) for item in items):
        if labels is not None and not isinstance(labels, str | Path):
            raise InputError("A feature file brings its own labels. Give labels only with arrays.")
        loaded = [item for item in items if isinstance(item, FeatureSet)]
        found: list[Source] = [
            *loaded,
            *find_feature_sets([i for i in items if not isinstance(i, FeatureSet)]),
        ]
        if len({source.name for source in found}) < len(found):
            raise InputError('Two feature sets share a name. Load them as "NAME=FILE".')
        return found
    return [FeatureSet({split: make_split(features, labels, double=True)})]


class Subject:
    """One split of one feature set, with the training statistics that go with it."""

    def __init__(self, source: Source, request: Request) -> None:
        self.request, self._said = request, set[str]()
        own = [name for name in request.also if request.base is None or name != "train"]
        self.features = _loaded(source, request.hints, [request.split, *own])
        self.base, base_hints = self.features, replace(request.hints, labels=None)
        if request.base is not None:
            self.base = _loaded(request.base, base_hints, list(request.also))
        if request.split in self.features.splits and request.base is not None:
            check_same_model(self.features, self.base, self.split.features.shape[1], "--base")
            if self.base.train_mean is None and "val" not in self.base.splits:
                raise InputError(f"--base {self.base.name} has no train split. Embed that too.")
        self._sources = {False: (source, request.hints), True: (request.base, base_hints)}
        self._splits: dict[tuple[bool, str], Split | None] = {}

    @property
    def split(self) -> Split:
        return self.features[self.request.split]

    def _other(self, name: str, of_base: bool) -> Split | None:
        """Another split, which is read now if it wasn't foreseen."""
        features, (source, hints) = self.base if of_base else self.features, self._sources[of_base]
        if source is None or name in features.splits or isinstance(source, FeatureSet):
            return None if source is None else features.splits.get(name)
        if (of_base, name) not in self._splits:
            held = name in features.provenance.get("splits", ())
            self._splits[of_base, name] = _loaded(source, hints, [name])[name] if held else None
        return self._splits[of_base, name]

    def training_of(self, of_base: bool) -> TrainingSet:
        features = self.base if of_base else self.features
        return TrainingSet(
            features.name,
            features.train_mean,
            lambda: self._other("train", of_base),
            self.features.head,
        )

    @cached_property
    def training(self) -> TrainingSet:
        return self.training_of(self.request.base is not None)

    def validation(self, read: str) -> Split | None:
        """`val` of the features, or `base val`."""
        return self._other("val", of_base=read != "val")

    @cached_property
    def fitter(self) -> Fitter:
        return Fitter(self.split.features, self.training)

    def say(self, warning: str) -> None:
        """Once for each feature set."""
        if warning not in self._said:
            self._said.add(warning)
            log.warning(f"{self.features.name}: {warning}")

    def norms(self, whole_split: bool = False) -> list[Choice]:
        """Those asked for, or else those of the papers' five that apply, and a trained head."""
        if self.request.norms:
            return self.request.norms
        head, found = self.features.head, []
        trained = head and not (whole_split and centres_on_supports(head))
        for norm in norm_choices([*PAPERS, *["trained"] * bool(trained)]) or []:
            try:
                self.fitter.check(norm)
            except Unsuitable:
                log.info(
                    f"{self.features.name}: left out {norm.name}, which needs training features "
                    "or --base."
                )
                continue
            if not (whole_split and isinstance(norm.methods[0], EpisodeNorm)):
                found.append(norm)
        return found

    def note_unused_base(self, reads: Collection[str]) -> None:
        """`reads` is all that the command's methods read, as `Record.reads` names it."""
        if self.request.base is not None and not OF_BASE & {*reads}:
            self.say("--base has no effect, as no method here reads training features.")


OF_BASE = {"mean", "train", "base val"}


def _loaded(source: Source, hints: Hints, wanted: list[str]) -> FeatureSet:
    return source if isinstance(source, FeatureSet) else load_set(source, hints, wanted)


def check_same_model(ours: FeatureSet, other: FeatureSet, size: int, role: str) -> None:
    sizes = {split.features.shape[1] for split in other.splits.values()}
    sizes |= set() if other.train_mean is None else {len(other.train_mean)}
    mend = f"Give {role} features from the same model."
    if sizes - {size}:
        raise InputError(
            f"{other.name} has {sizes.pop()} dimensions, and {ours.name} {size}. {mend}"
        )
    for key, what in (("weights", "weights"), ("preprocess", "preprocessing")):
        a, b = ours.provenance.get(key), other.provenance.get(key)
        if a and b and a != b:
            raise InputError(f"{other.name} comes from other {what} than {ours.name}. {mend}")
