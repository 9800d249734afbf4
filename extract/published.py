"""The checkpoints that FEAT and SimpleShot publish, and what their layouts imply."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..common.errors import log
from ..data.images.benchmarks import BENCHMARKS
from .backbones import BACKBONES, backbone_name, create_backbone
from .model import ImageModel
from .preprocessing import PREPROCESSING, Preprocess
from .statedicts import HEADS, fill
from .tensor_files import State

_SIMPLESHOT_NAMES = {"conv4": "conv4-flat", "wideres": "wrn28-10"}
_FEAT_LAST_FILTERS = re.compile(r"(encoder\.|module\.)*3\.0\.weight")  # of its Conv4
_DATASET_BY_HEAD_SIZE = {64: "mini", 351: "tiered", 100: "cub", 908: "inat"}


@dataclass(frozen=True)
class PublishedLayout:
    """Whose checkpoint a file is, and what that says of its network."""

    author: str
    backbone: str
    classes: int  # the outputs of its linear head, or 0 if it has none

    @property
    def trained_on(self) -> str | None:
        return _DATASET_BY_HEAD_SIZE.get(self.classes)

    def preprocess(self, dataset: str) -> Preprocess:
        """How its author prepares test images. `dataset` is the one about to be embedded."""
        if self.author == "SimpleShot":  # it enlarges them for its classifiers, not its ProtoNet
            return PREPROCESSING["simpleshot" if self.classes else "plain"]
        name = "feat"
        if (self.trained_on or dataset) == "tiered":
            name += "-tiered"
        if self.backbone == "resnet12":
            name += "-resnet12"
        return PREPROCESSING[name]

    def training(self) -> dict[str, Any]:
        """What is known of its training, for the provenance."""
        known: dict[str, Any] = {"published_by": self.author}
        if self.classes:
            known["method"] = "pretrain"
        elif self.author == "SimpleShot":
            known["method"] = "protonet"
        if self.trained_on:
            known["dataset"] = self.trained_on
            known["classes"] = BENCHMARKS[self.trained_on].classes["train"]
        return known


def published_layout(content: Any, state: State) -> PublishedLayout | None:
    """The layout of a file's `content`, whose network is `state`. None if it is anyone else's."""
    keys = content if isinstance(content, dict) else {}
    heads = [tensor for name, tensor in state.items() if name.split(".")[0] in HEADS]
    classes = len(heads[0]) if heads else 0
    if "arch" in keys and "state_dict" in keys:
        backbone = _SIMPLESHOT_NAMES.get(str(keys["arch"]), str(keys["arch"]))
        return PublishedLayout("SimpleShot", backbone, classes) if backbone in BACKBONES else None
    if "params" in keys or ("args" in keys and "state_dict" in keys):
        last = [tensor for name, tensor in state.items() if _FEAT_LAST_FILTERS.fullmatch(name)]
        return PublishedLayout("FEAT", f"conv4-{len(last[0])}" if last else "resnet12", classes)
    return None


def published_model(
    layout: PublishedLayout,
    state: State,
    *,
    path: Path,
    part: str,
    dataset: str,
    backbone: str | None,
) -> ImageModel:
    """The model as its author uses it, unless `backbone` names another architecture."""
    name = backbone or backbone_name(layout.backbone)
    network = create_backbone(name)
    fill(network, state, backbone=name, path=path, part=part)
    preprocess = layout.preprocess(dataset)
    assumed = layout.backbone
    if layout.trained_on:
        assumed += f", trained on {layout.trained_on} (its head has {layout.classes} classes)"
    log.info(
        f"{path.name} has {layout.author}'s layout. Assuming {assumed}, which its authors test "
        f"with: {preprocess}."
    )
    if name != layout.backbone:
        log.warning(
            f"As asked, it runs as {name}, so its features aren't those of {layout.author}."
        )
    return ImageModel(network, name, preprocess, training=layout.training())
