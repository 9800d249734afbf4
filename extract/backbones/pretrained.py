"""Networks that come pretrained from a hub, with their own preprocessing.

Each library's module has `download(name, projected)`, `preprocessing(name, network)` and
`rebuild(name, blueprint)`. A network keeps its blueprint, which is JSON, as `hubless_blueprint`.
Stored beside fine-tuned weights, it lets them load with no download.
"""

import fnmatch
import importlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ...common.errors import InputError, log
from ...common.resources import size_text

if TYPE_CHECKING:
    from torch import nn

    from ..preprocessing import Preprocess
    from .text_tower import TextTower

_LIBRARIES = {"timm": "timm", "hf": "transformers"}  # by the prefix of a network's name

Blueprint = dict[str, Any]


def is_pretrained(name: object) -> bool:
    """Whether this is the name of a network that comes with its weights."""
    return isinstance(name, str) and any(name.startswith(f"{hub}:") for hub in _LIBRARIES)


def library_of(name: str) -> str:
    """The library that serves a pretrained network."""
    return _LIBRARIES[name.partition(":")[0]]


def first_line(error: Exception) -> str:
    """Cut a library's error to what fits into a message of ours."""
    return str(error).strip().partition("\n")[0][:300] or type(error).__name__


@contextmanager
def _hub(name: str) -> Iterator[tuple[ModuleType, str]]:
    """Yield our module for the network's library, and the name within its hub."""
    prefix, _, rest = name.partition(":")
    library = library_of(name)
    refuse_open_clip(Path(rest.removeprefix("local-dir:")).expanduser())
    try:
        yield importlib.import_module(f".from_{library}", __package__), rest
    except (InputError, MemoryError):
        raise
    except Exception as error:  # the hubs' clients raise many kinds
        if isinstance(error, ModuleNotFoundError) and error.name == library:
            raise InputError(
                f"{prefix}:NAME needs {library}. Install it with `pip install {library}`."
            ) from error
        raise InputError(
            f"Can't load {name} ({first_line(error)}). Check the name and network."
        ) from error


def refuse_open_clip(folder: Path) -> None:
    """Say how to use a model that lies in open_clip's own format."""
    if (folder / "open_clip_config.json").is_file() and not (folder / "config.json").is_file():
        raise InputError(
            f"{folder} is in open_clip's format, which hubless doesn't read. Name the same weights "
            "in timm, such as timm:vit_base_patch32_clip_224.laion2b, or give a copy in "
            "transformers' format as hf:NAME."
        )


def announce_download(name: str, repository: str) -> None:
    """Say which network is about to be fetched, and how large the hub says that it is."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_url, list_repo_files

    size = 0
    with suppress(Exception):  # the download itself will say what is wrong
        files = list_repo_files(repository)
        weights = fnmatch.filter(files, "model*.safetensors")
        for file in weights or fnmatch.filter(files, "pytorch_model*.bin"):
            size += get_hf_file_metadata(hf_hub_url(repository, file)).size or 0
    about = f"{name} ({size_text(size)})" if size else name
    log.info(f"Downloading {about}, once.")


def download(name: str, projected: bool) -> "nn.Module":
    """The network with its weights, which are fetched if they aren't on disk yet.

    `projected` keeps the layer that maps a lone CLIP image tower into the space of its text.
    """
    with _hub(name) as (hub, rest):
        return hub.download(rest, projected)


def preprocessing(name: str, network: "nn.Module") -> "Preprocess":
    """How the network's makers prepare a test image."""
    with _hub(name) as (hub, rest):
        return hub.preprocessing(rest, network)


def text_tower(name: str) -> "TextTower | None":
    """The model's encoder of sentences, if it has one. timm keeps only the images' half."""
    if library_of(name) != "transformers":
        return None
    with _hub(name) as (hub, rest):
        return hub.text_tower(rest)


def rebuild(name: str, blueprint: Blueprint | None) -> "nn.Module":
    """The architecture alone, for weights that are at hand."""
    with _hub(name) as (hub, rest):
        return hub.rebuild(rest, blueprint)
