"""Several networks' features of the same images, side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...common.errors import InputError, listed, log
from ...common.storage import fingerprint
from .featureset import FeatureSet, Split
from .roles.labels import same_classes

# The facts of a provenance that hold for one network's features, and not for several joined.
_OF_ONE_NETWORK = ("weights", "preprocess", "imported_from", "versions", "grid")
_UNEQUAL_SPREAD = 3  # the ratio above which one network outweighs another
_SAMPLE_STEP = 7  # every so many rows are enough to estimate a spread


def join_features(sets: Sequence[FeatureSet]) -> FeatureSet:
    """Put each image's vectors end to end, as in the ensembles of EASY (Bendou et al. 2022)."""
    shared = [name for name in sets[0].splits if all(name in other.splits for other in sets)]
    if not shared:
        raise InputError(f"{listed(s.name for s in sets)} share no split, so they can't be joined.")
    if lost := {name for features in sets for name in features.splits} - set(shared):
        log.warning(f"Not every file has the {listed(sorted(lost))} split, so it is left out.")
    if any(features.head or features.method for features in sets):
        log.warning("A trained head or a fitted method suits one network alone, so it is left out.")
    if any(features.text for features in sets):
        log.warning("The text vectors suit one network alone, so they are left out.")
    splits = {name: _joined_split(sets, name) for name in shared}
    _warn_of_scales(sets, shared[-1])
    means = [features.train_mean for features in sets if features.train_mean is not None]
    mean = np.concatenate(means) if len(means) == len(sets) else None
    return FeatureSet(splits, mean, provenance=_provenance(sets) | {"splits": shared})


def _provenance(sets: Sequence[FeatureSet]) -> dict[str, Any]:
    facts = [features.provenance for features in sets]
    provenance = {key: value for key, value in facts[0].items() if key not in _OF_ONE_NETWORK}
    provenance["deviations"] = sorted({fault for f in facts for fault in f.get("deviations", [])})
    provenance["joined"] = {features.name: features.size for features in sets}
    for caveat in ("may_have_seen_classes", "training_cut_short"):
        if clauses := [f[caveat] for f in facts if f.get(caveat)]:
            provenance[caveat] = clauses[0]
    backbones = dict.fromkeys(f.get("backbone", "other") for f in facts)
    if len(backbones) > 1:
        provenance |= {"backbone": "+".join(backbones), "training": {}}
    if all("weights" in f for f in facts):
        provenance["weights"] = fingerprint([[f["weights"], f.get("preprocess")] for f in facts])
    return provenance


def _joined_split(sets: Sequence[FeatureSet], name: str) -> Split:
    """The rows take the order of the first set that has ids."""
    lead = next((features for features in sets if features[name].ids is not None), sets[0])
    parts = {features: _in_order_of(features, lead, name) for features in sets}
    labels = {features: part.labels for features, part in parts.items() if part.labels is not None}
    first = next(iter(labels), lead)
    for features in labels:
        if features is not first and not _labels_agree(labels[features], labels[first]):
            raise _other_images(features, first, name, "their labels differ")
    if without_ids := [features.name for features, part in parts.items() if part.ids is None]:
        fact = f"The {name} rows of {listed(without_ids)} have no ids"
        if len(labels) < len(parts):
            raise InputError(
                f"{fact}, and not all files have labels, so nothing shows that they are of the "
                "same images. Add ids or labels."
            )
        log.warning(
            f"{fact}. They are joined in their order, on the ground that their labels agree."
        )
    return Split(
        np.concatenate([parts[features].features for features in sets], axis=1),
        labels=labels.get(first),
        ids=lead[name].ids,
        support=next((part.support for part in parts.values() if part.support is not None), None),
    )


def _labels_agree(first: np.ndarray, second: np.ndarray) -> bool:
    """Class numbers may stand for class names, but two lists of names must be equal."""
    has_numbers = any(str(labels[0]).lstrip("-").isdigit() for labels in (first, second))
    return same_classes(first, second) if has_numbers else np.array_equal(first, second)


def _in_order_of(other: FeatureSet, lead: FeatureSet, name: str) -> Split:
    """The split of `other`, with its rows in the order of the ids of `lead`."""
    theirs, ours = other[name], lead[name]
    if len(theirs) != len(ours):
        raise _other_images(other, lead, name, f"they have {len(theirs):,} and {len(ours):,} rows")
    their_images = other.provenance.get("images", {}).get(name)
    our_images = lead.provenance.get("images", {}).get(name)
    if their_images and our_images and their_images != our_images:
        raise _other_images(other, lead, name, "they were embedded from different image files")
    if theirs.ids is None or ours.ids is None or np.array_equal(theirs.ids, ours.ids):
        return theirs
    wanted = ours.ids.tolist()
    row_of = {item: row for row, item in enumerate(theirs.ids.tolist())}
    if absent := [item for item in wanted if item not in row_of]:
        raise _other_images(other, lead, name, f"the first lacks the ids {listed(absent, 3)}")
    if len(set(wanted)) < len(wanted):
        raise _other_images(other, lead, name, "their ids repeat, and come in different orders")
    return theirs.subset(np.array([row_of[item] for item in wanted]))


def _other_images(other: FeatureSet, lead: FeatureSet, split: str, cause: str) -> InputError:
    return InputError(
        f"The {split} splits of {other.name} and {lead.name} aren't of the same images: {cause}. "
        "Join only features of one data set."
    )


def _warn_of_scales(sets: Sequence[FeatureSet], split: str) -> None:
    spreads = {
        features.name: float(np.sqrt(features[split].features[::_SAMPLE_STEP].var(0).sum()))
        for features in sets
    }
    narrowest = min(spreads, key=lambda name: spreads[name])
    widest = max(spreads, key=lambda name: spreads[name])
    if spreads[narrowest] > 0 and spreads[widest] > _UNEQUAL_SPREAD * spreads[narrowest]:
        log.warning(
            f"The features of {widest} spread {spreads[widest] / spreads[narrowest]:.0f} times as "
            f"far as those of {narrowest}, so they will decide most distances."
        )
