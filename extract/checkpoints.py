"""Weights on disk: ours, FEAT's, SimpleShot's and bare state dicts. Loading runs no code."""

import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn

from ..common.errors import InputError, listed, log, reading
from ..common.storage import atomic, check_version, fingerprint
from ..common.usercode import is_function_name
from ..data.features.featureset import Head
from ..data.images.benchmarks import BENCHMARKS
from ..data.unpickle import load_torch
from .backbones import BACKBONES, backbone_name, create_backbone, is_pretrained, pretrained
from .preprocessing import PREPROCESSING, Images, Preprocess, preprocess_for
from .runfolder import weights_file
from .statedicts import HEADS, State, fill, state_dict

FORMAT_VERSION = 1

_SIMPLESHOT_NAMES = {"conv4": "conv4-flat", "wideres": "wrn28-10"}
_TRAINED_ON = {64: "mini", 351: "tiered", 100: "cub", 908: "inat"}  # by the head's size


@dataclass(frozen=True)
class Model:
    network: nn.Module
    backbone: str
    preprocess: Preprocess
    head: Head | None = None
    training: dict[str, Any] = field(default_factory=dict)  # where the weights came from

    @property
    def fingerprint(self) -> str:
        state = self.network.state_dict()
        names = sorted(name for name in state if not name.endswith("num_batches_tracked"))
        arrays = (state[name].float().cpu().numpy() for name in names)
        if self.backbone.startswith("hf:"):  # transformers renames tensors between its releases
            return fingerprint(sorted(map(fingerprint, arrays)))
        return fingerprint(names, *arrays)


def _checksum(tensors: dict[str, Tensor], about: dict[str, Any]) -> str:
    names = sorted(tensors)
    layout = [(name, str(tensors[name].dtype), tensors[name].shape) for name in names]
    contents = (tensors[name].reshape(-1).view(torch.uint8).numpy() for name in names)
    return fingerprint(about, layout, *contents)


def save_tensors(path: Path, tensors: dict[str, Tensor], about: dict[str, Any]) -> None:
    copies = {name: tensor.detach().cpu().clone().contiguous() for name, tensor in tensors.items()}
    about = json.loads(json.dumps({"format_version": FORMAT_VERSION} | about))  # as it is read
    metadata = {"hubless": json.dumps(about | {"checksum": _checksum(copies, about)})}
    with atomic(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(copies, metadata))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors, and our metadata, which is empty for others' files. Both are checked."""
    with reading(path, "a checkpoint"), safetensors.safe_open(path, "pt") as file:
        about = json.loads((file.metadata() or {}).get("hubless", "{}"))
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        checksum = about.pop("checksum", None)  # 0.1.0 wrote none
        if checksum is not None and checksum != _checksum(tensors, about):
            raise InputError(f"{path} is damaged: it fails its checksum. Copy it again.")
        check_version(path, about.get("format_version", 1), FORMAT_VERSION)
        return tensors, about


def save_model(path: Path, model: Model, **more: Any) -> None:
    about = {
        "backbone": model.backbone,
        "preprocess": model.preprocess.as_json(),
        "head": model.head and model.head.as_json(),
        "training": model.training,
        "fingerprint": model.fingerprint,
    }
    if blueprint := getattr(model.network, "hubless_blueprint", None):
        about["blueprint"] = blueprint
    save_tensors(path, model.network.state_dict(), about | more)


def load_model(
    weights: str | Path,
    dataset: Images,
    backbone: str | None,
    preprocess: str | Preprocess | None,
    size: int | None = None,
) -> Model:
    """`backbone`, `preprocess` and `size` override what the file says or implies.

    A `Preprocess` is one that was recorded with these weights, so it draws no warning.
    """
    backbone = backbone and backbone_name(backbone)
    chosen = preprocess_for(preprocess, dataset) if isinstance(preprocess, str) else preprocess
    if is_pretrained(name := str(weights)):
        if backbone and backbone != name:
            raise InputError(f"{name} is a whole network, not a {backbone}. Leave out --backbone.")
        network = create_backbone(name)
        model = Model(network, name, _own_preprocessing(name, network, chosen))
    else:
        path, part = locate(name)
        content, about = _read(path)
        if about and part:
            raise InputError(f"{path} holds one network. Leave out :{part}.")
        if about:
            model = _ours(path, content, about, backbone)
        else:
            model = _theirs(path, content, part, dataset, backbone, chosen)
    if chosen and chosen != model.preprocess and isinstance(preprocess, str):
        log.warning(f"{weights} expects: {model.preprocess}. As asked, it gets: {chosen}.")
    chosen = chosen or model.preprocess
    chosen = chosen.at(size) if size else chosen
    if is_pretrained(model.backbone) or chosen.size != model.preprocess.size:
        pretrained.adapt(model.backbone, model.network, chosen.size)
    return replace(model, preprocess=chosen)


def _own_preprocessing(name: str, network: nn.Module, chosen: Preprocess | None) -> Preprocess:
    try:
        return pretrained.preprocessing(name, network)
    except InputError:
        if chosen is None:
            raise
        return chosen


def implied_backbone(weights: str) -> str:
    """The backbone that these weights are for, where they say so and it is none of the user's."""
    if is_pretrained(weights):
        return weights
    path, part = locate(weights)
    content, about = _read(path)
    name = about.get("backbone") if about else _layout(content, state_dict(path, content, part))[1]
    if not name or is_function_name(name):
        raise InputError(f"{path} needs its backbone named. Pass --backbone.")
    return name


def locate(weights: str) -> tuple[Path, str]:
    """The file, and the part of it that `FILE:PART` names."""
    file, _, part = weights.rpartition(":")
    path = Path(weights).expanduser()
    if not path.exists() and Path(file).expanduser().is_file():
        return Path(file).expanduser(), part
    if (path / "config.json").is_file():
        raise InputError(f"{weights} is a Hugging Face model's folder. Name it hf:{weights}.")
    return weights_file(path), ""


def _read(path: Path) -> tuple[Any, dict[str, Any]]:
    with reading(path, "a checkpoint"), path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    return load_tensors(path) if is_safetensors else (load_torch(path), {})


def _layout(content: Any, state: State) -> tuple[str, str]:
    """Whose checkpoint this is and for which backbone; both empty for anyone else's."""
    keys = content if isinstance(content, dict) else {}
    if "arch" in keys and "state_dict" in keys:
        name = _SIMPLESHOT_NAMES.get(str(keys["arch"]), str(keys["arch"]))
        return ("SimpleShot", name) if name in BACKBONES else ("", "")
    if "params" in keys or ("args" in keys and "state_dict" in keys):
        last = [
            t for n, t in state.items() if re.fullmatch(r"(encoder\.|module\.)*3\.0\.weight", n)
        ]
        return "FEAT", f"conv4-{len(last[0])}" if last else "resnet12"
    return "", ""


def _ours(path: Path, state: State, about: dict[str, Any], backbone: str | None) -> Model:
    if "backbone" not in about and "history" in about:
        raise InputError(f"{path} is the state of an unfinished run. Finish the run first.")
    with reading(path, "a checkpoint"):
        stored, training, expected = about["backbone"], about["training"], about["fingerprint"]
        preprocess = Preprocess.from_json(about["preprocess"])
        head = about["head"] and Head(**about["head"])
    if is_function_name(stored) and not backbone:
        raise InputError(
            f"{path} is for the backbone {stored}, and a checkpoint never runs code by itself. "
            f"If you trust that file, pass --backbone {stored}."
        )
    if backbone and backbone != stored and not is_function_name(stored):
        raise InputError(f"{path} holds a {stored}, not a {backbone}. Leave out --backbone.")
    name = backbone or stored
    if is_pretrained(name):
        network = pretrained.rebuild(name, about.get("blueprint"))
        pretrained.resize(network, preprocess.size)
    else:
        network = create_backbone(name)
    model = Model(fill(network, name, path, state), name, preprocess, head, training)
    if model.fingerprint != expected:
        raise InputError(f"{path} is damaged: its weights fail their checksum. Copy it again.")
    return model


def _theirs(
    path: Path,
    content: Any,
    part: str,
    dataset: Images,
    backbone: str | None,
    chosen: Preprocess | None,
) -> Model:
    state = state_dict(path, content, part)
    if backbone and is_pretrained(backbone):
        network = fill(pretrained.rebuild(backbone, None), backbone, path, state, part)
        usual = chosen or pretrained.preprocessing(backbone, network)
        if not chosen:
            log.info(f"Assuming that {path.name} takes the images of {backbone}: {usual}.")
        return Model(network, backbone, usual)
    heads = [t for name, t in state.items() if name.split(".")[0] in HEADS]
    classes = len(heads[0]) if heads else None
    trained_on = _TRAINED_ON.get(classes or 0)
    author, implied = _layout(content, state)
    if author == "SimpleShot":
        # It tests its classifiers on enlarged images, and its ProtoNet, which has no head, not.
        usual = PREPROCESSING["simpleshot" if heads else "plain"]
    elif author == "FEAT":
        tiered = (trained_on or dataset.name) == "tiered"
        usual = PREPROCESSING["feat" + "-tiered" * tiered + "-resnet12" * (implied == "resnet12")]
    elif backbone and chosen:
        return Model(fill(create_backbone(backbone), backbone, path, state, part), backbone, chosen)
    else:
        raise InputError(
            f"{path} is a bare state dict, which doesn't say how to use it. Pass --backbone and "
            f"--preprocess (one of {listed(PREPROCESSING, 20)})."
        )
    name = backbone or backbone_name(implied)
    network = fill(create_backbone(name), name, path, state, part)
    origin = f", trained on {trained_on} (its head has {classes} classes)" if trained_on else ""
    log.info(f"{path.name} has {author}'s layout. Assuming {implied}{origin}: {usual}.")
    if name != implied:
        log.warning(f"As asked, it runs as {name}, so its features aren't those of {author}.")
    training: dict[str, Any] = {"published_by": author}
    if heads or author == "SimpleShot":
        training["method"] = "pretrain" if heads else "protonet"
    if trained_on:
        training |= {"dataset": trained_on, "classes": BENCHMARKS[trained_on].classes["train"]}
    return Model(network, name, usual, None, training)
