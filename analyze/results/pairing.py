"""Which results are of the same images, so that they may be paired and ranked together."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from ...common.errors import listed
from .folders import Origin
from .grouping import grouped
from .records import Accuracy, Record


class Evidence(IntEnum):
    """How much shows that two results are of the same images."""

    NONE = 0  # something shows that they aren't
    LABELS = 1  # only that their labels are in the same order
    MORE = 2


class ImageFacts(NamedTuple):
    """What is known of which images a result is of. Any of it may be None."""

    given_name: str | None  # by --dataset-name, in lower case
    content: str | None  # the fingerprint of the images themselves
    ids: str | None
    class_names: tuple[str, ...] | None
    title: str | None  # the given name, or else the one in the feature file, in lower case

    @classmethod
    def of(cls, record: Record, dataset_name: str | None = None) -> "ImageFacts":
        given = dataset_name or record.identity.dataset_name
        title = given or record.provenance.get("dataset")
        names = tuple(record.classes.tolist())
        # Numbers are only positions: one file's class 3 may be another's n01532829.
        numbered = all(name.lstrip("-").isdecimal() for name in names)
        return cls(
            given_name=given.casefold() if given else None,
            content=record.provenance.get("images", {}).get(record.split),
            ids=record.ids_key,
            class_names=None if numbered else names,
            title=title.casefold() if title else None,
        )


def evidence(a: ImageFacts, b: ImageFacts) -> Evidence:
    """The evidence that two results, whose labels are in one order, are of the same images."""
    pairs: list[tuple[object, object]] = [(a.given_name, b.given_name)]
    if a.content and b.content:  # which settles it, whatever their ids and classes are called
        pairs.append((a.content, b.content))
    elif a.ids and b.ids:
        pairs += [(a.ids, b.ids), (a.class_names, b.class_names)]
    elif a.title and b.title and a.title != b.title:
        return Evidence.NONE
    else:
        pairs.append((a.class_names, b.class_names))
    known = [(ours, theirs) for ours, theirs in pairs if ours and theirs]
    if any(ours != theirs for ours, theirs in known):
        return Evidence.NONE
    return Evidence.MORE if known else Evidence.LABELS


def _evidence_between(a: Record, b: Record) -> Evidence:
    if (a.features, a.identity.content) == (b.features, b.identity.content):
        return Evidence.MORE
    return evidence(ImageFacts.of(a), ImageFacts.of(b))


def can_pair(a: Accuracy, b: Accuracy) -> bool:
    """Whether they are on the same tasks and, as far as is known, of the same images."""
    same_tasks = (a.split, a.tasks.key) == (b.split, b.tasks.key)
    return same_tasks and _evidence_between(a, b) > Evidence.NONE


def by_labels_alone(a: Record, b: Record) -> bool:
    """Whether nothing but their labels shows that they are of the same images."""
    return _evidence_between(a, b) == Evidence.LABELS


@dataclass(eq=False)
class _Embedded:
    """One feature set's records, and what they show of its images."""

    name: str
    dataset_name: str | None
    records: list[Record]

    def __post_init__(self) -> None:
        # The record that knows most stands for its split: a sample may lack some classes.
        ordered = sorted(self.records, key=lambda r: (len(r.classes), r.ids_key is not None))
        self.splits = {record.split: record for record in ordered}
        self.main = self.splits.get("test") or next(iter(self.splits.values()))

    def facts(self, split: str) -> ImageFacts:
        return ImageFacts.of(self.splits[split], self.dataset_name)

    def all_known(self) -> tuple[str, str, ImageFacts]:
        return self.main.split, self.main.labelling, self.facts(self.main.split)

    def count_of_facts(self) -> int:
        facts = self.facts(self.main.split)
        known = [facts.given_name, facts.content, facts.ids, facts.class_names]
        return len([fact for fact in known if fact])


def data_sets(origins: Mapping[Record, Origin]) -> dict[Record, str]:
    """A name for each record's data set, equal only where the images are, as far as is known."""
    members = grouped(origins, lambda r: (origins[r].features, origins[r].dataset_name))
    files = [_Embedded(name, given, records) for (name, given), records in members.items()]
    names: dict[Record, str] = {}
    for title, namesakes in grouped(_by_data_set(files), _title).items():
        for data_set in namesakes:
            name = title
            if len(namesakes) > 1:
                name += f" ({listed([file.name for file in data_set], 1)})"
            names |= {record: name for file in data_set for record in file.records}
    return names


def _by_data_set(files: list[_Embedded]) -> list[list[_Embedded]]:
    """Group the feature sets by data set, the best known first. One that fits two joins neither."""
    found: list[list[_Embedded]] = []
    alike = grouped(files, _Embedded.all_known).values()
    for group in sorted(alike, key=lambda group: -group[0].count_of_facts()):
        fits = [_fit(group[0], data_set) for data_set in found]
        best = max(fits, default=Evidence.NONE)
        if best > Evidence.NONE and fits.count(best) == 1:
            found[fits.index(best)].extend(group)
        else:
            found.append(group)
    return found


def _fit(file: _Embedded, data_set: list[_Embedded]) -> Evidence:
    """The best evidence that it belongs with any member, unless one of them speaks against it."""
    each = [_evidence_of_files(file, member) for member in data_set]
    return Evidence.NONE if Evidence.NONE in each else max(each)


def _evidence_of_files(a: _Embedded, b: _Embedded) -> Evidence:
    if a.dataset_name and b.dataset_name:
        same = a.dataset_name.casefold() == b.dataset_name.casefold()
        return Evidence.MORE if same else Evidence.NONE
    shared = a.splits.keys() & b.splits.keys()
    if not shared:
        images = a.main.provenance.get("images")
        same = bool(images) and images == b.main.provenance.get("images")
        return Evidence.MORE if same else Evidence.NONE
    deciding = ["test"] if "test" in shared else shared
    return min(_evidence_of_split(a, b, split) for split in deciding)


def _evidence_of_split(a: _Embedded, b: _Embedded, split: str) -> Evidence:
    ours, theirs = a.facts(split), b.facts(split)
    same_labels = a.splits[split].labelling == b.splits[split].labelling
    if same_labels or (ours.content and theirs.content):
        return evidence(ours, theirs)
    return Evidence.NONE


def _title(data_set: list[_Embedded]) -> str:
    given = [file.dataset_name for file in data_set]
    stored = [file.main.provenance.get("dataset") for file in data_set]
    classes = len(data_set[0].main.classes)
    nameless = f"{classes} classes" if classes else "unlabelled data"
    if len(data_set) == 1 and data_set[0].name != "features":  # which any array is called
        nameless = data_set[0].name
    return next(filter(None, given + stored), nameless)
