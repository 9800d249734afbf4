"""The options that `evaluate`, `hubness`, `search` and `predict` share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...common.errors import unknown
from ...data.features.files import one_set
from ...data.features.hints import Hints
from ...data.splits import split_name
from ..methods.parsing import Spelled, parse_norms
from ..methods.spelling import Spelling
from ..methods.training_set import reads_of
from .options import ResultOptions, _names_by_features


@dataclass(frozen=True)
class Request:
    """The options that don't depend on what is measured."""

    norms: list[Spelling] | None = None
    split: str = "test"
    base: Any = None  # files, a loaded set, an array or a (features, labels) pair
    hints: Hints = field(default_factory=Hints)
    out: Path | None = None
    dataset_names: Mapping[str, str] = field(default_factory=dict)  # "" stands for every set
    also: tuple[str, ...] = ()  # the other splits that will be read, if they are there

    @classmethod
    def make(
        cls,
        *,
        norm: Spelled | None,
        base: Any,
        key: str | None,
        columns: str | Sequence[str] | None,
        split: str = "test",
        labels: Any = None,
        class_split: str | None = None,
        out: str | Path | None = None,
        dataset_name: Any = None,
    ) -> "Request":
        base = one_set(base, "train") if isinstance(base, str | Path) else base
        hints = Hints(
            Path(labels) if isinstance(labels, str | Path) else None, class_split, key, columns
        )
        norms = parse_norms(norm)
        return cls(
            norms,
            split_name(split),
            base,
            hints,
            None if out is None else Path(out),
            _names_by_features(dataset_name),
            tuple({"train"} & {what for norm in norms or [] for what in reads_of(norm.methods)}),
        )

    @classmethod
    def of(cls, options: ResultOptions, norm: Spelled | None) -> "Request":
        shared = {name: getattr(options, name) for name in ResultOptions.declared()}
        return cls.make(norm=norm, class_split=getattr(options, "class_split", None), **shared)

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
