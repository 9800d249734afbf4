"""A network, with all that it takes to embed images as its makers meant."""

from dataclasses import dataclass, field
from typing import Any

from torch import nn

from ..common.storage import fingerprint
from ..data.features.featureset import Head
from .preprocessing import Preprocess
from .upgrade import CURRENT_RULES, EmbeddingRules


@dataclass(frozen=True)
class ImageModel:
    """A network with its preprocessing, and with its head if it was meta-trained."""

    network: nn.Module
    backbone: str
    preprocess: Preprocess
    head: Head | None = None
    training: dict[str, Any] = field(default_factory=dict)  # where the weights came from
    is_from_hub: bool = False  # the weights are those that `backbone` names, unchanged
    rules: EmbeddingRules = CURRENT_RULES

    @property
    def rotations(self) -> int:
        """The number of quarter turns of an image whose features are joined."""
        return self.head.views if self.head else 1

    @property
    def cut_short(self) -> str | None:
        """How its training, or one that this started from, was shortened, if it was."""
        record = self.training
        while record:
            if batches := record.get("settings", {}).get("batches"):
                return f"each epoch of pre-training was cut to {batches} batches"
            if "cut_short" in record:
                return str(record["cut_short"])
            record = record.get("started_from", {})
        return None

    @property
    def blueprint(self) -> dict[str, Any] | None:
        """What rebuilds a hub's network without the hub. Other networks have none."""
        return getattr(self.network, "hubless_blueprint", None)

    @property
    def fingerprint(self) -> str:
        """A hash of the weights."""
        state = self.network.state_dict()
        names = sorted(name for name in state if not name.endswith("num_batches_tracked"))
        arrays = (state[name].float().cpu().numpy() for name in names)
        if self.backbone.startswith("hf:"):  # transformers renames tensors between its releases
            return fingerprint(sorted(map(fingerprint, arrays)))
        return fingerprint(names, *arrays)
