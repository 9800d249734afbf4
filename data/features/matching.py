"""Making sure that two feature sets lie in one space."""

from dataclasses import replace

import numpy as np

from ...common.errors import InputError, listed, log
from .featureset import FeatureSet, mean_of
from .names import stem


def in_order_of(other: FeatureSet, ours: FeatureSet) -> FeatureSet:
    """Named columns match by name. `f0, f1` and `dim1, dim2` match by their order."""
    if not other.columns or not ours.columns or other.columns == ours.columns:
        return other
    places = {name: place for place, name in enumerate(other.columns)}
    if places.keys() != set(ours.columns):
        if any(len(set(map(stem, side))) == 1 for side in (other.columns, ours.columns)):
            return other
        absent = [name for name in ours.columns if name not in places]
        extra = [name for name in other.columns if name not in ours.columns]
        fault = f"lacks the columns {listed(absent)} of" if absent else f"adds {listed(extra)} to"
        raise InputError(
            f"{other.name} {fault} {ours.name}. Give both the same names, or choose the columns "
            "that they share with --columns."
        )
    order = [places[name] for name in ours.columns]
    return replace(
        other,
        splits={n: replace(s, features=s.features.take(order, 1)) for n, s in other.splits.items()},
        train_mean=None if other.train_mean is None else other.train_mean[order],
        columns=ours.columns,
    )


def matched(other: FeatureSet, ours: FeatureSet, flag: str) -> FeatureSet:
    other = in_order_of(other, ours)
    mend = f"Give {flag} features from the same model."
    if other.size and ours.size and other.size != ours.size:
        raise InputError(
            f"{other.name} has {other.size} dimensions, and {ours.name} {ours.size}. {mend}"
        )
    for key, what in (("weights", "weights"), ("preprocess", "preprocessing")):
        a, b = ours.provenance.get(key), other.provenance.get(key)
        if a and b and a != b:
            raise InputError(f"{other.name} comes from other {what} than {ours.name}. {mend}")
    return other


def warn_of_test_mean(base: FeatureSet, scored: FeatureSet) -> None:
    """Some published code saves the novel features a second time as the base ones."""
    mean, test = base.train_mean, scored.splits.get("test")
    if mean is None or not test:
        return
    if np.array_equal(mean, mean_of(test.features)) and np.ptp(test.features, 0).any():
        log.warning(
            f"The training mean of {base.name} equals the test mean, so `cl2n` sees test data."
        )
