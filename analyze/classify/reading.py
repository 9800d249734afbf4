"""Each source of examples, and the queries, whether they came as features or as photos."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ...common.errors import InputError, reading
from ...data.features.discovery import find_feature_sets
from ...data.features.featureset import FeatureSet, Split
from ...data.features.files import load_role
from ...data.features.hints import Hints
from ...data.images.photos import Photos, are_photos, find_photos
from ...data.images.places import below_common_folder
from ..inputs.embedding import Network
from ..inputs.options import ResultOptions
from ..inputs.sources import LoadedSplit, check_base
from ..methods.training_set import reads_of
from .labelling import is_table
from .options import ClassifyOptions
from .origins import Origins
from .upgrade import upgraded


class _SourceOptions(ResultOptions):
    groups: str | None = None


@dataclass(frozen=True, eq=False)
class ExampleSource:
    """The examples of one model, folder or feature file."""

    loaded: LoadedSplit
    split: Split
    origins: Origins

    @property
    def features(self) -> FeatureSet:
        return self.loaded.features

    @property
    def is_model(self) -> bool:
        return self.features.method is not None

    def subset(self, rows: np.ndarray) -> Self:
        return replace(self, split=self.split.subset(rows), origins=self.origins.subset(rows))


class Reader:
    """Reads the inputs of `fit` or `predict`. It loads a network when it first meets photos."""

    def __init__(self, options: ClassifyOptions) -> None:
        self.options = options
        self.network = Network(options, for_text=options.names is not None)
        self._reading = _SourceOptions.checked(
            base=options.base, key=options.key, columns=options.columns
        )
        self._inputs = [options.labels, options.base, options.names, options.text]
        norm = options.method.norm  # a mistake in the spelling is found before any work
        self._reads = reads_of(norm.methods) if norm else set()
        check_base(self._reading)

    @property
    def inputs(self) -> list[object]:
        """All that is read, which no output may replace. It grows as files name others."""
        return [*self._inputs, *self.network.files]

    def find_sources(self, given: Any) -> list[Any]:
        """The sources of examples, with `Photos` for photos. Single photos make one together."""
        if isinstance(given, Iterator):
            given = list(given)
        if given is None:
            return []
        is_list = isinstance(given, list | tuple)
        in_classes = not is_table(self.options.labels)
        if not (is_list and any(isinstance(item, str | Path | FeatureSet) for item in given)):
            return [self.find(given, in_classes)]
        singles = [item for item in given if _is_one_photo(item)]
        others = [item for item in given if not _is_one_photo(item)]
        if singles:
            others.append(singles)
        return [self.find(source, in_classes) for source in others]

    def find(self, source: Any, in_classes: bool = False) -> Any:
        """The `Photos` that `source` names, or else its features as they are."""
        if isinstance(source, Iterator):
            source = list(source)
        if are_photos(source):
            photos = find_photos(source, in_classes)
            self._inputs += photos.files
            return photos
        if isinstance(source, str | Path) and Path(source).expanduser().is_dir():
            try:
                find_feature_sets([source])
            except InputError as error:
                raise InputError(f"{source} holds no photos. And {error}") from error
        self._inputs.append(source)
        return source

    def load_features(self, source: Any, labels: Any = None) -> ExampleSource:
        """A model, or labelled features. `labels` take the place of their own."""
        update = {"labels": labels, "groups": self.options.groups_column}
        loaded = LoadedSplit.only(
            source,
            self._reading.model_copy(update=update),
            "support",
            also=self._reads,
            queries=getattr(self.options, "query", None),
        )
        features = loaded.features
        self._inputs += [features, loaded.base]
        if features.method is not None and not features.splits:  # a model of names alone
            return ExampleSource(loaded, no_examples(features.size or 0), Origins.unknown(0))
        split = loaded.split
        origins = Origins.unknown(len(split))
        if features.method is not None:
            with reading(features.name, "a model"):
                stored = upgraded(features.name, features.method)["origins"]
                if stored is not None and len(stored["files"]) == len(split):
                    origins = Origins.from_json(stored)
        if split.groups is not None:
            origins = replace(origins, groups=group_names(split.groups))
        return ExampleSource(loaded, split, origins)

    def load_photos(self, photos: Photos, labels: Any, like: FeatureSet | None) -> ExampleSource:
        """Embed example photos. `labels` are in their order, or None for their folders' names."""
        source = self.load_features(self.network.photos(photos, labels, like or self._base_space()))
        readable = set(source.split.row_ids.tolist())
        rows = np.flatnonzero([entry.id in readable for entry in photos.entries])
        return replace(source, origins=Origins.of_photos(photos).subset(rows))

    def _base_space(self) -> FeatureSet | None:
        """--base, if it records how its images were embedded, as the photos must be alike."""
        if not isinstance(self.options.base, str | Path | FeatureSet):
            return None
        hints = Hints(key=self.options.key, columns=self.options.columns)
        base = load_role(self.options.base, "base", hints, rows=False)
        return base if "preprocess" in base.provenance else None

    def load_queries(self, found: Any, like: FeatureSet | None) -> FeatureSet:
        """The queries in the space of the examples. Photos are embedded as those were."""
        if isinstance(found, Photos):
            found = self.network.photos(found, like=like, skip_unreadable=True)
        elif isinstance(found, list | tuple) and all(
            isinstance(item, str | Path | FeatureSet) for item in found
        ):
            if len(found) != 1:
                raise InputError("Give --query at least one photo, or exactly one feature set.")
            [found] = found
        hints = Hints(
            key=self.options.key, columns=self.options.columns, groups=self.options.groups_column
        )
        queries = load_role(found, "query", hints, like=like)
        self._inputs.append(queries)
        return queries


def no_examples(dimensions: int) -> Split:
    return Split(np.empty((0, dimensions), np.float32), labels=np.empty(0, str))


def group_names(values: np.ndarray) -> np.ndarray:
    """The values as text, with None for those that are missing or blank."""
    names = [None if pd.isna(value) else str(value) or None for value in values.tolist()]
    return np.array(names, object)


def without_absolute_ids(photos: Photos) -> Photos:
    """Photos that were named one by one by absolute paths, as photos of their common folder."""
    root, ids = below_common_folder([entry.id for entry in photos.entries])
    if root is None:
        return photos
    return Photos(root, [e._replace(id=name) for e, name in zip(photos.entries, ids, strict=True)])


def _is_one_photo(item: Any) -> bool:
    is_folder = isinstance(item, str | Path) and Path(item).expanduser().is_dir()
    return are_photos(item) and not is_folder and not isinstance(item, list | tuple | Photos)
