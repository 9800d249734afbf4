"""What makes a result the one that it is, and how two that differ are told apart in print."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from ...data.storage import fingerprint
from ..methods.base import Method
from ..methods.choice import Choice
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
_KEYED = "features split norm norm_kind shrinkage base provenance content labelling"


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def definition(choice: Choice, tuned: bool = False) -> str:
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
    return None


def distinguished(records: Sequence[R], by_column: Collection[str] = ()) -> list[R]:
    """The same records, renamed where different methods would print alike, to say what differs.

    `by_column` names those of `shrinkage`, `base` and `tuned` that the reader sees anyway.
    """
    renamed = list(records)

    def tell_apart(
        part: str, row: Callable[[R], Hashable], fact: Callable[[R], str | None]
    ) -> None:
        """Within each row, by `fact`: None is unknown, and the empty text adds nothing."""
        having = [i for i, record in enumerate(renamed) if part in record.parts]
        for group in grouped(having, lambda i: row(renamed[i])).values():
            facts = {i: fact(renamed[i]) for i in group}
            for i, said in facts.items() if len({*facts.values()} - {None}) > 1 else ():
                name = getattr(renamed[i], part)
                if said and said != name:
                    spelled = said.startswith(f"{name}(")  # whiten → whiten(shrinkage=1)
                    new: Any = said if spelled else f"{name} [{said.removeprefix(name + ' ')}]"
                    renamed[i] = replace(renamed[i], **{part: new})

    def by_meaning(part: str) -> None:
        def name(record: R) -> Hashable:
            flag = record.shrinkage if part == "norm" and "shrinkage" in by_column else None
            return getattr(record, part), flag

        tell_apart(part, lambda r: (name(r), part in r.tuned), lambda r: r.definitions.get(part))
        if "tuned" not in by_column:
            tell_apart(part, name, lambda r: "tuned" * (part in r.tuned))

    def row(record: R) -> Hashable:
        shown = [str(getattr(record, field)) for field in (*record.parts, *by_column)]
        return record.kind, record.features, record.split, *shown

    def by_input(what: str) -> None:
        title = READS[what].removeprefix("the ")
        tell_apart("norm", row, lambda r: (read := r.reads.get(what)) and f"{title} {read[:6]}")

    for part in sorted({part for record in records for part in record.parts}):
        by_meaning(part)
    tell_apart("norm", row, lambda r: f"base {r.base}" if r.base else "")
    for what in READS:
        by_input(what)
    # Whatever else differs, as format 1 may not say.
    twins = Counter((row(record), record.protocol) for record in renamed)
    tell_apart(
        "norm",
        lambda r: (row(r), r.protocol),
        lambda r: f"version {r.version[:6]}" if twins[row(r), r.protocol] > 1 else None,
    )
    return renamed
