"""The records of several folders as one set, in which a name means one thing."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ...common.errors import InputError
from ..results.identity import grouped, meaning, without_copies
from ..results.records import Record, read_record, record_files


class Place(NamedTuple):
    given: Path  # the folder that the user named
    own: Path  # the one that holds `records/`


def read_folders(folders: Sequence[Path]) -> dict[Record, Place]:
    """Each result once."""
    places = _completed(_renamed(_read(folders)))
    return {record: places[record] for record in without_copies(places)}


def _read(folders: Sequence[Path]) -> dict[Record, Place]:
    found, damaged = {}, []
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"There is no folder {folder}. Give the --out of an earlier command.")
        if not (paths := record_files(folder)):
            raise InputError(
                f"{folder} holds no stored results. Run `hubless evaluate` or `hubless hubness` "
                "with --out first."
            )
        for path in paths:
            try:
                found[read_record(path)] = Place(folder, path.parent.parent)
            except InputError as error:
                damaged.append(str(error).removesuffix(" Download or write it again."))
    if damaged:
        raise InputError(
            "\n".join([*damaged, "Run the command that made them again, or delete them."])
        )
    return found


def _differ(records: Sequence[Record]) -> bool:
    """Whether anything shows that these are not all of one feature set."""
    contents = grouped({(r.split, r.content) for r in records}, lambda pair: pair[0])
    weights = {r.provenance.get("weights") for r in records} - {None}
    return len(weights) > 1 or any(same[1:] for same in contents.values())


def _renamed(places: dict[Record, Place]) -> dict[Record, Place]:
    """Different feature sets of one name get their folder as a prefix."""

    def folder(record: Record) -> str:
        # A run keeps a model's results in RUN/MODEL/STEP.
        return places[record].own.as_posix().partition(f"/{record.features}/")[0]

    names: dict[Record, str] = {}
    for name, records in grouped(places, lambda record: record.features).items():
        versions: dict[str, list[Record]] = {}
        for prefix, own in grouped(records, folder).items() if _differ(records) else ():
            contents = {record.content for record in own}
            copies = (
                first
                for first, others in versions.items()
                if contents & {r.content for r in others} and not _differ([*own, *others])
            )
            versions.setdefault(next(copies, prefix), []).extend(own)
        for prefix, own in versions.items():
            stem, mixed = f"{prefix}/{name}" if len(versions) > 1 else name, _differ(own)
            names |= {r: f"{stem} [{r.content[:6]}]" if mixed else stem for r in own}
    return {replace(r, features=names.get(r, r.features)): place for r, place in places.items()}


def _completed(places: dict[Record, Place]) -> dict[Record, Place]:
    """What one result knows of its images, or of its method being transductive, holds for all."""
    names = grouped(
        {(r.features, r.dataset_name) for r in places if r.dataset_name}, lambda p: p[0]
    )
    sole = {features: pairs[0][1] for features, pairs in names.items() if len(pairs) == 1}
    ids = {(r.features, r.split): r.ids_key for r in places if r.ids_key}

    def methods(record: Record) -> dict[str, tuple[str, str, str]]:
        return {part: (part, getattr(record, part), meaning(record, part)) for part in record.parts}

    inductive = {method for r in places if not r.transductive for method in methods(r).values()}

    def blamed(record: Record) -> list[tuple[str, str, str]]:
        """Format 1 blames all of a user's functions, though another result may clear one."""
        own = [methods(record)[part] for part in record.transductive_parts]
        return [method for method in own if method not in inductive] or own

    # A test finds this of a user's function, and it may find nothing at some shots.
    marked = {method for record in places for method in blamed(record)}
    found = {}
    for record, place in places.items():
        parts = [part for part, method in methods(record).items() if method in marked]
        complete = replace(
            record,
            dataset_name=record.dataset_name or sole.get(record.features),
            ids_key=ids.get((record.features, record.split)),
            transductive=record.transductive or bool(parts),
            transductive_parts=parts,
        )
        found[complete] = place
    return found
