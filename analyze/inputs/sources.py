"""What `evaluate`, `hubness` and `predict` share: their inputs, and the reuse of stored results."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ...data.errors import InputError
from ...data.features.discovery import FeatureFiles, find_feature_sets
from ...data.features.featureset import FeatureSet, Split, make_split, mean_of
from ...data.features.files import load_set, one_set
from ...data.features.formats.layouts import Hints
from ...data.splits import split_name
from ...data.storage import fingerprint
from ..arguments import Choice
from ..norms import (
    SHRINKAGE,
    Space,
    apply_norm,
    default_norms,
    needs_training_rows,
    norm_choices,
)
from ..results.records import Record, Store

R = TypeVar("R", bound=Record)
Source = FeatureFiles | FeatureSet


@dataclass(frozen=True)
class Request:
    """The options that don't depend on what is measured."""

    norms: list[Choice] | None = None
    split: str = "test"
    base: Source | None = None
    shrinkage: float = SHRINKAGE
    hints: Hints = field(default_factory=Hints)
    out: Path | None = None

    @classmethod
    def make(
        cls,
        norm: Any,
        split: str,
        base: Any,
        shrinkage: float,
        labels: Any,
        class_split: str | None,
        out: str | Path | None,
    ) -> "Request":
        if not 0 <= shrinkage < np.inf:
            raise InputError(f"shrinkage is {shrinkage}. Make it 0 or more.")
        if isinstance(base, str | Path):
            base = one_set(base)
        elif base is not None and not isinstance(base, FeatureSet):
            train = make_split(*base) if isinstance(base, tuple) else make_split(base)
            base = FeatureSet({"train": train}, mean_of(train.features), name="base")
        hints = Hints(Path(labels) if isinstance(labels, str | Path) else None, class_split)
        return cls(
            norm_choices(norm),
            split_name(split),
            base,
            float(shrinkage),
            hints,
            None if out is None else Path(out),
        )


def sources(features: Any, labels: Any, split: str) -> list[Source]:
    """From paths, loaded feature sets, lists of either, or one array."""
    items = list(features) if isinstance(features, list | tuple) else [features]
    if items and all(isinstance(item, str | Path | FeatureSet) for item in items):
        if labels is not None and not isinstance(labels, str | Path):
            raise InputError("A feature file brings its own labels. Give labels only with arrays.")
        loaded = [item for item in items if isinstance(item, FeatureSet)]
        found: list[Source] = [
            *loaded,
            *find_feature_sets([i for i in items if not isinstance(i, FeatureSet)]),
        ]
        if len({source.name for source in found}) < len(found):
            raise InputError('Two feature sets share a name. Load them as "NAME=FILE".')
        return found
    return [FeatureSet({split: make_split(features, labels, double=True)})]


class Subject:
    """One split of one feature set, with the training statistics that go with it."""

    def __init__(self, source: Source, request: Request) -> None:
        self.request = request
        training = ["train"] if needs_training_rows(request.norms) else []
        own_training = training if request.base is None else []
        self.features = _loaded(source, request.hints, [request.split, *own_training])
        self.base = self.features
        if request.base is not None:
            self.base = _loaded(request.base, replace(request.hints, labels=None), training)
        if request.split in self.features.splits and request.base is not None:
            check_same_model(self.features, self.base, self.split.features.shape[1], "--base")
            if self.base.train_mean is None:
                raise InputError(f"--base {self.base.name} has no train split. Embed that too.")

    @property
    def split(self) -> Split:
        return self.features[self.request.split]

    def norms(self, whole_split: bool = False) -> list[Choice]:
        return self.request.norms or default_norms(self.features, self.base, whole_split)

    def space(self, norm: Choice, split: Split | None = None) -> Space:
        rows = self.split if split is None else split
        return apply_norm(norm, rows, self.features, self.base, self.request.shrinkage)

    @cached_property
    def _fingerprints(self) -> dict[str, str]:
        if self.request.out is None:  # only stored results need them, and hashing takes time
            return {"content": "", "labelling": ""}
        head = self.features.head
        return {
            "content": fingerprint(self.split.fingerprint, head and head.as_json()),
            "labelling": fingerprint(
                self.split.codes if self.split.labels is not None else len(self.split)
            ),
        }

    def slot(self, kind: type[R], norm: Choice, space: Space, question: Any, inputs: Any) -> "Slot":
        """`question` tells a result from others that stay; `inputs` from those it replaces."""
        request, name = self.request, self.features.name
        uses_base = request.base is not None and norm.kind in ("cl2n", "whiten", None)
        fields: dict[str, Any] = {
            "features": name,
            "split": request.split,
            "norm": norm.name,
            "norm_kind": norm.kind,
            "shrinkage": request.shrinkage if norm.kind == "whiten" else None,
            "base": self.base.name if uses_base else None,
            "provenance": self.features.provenance,
            **self._fingerprints,
        }
        question = [question, norm.name, fields["shrinkage"], fields["base"]]
        fields["key"] = fingerprint(fields, question, inputs, space.depends_on)
        if request.out is None:
            return Slot(fields)
        store = Store(request.out)
        path = store.path(kind.kind, name, request.split, fields["content"], question)
        # Nothing can tell whether a user's function, or anything that it calls, has changed.
        return Slot(
            fields, store, path, None if norm.own else store.find(path, fields["key"], kind)
        )


@dataclass(frozen=True)
class Slot:
    """The place of one result, and what it holds if its inputs are unchanged."""

    fields: dict[str, Any]
    store: Store | None = None
    path: Path | None = None
    stored: Any = None

    def fill(self, kind: type[R], **values: Any) -> R:
        record = kind(**self.fields, **values)
        if self.store and self.path:
            self.store.put(self.path, record)
        return record


def _loaded(source: Source, hints: Hints, wanted: list[str]) -> FeatureSet:
    return source if isinstance(source, FeatureSet) else load_set(source, hints, wanted)


def check_same_model(ours: FeatureSet, other: FeatureSet, size: int, role: str) -> None:
    sizes = {split.features.shape[1] for split in other.splits.values()}
    sizes |= set() if other.train_mean is None else {len(other.train_mean)}
    mend = f"Give {role} features from the same model."
    if sizes - {size}:
        raise InputError(
            f"{other.name} has {sizes.pop()} dimensions, and {ours.name} {size}. {mend}"
        )
    for key, what in (("weights", "weights"), ("preprocess", "preprocessing")):
        a, b = ours.provenance.get(key), other.provenance.get(key)
        if a and b and a != b:
            raise InputError(f"{other.name} comes from other {what} than {ours.name}. {mend}")
