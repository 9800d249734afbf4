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

from ..data.errors import InputError, listed, log, reading
from ..data.features.featureset import Head
from ..data.images.benchmarks import BENCHMARKS
from ..data.images.dataset import Dataset
from ..data.storage import atomic, check_version, fingerprint
from ..data.unpickle import load_torch
from ..data.usercode import is_function_name
from .backbones import backbone_name, create_backbone
from .preprocessing import PREPROCESSING, Preprocess, preprocess_for
from .runfolder import weights_file

FORMAT_VERSION = 1

_SIMPLESHOT_NAMES = {"conv4": "conv4-flat", "wideres": "wrn28-10"}
_KNOWN_HEADS = ("fc", "FC", "logits", "linear", "classifier", "slf_attn")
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
        return fingerprint(names, *(state[name].float().cpu().numpy() for name in names))


def save_tensors(path: Path, tensors: dict[str, Tensor], about: dict[str, Any]) -> None:
    copies = {name: tensor.detach().cpu().clone().contiguous() for name, tensor in tensors.items()}
    metadata = {"hubless": json.dumps({"format_version": FORMAT_VERSION} | about)}
    with atomic(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(copies, metadata))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors, and our metadata, which is empty for others' files."""
    with reading(path, "a checkpoint"), safetensors.safe_open(path, "pt") as file:
        about = json.loads((file.metadata() or {}).get("hubless", "{}"))
        check_version(path, about.get("format_version", 1), FORMAT_VERSION)
        return {name: file.get_tensor(name) for name in file.keys()}, about  # noqa: SIM118


def save_model(path: Path, model: Model) -> None:
    about = {
        "backbone": model.backbone,
        "preprocess": model.preprocess.as_json(),
        "head": model.head and model.head.as_json(),
        "training": model.training,
        "fingerprint": model.fingerprint,
    }
    save_tensors(path, model.network.state_dict(), about)


def load_model(
    weights: str | Path, dataset: Dataset, backbone: str | None, preprocess: str | None
) -> Model:
    """`backbone` and `preprocess` override what the file says or implies."""
    backbone = backbone and backbone_name(backbone)
    chosen = preprocess_for(preprocess, dataset) if preprocess else None
    if str(weights).startswith("timm:"):
        from .backbones.pretrained import timm_preprocess

        network = create_backbone(name := str(weights))
        model = Model(network, name, timm_preprocess(name, network))
    else:
        path = weights_file(Path(weights))
        content, about = _read(path)
        if about:
            model = _ours(path, content, about, backbone)
        else:
            model = _theirs(path, content, dataset, backbone, chosen)
    if chosen and chosen != model.preprocess:
        log.warning(f"{weights} expects: {model.preprocess}. As asked, it gets: {chosen}.")
        return replace(model, preprocess=chosen)
    return model


def implied_backbone(weights: str) -> str:
    """The backbone that these weights are for, where they say so and it is none of the user's."""
    if weights.startswith("timm:"):
        return weights
    path = weights_file(Path(weights))
    content, about = _read(path)
    name = about.get("backbone") if about else _layout(content, _state_dict(path, content))[1]
    if not name or is_function_name(name):
        raise InputError(f"{path} needs its backbone named. Pass --backbone.")
    return name


def _read(path: Path) -> tuple[Any, dict[str, Any]]:
    with reading(path, "a checkpoint"), path.open("rb") as file:
        is_safetensors = file.read(9)[8:] == b"{"
    return load_tensors(path) if is_safetensors else (load_torch(path), {})


def _layout(content: Any, state: dict[str, Tensor]) -> tuple[str, str]:
    """Whose checkpoint this is and for which backbone; both empty for a bare state dict."""
    if "arch" in content and "state_dict" in content:
        return "SimpleShot", _SIMPLESHOT_NAMES.get(content["arch"], content["arch"])
    if "params" in content or ("args" in content and "state_dict" in content):
        last = [
            t for n, t in state.items() if re.fullmatch(r"(encoder\.|module\.)*3\.0\.weight", n)
        ]
        return "FEAT", f"conv4-{len(last[0])}" if last else "resnet12"
    return "", ""


def _ours(
    path: Path, state: dict[str, Tensor], about: dict[str, Any], backbone: str | None
) -> Model:
    if "backbone" not in about:
        raise InputError(f"{path} is the state of an unfinished run. Finish the run first.")
    stored = about["backbone"]
    if is_function_name(stored) and not backbone:
        raise InputError(
            f"{path} is for the backbone {stored}, and a checkpoint never runs code by itself. "
            f"If you trust that file, pass --backbone {stored}."
        )
    if backbone and backbone != stored and not is_function_name(stored):
        raise InputError(f"{path} holds a {stored}, not a {backbone}. Leave out --backbone.")
    model = Model(
        _filled(path, backbone or stored, state),
        backbone or stored,
        Preprocess.from_json(about["preprocess"]),
        about["head"] and Head(**about["head"]),
        about["training"],
    )
    if model.fingerprint != about["fingerprint"]:
        raise InputError(f"{path} is damaged: its weights fail their checksum. Copy it again.")
    return model


def _theirs(
    path: Path, content: Any, dataset: Dataset, backbone: str | None, chosen: Preprocess | None
) -> Model:
    state = _state_dict(path, content)
    heads = [t for name, t in state.items() if name.split(".")[0] in _KNOWN_HEADS[:-1]]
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
        return Model(_filled(path, backbone, state), backbone, chosen)
    else:
        raise InputError(
            f"{path} is a bare state dict, which doesn't say how to use it. Pass --backbone and "
            f"--preprocess (one of {listed(PREPROCESSING, 20)})."
        )
    name = backbone or backbone_name(implied)
    network = _filled(path, name, state)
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


def _state_dict(path: Path, content: Any) -> dict[str, Tensor]:
    state = content
    if isinstance(content, dict):
        nested = (content.get(key) for key in ("params", "state_dict", "model_state_dict", "model"))
        state = next((value for value in nested if isinstance(value, dict)), content)
    if not (isinstance(state, dict) and state and all(map(torch.is_tensor, state.values()))):
        raise InputError(f"{path} holds no state dict. Save `model.state_dict()` in it.")
    return {re.sub(r"^(module\.|_orig_mod\.)+", "", name): t for name, t in state.items()}


def _our_name(name: str, expected: dict[str, Tensor]) -> str:
    if name in expected:
        return name
    name = re.sub(r"^(encoder\.|module\.)+", "", name)
    name = re.sub(r"^(\d\.\d\.)", r"blocks.\1", name)  # FEAT's Conv4
    return re.sub(r"^conv(\d)\.(\d\.)", lambda m: f"blocks.{int(m[1]) - 1}.{m[2]}", name)


def _filled(path: Path, backbone: str, state: dict[str, Tensor]) -> nn.Module:
    """The backbone with every one of its tensors taken from `state`."""
    network = create_backbone(backbone)
    expected = network.state_dict()
    found = {_our_name(name, expected): tensor for name, tensor in state.items()}
    faults = {
        # Old files lack the batch counters, which only a BN without momentum reads.
        "missing": [n for n in expected if n not in found and "num_batches_tracked" not in n],
        "surplus": [n for n in found if n not in expected and n.split(".")[0] not in _KNOWN_HEADS],
        "of another shape": [
            n for n in expected if n in found and found[n].shape != expected[n].shape
        ],
    }
    if any(faults.values()):
        report = "; ".join(f"{kind}: {listed(names)}" for kind, names in faults.items() if names)
        raise InputError(
            f"{path} doesn't fit the backbone {backbone}. Tensors {report}. "
            "Pass the --backbone that it was trained with."
        )
    network.load_state_dict({name: found.get(name, value) for name, value in expected.items()})
    return network
