"""The options that `evaluate`, `hubness`, `search` and `predict` share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, unknown
from ...data.features.files import one_set
from ...data.features.hints import Hints
from ...data.splits import split_name
from ..methods.norms import SHRINKAGE
from ..methods.parsing import Spelled, parse_norms
from ..methods.spelling import Spelling
from ..methods.training_set import reads_of


@dataclass(frozen=True)
class Request:
    """The options that don't depend on what is measured."""

    norms: list[Spelling] | None = None
    split: str = "test"
    base: Any = None  # files, a loaded set, an array or a (features, labels) pair
    shrinkage: float = SHRINKAGE
    hints: Hints = field(default_factory=Hints)
    out: Path | None = None
    dataset_names: Mapping[str, str] = field(default_factory=dict)  # "" stands for every set
    also: tuple[str, ...] = ()  # the other splits that will be read, if they are there

    @classmethod
    def make(
        cls,
        norm: Spelled | None,
        split: str,
        base: Any,
        shrinkage: float,
        labels: Any,
        class_split: str | None,
        out: str | Path | None,
        key: str | None = None,
        columns: str | Sequence[str] | None = None,
        dataset_name: str | Sequence[str] | Mapping[str, str] | None = None,
    ) -> "Request":
        if not 0 <= shrinkage < np.inf:
            raise InputError(f"shrinkage is {shrinkage}. Make it 0 or more.")
        base = one_set(base, "train") if isinstance(base, str | Path) else base
        hints = Hints(
            Path(labels) if isinstance(labels, str | Path) else None, class_split, key, columns
        )
        norms = parse_norms(norm, float(shrinkage))
        return cls(
            norms,
            split_name(split),
            base,
            float(shrinkage),
            hints,
            None if out is None else Path(out),
            _dataset_names(dataset_name or {}),
            tuple({"train"} & {what for norm in norms or [] for what in reads_of(norm.methods)}),
        )

    def beside(self, query: object) -> "Request":
        """So that the queries don't become the training features, by being called `train`."""
        if not isinstance(query, str | Path):
            return self
        return replace(self, hints=replace(self.hints, queries=Path(query).resolve()))

    def for_sources(self, names: Sequence[str]) -> "Request":
        """With each --dataset-name under its feature set's name, though it was given by path."""
        given: dict[str, str] = {}
        for features, name in self.dataset_names.items():
            matches = [n for n in names if features in ("", n)]
            matches = matches or [n for n in names if n == Path(features).name]
            if not matches:
                raise unknown("feature set in --dataset-name:", features, names)
            given |= dict.fromkeys(matches, name)
        return replace(self, dataset_names=given)


def _dataset_names(value: str | Sequence[str] | Mapping[str, str]) -> dict[str, str]:
    if isinstance(value, Mapping):
        return {str(features): str(name) for features, name in value.items()}
    items = [
        item
        for text in ([value] if isinstance(value, str) else value)
        for item in (text.split(",") if text.count("=") > 1 else [text])
    ]
    found = {item.rpartition("=")[0].strip(): item.rpartition("=")[2].strip() for item in items}
    if not all(found.values()):
        raise InputError("A --dataset-name has no name. Give it as FEATURES=NAME.")
    return found
