"""Finding the row that `--baseline` means, for each row that is compared with it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from ...common.errors import InputError, unknown
from ..methods.norms import NORMS
from ..methods.parsing import parse_classifiers, parse_norms
from .grouping import grouped
from .pairing import can_pair
from .records import Accuracy


@dataclass(frozen=True, eq=False)
class NamedRow:
    """An accuracy under the names that a table prints for it."""

    record: Accuracy
    features: str
    norm: str
    classifier: str
    aliases: Mapping[str, str] = field(default_factory=dict)  # further names → what each names

    def named_as(self, wanted: set[str]) -> str | None:
        """Which of `features`, `norm`, `classifier` or `method` goes by a wanted name, if any."""
        names = {name.lower(): what for name, what in self.aliases.items()}
        names |= _names(self.features, self.record.norm, self.record.classifier)
        names |= _names(self.features, self.norm, self.classifier)
        return next((names[name] for name in sorted(wanted) if name in names), None)


def _names(features: str, norm: str, classifier: str) -> dict[str, str]:
    """Each way to name a row, in lower case, and what it names."""
    names = [
        (f"{norm}/{classifier}", "method"),
        (f"{features}:{norm}", "features"),
        (features, "features"),
        (classifier, "classifier"),
        (norm, "norm"),
    ]
    return {name.lower(): what for name, what in names}


def _spellings(baseline: str) -> set[str]:
    """The printed names, in lower case, that a baseline may mean: UN is `none`."""
    found = {baseline, NORMS.aliases.get(baseline.lower(), baseline)}
    if ".py" not in baseline:  # as parsing it would run the user's file
        for parse in (parse_norms, parse_classifiers):
            with suppress(InputError):
                [spelling, *_] = parse([baseline]) or []
                prefix = f"{spelling.norm.name}/" if spelling.norm else ""
                found |= {prefix + spelling.name, prefix + spelling.definition}
    return {name.lower() for name in found}


def check_baseline(
    baseline: str | None, features: Sequence[str], methods: Iterable[tuple[str, str]]
) -> None:
    """Refuse a baseline that no row will answer to. `methods` are (norm, classifier) names."""
    if not baseline:
        return
    rows = [(name, norm, classifier) for norm, classifier in methods for name in features]
    wanted = _spellings(baseline)
    if all(wanted.isdisjoint(_names(*row)) for row in rows):
        valid = [row[1] for row in rows] + [row[2] for row in rows] + list(features)
        raise unknown("baseline", baseline, dict.fromkeys(valid))


def find_baselines(rows: Sequence[NamedRow], baseline: str) -> dict[NamedRow, NamedRow]:
    """For each row, the one that `baseline` names and that is otherwise most like it.

    `baseline` is a normalization, a classifier, NORM/CLASSIFIER, a feature set, or FEATURES:NORM.
    A row that met other tasks or images than every such row is left out.
    """
    wanted = _spellings(baseline)
    found: dict[NamedRow, NamedRow] = {}
    for same_tasks in grouped(rows, lambda row: (row.record.split, row.record.tasks.key)).values():
        found |= _among(same_tasks, wanted)
    return found


def _among(rows: list[NamedRow], wanted: set[str]) -> dict[NamedRow, NamedRow]:
    named = {row: what for row in rows if (what := row.named_as(wanted))}
    found = {}
    for row in rows:
        fitting = [
            other
            for other, what in named.items()
            if other.features == row.features
            or (what == "features" and can_pair(row.record, other.record))
        ]
        if fitting:
            found[row] = min(fitting, key=lambda other: _unlikeness(row, other))
    # Of several rows that have the baseline's name, only the first is the baseline itself,
    # unless each stands for the rows of its own normalization.
    serving = {found[row] for row in found if row not in named}
    for row, what in named.items():
        if what == "norm" or row not in serving:
            namesakes = [other for other in named if other.features == row.features]
            found[row] = min(namesakes, key=lambda other: other.record.transductive)
    return found


def _unlikeness(a: NamedRow, b: NamedRow) -> tuple[bool, ...]:
    """The ways in which two rows differ, with the weightiest first."""
    return (
        a.classifier != b.classifier and a.norm != b.norm,
        a.classifier != b.classifier,
        a.norm != b.norm,
        a.record.tuned_parts != b.record.tuned_parts,
        a.record.identity.val_shots != b.record.identity.val_shots,
        a.record.base != b.record.base,
        a.features != b.features,
        a.record.transductive != b.record.transductive,
    )
