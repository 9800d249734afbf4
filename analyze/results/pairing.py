"""Differences between methods that met the same episodes of the same images."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from ...data.errors import InputError, unknown
from ..methods.norms import NORMS
from ..methods.spelling import classifier_choices, norm_choices
from .identity import grouped
from .records import Accuracy, Record


def image_facts(record: Record) -> dict[str, object]:
    """What is known of which images a result is of, beside the order of their labels."""
    names = record.classes.tolist()
    facts = {
        "data set name": record.dataset_name and record.dataset_name.casefold(),
        "images": record.provenance.get("images", {}).get(record.split),
        "ids": record.ids_key,
        # Numbers are only positions: one file's class 3 may be another's n01532829.
        "class names": not all(name.lstrip("-").isdecimal() for name in names) and tuple(names),
    }
    return {what: value for what, value in facts.items() if value}


def shared_facts(a: Record, b: Record) -> list[str] | None:
    """What shows that two results are of the same images; None if something shows otherwise."""
    ours, theirs = image_facts(a), image_facts(b)
    known = [what for what in ours if what in theirs]
    if "images" in known:  # their content settles it, whatever they are called
        known = [what for what in known if what in ("images", "data set name")]
    return known if all(ours[what] == theirs[what] for what in known) else None


def can_pair(a: Accuracy, b: Accuracy) -> bool:
    """The same rows of the same labels, and as far as is known, of the same images."""
    same_rows = (a.split, a.episodes_key) == (b.split, b.episodes_key)
    return same_rows and (a.features == b.features or shared_facts(a, b) is not None)


def by_labels_alone(a: Record, b: Record) -> bool:
    return a.features != b.features and shared_facts(a, b) == []


def spellings(baseline: str) -> set[str]:
    """The printed names, in lower case, that a baseline may mean: UN is `none`."""
    found = {baseline, NORMS.aliases.get(baseline.lower(), baseline)}
    for parse in (norm_choices, classifier_choices) if ".py" not in baseline else ():
        with suppress(InputError):
            [choice, *_] = parse([baseline]) or []
            found.add(f"{choice.norm.name}/{choice.name}" if choice.norm else choice.name)
    return {name.lower() for name in found}


def _names(features: str, norm: str, classifier: str) -> dict[str, str]:
    """Each way to name a row, and what it names."""
    names = {
        f"{norm}/{classifier}": "method",
        f"{features}:{norm}": "features",
        features: "features",
    }
    return {k.lower(): v for k, v in (names | {classifier: "classifier", norm: "norm"}).items()}


def check_baseline(
    baseline: str | None, features: Sequence[str], methods: Iterable[tuple[str, str]]
) -> None:
    """`methods` are the (normalization, classifier) names that the command may print."""
    rows = [(name, *method) for method in methods for name in features]
    if baseline:
        wanted = spellings(baseline)
        if not any(wanted.intersection(_names(*row)) for row in rows):
            valid = dict.fromkeys(row[column] for column in (1, 2, 0) for row in rows)
            raise unknown("baseline", baseline, valid)


def find_baselines(records: Sequence[Accuracy], baseline: str) -> dict[Accuracy, Accuracy]:
    """For each result, the one that `baseline` names and that is otherwise most like it.

    That is a normalization, a classifier, NORM/CLASSIFIER, a feature set, or FEATURES:NORM.
    """
    wanted, found = spellings(baseline), {}
    for group in grouped(records, lambda r: (r.split, r.episodes_key)).values():
        named = {record: what for record in group if (what := _named_as(record, wanted))}
        for record in group:
            others = [
                other
                for other, what in named.items()
                if (what == "features" or other.features == record.features)
                and can_pair(record, other)
            ]
            if others:
                found[record] = min(others, key=lambda other: _unlikeness(record, other))
        # Of several rows that have the baseline's name, only the first is the baseline itself,
        # unless each stands for the rows of its own normalization.
        serving = {found[r] for r in group if r in found and r not in named}
        for record, what in named.items():
            if what == "norm" or record not in serving:
                found[record] = next(r for r in named if r.features == record.features)
    return found


def _named_as(record: Accuracy, wanted: set[str]) -> str | None:
    names = _names(record.features, record.norm, record.classifier)
    return next((names[name] for name in sorted(wanted) if name in names), None)


def _unlikeness(record: Accuracy, other: Accuracy) -> list[bool]:
    fields = ("classifier", "norm", "tuned", "base", "shrinkage")
    differs = [getattr(record, name) != getattr(other, name) for name in fields]
    return [all(differs[:2]), *differs]
