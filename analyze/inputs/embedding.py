"""Turning photos into vectors. This is the only module of stage two that calls stage one."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from ...common.errors import listed, log
from ...data.features.featureset import FeatureSet
from ...data.images.options import NetworkOptions
from ...data.images.photos import Photos

# Self-supervised, so it keeps what ImageNet's labels ignore; Apache-2.0; 88 MB, and quick on a CPU.
DEFAULT_WEIGHTS = "hf:facebook/dinov2-small"
# For class names and sentences, which need a network with a text tower.
DEFAULT_TEXT_WEIGHTS = "hf:google/siglip2-base-patch16-224"


class Network:
    """The network that a command embeds with. It is loaded when it is first used.

    It is the one that the options name, or else the one that made the features `like`, or else the
    default. `for_text` makes that default a network that can embed text too.
    """

    def __init__(self, options: NetworkOptions, for_text: bool = False) -> None:
        self.options = options
        self._default = DEFAULT_TEXT_WEIGHTS if for_text else DEFAULT_WEIGHTS
        self._embedder: Any = None

    @property
    def is_named(self) -> bool:
        return self.options.weights is not None or bool(self.options.backbone)

    @property
    def files(self) -> list[Any]:
        """The files that it was read from, which `check_output` protects as inputs."""
        return [self.options.weights] if self._embedder is None else self._embedder.files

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

    def sentences(self, texts: Sequence[str], like: FeatureSet | None = None) -> np.ndarray:
        """(n, D) a unit vector for each sentence, in the photos' space."""
        return self._loaded(Photos(None, []), like).sentences(texts)

    def note_unused(self, besides: Collection[str] = ()) -> None:
        """Warn of each option about the network that was given, when nothing will be embedded."""
        flags = [
            declared.flag
            for name, declared in NetworkOptions.declared().items()
            if getattr(self.options, name) != declared.default and name not in besides
        ]
        if flags:
            log.warning(f"No photo is embedded here, so there is no use for {listed(flags)}.")

    def _loaded(self, photos: Photos, like: FeatureSet | None) -> Any:
        from ...extract.photos import embedder_for  # here, so that features alone need no torch

        if self._embedder is None:
            options = self.options
            if like is None and not self.is_named:
                log.info(f"Using the network {self._default}. --weights takes another.")
                options = options.model_copy(update={"weights": self._default})
            self._embedder = embedder_for(
                options, photos, like, self._default == DEFAULT_TEXT_WEIGHTS
            )
        return self._embedder
