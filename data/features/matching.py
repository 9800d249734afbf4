"""Making sure that two feature sets lie in one space."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...common.errors import InputError, listed, log
from .featureset import FeatureSet, mean_of
from .names import without_digits


def matched(other: FeatureSet, ours: FeatureSet, flag: str) -> FeatureSet:
    """`other`, which was given as `flag`, with its columns in the order of ours."""
    return _in_space_of(other, ours, mend=f"Give {flag} features from the same model.")


def as_sibling_of(part: FeatureSet, path: Path, first: FeatureSet, lead: Path) -> FeatureSet:
    """The `part` of a set that lies at `path`, with its columns in the order of the `first`."""
    return _in_space_of(
        replace(part, name=path.name),
        replace(first, name=lead.name),
        mend="Keep the files of different models in different folders.",
    )


def _in_space_of(other: FeatureSet, ours: FeatureSet, mend: str) -> FeatureSet:
    other = _with_columns_in_order_of(other, ours)
    if other.size and ours.size and other.size != ours.size:
        raise InputError(
            f"{other.name} has {other.size} dimensions, and {ours.name} {ours.size}. {mend}"
        )
    weights = [features.provenance.get("weights") for features in (other, ours)]
    if all(weights) and weights[0] != weights[1]:
        raise InputError(f"{other.name} comes from other weights than {ours.name}. {mend}")
    theirs, own = _preprocessing(other), _preprocessing(ours)
    if theirs and own and theirs != own:
        if theirs.get("squash") != own.get("squash"):
            mend += " `extract --frame whole` embeds as `fit` does."
        raise InputError(f"{other.name} comes from other preprocessing than {ours.name}. {mend}")
    return other


def _preprocessing(features: FeatureSet) -> dict[str, Any]:
    """What decides the space. A crop that lies one pixel over doesn't."""
    recorded = features.provenance.get("preprocess") or {}
    return {key: value for key, value in recorded.items() if key != "rounds_down"}


def _with_columns_in_order_of(other: FeatureSet, ours: FeatureSet) -> FeatureSet:
    """Named columns match by name. Numbered ones, as `f0, f1` and `dim1, dim2`, match by order."""
    if not other.columns or not ours.columns or other.columns == ours.columns:
        return other
    place = {name: number for number, name in enumerate(other.columns)}
    if place.keys() != set(ours.columns):
        if _are_numbered(other.columns) or _are_numbered(ours.columns):
            return other
        absent = [name for name in ours.columns if name not in place]
        extra = [name for name in other.columns if name not in ours.columns]
        fault = f"lacks the columns {listed(absent)} of" if absent else f"adds {listed(extra)} to"
        raise InputError(
            f"{other.name} {fault} {ours.name}. Give both the same names, or choose the columns "
            "that they share with --columns."
        )
    order = [place[name] for name in ours.columns]
    splits = {
        name: replace(split, features=split.features.take(order, axis=1))
        for name, split in other.splits.items()
    }
    mean = None if other.train_mean is None else other.train_mean[order]
    text = replace(other.text, vectors=other.text.vectors[:, order]) if other.text else None
    return replace(other, splits=splits, train_mean=mean, columns=ours.columns, text=text)


def _are_numbered(names: tuple[str, ...]) -> bool:
    return len({without_digits(name) for name in names}) == 1


def warn_of_test_mean(base: FeatureSet, scored: FeatureSet) -> None:
    """Warn if the training mean is the test split's, as some published code saves that twice."""
    test = scored.splits.get("test")
    if base.train_mean is None or test is None:
        return
    if np.array_equal(base.train_mean, mean_of(test.features)) and np.ptp(test.features, 0).any():
        log.warning(
            f"The training mean of {base.name} equals the test mean, so `cl2n` sees test data."
        )
