"""Stored records as a report sees them: named, grouped into repeats, and told apart by data."""

import fnmatch
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from ...data.errors import InputError, listed
from ...data.storage import fingerprint
from ..results.records import Accuracy, Hubness, Record, read_record, record_files
from ..results.tables import reading_order

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)

NORM_TITLES = {"none": "None", "l2": "L2", "cl2n": "CL2N", "cs_l2": "CS_L2", "zn": "ZN"}
_METHOD_TITLES = {"protonet": "ProtoNet", "imp": "IMP", "iept": "IEPT†", "sen": "SEN"}
_METHOD_TITLES["ring"] = "ProtoNet+Ring"


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def method_title(record: Record, with_norm: bool = True) -> str:
    """Such as ProtoNet+ZN, for a meta-trained model."""
    method, norm = record.training.get("method", ""), record.training.get("norm", "none")
    return _METHOD_TITLES.get(method, method) + f"+{NORM_TITLES.get(norm)}" * (
        with_norm and norm != "none"
    )


def is_untrained(record: Record) -> bool:
    return (
        record.training.get("settings", {}).get("epochs") == 0
        and not record.training["started_from"]
    )


@dataclass
class Results:
    accuracy: list[Accuracy]
    hubness: list[Hubness]
    places: dict[str, Path]  # the folder of each feature set's records
    printed: Mapping[str, str] = field(default_factory=dict)
    families: dict[str, str] = field(default_factory=dict)  # feature set → its method's name
    data: dict[Any, str] = field(default_factory=dict)

    @property
    def records(self) -> list[Record]:
        return [*self.accuracy, *self.hubness]

    def show(self, name: object) -> str:
        return self.printed.get(str(name), str(name))

    def family(self, record: Record) -> str:
        """The same for runs that repeat one method."""
        return self.families[record.features]

    def model(self, record: Record) -> str:
        """The same again for the models of one method that were trained at different shots."""
        family, shots = self.family(record), record.training.get("shots")
        tested = {r.shots for r in self.accuracy if r.features == record.features}
        return family.replace(f"-{shots}shot", "") if tested <= {shots} else family

    def norm_title(self, record: Record) -> str:
        if record.norm in self.printed or record.norm != record.norm_kind:
            return self.show(record.norm)
        return (
            method_title(record)
            if record.norm == "trained"
            else NORM_TITLES.get(record.norm, record.norm)
        )

    def data_name(self, record: Record) -> str:
        """Equal only for records of the same images, as far as can be known."""
        return self.show(self.data[_data_key(record)])


def _data_key(record: Record) -> tuple[str, str | None, str]:
    provenance = record.provenance
    images = provenance.get("images") and provenance["images"].get(
        "test", str(provenance["images"])
    )
    return record.split, images, record.labelling


def _name_data(records: list[Record]) -> dict[Any, str]:
    """A file that doesn't record its images joins the data whose labels it matches."""
    examples = {_data_key(record): record for record in records}
    known = {key[1]: record for key, record in examples.items() if key[1]}
    titles: dict[str, str] = {}
    for name, same in grouped(known, lambda images: known[images].provenance["dataset"]).items():
        titles |= {images: name if len(same) == 1 else f"{name} ({images[:6]})" for images in same}
    names = {key: titles[key[1]] for key in examples if key[1]}
    for key, record in examples.items():
        if not key[1]:
            twins = {names[k] for k in examples if k[1] and k[::2] == key[::2]}
            rivals = sum(not k[1] and k[0] == key[0] for k in examples) > 1
            title = f"{len(record.classes)} classes" if len(record.classes) else "unlabelled data"
            names[key] = twins.pop() if len(twins) == 1 else title + f" ({key[2][:6]})" * rivals
    return names


def _recipe_less_seed(record: Record) -> str | None:
    def stripped(training: dict[str, Any]) -> dict[str, Any]:
        kept = {k: v for k, v in training.items() if k not in ("seed", "selected", "history")}
        return (
            kept | {"started_from": stripped(kept["started_from"])}
            if "started_from" in kept
            else kept
        )

    if "seed" not in record.training:
        return None
    provenance, training = record.provenance, stripped(record.training)
    # Each seed may have chosen another value from one grid.
    training["settings"] = training["settings"] | provenance.get("grid", {})
    return fingerprint(training, provenance["images"], provenance["preprocess"])


def _find_families(records: list[Record], repeats: Sequence[tuple[str, str]]) -> dict[str, str]:
    sets = {record.features: record for record in records}
    families = {name: name for name in sets}
    for recipe, names in grouped(sets, lambda name: _recipe_less_seed(sets[name])).items():
        seeds = {sets[name].training.get("seed"): name for name in reversed(names)}
        if recipe and len(seeds) > 1:  # a second copy of one seed is no repeat
            plain = re.sub(r"[-_/]?seed[-_=]?\d+", "", names[0]).strip("/") or names[0]
            title = (
                plain
                if plain in names or (plain not in families.values() and plain not in sets)
                else names[0]
            )
            families |= dict.fromkeys(seeds.values(), title)
    for title, pattern in repeats:
        if not (names := [n for n in sets if n == pattern or fnmatch.fnmatchcase(n, pattern)]):
            raise InputError(
                f"--repeats {pattern} matches none of {listed(sets)}. Mend the pattern."
            )
        families |= dict.fromkeys(names, title)
    return families


def read_folders(folders: Sequence[Path]) -> dict[Record, Path]:
    """Each record once. Different feature sets of one name get their folder as a prefix."""
    found: dict[str, tuple[Record, Path]] = {}
    damaged = []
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
                record = read_record(path)
            except InputError as error:
                damaged.append(str(error).removesuffix(" Download or write it again."))
            else:
                found.setdefault(record.key, (record, path.parent.parent))
    if damaged:
        raise InputError(
            "\n".join([*damaged, "Run the command that made them again, or delete them."])
        )
    versions = grouped(found.values(), lambda item: (item[0].features, item[0].split))
    clashes = {
        name for (name, _), items in versions.items() if len({r.content for r, _ in items}) > 1
    }
    places = {}
    for record, place in found.values():
        if record.features in clashes:
            # A run keeps a model's results in RUN/MODEL/STEP.
            prefix = place.as_posix().partition(f"/{record.features}/")[0]
            record = replace(record, features=f"{prefix}/{record.features}")
        places[record] = place
    return places


def assemble(
    places: Mapping[Record, Path], printed: Mapping[str, str], repeats: Sequence[tuple[str, str]]
) -> Results:
    records = sorted(places, key=reading_order)
    return Results(
        [record for record in records if isinstance(record, Accuracy)],
        [record for record in records if isinstance(record, Hubness)],
        {record.features: places[record] for record in reversed(records)},
        printed,
        _find_families(records, repeats),
        _name_data(records),
    )
