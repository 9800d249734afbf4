"""Which results are of the same images, and differences between those that share episodes."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress

from ...common.errors import InputError, listed, unknown
from ..methods.norms import NORMS
from ..methods.parsing import parse_classifiers, parse_norms
from .identity import grouped
from .records import Accuracy, Record

_SETTLING = {"images", "ids"}  # facts that name each image
_Splits = dict[str, Record]  # of one feature set: a record for each split


def data_title(record: Record) -> str | None:
    """The name of the data set, as the user gave it or else as the file has it."""
    return record.dataset_name or record.provenance.get("dataset")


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
    titles = {title.casefold() for title in map(data_title, (a, b)) if title}
    if len(titles) > 1 and not _SETTLING.intersection(known):
        return None
    return known if all(ours[what] == theirs[what] for what in known) else None


def can_pair(a: Accuracy, b: Accuracy) -> bool:
    """The same rows of the same labels, and as far as is known, of the same images."""
    same_rows = (a.split, a.episodes_key) == (b.split, b.episodes_key)
    return same_rows and (a.features == b.features or shared_facts(a, b) is not None)


def by_labels_alone(a: Record, b: Record) -> bool:
    return a.features != b.features and shared_facts(a, b) == []


def _evidence(a: _Splits, b: _Splits) -> int:
    """That two feature sets are of one data set: 0 is none, 1 their labels, and 2 more."""
    ours, theirs = next(iter(a.values())), next(iter(b.values()))
    if ours.dataset_name and theirs.dataset_name:
        return 2 * (ours.dataset_name.casefold() == theirs.dataset_name.casefold())
    if not (splits := a.keys() & b.keys()):
        images = ours.provenance.get("images")
        return 2 * bool(images and images == theirs.provenance.get("images"))

    def of_split(split: str) -> int:
        facts = shared_facts(a[split], b[split])
        if facts is None or ("images" not in facts and a[split].labelling != b[split].labelling):
            return 0
        return 2 if facts else 1

    return of_split("test") if "test" in splits else min(map(of_split, splits))


def data_sets(records: Sequence[Record]) -> dict[Record, str]:
    """A name for each record's data set, equal only where the images are, as far as is known.

    A file that would fit two data sets equally well joins neither.
    """
    members = grouped(records, lambda r: (r.features, r.dataset_name))
    files: dict[tuple[str, str | None], _Splits] = {
        # A sample of a split may lack some classes.
        file: {r.split: r for r in sorted(same, key=lambda r: len(r.classes))}
        for file, same in members.items()
    }

    def main(file: tuple[str, str | None]) -> Record:
        return files[file].get("test") or next(iter(files[file].values()))

    def known(file: tuple[str, str | None]) -> tuple[object, ...]:
        record = main(file)
        return record.split, record.labelling, data_title(record), *image_facts(record).items()

    found: list[list[tuple[str, str | None]]] = []
    for alike in sorted(grouped(files, known).values(), key=lambda f: -len(known(f[0]))):
        marks = [[_evidence(files[alike[0]], files[f]) for f in others] for others in found]
        fits = [min(each) and max(each) for each in marks]
        if any(fits) and fits.count(max(fits)) == 1:
            found[fits.index(max(fits))] += alike
        else:
            found.append(alike)

    def title(same: list[tuple[str, str | None]]) -> str:
        given = [name for _, name in same] + [data_title(main(file)) for file in same]
        count = len(main(same[0]).classes)
        return next(filter(None, given), f"{count} classes" if count else "unlabelled data")

    names: dict[Record, str] = {}
    for name, rivals in grouped(found, title).items():
        for same in rivals:
            told = f"{name} ({listed([features for features, _ in same], 1)})"
            names |= {r: told if rivals[1:] else name for file in same for r in members[file]}
    return names


def spellings(baseline: str) -> set[str]:
    """The printed names, in lower case, that a baseline may mean: UN is `none`."""
    found = {baseline, NORMS.aliases.get(baseline.lower(), baseline)}
    for parse in (parse_norms, parse_classifiers) if ".py" not in baseline else ():
        with suppress(InputError):
            [choice, *_] = parse([baseline]) or []
            for name in (choice.name, choice.definition):
                found.add(f"{choice.norm.name}/{name}" if choice.norm else name)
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


def find_baselines(
    records: Sequence[Accuracy],
    baseline: str,
    aliases: Callable[[Accuracy], Mapping[str, str]] = lambda _: {},
) -> dict[Accuracy, Accuracy]:
    """For each result, the one that `baseline` names and that is otherwise most like it.

    That is a normalization, a classifier, NORM/CLASSIFIER, a feature set, or FEATURES:NORM.
    `aliases` gives a result's further names, each with what it names, as `_names` does.
    """
    wanted, found = spellings(baseline), {}
    for group in grouped(records, lambda r: (r.split, r.episodes_key)).values():
        named = {r: what for r in group if (what := _named_as(r, wanted, aliases(r)))}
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
                own = (r for r in named if r.features == record.features)
                found[record] = min(own, key=lambda r: r.transductive)
    return found


def _named_as(record: Accuracy, wanted: set[str], aliases: Mapping[str, str]) -> str | None:
    # Also without what `distinguished` added.
    plain = (re.sub(r" \[.*\]$", "", name) for name in (record.norm, record.classifier))
    names = {name.lower(): what for name, what in aliases.items()}
    names |= _names(record.features, *plain)
    names |= _names(record.features, record.norm, record.classifier)
    return next((names[name] for name in sorted(wanted) if name in names), None)


def _unlikeness(record: Accuracy, other: Accuracy) -> list[bool]:
    fields = ("classifier", "norm", "tuned", "base", "shrinkage", "features", "transductive")
    differs = [getattr(record, name) != getattr(other, name) for name in fields]
    return [all(differs[:2]), *differs]
