"""Where on disk the names given to --weights and --backbone lead."""

from pathlib import Path

from ..common.errors import InputError
from ..common.usercode import is_function_name
from .backbones import is_pretrained
from .backbones.pretrained import refuse_open_clip
from .runfolder import weights_file


def locate(weights: str) -> tuple[Path, str]:
    """The checkpoint's file, and the part of it that `FILE:PART` names."""
    file, _, part = weights.rpartition(":")
    path = Path(weights).expanduser()
    if not path.exists() and Path(file).expanduser().is_file():
        return Path(file).expanduser(), part
    refuse_open_clip(path)
    if (path / "config.json").is_file():
        raise InputError(f"{weights} is a Hugging Face model's folder. Name it hf:{weights}.")
    return weights_file(path), ""


def is_on_disk(weights: object) -> bool:
    """Whether this names a folder or a file that exists, with or without a `:PART`."""
    if not isinstance(weights, str | Path):
        return False
    if is_pretrained(weights):
        return _hub_folder(str(weights)) is not None
    return Path(weights).exists() or Path(str(weights).rpartition(":")[0]).is_file()


def model_files(weights: object, backbone: str | None) -> list[Path]:
    """The files and folders that a model is read from, which no output may replace."""
    paths = []
    for name in [str(name) for name in (weights, backbone) if isinstance(name, str | Path)]:
        if folder := _hub_folder(name):
            paths.append(folder)
        elif is_function_name(name):
            paths.append(Path(name.rpartition(":")[0]))
    if isinstance(weights, str | Path) and not is_pretrained(str(weights)):
        file, _ = locate(str(weights))
        paths += [Path(weights), file]
    return [path for path in paths if path.exists()]


def absolute_name(weights: str) -> str:
    """The name under which the same weights are found from any current folder."""
    if not is_pretrained(weights):
        return str(Path(weights).expanduser().absolute())
    if folder := _hub_folder(weights):
        return f"{weights.rpartition(':')[0]}:{folder.absolute()}"
    return weights


def _hub_folder(name: str) -> Path | None:
    """The folder of a hub's model, if the name is of one that lies on disk."""
    hub, _, rest = name.rpartition(":")
    folder = Path(rest).expanduser()
    return folder if hub in ("hf", "timm:local-dir") and folder.is_dir() else None
