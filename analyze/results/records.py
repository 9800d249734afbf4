"""Stored results. Each record is one file, written once, with all that reports need."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from ...common.errors import reading
from ...common.storage import atomic, check_version, fingerprint, walk
from ..methods.base import Registry, call_text

FORMAT_VERSION = 2


@dataclass(frozen=True, kw_only=True)
class Chosen:
    """What tuning chose."""

    spelling: str
    where: str  # the features that it was chosen on
    candidates: int


@dataclass(frozen=True, kw_only=True)
class Caveats:
    """What limits the meaning of a result's numbers."""

    transductive_parts: tuple[str, ...] = ()  # those that read the other queries


@dataclass(frozen=True, eq=False, kw_only=True)
class Record:
    kind: ClassVar[str]
    parts: ClassVar[tuple[str, ...]] = ("norm",)  # the fields that hold a method's printed name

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
    # By part: what its printed name stands for, and each [name, settings] that was run.
    definitions: dict[str, str] = field(default_factory=dict)
    methods: dict[str, list[list[Any]]] = field(default_factory=dict)
    tuned: list[str] = field(default_factory=list)  # the parts that were chosen on validation
    transductive_parts: list[str] = field(default_factory=list)
    reads: dict[str, str | None] = field(default_factory=dict)  # what else it read → a fingerprint
    dataset_name: str | None = None
    ids_key: str | None = None  # the fingerprint of the images' ids

    @property
    def protocol(self) -> tuple[Any, ...]:
        """What tells it from the other results of its method on its features."""
        raise NotImplementedError

    @property
    def version(self) -> str:
        """Equal for two records only if they say the same."""
        return fingerprint(self.key, *(v for v in vars(self).values() if isinstance(v, np.ndarray)))

    @property
    def training(self) -> dict[str, Any]:
        return dict(self.provenance.get("training") or {})

    @classmethod
    def table_rows(cls, records: Sequence[Self]) -> dict[str, list[dict[str, Any]]]:
        """Rows for the CSV files by their names, if `tables.py` doesn't know this kind."""
        return {}


@dataclass(frozen=True, eq=False, kw_only=True)
class Accuracy(Record):
    kind = "accuracy"
    parts = ("norm", "classifier")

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
    dirichlet: float | None = None
    balanced: bool = True  # each class had as many queries
    chosen: str | None = None  # what was picked for the tuned parts
    chosen_on: str | None = None
    candidates: int | None = None
    episode_hubness: dict[str, float] = field(default_factory=dict)

    @property
    def protocol(self) -> tuple[Any, ...]:
        return (self.episodes_key,)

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

    @property
    def protocol(self) -> tuple[Any, ...]:
        return self.k, len(self.neighbors), self.seed


KINDS: Registry[type[Record]] = Registry(
    "kind of result",
    __package__,
    {"accuracy": "records:Accuracy", "hubness": "records:Hubness", "search": "searches:Search"},
)


def write_record(path: Path, record: Record) -> None:
    arrays: dict[str, Any] = {k: v for k, v in vars(record).items() if isinstance(v, np.ndarray)}
    fields = {name: value for name, value in vars(record).items() if name not in arrays}
    text = json.dumps({"format_version": FORMAT_VERSION, "kind": record.kind, **fields})
    with atomic(path) as temporary:
        np.savez_compressed(temporary, fields=np.frombuffer(text.encode(), np.uint8), **arrays)


def read_record(path: Path) -> Record:
    with reading(path, "a stored result"), np.load(path) as file:
        arrays = dict(file)
        fields = json.loads(arrays.pop("fields").tobytes())
        check_version(path, version := fields.pop("format_version"), FORMAT_VERSION)
        fields |= _from_format_1(fields) if version == 1 else {}
        return KINDS[fields.pop("kind")](**fields, **arrays)


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """It has only printed names, from which as much is inferred as is certain."""
    norm, shrinkage, rule = fields["norm_kind"], fields["shrinkage"], fields.get("classifier")
    settings = {} if shrinkage is None else {"shrinkage": shrinkage}
    methods = {"norm": [[norm or fields["norm"], settings]]}
    definitions = {"norm": call_text(norm, settings) if norm else f"{fields['norm']} code unknown"}
    own = [] if norm else ["norm"]
    if rule:
        methods["classifier"] = [[rule, {}]]
        own += [] if rule in ("centroid", "cosine", "imp", "sen") else ["classifier"]
    parts = own if fields["transductive"] else []
    return {"definitions": definitions, "methods": methods, "transductive_parts": parts}


def record_files(folder: Path) -> list[Path]:
    kinds = tuple(f"{kind}-" for kind in KINDS)
    return [p for p in walk(folder) if p.suffix == ".npz" and p.name.startswith(kinds)]
