"""Stored records as a report sees them: named, grouped into repeats, and told apart by data."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self, TypeVar

from ...common.errors import InputError, listed
from ..results.folders import Origin, read_folders
from ..results.grouping import grouped
from ..results.naming import MethodNames, reading_order
from ..results.pairing import data_sets
from ..results.records import Accuracy, Record
from ..results.searches import Search
from .fields import imbalance, is_selected
from .options import SelectionOptions
from .papers import has_head
from .repeats import find_families
from .titles import NORM_TITLES, TRANSDUCTIVE_MARK, joined, tasks_text, trained_title

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Results:
    """The records of a report. All that is printed of one is asked of this."""

    origins: Mapping[Record, Origin]
    printed: Mapping[str, str] = field(default_factory=dict)  # by --name
    repeats: Sequence[tuple[str, str]] = ()
    base_is_shown: bool = False  # so that no method's name has to tell it

    @classmethod
    def load(cls, options: SelectionOptions, repeats: Sequence[tuple[str, str]] = ()) -> Self:
        origins = {
            record: origin
            for record, origin in read_folders(options.folders).items()
            if is_selected(record, origin, options.only)
        }
        if not origins:
            patterns = listed(f"{name}={pattern}" for name, pattern in options.only)
            raise InputError(f"No result matches {patterns}. Loosen --only.")
        return cls(origins, dict(options.name), repeats)

    @classmethod
    def of_one_command(cls, records: Iterable[Record]) -> Self:
        return cls({record: Origin.alone(record) for record in records})

    # The records

    @cached_property
    def records(self) -> list[Record]:
        return sorted(self.origins, key=lambda r: (r.kind, self.features(r), reading_order(r)))

    @cached_property
    def accuracy(self) -> list[Accuracy]:
        return [record for record in self.records if isinstance(record, Accuracy)]

    @cached_property
    def hubness(self) -> list[Search]:
        """The searches that the papers measure: within one set, and with no reduction."""
        return [r for r in self.records if isinstance(r, Search) and r.has_geometry]

    @cached_property
    def searches(self) -> list[Search]:
        """The other searches, with those of `hubness` that a reduction is compared with."""

        def problem(record: Search) -> Hashable:
            setup = replace(record.setup, bank=None)
            return self.features(record), record.split, self.names(record)["norm"], setup

        every = [record for record in self.records if isinstance(record, Search)]
        problems = {problem(record) for record in every if not record.has_geometry}
        return [record for record in every if problem(record) in problems]

    def headline(self, records: Sequence[R]) -> list[R]:
        """The results of the test split, and all those of a model that has none there."""
        tested = {self.family(record) for record in records if record.split == "test"}
        return [r for r in records if r.split == "test" or self.family(r) not in tested]

    # Whose features they are

    def features(self, record: Record) -> str:
        """The name of its feature set, which no other here has."""
        return self.origins[record].features

    def family(self, record: Record) -> str:
        """The name that the runs which repeat one method share."""
        return self._families[self.features(record)]

    def model(self, record: Record) -> str:
        """The name that one method's models also share if they were trained at different shots."""
        return self._models[self.family(record)]

    def data_name(self, record: Record) -> str:
        """The data set's name, which two records share only if they are of the same images."""
        return self.show(self._data_names[record])

    @cached_property
    def _families(self) -> dict[str, str]:
        return find_families({self.features(r): r for r in self.records}, self.repeats)

    @cached_property
    def _models(self) -> dict[str, str]:
        models = {}
        for family, records in grouped(self.records, self.family).items():
            shots = records[0].training.get("shots")
            name = family.replace(f"-{shots}shot", "")
            at_own_shot = all(r.tasks.shots == shots for r in records if isinstance(r, Accuracy))
            models[family] = name if at_own_shot and name not in self._families.values() else family
        return models

    @cached_property
    def _data_names(self) -> dict[Record, str]:
        return data_sets({record: self.origins[record] for record in self.records})

    # Their methods

    def names(self, record: Record) -> dict[str, str]:
        """The name of each part of the method, as the user types it."""
        return self._method_names.of(record)

    def same_method(self, a: Record, b: Record) -> bool:
        """Whether the parts that both have are the same, on the same features and other inputs."""
        return self.features(a) == self.features(b) and a.identity.has_method_of(b.identity)

    def counterparts(self, record: Record, others: Iterable[R]) -> list[R]:
        """The results of the same method, under its name or else under another that the user gave
        it.
        """
        namesakes, renamed = [], []
        for other in others:
            if not self.same_method(record, other):
                continue
            parts = record.methods.keys() & other.methods.keys()
            if all(self.names(other)[part] == self.names(record)[part] for part in parts):
                namesakes.append(other)
            elif any(other.methods[part].name != record.methods[part].name for part in parts):
                renamed.append(other)
        return namesakes or renamed

    def show(self, name: object) -> str:
        """A name as --name has it printed."""
        return self.printed.get(str(name), str(name))

    def label(self, record: Record, part: str = "norm") -> str:
        """A part's name as it is printed."""
        given, name = record.methods[part].name, self.names(record)[part]
        addition = name.removeprefix(given)  # what tells it from its namesakes
        if name in self.printed:
            return self.printed[name]
        if given in self.printed:
            return self.printed[given] + addition
        if part == "norm" and given == record.built_in_norm:
            title = trained_title(record) if has_head(record) else NORM_TITLES.get(given)
            if title and title not in self._users_norm_names:
                return title + addition
        return name

    def marked(self, record: Record, part: str) -> str:
        """A part's label, which says if it is transductive."""
        mark = TRANSDUCTIVE_MARK if part in record.caveats.transductive_parts else ""
        return self.label(record, part) + mark

    def title(self, record: Record) -> str:
        """The normalization, and the classifier where it matters, for a sentence or a legend."""
        labels = [self.marked(record, "norm")]
        if isinstance(record, Accuracy):
            varies = self._has_several_classifiers and not has_head(record)
            if varies or "classifier" in record.caveats.transductive_parts:
                labels.append(self.marked(record, "classifier"))
        return " / ".join(dict.fromkeys(labels))  # `auto` stands once for all that it chooses

    def reduction_title(self, record: Search) -> str:
        """A search's reduction, with what tuning chose and the bank that it learned from."""
        label, title = self.label(record, "reduce"), self.marked(record, "reduce")
        if record.chosen and label.startswith(record.ran["reduce"][0].name):
            title = f"{record.chosen.spelling}{title.removeprefix(label)}, tuned"
        elif record.chosen:  # the user has named it
            title = f"{title}: {record.chosen.spelling}"
        return joined(title, record.setup.bank and f"bank {self.show(record.setup.bank)}")

    @cached_property
    def _method_names(self) -> MethodNames:
        return MethodNames(self.origins, in_columns=["base"] if self.base_is_shown else [])

    @cached_property
    def _users_norm_names(self) -> set[str]:
        return {record.norm for record in self.records if record.norm != record.built_in_norm}

    @cached_property
    def _has_several_classifiers(self) -> bool:
        return len({self.names(r)["classifier"] for r in self.accuracy if not has_head(r)}) > 1

    # Their protocols

    def protocol(self, record: Record) -> str:
        """All of it but the shots, or k, which get a column each."""
        if isinstance(record, Accuracy):
            return joined(tasks_text(record), self.draw(record))
        assert isinstance(record, Search)
        return joined(f"n = {record.n:,}", self.draw(record))

    def search_title(self, record: Search) -> str:
        """What was searched for, and in what."""
        gallery = f"{record.n:,} {record.split} rows of {self.show(self.features(record))}"
        if record.setup.query is None:
            return f"Within {gallery}"
        return f"{record.setup.queries:,} queries of {self.show(record.setup.query)} in {gallery}"

    def question(self, record: Accuracy) -> tuple[object, ...]:
        """A value that is equal for the results that may be ranked against each other."""
        return self.data_name(record), record.split, record.tasks.shots, self.protocol(record)

    def draw(self, record: Record) -> str:
        """What tells apart protocols whose every number is equal. It is usually empty."""
        return self._draws.get(record, "")

    @cached_property
    def _draws(self) -> dict[Record, str]:
        return self._draws_of_tasks() | self._draws_of_samples()

    def _draws_of_tasks(self) -> dict[Record, str]:
        def numbers(record: Accuracy) -> Hashable:
            tasks = record.tasks
            sizes = (tasks.name, tasks.ways, tasks.shots, tasks.asked, tasks.count)
            return self.data_name(record), record.split, sizes, tasks.seed, imbalance(record)

        found: dict[Record, str] = {}
        for alike in grouped(self.accuracy, numbers).values():
            # One seed gives other episodes of a file in another order, and yet the same protocol.
            seeded = alike[0].tasks.seed is not None
            groups = list(grouped(alike, self.features).values()) if seeded else [alike]
            if any(len({record.tasks.key for record in group}) > 1 for group in groups):
                what = "supports" if alike[0].tasks.has_given_supports else "episodes"
                found |= {record: f"{what} {record.tasks.key[:6]}" for record in alike}
        return found

    def _draws_of_samples(self) -> dict[Record, str]:
        found: dict[Record, str] = {}
        for alike in grouped(self.hubness, lambda r: (self.data_name(r), r.split, r.n)).values():
            groups = grouped(alike, self.features).values()
            if any(len({record.query_ids.tobytes() for record in group}) > 1 for group in groups):
                found |= {record: f"sample of seed {record.geometry_seed}" for record in alike}
        return found
