"""Turning photos and text into vectors. No other module of stage two calls stage one."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ...common.errors import listed, log
from ...data.features.class_text import ClassText
from ...data.features.featureset import FeatureSet
from ...data.images.options import NetworkOptions
from ...data.images.photos import Photos


class Network:
    """The network that a command embeds with. It is loaded when it is first used.

    It is the one that the options name, or else the one that made the features `like`, or else the
    default. `for_text` requires a network that can embed text too.
    """

    def __init__(self, options: NetworkOptions, for_text: bool = False) -> None:
        self.options = options
        self._for_text = for_text
        self._embedder: Any = None

    @property
    def is_named(self) -> bool:
        return self.options.weights is not None or bool(self.options.backbone)

    @property
    def files(self) -> list[Any]:
        """The files that it was read from, which `check_output` protects as inputs."""
        return [self.options.weights] if self._embedder is None else self._embedder.files

    @property
    def provenance(self) -> dict[str, Any]:
        """What a feature set records of it."""
        return dict(self._loaded(None, None).provenance)

    def with_options(self, values: dict[str, Any]) -> "Network":
        return Network(self.options.model_copy(update=values), self._for_text)

    def photos(
        self,
        photos: Photos,
        labels: Any = None,
        like: FeatureSet | None = None,
        skip_unreadable: bool = False,
    ) -> FeatureSet:
        """The photos as a test split. With `like`, they are embedded as those features were."""
        skip_unreadable = skip_unreadable or self.options.skip_unreadable
        return self._loaded(photos, like).photos(photos, labels, skip_unreadable)

    def sentences(self, sentences: Sequence[str], like: FeatureSet | None = None) -> np.ndarray:
        """(n, D) a unit vector for each sentence."""
        return self._loaded(None, like).sentences(sentences)

    def text(
        self,
        classes: Sequence[str],
        templates: Sequence[str] | None,
        names: Sequence[str],
        like: FeatureSet | None = None,
    ) -> ClassText:
        """The vector of each class, which the `templates` call by its item of `names`."""
        return self._loaded(None, like).text(classes, templates, names)

    def note_unused(self, besides: Collection[str] = ()) -> None:
        """Warn of each option about the network that was given, if nothing has been embedded."""
        flags = [
            declared.flag
            for name, declared in NetworkOptions.declared().items()
            if getattr(self.options, name) != declared.default and name not in besides
        ]
        if flags and self._embedder is None:
            log.warning(f"No photo is embedded here, so there is no use for {listed(flags)}.")

    def _loaded(self, photos: Photos | None, like: FeatureSet | None) -> Any:
        from ...extract.photos import embedder_for  # here, so that features alone need no torch

        if self._embedder is None:
            self._embedder = embedder_for(self.options, photos, like, self._for_text)
        return self._embedder
