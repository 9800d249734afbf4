"""The user's own weights and feature files, as a plan sees them: by content."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ...common.storage import file_fingerprint, fingerprint, walk
from ...data.features.files import load_features
from ...extract.backbones import is_pretrained
from ...extract.runfolder import weights_file


class Outline(NamedTuple):
    """All that protocols are checked against."""

    rows: int
    labels: np.ndarray | None
    support: np.ndarray | None


@dataclass(frozen=True)
class FeatureFile:
    name: str
    path: str
    content: str
    size: int  # D
    head_norm: str | None  # None without a head
    splits: dict[str, Outline]
    files: tuple[Path, ...]


def feature_file(text: str) -> FeatureFile:
    """From `FILE` or `NAME=FILE`."""
    features = load_features(text)
    path = Path(text if Path(text).expanduser().exists() else text.partition("=")[2])
    head, splits = features.head, features.splits
    parts: list[Any] = [{name: split.fingerprint for name, split in splits.items()}]
    parts += [features.train_mean, head and head.as_json(), features.provenance]
    return FeatureFile(
        features.name,
        str(path.expanduser().absolute()),
        fingerprint(*parts, *(split.ids for split in splits.values())),
        next((split.features.shape[1] for split in splits.values()), 0),
        head.norm if head else None,
        {name: Outline(len(s), s.labels, s.support) for name, s in splits.items()},
        features.files,
    )


def published_weights(name: str) -> tuple[str, str]:
    """As a worker with another current folder finds them, and as a key sees them."""
    before, _, after = name.rpartition(":")
    if is_pretrained(name):
        if before not in ("hf", "timm:local-dir") or not (folder := Path(after)).is_dir():
            return name, name
        content = fingerprint([file_fingerprint(path) for path in walk(folder)])
        return f"{before}:{folder.absolute()}", content
    if not Path(name).expanduser().exists() and (file := Path(before).expanduser()).is_file():
        return f"{file.absolute()}:{after}", f"{file_fingerprint(file)}:{after}"  # FILE:PART
    file = weights_file(Path(name).expanduser()).absolute()
    return str(file), file_fingerprint(file)
