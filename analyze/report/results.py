"""Stored records as a report sees them: named, grouped into repeats, and told apart by data."""

import fnmatch
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

from ...common.errors import InputError, listed
from ...common.storage import fingerprint
from ..results.identity import distinguished, grouped, same_method
from ..results.pairing import data_sets
from ..results.records import Accuracy, Hubness, Record
from ..results.tables import reading_order
from .folders import Place
from .layout import imbalance

R = TypeVar("R", bound=Record)

MARK = " (transductive)"
NORM_TITLES = {"none": "None", "l2": "L2", "cl2n": "CL2N", "cs_l2": "CS_L2", "zn": "ZN"}
_METHOD_TITLES = {"protonet": "ProtoNet", "imp": "IMP", "iept": "IEPT†", "sen": "SEN"}
_METHOD_TITLES["ring"] = "ProtoNet+Ring"


def method_title(record: Record, with_norm: bool = True) -> str:
    """Such as ProtoNet+ZN, for a meta-trained model."""
    method, norm = record.training.get("method", ""), record.training.get("norm", "none")
    return _METHOD_TITLES.get(method, method) + f"+{NORM_TITLES.get(norm, norm)}" * (
        with_norm and norm != "none"
    )


def is_untrained(record: Record) -> bool:
    return record.training.get("settings", {}).get("epochs") == 0 and not record.training.get(
        "started_from"
    )


def has_head(record: Record) -> bool:
    """A meta-trained model's own head scored it, so that the model is the method."""
    return record.norm_kind == "trained"


def is_plain(record: Record) -> bool:
    """Without normalization, which is what the papers measure gains from."""
    return (record.training.get("norm") if has_head(record) else record.norm_kind) == "none"


def imbalance_title(record: Record) -> str:
    return (
        f"Dirichlet {imbalance(record)}"
        if getattr(record, "dirichlet", None)
        else imbalance(record) or ""
    )


@dataclass(frozen=True)
class Results:
    """The records keep their stored names. All that is printed of one is asked of this."""

    places: Mapping[Record, Place]
    printed: Mapping[str, str] = field(default_factory=dict)
    repeats: Sequence[tuple[str, str]] = ()
    by_column: Collection[str] = ()  # fields that are printed, so that no name need tell them

    @cached_property
    def records(self) -> list[Record]:
        return sorted(self.places, key=reading_order)

    def of(self, kind: type[R]) -> list[R]:
        return [record for record in self.records if isinstance(record, kind)]

    @property
    def accuracy(self) -> list[Accuracy]:
        return self.of(Accuracy)

    @property
    def hubness(self) -> list[Hubness]:
        return self.of(Hubness)

    def showing(self, fields: Collection[str]) -> "Results":
        return replace(self, by_column=[f for f in ("shrinkage", "base") if f in fields])

    def show(self, name: object) -> str:
        return self.printed.get(str(name), str(name))

    @cached_property
    def _families(self) -> dict[str, str]:
        return _find_families(self.records, self.repeats)

    def family(self, record: Record) -> str:
        """The same for runs that repeat one method."""
        return self._families[record.features]

    def headline(self, records: Sequence[R]) -> list[R]:
        """Those of the test split, and all of a model that has none there."""
        tested = {self.family(record) for record in records if record.split == "test"}
        return [r for r in records if r.split == "test" or self.family(r) not in tested]

    @cached_property
    def _models(self) -> dict[str, str]:
        models = {}
        for family, records in grouped(self.records, self.family).items():
            shots = records[0].training.get("shots")
            name = family.replace(f"-{shots}shot", "")
            own_shot = all(r.shots == shots for r in records if isinstance(r, Accuracy))
            models[family] = name if own_shot and name not in self._families.values() else family
        return models

    def model(self, record: Record) -> str:
        """The same again for the models of one method that were trained at different shots."""
        return self._models[self.family(record)]

    @cached_property
    def _data(self) -> dict[Record, str]:
        return data_sets(self.records)

    def data_name(self, record: Record) -> str:
        """Equal only for records of the same images, as far as can be known."""
        return self.show(self._data[record])

    @cached_property
    def _named(self) -> dict[Record, Record]:
        origins = [self.places[record].given.as_posix() for record in self.records]
        renamed = distinguished(self.records, self.by_column, origins)
        return dict(zip(self.records, renamed, strict=True))

    def names(self, record: Record) -> dict[str, str]:
        """By part, as the user types them. Results of one model that share them are one method."""
        return {part: getattr(self._named[record], part) for part in record.parts}

    def counterparts(self, record: Record, others: Iterable[R]) -> list[R]:
        """Those of the same method, under its name or else under another that the user gave it."""
        same = [other for other in others if same_method(record, other)]

        def shared(other: Record) -> list[str]:
            return [part for part in record.parts if part in other.parts]

        named = [
            o for o in same if all(self.names(o)[p] == self.names(record)[p] for p in shared(o))
        ]
        return named or [
            o for o in same if any(getattr(o, p) != getattr(record, p) for p in shared(o))
        ]

    @cached_property
    def _own_names(self) -> set[str]:
        return {record.norm for record in self.records if record.norm != record.norm_kind}

    def label(self, record: Record, part: str = "norm") -> str:
        """A part's name as it is printed."""
        stored, name = getattr(record, part), self.names(record)[part]
        if name in self.printed or stored in self.printed:
            return self.printed.get(name) or self.show(stored) + name.removeprefix(stored)
        if part != "norm" or stored != record.norm_kind:
            return name
        title = method_title(record) if has_head(record) else NORM_TITLES.get(stored)
        usable = title and title not in self._own_names
        return f"{title}{name.removeprefix(stored)}" if usable else name

    @cached_property
    def _has_classifiers(self) -> bool:
        return len({self.names(r)["classifier"] for r in self.accuracy if not has_head(r)}) > 1

    def title(self, record: Record) -> str:
        """The whole method, for a sentence or a legend, with each transductive part marked."""
        brief = not self._has_classifiers or has_head(record)
        shown = [
            part
            for part in record.parts
            if part != "classifier" or not brief or part in record.transductive_parts
        ]
        # `auto` stands once for all that it chooses.
        return " / ".join(dict.fromkeys(self.marked(record, part) for part in shown))

    def marked(self, record: Record, part: str) -> str:
        return self.label(record, part) + MARK * (part in record.transductive_parts)

    @cached_property
    def _draws(self) -> dict[Record, str]:
        def sizes(r: Accuracy) -> tuple[object, ...]:
            return r.ways, r.shots, r.asked, len(r.correct), r.seed, imbalance(r)

        found: dict[Record, str] = {}
        for same in grouped(
            self.accuracy, lambda r: (self.data_name(r), r.split, sizes(r))
        ).values():
            # One seed gives other episodes of a file in another order, by the same protocol.
            scope = grouped(same, lambda r: r.seed is None or r.features).values()
            if any(len({r.episodes_key for r in records}) > 1 for records in scope):
                what = "supports" if same[0].shots is None else "episodes"
                found |= {r: f"{what} {r.episodes_key[:6]}" for r in same}
        samples = grouped(self.hubness, lambda r: (self.data_name(r), r.split, len(r.ids)))
        for searches in samples.values():
            files = grouped(searches, lambda r: r.features).values()
            if any(len({r.ids.tobytes() for r in records}) > 1 for records in files):
                found |= {r: f"sample of seed {r.seed}" for r in searches}
        return found

    def draw(self, record: Record) -> str:
        """What tells apart protocols whose every number is equal. It is usually empty."""
        return self._draws.get(record, "")

    def protocol(self, record: Record) -> str:
        """All of it but the shots, or k, which get a column each."""
        text = f"n = {len(record.ids):,}" if isinstance(record, Hubness) else ""
        if isinstance(record, Accuracy) and record.shots is None:
            text = f"one {record.ways}-way problem with given supports and {record.asked:,} queries"
        elif isinstance(record, Accuracy):
            seed = "" if record.seed is None else f" (seed {record.seed})"
            queries = f"{record.asked} queries, {imbalance_title(record)}"
            if imbalance(record) == "balanced":
                queries = f"{record.queries} queries a class"
            text = f"{len(record.correct):,} {record.ways}-way episodes{seed} of {queries}"
        return ", ".join(filter(None, [text, self.draw(record)]))

    def question(self, record: Accuracy) -> tuple[object, ...]:
        """Equal for the results that may be ranked against each other."""
        return self.data_name(record), record.split, record.shots, self.protocol(record)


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
    training["settings"] = training.get("settings", {}) | provenance.get("grid", {})
    joined = len(provenance.get("joined", []))
    return fingerprint(training, provenance.get("images"), provenance.get("preprocess"), joined)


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
