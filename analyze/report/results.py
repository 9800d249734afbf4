"""Stored records as a report sees them: named, grouped into repeats, and told apart by data."""

import re
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self, TypeVar

from ...common.errors import InputError, listed, log, suggestion
from ..methods.classifiers import DEFAULT_CLASSIFIER
from ..results.commands import Command, read_commands
from ..results.folders import Origin, read_folders
from ..results.grouping import grouped
from ..results.naming import MethodNames, reading_order
from ..results.pairing import data_sets
from ..results.records import Accuracy, Record
from ..results.searches import Search
from .fields import FIELDS, imbalance, is_selected
from .options import SelectionOptions
from .ordering import given_order
from .papers import has_head
from .repeats import find_families
from .titles import (
    METHOD_TITLES,
    NORM_TITLES,
    TRANSDUCTIVE_MARK,
    joined,
    spelled_defaults,
    tasks_text,
    trained_title,
)

R = TypeVar("R", bound=Record)


@dataclass(frozen=True)
class Results:
    """The records of a report. All that is printed of one is asked of this."""

    origins: Mapping[Record, Origin]
    printed: Mapping[str, str] = field(default_factory=dict)  # by --name
    repeats: Sequence[tuple[str, str]] = ()
    only: Sequence[tuple[str, str]] = ()
    commands: Mapping[Command, Sequence[Record]] = field(default_factory=dict)  # and what each made
    # A general table sets these two.
    shown: Sequence[str] = ()  # its fields, which no method's name then has to tell
    networks: Mapping[str, str] = field(default_factory=dict)  # by model, across data sets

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
        results = cls(origins, {}, repeats, options.only, _commands(origins, options.folders))
        return replace(results, printed=results.renaming(options.name))

    def renaming(self, pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
        """The new name for each old one. Both may hold `=`, so the cut follows a known name."""
        printed = {}
        for pair in pairs:
            text = "=".join(pair)
            old = max(
                (n for n in self._known_names if text.startswith(f"{n}=")), key=len, default=""
            )
            if old:
                printed[old] = text.removeprefix(f"{old}=")
            else:
                hint = suggestion(pair[0], self._known_names)
                log.warning(f"Nothing here is called {pair[0]}, so {text} has no effect.{hint}")
        return printed

    @cached_property
    def _known_names(self) -> set[str]:
        names: set[object] = set()
        for record, origin in self.origins.items():
            names |= {get(record, origin) for get in FIELDS.values()}
            names |= {self.family(record), self.model(record), self._data_names[record]}
            names |= {*self.names(record).values(), "/".join(self.names(record).values())}
            names |= {method.name for method in record.methods.values()}
            if isinstance(record, Search):
                names |= {record.setup.query, record.setup.bank}
        return {str(name) for name in names if name}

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
        return self.in_given_order([record for record in every if problem(record) in problems])

    def in_given_order(self, records: Iterable[R]) -> list[R]:
        """The records in the order that --only lists them, or else that they were asked for."""
        return sorted(records, key=given_order(self.origins, self.commands, self.only))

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
            if title and title not in self._users_names:
                return title + addition
        return name

    def marked(self, record: Record, part: str) -> str:
        """A part's label, which says if it is transductive."""
        mark = TRANSDUCTIVE_MARK if part in record.caveats.transductive_parts else ""
        return self.label(record, part) + mark

    def part_title(self, record: Record, part: str) -> str:
        """A part's label, with the name that its authors gave it."""
        label, method = self.label(record, part), record.methods[part]
        first = method.steps[0]
        if method.code or label != self.names(record)[part] or method.is_labelled:
            return label
        label = self._spelled_defaults.get(part, {}).get(label, label)
        title = METHOD_TITLES.get(first, first.replace("_", " "))
        return label if title in self._users_names else title + label.removeprefix(first)

    def method(self, record: Record) -> str:
        """The whole method in one name, without a part that all methods here share."""
        if (whole := "/".join(self.names(record).values())) in self.printed:
            return self.printed[whole]
        norm = self.part_title(record, "norm")
        if not isinstance(record, Accuracy) or has_head(record):
            return norm
        names, partners = self.names(record), self._norms_by_classifier
        classifier = self.part_title(record, "classifier")
        others = [name for name, norms in partners.items() if names["norm"] in norms]
        # A name that the user gave stands alone, if nothing else shares that part.
        is_named_norm = record.methods["norm"].is_labelled and len(others) == 1
        if names["classifier"] == DEFAULT_CLASSIFIER and (self._is_all_centroid or is_named_norm):
            return norm
        needs_no_norm = record.methods["classifier"].is_labelled or names["norm"] == "none"
        has_one_norm = len(partners[names["classifier"]]) == 1
        if len(self._norm_names) == 1 or (has_one_norm and needs_no_norm) or norm == classifier:
            return classifier  # `auto` too stands once for all that it chooses
        return f"{norm} + {classifier}"

    def shared_parts(self, records: Sequence[Record]) -> str:
        """What `method` leaves out of these results' names, for a caption."""
        frozen = [r for r in records if isinstance(r, Accuracy) and not has_head(r)]
        if not frozen:
            return ""
        if self._is_all_centroid:
            has_auto = any(record.classifier == "auto" for record in frozen)
            return "the nearest centroid" + (", except for auto" if has_auto else "")
        if len(self._norm_names) == 1 and self._norm_names != {"none"}:
            return self.part_title(frozen[0], "norm")
        return ""

    def title(self, record: Record) -> str:
        """The method, which says if it is transductive, for a sentence or a legend."""
        return self.method(record) + (TRANSDUCTIVE_MARK if record.transductive else "")

    def own(self, records: Sequence[R]) -> list[R]:
        """The results of the user's own methods: their code, or else what they have named."""
        called_ours = [r for r in records if re.search(r"\bours?\b", self.method(r), re.I)]
        coded = [record for record in records if record.identity.has_user_code]
        named = [r for r in records if any(method.is_labelled for method in r.methods.values())]
        if len(named) == len(records):  # so the names single out none of them
            named = []
        return called_ours or coded or named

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
        return MethodNames(self.origins, in_columns=self.shown)

    @cached_property
    def _spelled_defaults(self) -> dict[str, dict[str, str]]:
        return {part: spelled_defaults(self.accuracy, part) for part in ("norm", "classifier")}

    @cached_property
    def _users_names(self) -> set[str]:
        """The names that the user gave, which no built-in method may be printed as."""
        methods = [method for record in self.records for method in record.methods.values()]
        return {method.name for method in methods if method.name != method.built_in}

    @cached_property
    def _norms_by_classifier(self) -> dict[str, set[str]]:
        frozen = [self.names(record) for record in self.accuracy if not has_head(record)]
        by_classifier = grouped(frozen, lambda names: names["classifier"])
        return {name: {names["norm"] for names in own} for name, own in by_classifier.items()}

    @cached_property
    def _is_all_centroid(self) -> bool:
        """Whether the methods differ only in their normalizations, or else are `auto`."""
        is_among_norms = len(self._norm_names) > 1 or len(self._norms_by_classifier) == 1
        return is_among_norms and self._norms_by_classifier.keys() - {"auto"} == {
            DEFAULT_CLASSIFIER
        }

    @cached_property
    def _norm_names(self) -> set[str]:
        return set().union(*self._norms_by_classifier.values())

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


def _commands(
    origins: Mapping[Record, Origin], folders: Sequence[Path]
) -> dict[Command, list[Record]]:
    """The kept commands with the results that each asked for, by folder and then oldest first."""
    by_key = grouped(origins, lambda record: record.identity.key)
    places = {Path(place) for origin in origins.values() for place in (origin.root, origin.folder)}
    found: dict[Command, list[Record]] = {}
    for folder in folders:
        related = [p for p in places if p.is_relative_to(folder) or folder.is_relative_to(p)]
        commands = [command for place in related for command in read_commands(place)]
        for command in sorted(commands, key=lambda command: command.first_run):
            if made := [record for key in command.results for record in by_key.get(key, [])]:
                found[command] = made
    return found
