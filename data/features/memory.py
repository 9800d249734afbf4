"""A feature set from a Python caller's value: an array, a DataFrame, a dictionary or a set."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...common.errors import InputError, log
from .assembly import combined
from .containers.arrays import UNNAMED
from .containers.contents import Contents
from .containers.nested import arrays_in
from .containers.table import table_of_frame
from .conversion import is_pandas, to_numpy
from .featureset import FeatureSet, mean_of
from .hints import SECONDARY, Hints
from .loading import load_file
from .roles.assign import give_roles, only_split
from .roles.clues import Clues, Need
from .roles.labels import checked_labels
from .roles.rows import covered_rows


def from_memory(value: Any, hints: Hints, need: Need) -> FeatureSet:
    """The value in its role. It may also be a pair (features, labels)."""
    if isinstance(value, tuple) and len(value) == 2 and np.ndim(value[0]) > 1:
        value, labels = value
        need = replace(need, labels=labels)
    if isinstance(value, FeatureSet):
        return _loaded_set_in_role(value, Clues.from_hints(value.name, need, hints))
    _refuse_other_index(value, need.labels)
    name = str(need.role) if need.role in SECONDARY else "features"
    contents, description = _contents(value)
    clues = replace(Clues.from_hints(description or name, need, hints), plays=True)
    part = load_file(give_roles(contents, clues), clues, double=need.role != "base")
    features = combined([part], need, name)
    # An array has no provenance, and nothing is inferred about a plain one.
    return replace(features, provenance={}, reading=features.reading if description else "")


def _contents(value: Any) -> tuple[Contents, str | None]:
    """What the value holds, and what messages call it unless it is a plain array."""
    if is_pandas(value) and value.ndim == 2:
        return Contents(table=table_of_frame(value), in_memory=True), "the DataFrame"
    if isinstance(value, Mapping):
        return Contents(arrays_in(value), in_memory=True), "the dictionary"
    array = to_numpy(value.tolist() if is_pandas(value) else value)
    if array.dtype == object:  # as a column of vectors is, once it has left pandas
        array = to_numpy(array.tolist())
    return Contents({UNNAMED: array}, in_memory=True), None


def _refuse_other_index(features: Any, labels: Any) -> None:
    if not is_pandas(features) or not is_pandas(labels):
        return
    if not features.index.equals(labels.index) and set(features.index) == set(labels.index):
        raise InputError(
            "The labels have the features' index in another order. To go by the index, pass "
            "labels.loc[features.index]. To go by the order of the rows, pass labels.to_numpy()."
        )


def _loaded_set_in_role(features: FeatureSet, clues: Clues) -> FeatureSet:
    if clues.is_main and (clues.key or clues.columns or clues.class_split):
        log.warning(f"{features.name} is loaded already, so its keys and columns can't be chosen.")
    target = clues.need.split
    features = replace(features, reading="")
    source = only_split(features.splits, clues.need, has_mean=features.train_mean is not None)
    if source is not None and source != target:
        features = _with_split_renamed(features, source, target)
    if clues.labels is None:
        return features
    rows = features[target]
    labels, _ = clues.labels.for_rows((len(rows),), rows.ids, target)
    covered = covered_rows(clues.labels, labels, rows.ids, clues.need.role)
    if covered is not None:
        rows, labels = rows.subset(np.flatnonzero(covered)), to_numpy([*labels[covered]])
    rows = replace(rows, labels=checked_labels(labels, len(rows)))
    return replace(features, splits=features.splits | {target: rows})


def _with_split_renamed(features: FeatureSet, source: str, target: str) -> FeatureSet:
    rows = features.splits[source]
    mean = features.train_mean
    if target == "train":
        mean = mean_of(rows.features)
    elif source == "train":
        mean = None
    return replace(features, splits={target: rows}, train_mean=mean, train_classes=None)
