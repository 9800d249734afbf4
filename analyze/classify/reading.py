"""Examples and queries as feature sets, whether they came as features or as photos."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...common.errors import InputError, listed
from ...data.features.discovery import find_feature_sets
from ...data.features.featureset import FeatureSet
from ...data.features.files import load_role
from ...data.images.forms.folders import SUFFIXES
from ...data.images.photos import Photos, are_photos, find_photos
from ..inputs.embedding import Network
from ..inputs.options import ResultOptions
from ..inputs.sources import LoadedSplit, check_base
from ..methods.training_set import reads_of
from .options import ClassifyOptions

_ONE_CLASS = "The supports are all of one class. Give examples of at least two."


class Reader:
    """Reads the inputs of `fit` or `predict`. It loads a network when it first meets photos."""

    def __init__(self, options: ClassifyOptions) -> None:
        self.options = options
        self.network = Network(options)
        # All that is read, which no output may replace. It grows as files turn out to name others.
        self.inputs: list[object] = [options.labels, options.base, options.weights]
        self._reading = ResultOptions.checked(
            base=options.base, key=options.key, columns=options.columns, labels=options.labels
        )
        norm = options.method.norm  # a mistake in the spelling is found before any work
        self._reads = reads_of(norm.methods) if norm else set()
        check_base(self._reading)

    def find_examples(self, source: Any) -> Any:
        """The `Photos` that `source` names, with their classes checked, or else its features."""
        found = self._find(source, in_classes=True)
        if isinstance(found, Photos) and self.options.labels is None:
            classes = {entry.label for entry in found.entries}
            if None in classes:
                raise InputError(
                    "The example photos have no labels. Put those of each class in a folder of its "
                    "own, and name the folder that holds these, or give --labels."
                )
            if len(classes) < 2:
                raise InputError(_ONE_CLASS)
        return found

    def find_model(self, model: Any) -> Any:
        if not isinstance(model, FeatureSet) and Path(model).is_dir():
            raise InputError(
                f"{model} is a folder. Give --model the file that `hubless fit` wrote."
            )
        self.inputs.append(model)
        return model

    def find_queries(self, source: Any) -> Any:
        """The `Photos` that `source` names, or else its features."""
        return self._find(source, in_classes=False)

    def load_examples(self, found: Any) -> LoadedSplit:
        reading = self._reading
        if isinstance(found, Photos):
            # A file of labels is matched to the photos' names. A list is in the photos' order.
            in_order = None if isinstance(reading.labels, str | Path) else reading.labels
            found = self._embed(found, labels=in_order)
            if in_order is not None:
                reading = reading.model_copy(update={"labels": None})
        queries = getattr(self.options, "query", None)
        loaded = LoadedSplit.only(found, reading, "support", also=self._reads, queries=queries)
        if loaded.split.labels is None:
            raise InputError(
                f"The examples in {loaded.features.name} have no labels. Add them to the file, or "
                "give them with --labels."
            )
        if len(loaded.split.classes) < 2:
            raise InputError(_ONE_CLASS)
        self.inputs += [loaded.features, loaded.base]
        return loaded

    def load_queries(self, found: Any, examples: LoadedSplit, skip_unreadable: bool) -> FeatureSet:
        """The queries in the examples' space. Photos are embedded as the examples were."""
        if isinstance(found, Photos):
            found = self._embed(found, like=examples.features, skip_unreadable=skip_unreadable)
        elif isinstance(found, list | tuple) and all(
            isinstance(item, str | Path | FeatureSet) for item in found
        ):
            if len(found) != 1:
                raise InputError("Give --query at least one photo, or exactly one feature set.")
            [found] = found
        queries = load_role(found, "query", examples.hints, like=examples.features)
        self.inputs.append(queries)
        return queries

    def _find(self, source: Any, in_classes: bool) -> Any:
        if isinstance(source, Iterator):
            source = list(source)
        if are_photos(source):
            photos = find_photos(source, in_classes)
            self.inputs += [entry.image for entry in photos.entries]
            return photos
        if isinstance(source, str | Path) and Path(source).is_dir():
            try:
                find_feature_sets([source])
            except InputError as error:
                endings = listed(SUFFIXES, len(SUFFIXES))
                raise InputError(f"{source} holds no photos ({endings}). And {error}") from error
        self.inputs.append(source)
        return source

    def _embed(
        self,
        photos: Photos,
        labels: Any = None,
        like: FeatureSet | None = None,
        skip_unreadable: bool = False,
    ) -> FeatureSet:
        features = self.network.photos(photos, labels, like, skip_unreadable)
        self.inputs += self.network.files
        return features
