"""What makes a result the one that it is, and how two that differ are told apart in print."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from ...common.storage import fingerprint
from ..methods.base import Method
from ..methods.spelling import Spelling
from .records import Accuracy, Hubness, Record

T = TypeVar("T")
K = TypeVar("K", bound=Hashable)
R = TypeVar("R", bound=Record)

# What a result may have read beside its own split, as `Record.reads` names it.
READS = {
    "mean": "the training mean",
    "train": "the training features",
    "val": "the validation features",
    "base val": "the validation features",
}
_PLAIN = re.compile(r"\w+(\(shrinkage=[\d.e+-]+\))?")  # what the other fields say already
_FORMAT_1_RULES = ("centroid", "cosine", "imp", "sen")  # any other classifier was the user's
_KEYED = "features split norm norm_kind shrinkage base provenance content labelling"


@dataclass(frozen=True, kw_only=True)
class TaskSet:
    """The tasks that an accuracy was measured on."""

    key: str  # the fingerprint of their rows and labels; only results that share it are paired
    count: int
    ways: int
    shots: int | None  # None for a single task with given supports
    queries: int | None  # of each class, if that is a whole number
    asked: int  # all the queries of one task
    seed: int | None = None
    dirichlet: float | None = None
    balanced: bool = True  # each class has as many queries
    dropped_classes: tuple[str, ...] = ()


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def definition(choice: Spelling, tuned: bool = False) -> str:
    """What a printed name stands for: every parameter or its candidates, and any user's code."""
    for grid in choice.grids() if tuned else ():
        choice = replace(choice, lists={**choice.lists, **grid})
    codes = [method.code for method in choice.methods if method.code]
    return choice.definition + (f" code {fingerprint(codes)[:12]}" if codes else "")


def described(methods: Iterable[Method]) -> list[list[Any]]:
    """Each method's name and settings, as `Record.methods` holds them."""

    def plain(value: Any) -> Any:
        return value if isinstance(value, bool | int | float | str | None) else repr(value)

    return [[m.name, {key: plain(value) for key, value in m.settings.items()}] for m in methods]


def question_of(fields: Mapping[str, Any], question: Any) -> list[Any]:
    """What tells a result from those that stay beside it. It names the record's file."""
    tuned = [fields["tuned"]] if fields["tuned"] else []
    return [question, fields["norm"], fields["shrinkage"], fields["base"], *tuned]


def key_of(fields: Mapping[str, Any], question: Any, inputs: Any) -> str:
    """Of all that decides the numbers. What format 1 couldn't say enters only where it is used."""
    read = fields["reads"] | {k: fields[k] for k in ["shrinkage"] if fields[k] is not None}
    later = {
        part: text for part, text in fields["definitions"].items() if not _PLAIN.fullmatch(text)
    }
    later |= {key: fields[key] for key in ["dataset_name"] if fields[key]}
    first = {key: fields[key] for key in _KEYED.split()}
    return fingerprint(first, question_of(fields, question), inputs, read, *[later] * bool(later))


def changed_input(record: Record, current: Callable[[str], str | None]) -> str | None:
    """Which of the things that a result read is another now, if any."""
    for what in record.reads.keys() & READS:
        if record.reads[what] != current(what):
            return READS[what]
    return None if record.reads else _changed_in_format_1(record, current)


def _changed_in_format_1(record: Record, current: Callable[[str], str | None]) -> str | None:
    """Those records don't list what they read, but their keys can be worked out again."""
    what = {"cl2n": "mean", "whiten": "train"}.get(record.norm_kind or "")
    tries: list[tuple[Any, Any]] = []
    if isinstance(record, Hubness):
        tries = [([record.k, len(record.ids), s], [1, record.seed]) for s in (None, record.seed)]
    elif isinstance(record, Accuracy) and not len(record.disjoint_correct):
        question = [record.classifier, record.episodes_key]
        tries = [(question, [1, kind, record.seed, None]) for kind in ("centroid", "cosine", None)]
    if not what or not tries:
        return None
    fields = vars(record) | {"reads": {what: current(what)}, "definitions": {}}
    return None if any(key_of(fields, *pair) == record.key for pair in tries) else READS[what]


def redefined(record: Record, fields: Mapping[str, Any]) -> str | None:
    """The name that a new result gives another meaning, with no column to tell the two apart."""
    for part in record.definitions.keys() & fields["definitions"]:
        if (
            getattr(record, part) == fields[part]
            and (part in record.tuned) == (part in fields["tuned"])
            and (part != "norm" or record.shrinkage == fields["shrinkage"])
            and record.definitions[part] != fields["definitions"][part]
        ):
            return f"what `{fields[part]}` stands for"
        if _edited(record, fields, part):
            return f"the code of `{_bare(fields[part])}`"
    return None


def _edited(record: Record, fields: Mapping[str, Any], part: str) -> bool:
    """The user's function with other values of its parameters, and from other code."""
    codes = [
        side[part].partition(" code ")[2] for side in (record.definitions, fields["definitions"])
    ]
    names = [getattr(record, part), fields[part]]
    spelled = any(
        settings for side in (record.methods, fields["methods"]) for _, settings in side[part]
    )
    return spelled and all(codes) and codes[0] != codes[1] and _bare(names[0]) == _bare(names[1])


def _bare(name: str) -> str:
    return re.sub(r"\(\w+=[^+]*\)", "", name)


def meaning(record: Record, part: str) -> str:
    """What the printed name of a part stands for."""
    name = getattr(record, part)
    inferred = name if name in _FORMAT_1_RULES else f"{name} code unknown"
    return record.definitions.get(part, inferred)


def code_of(record: Record, part: str) -> str:
    """The fingerprint of the user's code in a part. It is empty for built-in methods."""
    return meaning(record, part).partition(" code ")[2]


def same_method(a: Record, b: Record) -> bool:
    """Whether the parts that both have are the same, on the same features and other inputs."""
    return (
        a.features == b.features
        and all(
            (meaning(a, part), part in a.tuned) == (meaning(b, part), part in b.tuned)
            for part in a.parts
            if part in b.parts
        )
        and a.base == b.base
        and all(a.reads[what] == b.reads[what] for what in READS.keys() & a.reads & b.reads.keys())
    )


def answer(record: Record) -> str:
    """Of what was asked and what came out, less what differs by the machine or the flags."""
    if isinstance(record, Accuracy):
        return fingerprint(record.episodes_key, record.correct, record.confusions)
    if isinstance(record, Hubness):
        return fingerprint(record.ids, record.neighbors)
    return record.version


def without_copies(records: Iterable[R]) -> list[R]:
    """One of each result that several folders hold: the copy that says most.

    Keys can't decide this. Format 1 gives two versions of a function one key, and `--disjoint`
    gives one result two.
    """

    def printed(record: R) -> Hashable:
        names = [getattr(record, part) for part in record.parts]
        return record.features, record.split, record.dataset_name, *names, answer(record)

    def detail(record: R) -> int:
        return sum(len(v) for v in vars(record).values() if isinstance(v, np.ndarray | dict))

    kept: list[R] = []
    for alike in grouped(records, printed).values():
        start = len(kept)
        for record in sorted(alike, key=detail, reverse=True):
            if not any(same_method(record, other) for other in kept[start:]):
                kept.append(record)
    return kept


def distinguished(
    records: Sequence[R], by_column: Collection[str] = (), origins: Sequence[str] = ()
) -> list[R]:
    """The same records, renamed where different methods would print alike, to say what differs.

    `by_column` names those of `shrinkage`, `base` and `tuned` that the reader sees anyway.
    `origins`, one for each record, tell apart those that don't say how they differ.
    """
    renamed = list(records)

    def tell_apart(part: str, group: Callable[[R], Hashable], facts: Sequence[str | None]) -> None:
        """Within each group, by each record's fact: None is unknown, and "" adds nothing."""
        having = [i for i, record in enumerate(renamed) if part in record.parts]
        for members in grouped(having, lambda i: group(renamed[i])).values():
            for i in members if len({facts[i] for i in members} - {None}) > 1 else ():
                name, said = getattr(renamed[i], part), facts[i]
                if said and said != name:
                    spelled = said.startswith(f"{name}(")  # whiten → whiten(shrinkage=1)
                    new: Any = said if spelled else f"{name} [{said.removeprefix(name + ' ')}]"
                    renamed[i] = replace(renamed[i], **{part: new})

    def by_meaning(part: str) -> None:
        def name(record: R) -> Hashable:
            flag = record.shrinkage if part == "norm" and "shrinkage" in by_column else None
            return getattr(record, part), flag

        meanings = [meaning(r, part) if part in r.parts else None for r in records]
        tell_apart(part, lambda r: (name(r), part in r.tuned), meanings)
        if "tuned" not in by_column:
            tell_apart(part, name, ["tuned" * (part in r.tuned) for r in records])

    def sharing(*fields: str) -> Callable[[R], Hashable]:
        return lambda r: tuple(str(getattr(r, f)) for f in ("features", *fields, *by_column))

    def row(record: R) -> Hashable:
        return record.kind, sharing("split", "dataset_name", *record.parts)(record)

    def twins() -> list[int]:
        cells = grouped(range(len(renamed)), lambda i: (row(renamed[i]), renamed[i].protocol))
        return [i for cell in cells.values() if cell[1:] for i in cell]

    def suspect(record: R) -> str:
        return next((part for part in record.parts if code_of(record, part) == "unknown"), "norm")

    def by_origin(part: str) -> None:
        """All results of the name, so that each version keeps one row across its protocols."""
        name = sharing(part)
        unclear = {name(renamed[i]) for i in twins() if suspect(records[i]) == part}
        places = [
            f"in {origin}" if part in record.parts and name(record) in unclear else None
            for record, origin in zip(renamed, origins, strict=True)
        ]
        tell_apart(part, name, places)

    parts = sorted({part for record in records for part in record.parts})
    for part in parts:
        by_meaning(part)
    tell_apart("norm", sharing("norm"), [f"base {r.base}" if r.base else "" for r in records])
    for what, title in READS.items():
        reads = (record.reads.get(what) for record in records)
        facts = [read and f"{title.removeprefix('the ')} {read[:6]}" for read in reads]
        tell_apart("norm", sharing("norm", "base"), facts)
    for part in parts if origins else ():
        by_origin(part)
    left = set(twins())
    versions = [f"version {r.version[:6]}" if i in left else None for i, r in enumerate(records)]
    tell_apart("norm", lambda r: (row(r), r.protocol), versions)
    return renamed
