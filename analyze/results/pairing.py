"""Differences between methods that met the same episodes."""

from collections.abc import Sequence

from ...data.errors import unknown
from ..arguments import Choice
from ..norms import ALIASES, PAPERS
from .records import Accuracy


def _spelling(name: str) -> str:
    return ALIASES.get(name.lower(), name.lower())


def check_baseline(
    baseline: str | None, features: list[str], norms: list[Choice] | None, classifiers: list[Choice]
) -> None:
    names = [norm.name for norm in norms] if norms else [*PAPERS, "trained"]
    valid = [*names, *(c.name for c in classifiers), *features]
    pairs = [f"{name}:{norm}" for name in features for norm in names]
    if baseline and _spelling(baseline) not in map(_spelling, [*valid, *pairs]):
        raise unknown("baseline", baseline, valid)


def can_pair(a: Accuracy, b: Accuracy) -> bool:
    """The same rows of the same labels, and as far as is known, of the same images."""
    images = [r.provenance.get("images", {}).get(r.split) for r in (a, b)]
    same_images = None in images or images[0] == images[1]
    return (a.split, a.episodes_key) == (b.split, b.episodes_key) and same_images


def find_baseline(record: Accuracy, records: Sequence[Accuracy], baseline: str) -> Accuracy | None:
    """The result that differs from `record` only in what `baseline` names.

    That is a normalization, a classifier, a feature set, or FEATURES:NORM.
    """
    wanted = _spelling(baseline)
    matches = []
    for other in records:
        same_features, same_norm = other.features == record.features, other.norm == record.norm
        # IMP's and SEN's heads bring their own rule, and are compared with the plain one.
        same_rule = other.classifier == record.classifier or "trained" in (
            record.norm_kind,
            other.norm_kind,
        )
        if can_pair(record, other) and (
            (wanted == _spelling(other.norm) and same_features and same_rule)
            or (wanted == other.classifier.lower() and same_features and same_norm)
            or (wanted == other.features.lower() and same_norm and same_rule)
            or (wanted == f"{other.features}:{other.norm}".lower() and same_rule)
        ):
            matches.append(other)
    return min(
        matches,
        key=lambda m: (m.base != record.base, m.shrinkage != record.shrinkage),
        default=None,
    )
