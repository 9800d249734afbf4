"""Stored results. Each record is one file, written once, with all that reports need."""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import numpy as np

from ...data.errors import log, reading
from ...data.features.discovery import OUTPUT_MARK
from ...data.storage import SUPERSEDED, atomic, check_version, fingerprint, make_folder, walk

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class Record:
    kind: ClassVar[str]

    key: str  # of everything that decides the numbers
    features: str
    split: str
    norm: str  # as printed
    norm_kind: str | None  # the built-in's name
    shrinkage: float | None  # whiten's λ
    base: str | None
    transductive: bool
    content: str  # the fingerprint of the split's features
    labelling: str  # and of its labels and ids alone, shared by models of the same images
    provenance: dict[str, Any]
    classes: np.ndarray

    @property
    def training(self) -> dict[str, Any]:
        return dict(self.provenance.get("training") or {})


@dataclass(frozen=True, eq=False, kw_only=True)
class Accuracy(Record):
    kind = "accuracy"

    classifier: str
    ways: int
    shots: int | None  # None for a single problem with given supports
    queries: int | None
    seed: int | None
    sampler_version: int
    episodes_key: str  # results can be paired only where this is equal
    dropped_classes: list[str]
    asked: int  # queries in each episode
    correct: np.ndarray  # (episodes,)
    top_prototype_share: float
    confusions: np.ndarray  # (pairs, 3): the true class, the predicted class and the count
    supports: np.ndarray  # (classes,) in a single problem; otherwise empty
    disjoint_correct: np.ndarray  # like `correct`, for episodes that share no image; may be empty

    @property
    def percentages(self) -> np.ndarray:
        return 100 * self.correct / self.asked

    def class_totals(self) -> tuple[np.ndarray, np.ndarray]:
        """For each class, its queries that were right, and all its queries."""
        true, predicted, count = self.confusions.T
        right = np.bincount(true, count * (true == predicted), len(self.classes))
        return right, np.bincount(true, count, len(self.classes))


@dataclass(frozen=True, eq=False, kw_only=True)
class Hubness(Record):
    kind = "hubness"

    k: int
    seed: int
    duplicates: int
    top_prototype_share: float | None
    ids: np.ndarray  # (n,)
    codes: np.ndarray  # (n,) positions in `classes`; empty without labels
    neighbors: np.ndarray  # (n, k)
    cosine_to_mean: np.ndarray  # (n,)
    distance_to_mean: np.ndarray  # (n,)
    centres: np.ndarray  # (classes, D)
    subset_rows: np.ndarray  # (2, m), for Figure 3 of Fei et al.
    subset_neighbors: np.ndarray  # (2, m, k), as positions within the subset


R = TypeVar("R", bound=Record)


def read_record(path: Path) -> Record:
    with reading(path, "a stored result"), np.load(path) as file:
        arrays = dict(file)
        fields = json.loads(arrays.pop("fields").tobytes())
        check_version(path, fields.pop("format_version"), FORMAT_VERSION)
        return {"accuracy": Accuracy, "hubness": Hubness}[fields.pop("kind")](**fields, **arrays)


def record_files(folder: Path) -> list[Path]:
    kinds = (f"{Accuracy.kind}-", f"{Hubness.kind}-")
    return [p for p in walk(folder) if p.suffix == ".npz" and p.name.startswith(kinds)]


class Store:
    """The records of one output folder, which several commands may share without a lock.

    A record's name says which question it answers, and its key says from which inputs.
    """

    def __init__(self, out: Path) -> None:
        self.folder = out / "records"

    def path(self, kind: str, features: str, split: str, content: str, question: Any) -> Path:
        return (
            self.folder
            / f"{kind}-{_subject(features, split)}-{content[:12]}-{fingerprint(question)}.npz"
        )

    def find(self, path: Path, key: str, kind: type[R]) -> R | None:
        with suppress(ValueError):  # one that is missing or damaged is computed again
            record = read_record(path)
            if isinstance(record, kind) and record.key == key:
                return record
        return None

    def put(self, path: Path, record: Record) -> None:
        (make_folder(self.folder) / OUTPUT_MARK).touch()
        arrays: dict[str, Any] = {
            k: v for k, v in vars(record).items() if isinstance(v, np.ndarray)
        }
        fields = {name: value for name, value in vars(record).items() if name not in arrays}
        text = json.dumps({"format_version": FORMAT_VERSION, "kind": record.kind, **fields})
        with atomic(path) as temporary:
            np.savez_compressed(temporary, fields=np.frombuffer(text.encode(), np.uint8), **arrays)
        # The file behind this name has changed, so its other results describe it no longer.
        stale = [
            other
            for other in self.folder.glob(f"*-{_subject(record.features, record.split)}-*.npz")
            if f"-{record.content[:12]}-" not in other.name
        ]
        for other in stale:
            with suppress(FileNotFoundError):  # another command was quicker
                os.replace(other, make_folder(self.folder / SUPERSEDED) / other.name)
        if stale:
            log.warning(
                f"{record.features} has changed, so {len(stale)} earlier results of that name "
                f"moved to {self.folder / SUPERSEDED}. Use NAME=FILE to keep two files apart."
            )


def _subject(features: str, split: str) -> str:
    return fingerprint(features, split)[:12]
