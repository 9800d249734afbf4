"""What makes a result the one that it is: named fields, of which its key is the hash.

The fields are of two sorts. Names say what was asked, and make up the result's `question`.
Fingerprints and definitions say what those names stood for, and make up its `meanings`.
"""

import re
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from typing import Any

from pydantic import ConfigDict
from pydantic.dataclasses import dataclass

from ...common.storage import fingerprint

NO_UNKNOWN_FIELDS = ConfigDict(extra="forbid", arbitrary_types_allowed=True)
UNKNOWN = "unknown"  # in place of a fingerprint that wasn't recorded

# What a result may read beside its own split, and what each is called in print.
INPUT_TITLES = {
    "mean": "training mean",
    "train": "training features",
    "val": "validation features",
    "base val": "validation features",
    "text": "text",
    "queries": "queries",
    "bank": "bank",
    "truth": "truth",
    "val queries": "validation queries",
}


@dataclass(frozen=True, kw_only=True, config=NO_UNKNOWN_FIELDS)
class MethodIdentity:
    """One part of a result's method: its normalization, its classifier or its reduction."""

    name: str  # as it is printed, such as `power+cl2n` or `Ours`
    steps: tuple[str, ...]  # the names of the methods in it, such as (power, cl2n)
    definition: str  # with every parameter, or with its candidates if it is tuned
    code: str | None = None  # the fingerprint of the user's own code in it
    tuned: bool = False

    @property
    def built_in(self) -> str | None:
        """Its steps without their parameters, or None if any of them is the user's own."""
        return None if self.code else "+".join(self.steps)

    @property
    def is_labelled(self) -> bool:
        """Whether the user named it, as NAME=METHOD."""
        return without_parameters(self.name) != "+".join(self.steps)

    @property
    def meaning(self) -> str:
        """What the name stands for."""
        return f"{self.definition} code {self.code}" if self.code else self.definition


@dataclass(frozen=True, config=NO_UNKNOWN_FIELDS)
class Input:
    """Something that a result read beside its own split."""

    source: str  # the name of the file or the feature set that it came from
    fingerprint: str | None  # None if the source has no such thing

    def title(self, role: str) -> str:
        return f"the {INPUT_TITLES[role]} in {self.source}"


@dataclass(frozen=True, kw_only=True, config=NO_UNKNOWN_FIELDS)
class TaskSet:
    """The tasks that an accuracy was measured on."""

    key: str  # the fingerprint of their rows and labels; only results that share it are paired
    count: int
    name: str | None = None  # of the protocol, unless they are episodes or the given supports
    ways: int | None  # None if it varies
    shots: int | None  # None if it varies, and for a single task with given supports
    queries: int | None  # of each class, if that is a whole number
    asked: int | None  # all the queries of one task; None if they vary
    seed: int | None = None
    dirichlet: float | None = None
    balanced: bool = True  # each class has as many queries
    dropped_classes: tuple[str, ...] = ()

    @property
    def has_given_supports(self) -> bool:
        """Whether it is the single task of a data set that marks its supports."""
        return self.shots is None and self.name is None

    @property
    def question(self) -> Any:
        """The tasks are the same whether they were drawn or read from a file."""
        return self.key


@dataclass(frozen=True, kw_only=True, config=NO_UNKNOWN_FIELDS)
class SearchSetup:
    """The queries and the gallery that neighbours were found for."""

    k: int
    n: int  # gallery rows
    queries: int
    query: str | None = None  # the name of their feature set; None if the gallery's rows ask
    query_split: str
    bank: str | None = None
    truth: str | None = None
    metric: str | None = None  # unless it is the one that the normalization implies
    seed: int | None = None  # if rows were sampled or held out
    with_scores: bool = False  # `search` keeps the answers' scores, and `hubness` doesn't

    @property
    def question(self) -> Any:
        return asdict(self)


@dataclass(frozen=True, kw_only=True, config=NO_UNKNOWN_FIELDS)
class Identity:
    """All that decides a result's numbers. Devices, workers and paths are no part of it."""

    features: str  # the feature set's name
    split: str
    content: str  # the fingerprint of the split; empty for a result that isn't stored
    dataset_name: str | None = None  # as the user gave it
    methods: dict[str, MethodIdentity]  # by part: `norm`, and `classifier` or `reduce`
    protocol: TaskSet | SearchSetup
    base: str | None = None  # the name of --base, if the methods read it
    val_shots: int | str | None = None  # --val-shots, if the methods were tuned with it
    inputs: dict[str, Input]  # by their roles, which are the keys of INPUT_TITLES
    settings: dict[str, Any]  # whatever else counts, such as the revision of the code

    @cached_property
    def key(self) -> str:
        """A stored result is reused only for an identity of the same key."""
        return fingerprint(asdict(self))

    @cached_property
    def question(self) -> str:
        """The hash of what was asked, by names alone. A folder holds one answer to each."""
        methods = {part: (method.name, method.tuned) for part, method in self.methods.items()}
        asked = [self.features, self.split, methods, self.base, self.protocol.question]
        if self.val_shots is not None:
            asked.append(self.val_shots)
        return fingerprint(*asked)

    @cached_property
    def meanings(self) -> dict[str, str | None]:
        """What each of its names stands for. Within a folder, a name has one meaning."""
        found: dict[str, str | None] = {f"the {self.split} split": self.content}
        for role, read in self.inputs.items():
            found[read.title(role)] = read.fingerprint
        for part, method in self.methods.items():
            title = f"tuned {part}" if method.tuned else part
            found[f"the meaning of the {title} `{method.name}`"] = method.meaning
            if method.code:  # which a function's rows share, whatever their parameters
                found[f"the code of the {part} `{without_parameters(method.name)}`"] = method.code
        return found

    @property
    def has_user_code(self) -> bool:
        return any(method.code for method in self.methods.values())

    def has_method_of(self, other: "Identity") -> bool:
        """Whether the parts that both have are the same methods, fitted on the same inputs."""
        for part in self.methods.keys() & other.methods.keys():
            ours, theirs = self.methods[part], other.methods[part]
            if (ours.meaning, ours.tuned) != (theirs.meaning, theirs.tuned):
                return False
        for role in self.inputs.keys() & other.inputs.keys():
            fingerprints = {self.inputs[role].fingerprint, other.inputs[role].fingerprint}
            if len(fingerprints - {UNKNOWN}) > 1:
                return False
        return (self.base, self.val_shots) == (other.base, other.val_shots)


def without_parameters(name: str) -> str:
    """`power+cl2n`, from `power(beta=0.3)+cl2n`."""
    return re.sub(r"\(\w+=.*?\)(?=\+|$)", "", name)


def code_fingerprint(codes: Sequence[str]) -> str | None:
    """One short fingerprint for the user's functions in a part, if there are any."""
    return fingerprint(list(codes))[:12] if codes else None
