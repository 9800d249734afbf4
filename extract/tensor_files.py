"""Safetensors files, with our metadata and a checksum of the whole."""

import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor

from ..common.errors import DamagedFileError, reading
from ..common.storage import atomic, check_version, fingerprint
from . import upgrade

FORMAT_VERSION = 1

State = dict[str, Tensor]
Metadata = dict[str, Any]


def save_tensors(path: Path, tensors: State, metadata: Metadata) -> None:
    copies = {name: tensor.detach().cpu().clone().contiguous() for name, tensor in tensors.items()}
    # The checksum must be of the metadata as it will be read, with lists in place of tuples.
    metadata = json.loads(json.dumps({"format_version": FORMAT_VERSION} | metadata))
    metadata["checksum"] = _checksum(copies, metadata)
    with atomic(path) as temporary:
        temporary.write_bytes(safetensors.torch.save(copies, {"hubless": json.dumps(metadata)}))


def load_tensors(path: Path) -> tuple[State, Metadata]:
    """The tensors and our metadata, both checked. In others' files, the metadata is empty."""
    with reading(path, "a checkpoint"), safetensors.safe_open(path, "pt") as file:
        metadata = json.loads((file.metadata() or {}).get("hubless", "{}"))
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        stored = metadata.pop("checksum", None)
        if not upgrade.passes_checksum(stored, lambda: _checksum(tensors, metadata)):
            raise DamagedFileError(f"{path} is damaged: it fails its checksum. Copy it again.")
        check_version(path, metadata.get("format_version", 1), FORMAT_VERSION)
        return tensors, metadata


def is_safetensors(path: Path) -> bool:
    """Whether the library can read the file's header, or its name says that it should."""
    try:
        with safetensors.safe_open(path, "pt"):
            return True
    except (safetensors.SafetensorError, OSError):
        return path.suffix == ".safetensors"


def _checksum(tensors: State, metadata: Metadata) -> str:
    names = sorted(tensors)
    layout = [(name, str(tensors[name].dtype), tensors[name].shape) for name in names]
    contents = (tensors[name].reshape(-1).view(torch.uint8).numpy() for name in names)
    return fingerprint(metadata, layout, *contents)
