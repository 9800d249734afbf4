"""Reading the records of several folders together, as a report does."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, TypeVar

from ...common.errors import InputError
from .grouping import grouped
from .records import Record
from .searches import Search
from .store import read_record, record_files

R = TypeVar("R", bound=Record)


class Origin(NamedTuple):
    """Where a record comes from, among all that were read."""

    folder: Path  # the one that holds `records/`
    root: str  # the same, or for a step of a run, the run's folder
    features: str  # a name that only the records of its feature set have
    dataset_name: str | None  # as the user gave it for any result of that feature set

    @classmethod
    def alone(cls, record: Record) -> "Origin":
        """The origin of a record of one command or one folder, whose names are distinct already."""
        return cls(Path(), "", record.features, record.identity.dataset_name)


def read_folders(folders: Sequence[Path]) -> dict[Record, Origin]:
    """Each result in these folders or below them, once."""
    places = _with_shared_caveats(_read(folders))
    feature_sets = _feature_set_names(places)
    origins = {}
    for features, records in grouped(places, feature_sets.__getitem__).items():
        given = {record.identity.dataset_name for record in records} - {None}
        sole_name = given.pop() if len(given) == 1 else None
        for record in each_once(records):
            folder = places[record]
            dataset_name = record.identity.dataset_name or sole_name
            origins[record] = Origin(folder, _root(record, folder), features, dataset_name)
    return origins


def each_once(records: Iterable[R]) -> list[R]:
    """One record for each result: its method, its question and its numbers make it the same."""
    kept = []
    for same_question in grouped(records, lambda record: record.identity.question).values():
        answers: list[R] = []
        for record in sorted(same_question, key=_detail, reverse=True):
            if not any(_same_result(record, other) for other in answers):
                answers.append(record)
        kept += answers
    return kept


def _same_result(a: Record, b: Record) -> bool:
    names = {a.identity.dataset_name, b.identity.dataset_name} - {None}
    return len(names) <= 1 and a.outcome == b.outcome and a.identity.has_method_of(b.identity)


def _detail(record: Record) -> tuple[int, ...]:
    """How much a record says, so that the fullest of several copies is kept."""
    subsets = len(record.subset_rows) + record.has_geometry if isinstance(record, Search) else 0
    return subsets, len(getattr(record, "episode_hubness", ())), record.ids_key is not None


def _read(folders: Sequence[Path]) -> dict[Record, Path]:
    """Each record, with the folder that holds its `records/`."""
    places, damaged = {}, []
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Give the --out of an earlier command.")
        paths = record_files(folder)
        if not paths:
            raise InputError(
                f"{folder} holds no stored results. Run `hubless evaluate` or `hubless hubness` "
                "with --out first."
            )
        for path in paths:
            try:
                places[read_record(path)] = path.parent.parent
            except InputError as error:
                damaged.append(str(error).removesuffix(" Download or write it again."))
    if damaged:
        mend = "Run the command that made them again, or delete them."
        raise InputError("\n".join([*damaged, mend]))
    return places


def short_names(folders: Collection[str]) -> dict[str, str]:
    """The last parts of each folder's path: as few as tell the folders apart."""
    parts = {folder: Path(folder).resolve().parts[1:] for folder in folders}
    count = 1
    while len({own[-count:] for own in parts.values()}) < len(set(parts.values())):
        count += 1
    return {folder: "/".join(own[-count:]) for folder, own in parts.items()}


def _root(record: Record, folder: Path) -> str:
    # A run keeps a model's results in RUN/MODEL/STEP, and calls its features MODEL.
    return folder.as_posix().partition(f"/{record.features}/")[0]


def _with_shared_caveats(places: Mapping[Record, Path]) -> dict[Record, Path]:
    """A user's function that was seen to read other queries is transductive in all its results.

    Only a test can find that out, and at some numbers of shots it may find nothing.
    """
    caught = set()
    for record in places:
        suspects = [p for p in record.caveats.transductive_parts if record.methods[p].code]
        if len(suspects) == 1:  # of two, the record may not know which it was
            caught.add((suspects[0], record.methods[suspects[0]]))
    marked = {}
    for record, folder in places.items():
        parts = tuple(
            part
            for part, method in record.methods.items()
            if part in record.caveats.transductive_parts or (part, method) in caught
        )
        marked[replace(record, caveats=replace(record.caveats, transductive_parts=parts))] = folder
    return marked


def _feature_set_names(places: Mapping[Record, Path]) -> dict[Record, str]:
    """Different feature sets of one name get their folders as prefixes, or else their hashes."""
    names: dict[Record, str] = {}
    for name, records in grouped(places, lambda record: record.features).items():
        versions = [records] if _may_be_one_set(records) else _versions(records, places)
        by_root = grouped(versions, lambda version: _root(version[0], places[version[0]]))
        for root, same_root in by_root.items():
            title = f"{short_names(by_root)[root]}/{name}" if len(by_root) > 1 else name
            for version in same_root:
                mark = f" [{version[0].identity.content[:6]}]" if len(same_root) > 1 else ""
                names |= dict.fromkeys(version, title + mark)
    return names


def _may_be_one_set(records: Sequence[Record]) -> bool:
    """Whether the records show neither two sets of weights, nor two contents of one split."""
    weights = {record.provenance.get("weights") for record in records} - {None}
    contents = {(record.split, record.identity.content) for record in records}
    return len(weights) <= 1 and len(contents) == len({split for split, _ in contents})


def _versions(records: Sequence[Record], places: Mapping[Record, Path]) -> list[list[Record]]:
    """Divide the records of one name among feature sets. Several folders may hold one set."""
    versions: list[list[Record]] = []
    for same_root in grouped(records, lambda record: _root(record, places[record])).values():
        parts = [same_root]
        if not _may_be_one_set(same_root):
            parts = list(grouped(same_root, lambda record: record.identity.content).values())
        for part in parts:
            contents = {record.identity.content for record in part}
            for version in versions:
                shares_a_split = any(record.identity.content in contents for record in version)
                if shares_a_split and _may_be_one_set(version + part):
                    version.extend(part)
                    break
            else:
                versions.append(part)
    return versions
