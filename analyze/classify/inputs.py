"""Examples and queries as feature sets, whether they came as features or as photos."""

import importlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL.Image import Image

from ...common.errors import InputError, listed, log
from ...data.features.discovery import find_feature_sets
from ...data.features.featureset import FeatureSet
from ...data.features.files import load_role
from ...data.images.forms.folders import SUFFIXES
from ...data.images.options import NetworkOptions
from ...data.images.photos import Photos, are_photos, find_photos
from ..inputs.request import Request
from ..inputs.sources import Features, LoadedSplit

if TYPE_CHECKING:
    from torch.nn import Module

Examples = Features | Image | Iterable[str | Path | Image]


@dataclass(frozen=True)
class Network:
    """How photos are to be embedded, as the caller said it."""

    weights: "Module | str | Path | None" = None
    backbone: str | None = None
    preprocess: str | None = None
    size: int | None = None
    views: int | None = None
    device: str = "auto"
    skip_unreadable: bool = False

    @property
    def is_named(self) -> bool:
        return self.weights is not None or bool(self.backbone)

    def note_unused(self) -> None:
        given = [f.name for f in fields(self) if getattr(self, f.name) != f.default]
        if flags := [f"--{name.replace('_', '-')}" for name in given]:
            log.warning(f"No photo is embedded here, so there is no use for {listed(flags)}.")


def photos_or_features(source: Any, in_classes: bool) -> Any:
    source = list(source) if isinstance(source, Iterator) else source
    if are_photos(source):
        return find_photos(source, in_classes)
    if isinstance(source, str | Path) and Path(source).is_dir():
        try:
            find_feature_sets([source])
        except InputError as error:
            kinds = listed(SUFFIXES, len(SUFFIXES))
            raise InputError(f"{source} holds no photos ({kinds}). And {error}") from error
    return source


def paths_in(source: Any) -> list[Any]:
    """What no output may replace."""
    if isinstance(source, Photos):
        return [entry.image for entry in source.entries]
    return [source]


@dataclass
class Reader:
    """Loads a network when it first meets photos, and keeps it for the next ones."""

    network: Network
    request: Request
    _embedder: Any = field(default=None, repr=False)

    @property
    def files(self) -> list[Path]:
        """Those of the network."""
        return self._embedder.files if self._embedder else []

    def load(self, photos: Photos, like: FeatureSet | None = None) -> None:
        if self._embedder is None:
            # The one call up to stage one. It is by name, so that features alone need no torch.
            stage_one = importlib.import_module("hubless.extract.photos")
            options = NetworkOptions.checked(**vars(self.network))
            self._embedder = stage_one.embedder_for(options, photos, like)

    def examples(self, source: Any, labels: Any) -> LoadedSplit:
        if isinstance(source, Photos):
            self.load(source)
            in_file = isinstance(labels, str | Path)
            source = self._embedder.photos(
                source, None if in_file else labels, self.network.skip_unreadable
            )
            labels = labels if in_file else None
        subject = LoadedSplit.only(
            source, self.request.model_copy(update={"labels": labels}), "support"
        )
        if subject.split.labels is None:
            raise InputError(
                f"The examples in {subject.features.name} have no labels. Add them to the file, or "
                "give them with --labels."
            )
        if len(subject.split.classes) < 2:
            raise InputError("The supports are all of one class. Give examples of at least two.")
        return subject

    def queries(self, source: Any, like: FeatureSet, skip_unreadable: bool) -> FeatureSet:
        if isinstance(source, Photos):
            self.load(source, like)
            source = self._embedder.photos(
                source, None, skip_unreadable or self.network.skip_unreadable
            )
        if isinstance(source, list | tuple) and all(
            isinstance(s, str | Path | FeatureSet) for s in source
        ):
            if len(source) != 1:
                raise InputError("Give --query at least one photo, or exactly one feature set.")
            [source] = source
        return load_role(source, "query", self.request.hints, like=like)


def require_classes(source: Any, labels: Any) -> None:
    """Before a network is loaded."""
    if isinstance(source, Photos) and labels is None:
        classes = {entry.label for entry in source.entries}
        if None in classes:
            raise InputError(
                "The example photos have no labels. Put those of each class in a folder of its "
                "own, and name the folder that holds these, or give --labels."
            )
        if len(classes) < 2:
            raise InputError("The supports are all of one class. Give examples of at least two.")
