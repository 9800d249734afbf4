"""From a caller's features to one split of one feature set, with what goes with it."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ...common.errors import InputError, listed, log, once
from ...data.features.discovery import FeatureFiles, find_feature_sets
from ...data.features.featureset import FeatureSet, Split
from ...data.features.files import load_role, one_set
from ...data.features.hints import Hints
from ...data.features.text_files import with_text
from ...data.splits import SPLITS
from ..methods.base import Unsuitable
from ..methods.fitter import Fitter
from ..methods.heads import centres_on_supports
from ..methods.kinds import EpisodeNorm
from ..methods.norms import PAPERS
from ..methods.parsing import parse_norm
from ..methods.spelling import Spelling
from ..methods.training_set import TrainingSet
from .options import ResultOptions

OF_BASE = {"mean", "train", "base val"}  # what can be read from --base, as `Record.reads` names it


@dataclass(frozen=True, eq=False)
class InMemory:
    """An array, a tensor, a DataFrame or a dictionary of arrays."""

    values: Any
    labels: Any
    name: str = "features"


Source = FeatureFiles | FeatureSet | InMemory


def find_sources(features: Any, options: ResultOptions) -> list[Source]:
    """The feature sets that are meant by paths, loaded sets, a list of either, or one array."""
    check_base(options)
    labels = options.labels
    items = list(features) if isinstance(features, list | tuple) else [features]
    if not items or not all(isinstance(item, str | Path | FeatureSet) for item in items):
        return [InMemory(features, labels)]
    if labels is not None and not isinstance(labels, str | Path):
        raise InputError("A feature file brings its own labels. Give labels only with arrays.")
    loaded = [item for item in items if isinstance(item, FeatureSet)]
    paths = [item for item in items if not isinstance(item, FeatureSet)]
    found: list[Source] = [*loaded, *find_feature_sets(paths)]
    if len({source.name for source in found}) < len(found):
        raise InputError('Two feature sets share a name. Load them as "NAME=FILE".')
    return found


def check_base(options: ResultOptions) -> None:
    """Refuse a --base that names no feature set, or several, before any work is done."""
    if isinstance(options.base, str | Path):
        one_set(options.base)


class LoadedSplit:
    """One split of one feature set, with the training statistics that go with it.

    In the `role` of a gallery it keeps every row; as `scored` or `support`, only the labelled ones.
    `also` names other splits that will be read, so that they are loaded in the same pass.
    `queries` are the command's own, which mustn't be taken for a sibling split by their file name.
    """

    def __init__(
        self,
        source: Source,
        options: ResultOptions,
        role: str = "gallery",
        also: Collection[str] = (),
        queries: object = None,
    ) -> None:
        self.options = options
        self.split_name = options.split
        self.hints = Hints(
            labels=Path(options.labels) if isinstance(options.labels, str | Path) else None,
            class_split=getattr(options, "class_split", None),  # not every command has it
            key=options.key,
            columns=options.columns,
            groups=getattr(options, "groups", None),
            queries=Path(queries).resolve() if isinstance(queries, str | Path) else None,
        )
        self._source = source
        self._role = role
        self._said: set[str] = set()
        self._loaded_later: dict[tuple[str, bool], Split | None] = {}
        self._with_own_mean = True

        text = getattr(options, "text", None)
        others = [name for name in SPLITS if name in also]
        if options.base is None:
            self.features = self.base = with_text(self._load_own(others), text)
        else:
            own = self._load_beside_base([name for name in others if name != "train"])
            self.features = with_text(own, text)
            self.base = self._load_base(others, rows="train" in others)

    @classmethod
    def only(
        cls,
        features: Any,
        options: ResultOptions,
        role: str,
        also: Collection[str] = (),
        queries: object = None,
    ) -> Self:
        """Load features that must be exactly one feature set."""
        found = find_sources(features, options)
        if len(found) > 1:
            names = listed(source.name for source in found)
            raise InputError(f"The {role} must be one feature set, not {names}. Name one.")
        return cls(found[0], options, role, also, queries)

    def _load_own(self, also: Collection[str], rows: bool = True) -> FeatureSet:
        source = self._source
        with once(self._said):
            return load_role(
                source.values if isinstance(source, InMemory) else source,
                self._role,
                self.hints,
                labels=source.labels if isinstance(source, InMemory) else None,
                split=self.split_name,
                also=also,
                mean=self._with_own_mean,
                rows=rows,
            )

    def _load_beside_base(self, also: Collection[str]) -> FeatureSet:
        """Load the features beside --base, when their own training file may be ambiguous."""
        try:
            return self._load_own(also)
        except InputError:
            self._with_own_mean = False
            return self._load_own(also)

    def _load_base(self, also: Collection[str], rows: bool) -> FeatureSet:
        like = self.features if self.split_name in self.features.splits else None
        with once(self._said):
            return load_role(self.options.base, "base", self.hints, like=like, also=also, rows=rows)

    @property
    def split(self) -> Split:
        return self.features[self.split_name]

    @property
    def dataset_name(self) -> str | None:
        """The data set that --dataset-name says these features are of."""
        return self.options.dataset_name.get(self.features.name)

    def other_split(self, name: str, of_base: bool = False) -> Split | None:
        """Another split of the features or of --base, which is read now if it wasn't foreseen."""
        if of_base and self.options.base is None:
            return None
        features = self.base if of_base else self.features
        if name in features.splits:
            return features.splits[name]
        if not features.files or name not in features.provenance.get("splits", ()):
            return None
        if (name, of_base) not in self._loaded_later:
            load = self._load_base if of_base else self._load_own
            self._loaded_later[name, of_base] = load([name], rows=False).splits.get(name)
        return self._loaded_later[name, of_base]

    def validation(self, read: str) -> Split | None:
        """The validation split that `Record.reads` calls `val`, or `base val`."""
        return self.other_split("val", of_base=read != "val")

    def training_of(self, of_base: bool) -> TrainingSet:
        features = self.base if of_base else self.features
        return TrainingSet(
            features.name,
            features.train_mean,
            lambda: self.other_split("train", of_base),
            self.features.head,
        )

    @cached_property
    def training(self) -> TrainingSet:
        """What methods learn from: --base if it is given, or else the set's own train split."""
        return self.training_of(of_base=self.options.base is not None)

    @cached_property
    def fitter(self) -> Fitter:
        return self.fitter_of(self.split)

    def fitter_of(self, split: Split) -> Fitter:
        """A fitter for these rows, with the set's training statistics and its text."""
        training = self.training
        if self.options.base is None and getattr(self.options, "withholds_training", False):
            training = TrainingSet(self.features.name, head=self.features.head)
        return Fitter(
            split.features,
            training,
            labelled=split,
            text=self.features.text,
            numbers_are_names=self.numbers_are_names,
        )

    @property
    def numbers_are_names(self) -> bool:
        """Whether a class number is known to mean the same in the training rows as in the others.

        It does within a set that hubless embedded, one whose `text` the numbers point into, and a
        Parquet data set. Loose arrays often count each split's classes from 0.
        """
        features = self.features
        if self.options.base is not None and set(self.base.files).isdisjoint(features.files):
            return False
        is_parquet = any(path.suffix.lower() == ".parquet" for path in features.files)
        return "weights" in features.provenance or features.text is not None or is_parquet

    def default_norms(self, whole_split: bool = False) -> list[Spelling]:
        """Those of the papers' normalizations that can be run here, and a trained model's head.

        With `whole_split`, those that work within an episode are left out.
        """
        names = list(PAPERS)
        head = self.features.head
        if head and not (whole_split and centres_on_supports(head)):
            names.append("trained")
        usable = []
        for norm in map(parse_norm, names):
            try:
                self.fitter.check(norm)
            except Unsuitable:
                log.info(
                    f"{self.features.name}: left out {norm.name}, which needs training features "
                    "of other classes, such as those of --base."
                )
                continue
            if not (whole_split and isinstance(norm.methods[0], EpisodeNorm)):
                usable.append(norm)
        return usable

    def say(self, warning: str) -> None:
        """Give a warning about this feature set, unless it has been given."""
        if warning not in self._said:
            self._said.add(warning)
            log.warning(f"{self.features.name}: {warning}")

    def note_unused_base(self, reads: Collection[str]) -> None:
        """Warn if none of what the command's methods read comes from --base."""
        if self.options.base is not None and OF_BASE.isdisjoint(reads):
            self.say("--base has no effect, as no method here reads training features.")
