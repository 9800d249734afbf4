"""Several networks' features of the same images, side by side."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...common.errors import InputError, listed, log
from ...common.storage import fingerprint
from .featureset import FeatureSet, Split
from .roles.labels import same_classes

# What holds for one network's features, and not for several joined.
_OF_ONE = ("weights", "preprocess", "imported_from", "versions", "grid")


def join_features(sets: Sequence[FeatureSet]) -> FeatureSet:
    """Each image's vectors end to end, as in the ensembles of EASY (Bendou et al. 2022)."""
    names = [name for name in sets[0].splits if all(name in other.splits for other in sets)]
    if not names:
        raise InputError(f"{listed(s.name for s in sets)} share no split, so they can't be joined.")
    if lost := {name for other in sets for name in other.splits} - set(names):
        log.warning(f"Not every file has the {listed(sorted(lost))} split, so it is left out.")
    if any(other.head or other.method for other in sets):
        log.warning("A trained head or a fitted method suits one network alone, so it is left out.")
    splits = {name: _joined_split(sets, name) for name in names}
    _warn_of_scales(sets, names[-1])
    means = [other.train_mean for other in sets if other.train_mean is not None]
    mean = np.concatenate(means) if len(means) == len(sets) else None
    return FeatureSet(splits, mean, provenance=_provenance(sets) | {"splits": names})


def _provenance(sets: Sequence[FeatureSet]) -> dict[str, Any]:
    facts = [other.provenance for other in sets]
    provenance = {key: value for key, value in facts[0].items() if key not in _OF_ONE}
    provenance["deviations"] = sorted({fault for f in facts for fault in f.get("deviations", [])})
    provenance["joined"] = {other.name: other.size for other in sets}
    if len(backbones := dict.fromkeys(f.get("backbone", "other") for f in facts)) > 1:
        provenance |= {"backbone": "+".join(backbones), "training": {}}
    if all("weights" in f for f in facts):
        provenance["weights"] = fingerprint([[f["weights"], f.get("preprocess")] for f in facts])
    return provenance


def _joined_split(sets: Sequence[FeatureSet], name: str) -> Split:
    # The rows take the order of the first set that has ids.
    lead = next((other for other in sets if other[name].ids is not None), sets[0])
    parts = [lead[name] if other is lead else _aligned(other, lead, name) for other in sets]
    labelled = [
        (other, p.labels) for other, p in zip(sets, parts, strict=True) if p.labels is not None
    ]
    for other, labels in labelled[1:]:
        first, theirs = labelled[0]
        # Class numbers may stand for class names, but two lists of names must agree.
        named = all(
            not column[0].lstrip("-").isdigit()
            for column in (labels.astype(str), theirs.astype(str))
        )
        if not (np.array_equal(labels, theirs) if named else same_classes(labels, theirs)):
            raise _other_images(other, first, name, "their labels differ")
    if unproven := [s.name for s, part in zip(sets, parts, strict=True) if part.ids is None]:
        if len(labelled) < len(sets):
            raise InputError(
                f"The {name} rows of {listed(unproven)} have no ids, and not all files have "
                "labels, so nothing shows that they are of the same images. Add ids or labels."
            )
        log.warning(
            f"The {name} rows of {listed(unproven)} have no ids. They are joined in their order, "
            "on the ground that their labels agree."
        )
    support = next((part.support for part in parts if part.support is not None), None)
    features = np.concatenate([part.features for part in parts], 1)
    return Split(features, labelled[0][1] if labelled else None, lead[name].ids, support)


def _aligned(other: FeatureSet, lead: FeatureSet, name: str) -> Split:
    rows, ours = other[name], lead[name]
    if len(rows) != len(ours):
        raise _other_images(other, lead, name, f"they have {len(rows):,} and {len(ours):,} rows")
    marks = [side.provenance.get("images", {}).get(name) for side in (other, lead)]
    if all(marks) and marks[0] != marks[1]:
        raise _other_images(other, lead, name, "they were embedded from different image files")
    if rows.ids is None or ours.ids is None or np.array_equal(rows.ids, ours.ids):
        return rows
    places = {item: row for row, item in enumerate(rows.ids.tolist())}
    if absent := [item for item in ours.ids.tolist() if item not in places]:
        raise _other_images(other, lead, name, f"the first lacks the ids {listed(absent, 3)}")
    if len(set(ours.ids.tolist())) < len(ours):
        raise _other_images(other, lead, name, "their ids repeat, and come in different orders")
    return rows.subset(np.array([places[item] for item in ours.ids.tolist()]))


def _other_images(other: FeatureSet, lead: FeatureSet, split: str, cause: str) -> InputError:
    return InputError(
        f"The {split} splits of {other.name} and {lead.name} aren't of the same images: {cause}. "
        "Join only features of one data set."
    )


def _warn_of_scales(sets: Sequence[FeatureSet], split: str) -> None:
    spreads = {s.name: float(np.sqrt(s[split].features[::7].var(0).sum())) for s in sets}
    small, large = min(spreads, key=spreads.__getitem__), max(spreads, key=spreads.__getitem__)
    if spreads[large] > 3 * spreads[small] > 0:
        log.warning(
            f"The features of {large} spread {spreads[large] / spreads[small]:.0f} times as far as "
            f"those of {small}, so they will decide most distances."
        )
