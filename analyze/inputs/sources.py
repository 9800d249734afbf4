"""From a caller's features to one split of one feature set, with what goes with it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from ...common.errors import InputError, listed, log, once
from ...data.features.discovery import FeatureFiles, find_feature_sets
from ...data.features.featureset import FeatureSet, Split
from ...data.features.files import load_role
from ..methods.heads import centres_on_supports
from ..methods.kinds import EpisodeNorm, Unsuitable
from ..methods.norms import PAPERS
from ..methods.parsing import parse_norms
from ..methods.pipeline import Fitter
from ..methods.spelling import Spelling
from ..methods.training_set import TrainingSet
from .request import Request


@dataclass(frozen=True, eq=False)
class InMemory:
    """An array, a tensor, a DataFrame or a dictionary of arrays."""

    values: Any
    labels: Any
    name: str = "features"


Source = FeatureFiles | FeatureSet | InMemory
Features = ArrayLike | str | Path | FeatureSet | Sequence[ArrayLike | str | Path | FeatureSet]
Labels = ArrayLike | str | Path


def sources(features: Any, labels: Any, split: str) -> list[Source]:
    """From paths, loaded feature sets, lists of either, or one array."""
    items = list(features) if isinstance(features, list | tuple) else [features]
    if not items or not all(isinstance(item, str | Path | FeatureSet) for item in items):
        return [InMemory(features, labels)]
    if labels is not None and not isinstance(labels, str | Path):
        raise InputError("A feature file brings its own labels. Give labels only with arrays.")
    paths = [item for item in items if not isinstance(item, FeatureSet)]
    found: list[Source] = [
        *(item for item in items if isinstance(item, FeatureSet)),
        # Another split than the usual one is looked for by its name.
        *find_feature_sets(paths, "test" if split == "test" else None),
    ]
    if len({source.name for source in found}) < len(found):
        raise InputError('Two feature sets share a name. Load them as "NAME=FILE".')
    return found


class LoadedSplit:
    """One split of one feature set, with the training statistics that go with it.

    As a `gallery` it keeps every row. As `scored` or `support`, it needs their labels.
    """

    def __init__(self, source: Source, request: Request, role: str = "gallery") -> None:
        self.request, self._said = request, set[str]()
        self._splits: dict[tuple[bool, str], Split | None] = {}
        given, labels = (
            (source, None) if not isinstance(source, InMemory) else (source.values, source.labels)
        )
        own = partial(load_role, given, role, request.hints, labels=labels, split=request.split)
        with once(self._said):
            try:
                also = [name for name in request.also if request.base is None or name != "train"]
                self.features = self.base = own(also=also)
            except InputError:
                if request.base is None:
                    raise
                own = partial(own, mean=False)  # --base settles which training file is meant
                self.features = own(also=also)
            self._load = {False: own}
            if request.base is not None:
                like = self.features if request.split in self.features.splits else None
                self._load[True] = partial(
                    load_role, request.base, "base", request.hints, like=like
                )
                self.base = self._load[True](also=request.also, rows="train" in request.also)

    @classmethod
    def in_role(
        cls, features: Any, role: str, request: Request, labels: Any = None
    ) -> "LoadedSplit":
        found = sources(features, labels, request.split)
        if len(found) > 1:
            names = listed(source.name for source in found)
            raise InputError(f"The {role} must be one feature set, not {names}. Name one.")
        return cls(found[0], request, role)

    @property
    def split(self) -> Split:
        return self.features[self.request.split]

    def _other(self, name: str, of_base: bool) -> Split | None:
        """Another split, which is read now if it wasn't foreseen."""
        if of_base not in self._load:
            return None
        features = self.base if of_base else self.features
        if name in features.splits or not features.files:
            return features.splits.get(name)
        if (of_base, name) not in self._splits and name in features.provenance.get("splits", ()):
            with once(self._said):
                found = self._load[of_base](also=[name], rows=False)
            self._splits[of_base, name] = found.splits.get(name)
        return self._splits.get((of_base, name))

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

    def norms(self, whole_split: bool = False) -> list[Spelling]:
        """Those asked for, or else those of the papers' five that apply, and a trained head."""
        if self.request.norms:
            return self.request.norms
        head, found = self.features.head, []
        trained = head and not (whole_split and centres_on_supports(head))
        for norm in parse_norms([*PAPERS, *["trained"] * bool(trained)]) or []:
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
