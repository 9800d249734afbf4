"""The user's own files in a plan: a job names them by their paths, and a key by their content."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...common.errors import reading
from ...common.storage import file_fingerprint, fingerprint, walk
from ...common.usercode import code_fingerprint, is_function_name
from ...data.features.files import load_features
from ...extract.backbones import is_pretrained
from ...extract.runfolder import weights_file


class Reference(NamedTuple):
    """Weights or a backbone, as a job and as a key name them."""

    in_job: str  # with an absolute path, since the files that a job writes record it
    in_key: str


def weights_reference(name: str) -> Reference:
    """Refer to a checkpoint, a training's folder, FILE:PART, or a model in a hub's format."""
    before, _, after = name.rpartition(":")
    if is_pretrained(name):
        is_local = before in ("hf", "timm:local-dir") and Path(after).is_dir()
        if not is_local:
            return Reference(name, name)
        content = fingerprint([file_fingerprint(path) for path in walk(Path(after))])
        return Reference(f"{before}:{Path(after).absolute()}", content)
    path = Path(name).expanduser()
    file_with_parts = Path(before).expanduser()
    if not path.exists() and file_with_parts.is_file():
        content = file_fingerprint(file_with_parts)
        return Reference(f"{file_with_parts.absolute()}:{after}", f"{content}:{after}")
    file = weights_file(path).absolute()
    return Reference(str(file), file_fingerprint(file))


def backbone_reference(name: str) -> Reference:
    """Refer to a built-in backbone, a model from a hub, or FILE.py:function."""
    if is_pretrained(name):
        return weights_reference(name)
    if is_function_name(name):
        return Reference(str(Path(name).absolute()), f":{code_fingerprint(name)}")
    return Reference(name, name)


def options_in_job(options: dict[str, Any]) -> dict[str, Any]:
    """A command's options as JSON."""
    return {
        name: str(value) if isinstance(value, Path) else value for name, value in options.items()
    }


def options_in_key(options: dict[str, Any]) -> dict[str, Any]:
    """A command's options as JSON, with the content of each file in place of its path."""
    described = dict(options)
    for name, value in options.items():
        if isinstance(value, Path):
            with reading(value, "readable"):
                described[name] = file_fingerprint(value)
    return described


@dataclass(frozen=True)
class SplitOutline:
    """A split without its vectors, which is all that the checks before a run need of it."""

    rows: int
    labels: np.ndarray | None
    support: np.ndarray | None

    def __len__(self) -> int:
        return self.rows


@dataclass(frozen=True)
class FeatureFile:
    """What a plan keeps of a feature file that a recipe names."""

    name: str
    path: str
    content: str  # a hash of all that can decide a result
    dimensions: int
    head_norm: str | None  # None without a meta-trained head
    splits: dict[str, SplitOutline]
    files: tuple[Path, ...]  # all that were read, such as one of labels


def read_feature_file(text: str) -> FeatureFile:
    """Read `FILE` or `NAME=FILE`."""
    features = load_features(text)
    path = Path(text if Path(text).expanduser().exists() else text.partition("=")[2])
    head = features.head
    splits = features.splits
    content = fingerprint(
        {name: split.fingerprint for name, split in splits.items()},
        features.train_mean,
        head.as_json() if head else None,
        features.provenance,
        *(split.ids for split in splits.values()),
    )
    return FeatureFile(
        name=features.name,
        path=str(path.expanduser().absolute()),
        content=content,
        dimensions=max((split.features.shape[1] for split in splits.values()), default=0),
        head_norm=head.norm if head else None,
        splits={name: SplitOutline(len(s), s.labels, s.support) for name, s in splits.items()},
        files=features.files,
    )
