"""Our own checkpoints, which hold a whole `ImageModel`."""

from pathlib import Path
from typing import Any

from ..common.errors import DamagedFileError, InputError, reading
from ..common.usercode import is_function_name
from ..data.features.featureset import Head
from .backbones import create_backbone, is_pretrained, pretrained
from .backbones.resizing import resize
from .model import ImageModel
from .preprocessing import Preprocess
from .statedicts import fill
from .tensor_files import Metadata, State, save_tensors


def save_model(path: Path, model: ImageModel, **more_metadata: Any) -> None:
    metadata = {
        "backbone": model.backbone,
        "preprocess": model.preprocess.as_json(),
        "head": model.head.as_json() if model.head else None,
        "training": model.training,
        "fingerprint": model.fingerprint,
    }
    if model.blueprint:
        metadata["blueprint"] = model.blueprint
    save_tensors(path, model.network.state_dict(), metadata | more_metadata)


def restore_model(path: Path, state: State, metadata: Metadata, backbone: str | None) -> ImageModel:
    """The model that `save_model` wrote. A user's code runs only if `backbone` names it."""
    if "backbone" not in metadata and "history" in metadata:
        raise InputError(f"{path} is the state of an unfinished run. Finish the run first.")
    with reading(path, "a checkpoint"):
        name = _backbone_to_build(path, metadata["backbone"], backbone)
        preprocess = Preprocess.from_json(metadata["preprocess"])
        head = Head(**metadata["head"]) if metadata["head"] else None
        training = metadata["training"]
        expected = metadata["fingerprint"]
    if is_pretrained(name):
        network = pretrained.rebuild(name, metadata.get("blueprint"))
        resize(network, preprocess.size)
    else:
        network = create_backbone(name)
    fill(network, state, backbone=name, path=path)
    model = ImageModel(network, name, preprocess, head, training)
    if model.fingerprint != expected:
        raise DamagedFileError(
            f"{path} is damaged: its weights fail their checksum. Copy it again."
        )
    return model


def _backbone_to_build(path: Path, stored: str, asked: str | None) -> str:
    if is_function_name(stored):
        if not asked:
            raise InputError(
                f"{path} is for the backbone {stored}, and a checkpoint never runs code by itself. "
                f"If you trust that file, pass --backbone {stored}."
            )
        return asked
    # A hub's model that lay in a folder is known by that folder's name, wherever it was.
    if asked and Path(asked).name != Path(stored).name:
        raise InputError(f"{path} holds a {stored}, not a {asked}. Leave out --backbone.")
    return stored
